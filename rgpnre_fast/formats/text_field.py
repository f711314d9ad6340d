"""The choice of the field or column that has a file's texts."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from .fields import Json, renamed

logger = logging.getLogger(__name__)

USUAL_NAMES = ("text", "sentence", "content", "文本", "句子", "内容", "正文")
SAMPLE_RECORDS = 100

_IDENTIFIER = re.compile(r"(?i:(?:.*[_ -]|uu|u)?id)|.*[a-z]I[dD]|.*号")
_LETTER = re.compile(r"[^\W\d_]")


def choose_text_field(sample: Sequence[Json], named: str | None, file: str, *, labelled: bool) -> str | None:
    """The field that the user named, or else the one that a file's first records show to be the text."""
    keys = list(dict.fromkeys(key for record in sample for key in record))
    for name in filter(None, (named, "text")):
        if found := [name] if name in keys else [key for key in keys if _plain(key) == _plain(name)]:
            break
    else:
        found = (
            (labelled and _quoted_by_labels(sample))
            or [key for key in keys if _plain(key) in USUAL_NAMES]
            or [key for key in keys if _may_be_prose(key, sample)]
        )
    if len(found) != 1 or not any(type(record.get(found[0])) is str for record in sample):
        return None
    if named and _plain(found[0]) != _plain(named):
        logger.warning("%s: has no %r, so its texts are read from %r", file, named, found[0])
    elif not named and _plain(found[0]) not in USUAL_NAMES:
        logger.info("%s: reading the texts from %r", file, found[0])
    return found[0]


def with_text_from(item: Any, field: str | None) -> Any:
    """A JSON record with `field` under the name `text`. Another `text` of its own becomes `input_text`."""
    if field == "text" or type(item) is not dict or field not in item:
        return item
    return {"text" if key == field else key: value for key, value in renamed(item, "text").items()}


def _plain(name: str) -> str:
    return name.strip().lower()


def _quoted_by_labels(sample: Sequence[Json]) -> list[str]:
    """The fields that contain most of their records' other strings, as a text contains its labels' names."""
    counts: Counter[str] = Counter()
    for record in sample:
        names = {name for name in _strings(record) if _LETTER.search(name)}
        for key, value in record.items():
            if type(value) is str and not _IDENTIFIER.fullmatch(key):
                counts[key] += sum(name in value and name != value for name in names)
    return [key for key, count in counts.items() if count == max(counts.values()) > 0]


def _strings(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _strings(child)


def _may_be_prose(key: str, sample: Sequence[Json]) -> bool:
    """Whether a field is no id, and has words, or else nothing that shows what it is for."""
    filled = [record[key] for record in sample if record.get(key) not in (None, "")]
    has_words = any(map(_LETTER.search, _strings(filled)))
    return (has_words or not filled) and not _IDENTIFIER.fullmatch(key.strip())
