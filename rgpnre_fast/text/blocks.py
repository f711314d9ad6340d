"""A document's paragraphs, list items and table rows, each with the headings above it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from .lines import Span, columns
from .sentences import ends_a_sentence, sentence_starts
from .wrapping import is_wrap, is_wrap_before_marker, opens_wrapped_lines

LONGEST_HEADING = 126
"""The widest heading, in columns. A wider one is an ordinary passage."""
# A repeated group would take 170 bytes for each character of an indent, and a class takes none.
_INDENT = r"[ \t\v\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u202f\u205f\u3000>\ufeff]*"
_LINE = re.compile(rf"({_INDENT})([^\r\n\f\u2029]*)(?:\r\n|.|$)", re.DOTALL)
_NUMERAL = "[一二三四五六七八九十]{1,3}"
_NUMBER = rf"(?:\d{{1,3}}|{_NUMERAL})"
_TITLE = re.compile(
    rf"(?:(?:\*\*)?(?:(第{_NUMBER}章)|(第{_NUMBER}节)|({_NUMERAL}、)|([(（]{_NUMERAL}[)）]))"
    r"|(\*\*)(?=[^*]+\*\*$))\s*(?=[^，。；：！？,;:!?\r\n]{1,40}(?<!\.)(?<!\.\*\*)$)"
)
"""A line that is a heading by its Chinese number, or by being bold. Each group is a level below the last."""
_NUMBERING = re.compile(
    rf"[*_]*(?:(?:第{_NUMBER}[章节]|{_NUMERAL}、|[(（]{_NUMBER}[)）]|(?:\d\d?[.．、])+(?!\d)"
    r"|(?:\d\d?\.)+\d\d? |\d\d? (?=[\u4e00-\u9fff]))(?! ?[型号期级度岁个三年月周天]) *(?=\S))?"
)
"""A heading's number, which is no part of its name. `2 型糖尿病` has none."""
_MARKER = re.compile(
    r"(?P<heading>#{1,6}(?:\s+|$)|#{2,6}(?=[^\x00-\x7f]))"
    r"|(?P<rule>(?:[-=*_] ?){3,}$|[-|: ]{3,}$|==$)|(?P<fence>```|~~~)|(?P<row>\||[^\t]+\t(?<![-*•.)]\t))"
    rf"|(?P<item>(?:[-*+–]\s|[•·●○■□◆▪①-⑳]|{_NUMBER}(?:[.．、](?!\d)|[)）])|[(（]{_NUMBER}[)）]|[a-z][.)]\s)\s*)"
)
_LEAD_IN, _ITEM = 12, 13
"""Levels below Markdown's six and `_TITLE`'s five. An item's indent adds to its level."""

Kind = Literal["text", "heading", "rule", "fence", "row", "item"]


class Block(NamedTuple):
    span: Span
    headings: tuple[Span, ...]
    """The headings above the block, the outermost first."""


class _Line(NamedTuple):
    start: int
    text: str
    indent: int


class _Paragraph(NamedTuple):
    kind: Kind
    start: int
    end: int
    content: int
    """The offset after the paragraph's marker."""
    level: int
    indent: int


def find_blocks(text: str, start: int = 0) -> Iterator[Block]:
    """The blocks from `start` on. Besides a heading, a line that ends in a colon heads the list or
    the paragraph after it, and a list item heads those nested in it.
    """
    above: list[tuple[int, Span]] = []
    unread: Block | None = None  # A heading is read with what is under it, or else alone.
    previous: _Paragraph | None = None
    for paragraph in _paragraphs(text, start):
        paragraph = _in_context(text, paragraph, previous, [level for level, _ in above])
        heading = _as_heading(text, paragraph)
        is_led_in = previous and previous.level == paragraph.level == _LEAD_IN and not heading
        depth = len(above)
        above = [one for one in above if one[0] < paragraph.level + bool(is_led_in)]
        if unread and len(above) < depth:
            yield unread
        # After a heading, a bullet would be taken for the start of a name.
        first = paragraph.content if above and text[paragraph.start] in "-*+–•·●○■□◆▪" else paragraph.start
        block = Block((first, paragraph.end), tuple(span for _, span in above))
        unread = block if heading and paragraph.kind == "heading" else None
        if not unread:
            yield block
        if heading:
            above.append((paragraph.level, heading))
        previous = paragraph if heading or paragraph.kind == "item" else None
    if unread:
        yield unread


