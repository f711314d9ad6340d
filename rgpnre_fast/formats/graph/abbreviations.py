"""Abbreviations that a text defines, as in `慢性阻塞性肺疾病（COPD）` and `heart failure (HF)`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...records import Entity, Record
from ...text.lines import UNSPACED, unwrap
from .spelling import normalise, plain_width

_BRACKETS = re.compile(r"[(（]([^()（）]{2,100})[)）]")
_SAID = re.compile(r"(?:以下)?(?:简称|缩写)为?:? ?[“\"]?([^,;、“”\"或和]{2,12})[”\"]?")
_LETTERS = re.compile(r"(?:([A-Za-z][A-Za-z0-9' -]+)[,;] ?)?((?=.*[A-Z].*[A-Z])[A-Za-z0-9][A-Za-z0-9-]{1,9})")
# Stages, and how or when a drug is taken.
_QUALIFIER = re.compile(r"[IVX]+[ABCabc]?\d?|PO|IM|SC|IH|QD|BID|TID|QID|QN|QOD|PRN|Q\d+H")
# After any other character, a Chinese name may be the end of a longer one, as 糖尿病 is of 妊娠期糖尿病.
_CHINESE_START = re.compile(
    r"(?:^|[\W_为是有患如及和与或用括于伴致予行在对]|引起|并发|合并|治疗|诊断|确诊|出现|发生|预防)$"
)
# A phrase is more than the name that the letters stand for: 重度的膀胱输尿管反流（VUR）.
_PHRASE = re.compile("[的及或与]|(?<![饱中亲共])和|^(?:由|使用)")
# A Chinese name cannot spell the letters, but its last word shows what the last capital can be.
_LAST_WORDS = """
    病:D 综合征:S 障碍:D 缺损:D 癌:C 瘤:MBT 淋巴瘤:L 动脉瘤:A 白血病:L 糖尿病:M 心肌病:M 肾病:DN 贫血:A 感染:I
    肺炎:P 肝炎:H 肾炎:N 关节炎:A 胰腺炎:P 心内膜炎:E 腹膜炎:P 结肠炎:C 皮炎:D 鼻炎:R 狼疮:E 紫癜:P 结核:B
    衰竭:F 损伤:I 梗死:I 梗阻:O 出血:HB 栓塞:E 血栓:T 血栓形成:T 高血压:HN 高压:H 硬化:S 硬化症:S 坏死:N
    狭窄:S 反流:R 畸形:M 萎缩:A 萎缩症:A 麻痹:P 凝血:C 酸中毒:A 发作:AS 颤动:F 过速:T 暂停:A 病毒:V 衣原体:CTP
    抗体:A 抗原:A 蛋白:PG 因子:F 激素:H 脱氢酶:DH 转氨酶:T 激酶:K 受体:R 细胞:C 抑制剂:I 激动剂:A 拮抗剂:AB
    阻滞剂:B 药:D 疗法:T 治疗:TI 放疗:TR 移植:T 通气:V 复苏:R 灌洗:L 活检:B 造影:AGP 成像:I 共振:RI 扫描:T
    超声:S 电图:G 检查:ET 试验:TA 计数:C 时间:T 反应:R 指数:I 量表:SI 率:R 系统:S 脊液:F
"""
_LAST_CAPITALS = dict(pair.split(":") for pair in _LAST_WORDS.split())
SYNONYM = re.compile("同义|别名|别称|简称|缩写|又称|synonym|alias|abbrev|acronym|same", re.IGNORECASE)
_WORD_START = re.compile(r"(?<![\w'’-])[A-Za-z0-9]")
_PLAIN_WORDS = re.compile(r"[A-Za-z0-9'’ /-]*$")
_SMALL_WORDS = frozenset(("of", "and", "the", "in", "for", "with", "to"))
_NEAR = 120


class Abbreviations(NamedTuple):
    pairs: list[tuple[str, str]]
    """Each abbreviation with its name."""
    names: dict[str, str]
    """The name for a normalised abbreviation, and for the two together: `heart failure (HF)`."""


def find_abbreviations(record: Record, entities: Sequence[Entity]) -> Abbreviations:
    """The record's definitions. An abbreviation that it defines in two ways stands for neither."""
    defined = Abbreviations([], {})
    if not (entities and _BRACKETS.search(record.text)):
        return defined
    types: dict[str, set[str]] = defaultdict(set)
    for entity in entities:
        types[normalise(entity.name)].update(filter(None, [entity.type]))
    related: set[frozenset[str]] = set()
    synonyms: set[frozenset[str]] = set()
    for one in record.triples:
        pairs = synonyms if SYNONYM.search(one.predicate) else related
        pairs.add(_pair(one.subject.name, one.object.name))
    meanings: dict[str, dict[str, str]] = defaultdict(dict)
    for short, name, whole in _definitions(unwrap(record.text), {one.name for one in entities}, synonyms):
        keys = normalise(short), normalise(name)
        kinds = [found for key in keys if (found := types.get(key))]
        # In `肺炎（CT）`, the labels show that the two are different things.
        if frozenset(keys) not in related and (len(kinds) < 2 or kinds[0] & kinds[1]):
            defined.names[normalise(whole)] = name
            if keys[1] not in meanings[keys[0]]:
                meanings[keys[0]][keys[1]] = name
                defined.pairs.append((short, name))
    defined.names.update(
        (key, name) for key, found in meanings.items() if len(found) == 1 for name in found.values()
    )
    return defined


