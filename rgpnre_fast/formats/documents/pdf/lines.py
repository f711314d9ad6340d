"""A page's words as lines and tables, in reading order and without running headers."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from ....text.lines import unwrap, wrap_replacement
from ..blocks import Block, table_blocks, text_blocks
from ..characters import clean, superscript
from .grids import Grid, Slot, find_grids
from .pages import Page, Word

_PAGE_NUMBER = re.compile(
    r"[-–—·\s]*(?:page |第 ?)?(?:\d{1,4}|[ivx]{1,5})(?: ?页)?(?:[ ,，]*(?:/|of|共) ?\d+ ?页?)?[-–—·\s]*",
    re.IGNORECASE,
)
_MARKER = re.compile(r"\W|[(（]?\w{1,2}[.)）、]|\[\d+\]|[\d.]+")
_MARGIN = 0.12
"""The share of a page's height, at its top and at its bottom, in which running lines are looked for."""
_CELL_GAP = 1.5
"""The gap between words, in font sizes, that parts cells or columns."""
_MAX_CELL_LINES = 25
"""A ruled cell with more lines than this is a frame around a page or a column."""


class Line:
    """Words on one baseline. The size and the baseline are those of most of its characters."""

    def __init__(self, words: list[Word], page: Page) -> None:
        self.words, self.page = words, page
        self.left, self.right = words[0].left, words[-1].right
        sizes: Counter[float] = Counter()
        for word in words:
            sizes[word.style.size] += len(word.text)
        self.size = max(sizes, key=sizes.__getitem__)
        self.baseline = next(word.style.baseline for word in words if word.style.size == self.size)
        self.bold = all(word.style.bold for word in words if any(map(str.isalpha, word.text)))
        self.bold = self.bold and any(word.style.bold for word in words)
        self.text = clean(words[0].text + "".join(self._follow(*pair) for pair in pairwise(words)))

    def _follow(self, previous: Word, word: Word) -> str:
        """A word's text, with the space before it. Justified Chinese has gaps that are not spaces."""
        gap = (word.left - previous.right) / self.size
        is_latin = wrap_replacement(f"{previous.text[-1]}\n{word.text[0]}", 1, 2) == " "
        space = " " if word.spaced or gap > (0.13 if is_latin else 0.6) else ""
        is_raised = word.style.size < self.size and word.style.baseline > self.baseline + 0.2 * self.size
        return space + (superscript(word.text) if is_raised else word.text)

    def cells(self) -> list[Line]:
        """The line, cut at its wide gaps."""
        words = self.words
        cuts = [i for i in range(1, len(words)) if words[i].left - words[i - 1].right > _CELL_GAP * self.size]
        return [Line(words[a:b], self.page) for a, b in pairwise([0, *cuts, len(words)])] if cuts else [self]


class Table(NamedTuple):
    blocks: list[Block]
    lines: list[Line]


def page_content(page: Page) -> list[Line | Table]:
    """The page's lines and ruled tables, in the order in which the file draws them."""
    tables: dict[int, Table] = {}  # By the id of each word in them.
    for grid in find_grids(page.rules):
        if table := _ruled_table(grid, [word for word in page.words if id(word) not in tables], page):
            tables.update((id(word), table) for line in table.lines for word in line.words)
    content: list[Line | Table] = []
    words: list[Word] = []
    placed: set[int] = set()
    for word in page.words:
        if (table := tables.get(id(word))) is None:
            words.append(word)
        elif id(table) not in placed:
            placed.add(id(table))
            content += [*_lines(words, page), table]
            words = []
    return [*content, *_lines(words, page)]


def drop_running_lines(pages: list[list[Line | Table]]) -> list[Line | Table]:
    """The content of all pages, without page numbers and the headers, footers and watermarks that repeat."""
    repeats: defaultdict[tuple[object, ...], list[Line]] = defaultdict(list)
    running: set[Line] = set()
    page_lines = [[item for item in content if isinstance(item, Line)] for content in pages]
    usual_size = median_high([line.size for lines in page_lines for line in lines] or [0.0])
    for number, lines in enumerate(page_lines):
        for line in _marginal_lines(lines, usual_size):
            if _PAGE_NUMBER.fullmatch(line.text):
                running.add(line)
            place = round(line.baseline), line.size
            repeats[place, line.text].append(line)
            if line.bold or line.text.endswith((".", "。")):
                continue  # "Case 1" and "Case 2" may well open consecutive pages.
            # A page number keeps its distance from the page's position in the file.
            for found in re.finditer(r"\d{1,5}", line.text):
                around = line.text[: found.start()], line.text[found.end() :]
                repeats[place, around, int(found[0]) - number].append(line)
    for lines in repeats.values():
        # A bold line may be a heading that happens to open more than one page.
        if len({id(line.page) for line in lines}) >= max(2, len(pages) / 3 if lines[0].bold else 0):
            running.update(lines)
    kept = [[item for item in page if isinstance(item, Table) or item not in running] for page in pages]
    return [item for content in kept for item in _gather_rows(content)]