def _in_context(
    text: str, paragraph: _Paragraph, previous: _Paragraph | None, above: list[int]
) -> _Paragraph:
    """The paragraph with the kind and level that it has after `previous`, under headings of these levels."""
    title = paragraph.kind != "row" and _TITLE.match(text, paragraph.start, paragraph.end)
    is_listed = previous and (previous.level == _LEAD_IN or _TITLE.match(text, previous.start, previous.end))
    if title and not (paragraph.kind == "item" and _LEAD_IN in above and is_listed):
        return paragraph._replace(kind="heading", content=title.end(), level=6 + (title.lastindex or 0))
    if paragraph.kind == "text" and any(_ITEM <= level < _ITEM + paragraph.indent for level in above):
        return paragraph._replace(level=_ITEM + paragraph.indent)
    starts_table = previous and (previous.kind, paragraph.kind) == ("item", "row")
    return paragraph._replace(level=_LEAD_IN) if starts_table else paragraph


def _as_heading(text: str, paragraph: _Paragraph) -> Span | None:
    """The part of the paragraph that is read with the blocks under it, if any."""
    start, content = paragraph.content, text[paragraph.content : paragraph.end]
    if paragraph.kind == "heading":
        title = content.rstrip("#").rstrip(" *_")
        content = _NUMBERING.sub("", title, count=1)
        start += len(title) - len(content)
        if content.endswith(("。", ".")) and columns(content) > LONGEST_HEADING // 4:
            return None
    elif content.rstrip("*").endswith((":", "：")):
        last = content[max(sentence_starts(content), default=0) :].lstrip("*")
        start, content = paragraph.end - len(last), last.rstrip("*")
    elif paragraph.kind != "item":
        return None
    return (start, start + len(content)) if 0 < columns(content) <= LONGEST_HEADING else None


def _paragraphs(text: str, start: int) -> Iterator[_Paragraph]:
    in_code = False
    for lines in _runs(text, start):
        opened: _Paragraph | None = None
        texts, first = [line.text for line in lines], 0
        for index, line in enumerate(lines):
            marker = _MARKER.match(line.text)
            kind: Kind = marker.lastgroup if marker else "text"  # type: ignore[assignment]
            in_code ^= kind == "fence" and line.text.count(line.text[:3]) == 1
            kind = "row" if in_code and kind == "heading" else kind
            if kind == "heading" and (_is_flattened(line.text) or opens_wrapped_lines(texts, index)):
                kind = "text"
            end = line.start + len(line.text)
            if opened and opened.kind in ("text", "item"):
                hangs = opened.kind == "item" and line.indent == opened.indent + opened.content - opened.start
                is_title = len(texts[first]) < 16 and _TITLE.match(texts[first])  # Longer, it may be wrapped.
                if kind == "rule" and opened.kind == "text" and index == first + 1:
                    if set(line.text) in ({"="}, {"-"}) and not ends_a_sentence(texts[first]):
                        opened = opened._replace(kind="heading", level=1 + (line.text[0] == "-"))
                elif (
                    hangs or (is_wrap(texts, first, index) and not is_title)
                    if kind == "text"
                    else opened.kind == "text" and is_wrap_before_marker(texts, first, index)
                ):
                    opened = opened._replace(end=end)
                    continue
            if opened:
                yield opened
            content = line.start + (marker.end() if marker and kind in ("heading", "item") else 0)
            hashes = len(line.text) - len(line.text.lstrip("#"))
            level = {"heading": hashes, "item": _ITEM + line.indent, "row": _ITEM}.get(kind, _LEAD_IN)
            paragraph = _Paragraph(kind, line.start, end, content, level, line.indent)
            opened, first = None if kind == "rule" else paragraph, index
        if opened:
            yield opened


def _is_flattened(line: str) -> bool:
    """Whether the line has a heading and its whole section, as in text scraped from the web."""
    return line.endswith(("。", ".")) and (" #" in line or columns(line) > LONGEST_HEADING)


def _runs(text: str, start: int) -> Iterator[list[_Line]]:
    """The runs of lines that have no blank one among them."""
    lines = (
        _Line(start + found.start(2), found[2].rstrip(), len(found[1].lstrip("\ufeff")))
        for found in _LINE.finditer(text[start:])
    )
    return (list(run) for has_text, run in groupby(lines, lambda line: bool(line.text)) if has_text)
