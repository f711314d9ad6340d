"""A document as the passages that a model reads apart, each opened by its headings."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from .blocks import find_blocks
from .headings import TOPIC_MARK, Part, heading_parts
from .lines import WRAP, Span, columns, wrap_replacement
from .sentences import sentence_starts

_TOPIC = re.compile(r"[^@，。；！？]{0,40}[^@\s，。；！？]@(?![\w.-]+\.[A-Za-z]{2})", re.ASCII)
_LINE_BREAK = re.compile("[\r\n\f\u2029]")
_STATEMENT_END = re.compile("[@。！？.!?]")
_MARKDOWN = re.compile(r"^\ufeff?(?:#{1,6} |\*\*)", re.MULTILINE)
"""Only a document with such a line has markup. Elsewhere, `张**` is a masked name."""
_TARGET = r"(?<! )\]\((?:https?:|[#./])[^()]{0,999}\)"
_WRAP_OR_MARKUP = re.compile(rf"{WRAP.pattern}|((?<!\*)\*\*(?!\*)|!?\[(?=[^][]{{0,200}}{_TARGET})|{_TARGET})")


@dataclass(frozen=True)
class Reach:
    """The limits that cut a paragraph. The defaults are for a model whose labels were not measured."""

    columns: int = 300
    sentences: int = 3
    """A paragraph that is past both of these is cut at sentence ends."""
    overlap: int = 0
    """How many sentence ends a pair may cross, and still be read together after that cut."""


class _Line(NamedTuple):
    start: int
    """The line's offset in the passage."""
    span: Span
    """The line's place in the document."""
    part: int


class Passage:
    """`text` is what the encoder reads: parts of the document, each without its `gaps` and with its mark.

    The last part is the body, and the others are its headings. With no parts, it is the whole document.
    """

    __slots__ = ("_lines", "body", "document", "text")

    def __init__(
        self, document: str, parts: Sequence[Part] = (), gaps: re.Pattern[str] | None = None
    ) -> None:
        self.document = document
        self._lines: list[_Line] = []
        if not parts:
            self.text, self.body = document, 0
            return
        texts: list[str] = []
        size = 0
        for part, ((start, end), mark) in enumerate(parts):
            self.body = size
            found = gaps.finditer(document, start, end) if gaps else ()
            joints = [
                (*gap.span(), "" if gap.lastindex else wrap_replacement(document, *gap.span()))
                for gap in found
            ]
            for stop, following, between in [*joints, (end, end, mark)]:
                self._lines.append(_Line(size, (start, stop), part))
                texts.append(document[start:stop] + between)
                size, start = size + len(texts[-1]), following
        self.text = "".join(texts)

    def place(self, start: int, end: int) -> Span | None:
        """Where `text[start:end]` is in the document, if it lies within one part."""
        if not self._lines:
            return (start, end) if start < end else None
        first, last = (self._lines[bisect_right(self._lines, (at + 1,)) - 1] for at in (start, end - 1))
        span = first.span[0] + start - first.start, last.span[0] + end - last.start
        return span if start < end and first.part == last.part and span[1] <= last.span[1] else None


def find_passages(document: str, reach: Reach | None, title: Span | None = None) -> list[Passage]:
    """The document's passages, or without `reach` just one. `title` heads all, and one character ends it."""
    outer, start = ([Part(title, TOPIC_MARK)], title[1] + 1) if title else ([], 0)
    whole = Passage(document, [*outer, Part((start, len(document)))] if title else ())
    if reach is None:
        return [whole]
    has_lines = _LINE_BREAK.search(document)
    if not has_lines and columns(document) <= reach.columns and not _has_later_topic(document):
        return [whole]
    gaps = _WRAP_OR_MARKUP if _MARKDOWN.search(document) else WRAP if has_lines else None
    return [
        Passage(
            document, [*([] if topic else outer + heading_parts(document, above, span)), Part(span)], gaps
        )
        for paragraph, above in find_blocks(document, start)
        for span, topic in _cut(document, paragraph, reach, WRAP if has_lines else None)
    ] or [whole]


def _has_later_topic(line: str) -> bool:
    return bool(_STATEMENT_END.search(line, 0, line.rfind(TOPIC_MARK) if TOPIC_MARK in line else 0))


class _Sentence(NamedTuple):
    start: int
    """The sentence's offset in the document."""
    columns: int
    topic: str | None
    """The `痛风@` that opens the sentence."""


def _cut(
    document: str, span: Span, reach: Reach, wraps: re.Pattern[str] | None
) -> Iterator[tuple[Span, bool]]:
    """A paragraph's passages, and whether each names its own topic."""
    paragraph = Passage(document, [Part(span)], wraps)
    text = paragraph.text
    sentences = [
        _Sentence(
            (paragraph.place(start, start + 1) or span)[0],
            columns(text[start:end]),
            (found := _TOPIC.match(text, start, end)) and found[0].strip(),
        )
        for start, end in pairwise([0, *sentence_starts(text), len(text)])
    ]
    edges = [sentence.start for sentence in sentences] + [span[1]]

    def is_short(first: int, last: int) -> bool:
        return (
            last - first <= reach.sentences
            or sum(one.columns for one in sentences[first:last]) <= reach.columns
        )

    topics = [sentence.topic for sentence in sentences]
    if is_short(0, len(topics)) and set(topics) <= {None, topics[0]}:
        yield span, bool(topics[0])
        return
    last = 0
    for topic, run in groupby(topics):
        first, last = last, last + len(list(run))
        size = last - first if is_short(first, last) else max(2 * reach.overlap, 1)
        overlap = 0 if size == last - first else reach.overlap
        for at in range(first, last - overlap, size - overlap):
            yield (edges[at], edges[min(at + size, last)]), bool(topic)