def _marginal_lines(lines: list[Line], usual_size: float) -> Iterator[Line]:
    """Slanted lines, and those in the top or bottom margin that are set apart from the rest and no larger."""
    if not lines:
        return
    page = lines[0].page
    upright = [line for line in lines if line.words[0].style.angle == page.angle]
    yield from (line for line in lines if line.words[0].style.angle != page.angle)
    margin = _MARGIN * (page.box.top - page.box.bottom)
    for edge in page.box.top, page.box.bottom:
        inwards = sorted(upright, key=lambda line: abs(line.baseline - edge))
        for count, line in enumerate(inwards[:4], 1):
            if abs(line.baseline - edge) > margin or line.size > (1.1 if line.bold else 1.25) * usual_size:
                break
            gap = abs(inwards[count].baseline - line.baseline) if count < len(inwards) else margin
            if gap > 2 * line.size or (gap > 1 and line.size < 0.9 * usual_size):
                yield from inwards[:count]
                break


def _lines(words: list[Word], page: Page) -> list[Line]:
    cuts = [index for index in range(1, len(words)) if not _share_line(words[index - 1], words[index])]
    lines = [Line(words[start:end], page) for start, end in pairwise([0, *cuts, len(words)]) if words]
    return [line for line in lines if line.text]


def _share_line(previous: Word, word: Word) -> bool:
    size = max(previous.style.size, word.style.size)
    is_level = abs(word.style.baseline - previous.style.baseline) < 0.7 * size
    return is_level and word.style.angle == previous.style.angle and word.left > previous.left - size


def _ruled_table(grid: Grid, words: list[Word], page: Page) -> Table | None:
    inside: defaultdict[Slot, list[Word]] = defaultdict(list)
    for word in words:
        slot = grid.cell_at((word.left + word.right) / 2, word.style.baseline + 0.3 * word.style.size)
        if slot and word.style.angle == page.angle:
            inside[slot].append(word)
    cells = {slot: _lines(cell_words, page) for slot, cell_words in inside.items()}
    if len(cells) < 2 or max(map(len, cells.values())) > _MAX_CELL_LINES:
        return None
    texts = {slot: text_blocks(unwrap("\n".join(line.text for line in cells[slot]))) for slot in cells}
    rows = [
        [texts.get(owner, []) if owner[1] == column else [] for column, owner in enumerate(owners)]
        for owners in grid.owners
    ]
    first_row = min(cells)[0]
    has_header = all(line.bold for slot in cells if slot[0] == first_row for line in cells[slot])
    return Table(table_blocks(rows, has_header=has_header), [line for c in cells.values() for line in c])


def _gather_rows(content: list[Line | Table]) -> Iterator[Line | Table]:
    """The content, with lines whose wide gaps align read as an unruled table, or else as columns."""
    rows: list[list[Line]] = []
    lines: list[Line] = []
    for item in [*content, None]:
        cells = item.cells() if isinstance(item, Line) else []
        if rows and not _is_next_row(rows[-1], cells):
            yield from _unruled_table(rows) if len(rows) > 1 else lines
            rows, lines = [], []
        if isinstance(item, Line) and (rows or len(cells) > 1 + bool(_MARKER.fullmatch(cells[0].text))):
            rows.append(cells)
            lines.append(item)
        elif item is not None:
            yield item


def _is_next_row(above: list[Line], cells: list[Line]) -> bool:
    return len(above) == len(cells) and all(
        upper.left < lower.right
        and lower.left < upper.right
        and 0 < upper.baseline - lower.baseline < 4 * upper.size
        for upper, lower in zip(above, cells, strict=True)
    )


def _unruled_table(rows: list[list[Line]]) -> Iterator[Line | Table]:
    columns = list(zip(*rows, strict=True))
    page = rows[0][0].page.box
    widths = [sorted(line.right - line.left for line in column)[len(rows) // 2] for column in columns]
    lines = [line for column in columns for line in column]
    if min(widths) > (page.right - page.left) / (2 * len(columns)):
        yield from lines
    else:
        cells = [[text_blocks(line.text) for line in row] for row in rows]
        yield Table(table_blocks(cells, has_header=all(line.bold for line in rows[0])), lines)