def _pair(*names: str) -> frozenset[str]:
    return frozenset(map(normalise, names))


def _definitions(
    text: str, entities: set[str], synonyms: set[frozenset[str]]
) -> Iterator[tuple[str, str, str]]:
    """Each abbreviation, its name, and the whole definition."""
    names = entities | {_BRACKETS.split(name)[0].strip() for name in entities}
    for brackets in _BRACKETS.finditer(text):
        inside = plain_width(brackets[1]).strip()
        before = text[max(0, brackets.start() - _NEAR) : brackets.start()].rstrip()
        if said := _SAID.fullmatch(inside):
            short, name = said[1], _chinese_name(before, names)
        elif (found := _LETTERS.fullmatch(inside)) and not _QUALIFIER.fullmatch(found[2]):
            english, short = found.groups()
            name = _spelled_out(short, plain_width(before))
            if UNSPACED.match(before[-1:]):
                name = _chinese_name(before, names)
                is_stated = _pair(short, name) in synonyms
                if not (_spelled_out(short, english) if english else _could_shorten(short, name, is_stated)):
                    continue
            elif english:
                continue
        else:
            continue
        if name and normalise(name) != normalise(short):
            yield short, name, name + brackets[0]


def _chinese_name(before: str, names: set[str]) -> str:
    """The longest of `names` that `before` ends in. Chinese has no spaces to tell where a name starts."""
    start = next((at for at in range(len(before)) if before[at:] in names), len(before))
    is_whole = _CHINESE_START.search(before[max(0, start - 2) : start])
    return before[start:] if is_whole and not _PHRASE.search(before[start:]) else ""


def _could_shorten(short: str, chinese: str, is_stated: bool) -> bool:
    """Whether the letters fit a Chinese name. `is_stated` if a triple calls the two synonyms."""
    if re.findall(r"\d", short) != re.findall(r"\d", plain_width(chinese)):  # T2DM is not 糖尿病.
        return False
    capitals, size = re.findall("[A-Z]", short), len(chinese.replace(" ", ""))
    last = _LAST_CAPITALS.get(max(filter(chinese.endswith, _LAST_CAPITALS), key=len, default=""), "")
    # A capital stands for a word, and a Chinese word has about two characters.
    if is_stated:
        return len(capitals) <= size + 1 and (not last or not set(last).isdisjoint(capitals))
    return len(capitals) < size <= 3 * len(capitals) and capitals[-1] in last


def _spelled_out(short: str, before: str) -> str:
    """The fewest last words of `before` that spell `short`, or nothing if none do."""
    words = _PLAIN_WORDS.search(before)[0]  # type: ignore[index]
    letters = re.sub(r"(?<=[A-Z])s$|-", "", short).lower()
    for start in reversed([found.start() for found in _WORD_START.finditer(words)][-len(letters) - 3 :]):
        if _spells(letters, words[start:].lower().split()):
            return words[start:]
    return ""


def _spells(letters: str, words: list[str]) -> bool:
    """Whether each word but the small ones gives its initial, and perhaps later letters, in order."""
    if not words or not letters:
        return not words and not letters
    word, *rest = words
    if word[0] == letters[0]:
        later = iter(word)
        for taken, letter in enumerate(letters, 1):
            if letter not in later:
                break
            if _spells(letters[taken:], rest) or (
                rest[1:] and rest[0] in _SMALL_WORDS and _spells(letters[taken:], rest[1:])
            ):
                return True
    return False
