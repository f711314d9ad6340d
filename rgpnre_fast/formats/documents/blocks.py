"""The headings, paragraphs, list items and tables that every reader gives, and their text."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ..stream import MAX_RECORD_CHARACTERS
from .characters import clean


class TooLongError(Exception):
    """A document's text has passed the limit for one record."""


class Block(NamedTuple):
    """One line of the text. `level` counts from 1 for a heading, and from 0 for a list item's depth."""

    kind: Literal["heading", "paragraph", "bold", "item", "first row", "header row", "row"]
    cells: tuple[str, ...]
    level: int = 0


def check_length(characters: int) -> None:
    if characters > MAX_RECORD_CHARACTERS:
        raise TooLongError


def text_blocks(text: str, *, heading: int = 0, depth: int | None = None, bold: bool = False) -> list[Block]:
    """A heading of that level, a list item of that depth, or else a paragraph for each line of the text."""
    lines = [line for line in map(clean, text.split("\n")) if line]
    if lines and heading:
        return [Block("heading", (" ".join(lines),), min(heading, 6))]
    if lines and depth is not None:
        return [Block("item", (" ".join(lines),), min(depth, 8))]
    return [Block("bold" if bold and line[-1] not in ".:;。：；" else "paragraph", (line,)) for line in lines]


def table_blocks(rows: Sequence[Sequence[list[Block]]], *, has_header: bool) -> list[Block]:
    """A table's rows. A cell that spans rows is one list, given in each, so that every row can be read alone.

    A table that only lays out a page, with one column or with whole sections in its cells, gives its content.
    """
    cells = {id(cell): cell for row in rows for cell in row}
    has_sections = any(len(cell) > 1 and any(b.kind == "heading" for b in cell) for cell in cells.values())
    if has_sections or all(len(row) < 2 for row in rows):
        return [block for cell in cells.values() for block in cell]
    texts = {key: _flatten(cell) for key, cell in cells.items()}
    check_length(sum(len(texts[id(cell)]) for row in rows for cell in row))
    blocks: list[Block] = []
    for row in filter(any, rows):
        row_texts = tuple(texts[id(cell)] for cell in row)
        blocks.append(Block("row" if blocks else "header row" if has_header else "first row", row_texts))
    return blocks


def to_markdown(blocks: Iterable[Block]) -> str:
    """The document's text: blocks apart by a blank line, except within a list or a table."""
    parts, previous = [], ""
    for kind, cells, level in blocks:
        parts.append("\n" if kind == "row" or kind == previous == "item" else "\n\n")
        if kind == "heading":
            parts.append(f"{'#' * level} {cells[0]}")
        elif kind == "item":
            parts.append(f"{'  ' * level}- {cells[0]}")
        elif kind in ("paragraph", "bold"):
            parts.append(f"**{cells[0]}**" if kind == "bold" else cells[0])
        else:
            parts.append(f"| {' | '.join(cells)} |")
        if kind == "header row":
            parts.append("\n|" + " --- |" * len(cells))
        previous = kind
    check_length(sum(map(len, parts[1:])))
    return "".join(parts[1:])


def _flatten(cell: list[Block]) -> str:
    """A cell's content on one line. Semicolons keep its list items and nested rows apart."""
    parts: list[str] = []
    for block in cell:
        if parts:
            parts.append(" " if block.kind in ("paragraph", "bold") or parts[-1][-1] in ".:;。：；" else "; ")
        parts.append(", ".join(filter(None, block.cells)))
    return "".join(parts)
