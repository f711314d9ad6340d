"""A checked table of facts: each row's verdict, and the training labels that the verdicts make."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from ...errors import InputError
from ...records import Entity, PartialRecord, Triple
from ..fields import filled, located

VERDICT_COLUMNS = ("subject", "predicate", "object", "verdict")

_TICKS = "yes y 1 1.0 true t ok correct right keep ✓ ✔ ☑ ✅ √ 对 對 是 正确 正確 真 保留"
_STRIKES = "no n 0 0.0 false f wrong incorrect ✗ ✘ ✕ ✖ × ❌ 错 錯 否 错误 錯誤 不对 不對 不是 假"
_WORDS = dict.fromkeys(_TICKS.split(), True) | dict.fromkeys(_STRIKES.split(), False)
_EMOJI_STYLES = "\ufe0e\ufe0f"

Row = tuple[Mapping[str, str], str]
"""A row's cells by column, without the apostrophes that guard them, and the row's source."""


class Verdict(NamedTuple):
    """One ticked or struck row."""

    fact: tuple[str, str, str]
    """The row's subject, predicate and object."""
    is_true: bool
    cells: Mapping[str, str]
    source: str

    @property
    def is_denial(self) -> bool:
        return is_only_denied(self.cells)


def is_only_denied(cells: Mapping[str, str]) -> bool:
    """Whether a row's evidence denies its fact, as it does where no text asserts it."""
    return cells.get("texts", "").strip() in ("0", "0.0")


def is_table_of_facts(columns: Collection[str]) -> bool:
    """Whether a table's rows are facts to check. Whichever column was renamed, they are not all labels."""
    if "verdict" in columns and ("evidence" in columns or "text" not in columns):
        return True
    return "texts" in columns and "denied" in columns


def read_verdicts(rows: Iterable[Row]) -> Iterator[Verdict]:
    """The rows that have a verdict."""
    for cells, source in rows:
        if (is_true := located(source, _parse_verdict, cells["verdict"])) is not None:
            subject, predicate, object_ = (
                located(source, filled, cells[column], f"the {column}").strip()
                for column in VERDICT_COLUMNS[:3]
            )
            yield Verdict((subject, predicate, object_), is_true, cells, source)


def _parse_verdict(cell: str) -> bool | None:
    word = unicodedata.normalize("NFKC", cell).strip().rstrip(_EMOJI_STYLES).casefold()
    if not word:
        return None
    if word not in _WORDS:
        cause = "could tick a fact or strike it" if word == "x" else "is not known"
        raise InputError(f"the verdict {cell.strip()[:30]!r} {cause}; write yes or no, or leave it empty")
    return _WORDS[word]


def verdict_records(verdicts: Iterable[Verdict]) -> list[PartialRecord]:
    """A partly labelled record for each evidence sentence, with its ticked and its struck facts."""
    by_text: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        evidence = verdict.cells.get("evidence", "")
        if not evidence.strip():
            raise InputError(
                f"{verdict.source}: has no evidence, which is the text that training learns from"
            )
        by_text[evidence].append(verdict)
    return [_record(text, some) for text, some in by_text.items()]


def _record(text: str, verdicts: list[Verdict]) -> PartialRecord:
    firsts: dict[tuple[str, str, str], Verdict] = {}
    triples: dict[bool, list[Triple]] = {True: [], False: []}
    for verdict in verdicts:
        triple = _triple(verdict)
        first = firsts.setdefault(triple.key, verdict)
        if first.is_true != verdict.is_true:
            raise InputError(f"{verdict.source}: {triple.key} has the opposite verdict at {first.source}")
        triples[verdict.is_true].append(triple)
    return PartialRecord(
        text, tuple(triples[True]), source=verdicts[0].source, false_triples=tuple(triples[False])
    )


def _triple(verdict: Verdict) -> Triple:
    """The fact as its evidence spells it."""
    (subject, predicate, object_), cells = verdict.fact, verdict.cells

    def entity(role: str, name: str) -> Entity:
        spelling = cells.get(f"{role}_in_evidence", "").strip()
        return Entity(spelling or name, type=cells.get(f"{role}_type", "").strip() or None)

    return Triple(entity("subject", subject), predicate, entity("object", object_), negated=verdict.is_denial)
