"""A table in a CSV file or in a workbook's sheet: a header, and the rows under it."""

import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from ...errors import InputError
from ...records import Record, bad_record
from ..fields import TEXT_ADVICE, Json, input_fields, intact_fields
from ..text_field import SAMPLE_RECORDS, USUAL_NAMES, choose_text_field
from .cell_guard import unguard_cell

TRIPLE_COLUMNS = ("subject", "predicate", "object")
HEADER_ROWS = 20

_TRIPLE_ALIASES = {"relation": "predicate", "关系": "predicate"} | {
    alias: column
    for role, short, chinese in [("subject", "head", "主体"), ("object", "tail", "客体")]
    for column, aliases in [
        (role, [short, chinese]),
        (f"{role}_type", [f"{short}_type", f"{chinese}类型"]),
        (f"{role}_start", [f"{short}_start", f"{short}_offset", f"{role}_offset"]),
        (f"{role}_end", [f"{short}_end"]),
    ]
    for alias in aliases
}

Row = tuple[list[str], str, InputError | None]
"""As many cells as the header has, their source, and their error."""


class Header(NamedTuple):
    number: int
    """The header's line or row, counted from 1."""
    names: list[str]
    """The columns' names as written."""
    columns: list[str]
    """The names in lower case, with underscores, and with aliases resolved."""


class Table(NamedTuple):
    header: Header
    source: str
    """The header's file and line, for messages."""
    rows: Iterator[Row]

    def cells(self) -> Iterator[tuple[dict[str, str], str]]:
        """Each row's cells by column, without the apostrophes that guard them, and its source."""
        for cells, source, error in self.rows:
            if error:
                raise error
            yield dict(zip(self.header.columns, map(unguard_cell, cells), strict=True)), source


def column_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip(' "').lower())


def find_header(rows: Iterable[list[str]], needed: Sequence[str]) -> Header | None:
    """The first of the first rows that names every needed column, and is no row of another table."""
    aliases = _TRIPLE_ALIASES if "predicate" in needed else {}
    widths: list[int] = []
    for number, names in enumerate(islice(rows, HEADER_ROWS), 1):
        plain = [column_name(name) for name in names]
        usable = {alias: name for alias, name in aliases.items() if name not in plain}
        columns = [usable.get(name, name) for name in plain]
        # Several names cannot meet in a row by chance, but one can.
        if set(needed) <= set(columns) and (len(needed) > 1 or _begins_table(columns, widths)):
            return Header(number, names, columns)
        widths.append(0 if "".join(names).startswith(("# ", "sep=")) else sum(map(bool, plain)))
    return None


def _begins_table(names: list[str], widths_above: list[int]) -> bool:
    """Whether the rows above are a title: narrower than this row, or set off by a blank or a comment."""
    if max(widths_above, default=0) < sum(map(bool, names)):
        return True
    return widths_above[-1:] == [0] and not any(name.isdecimal() for name in names)


def text_columns(text_field: str | None) -> list[list[str]]:
    """The names that a table's text column may have, the best first, as choices for `find_layout`."""
    return [[column_name(name)] for name in (text_field, *USUAL_NAMES) if name]


def check_columns(header: Header, source: str) -> None:
    for column, count in Counter(header.columns).items():
        if column and count > 1:
            raise InputError(f"{source}: there are {count} columns for {column!r}")


def with_text_column(table: Table, text_field: str | None, *, labelled: bool) -> Table:
    """The table, with the column that has its texts called `text`."""
    number, names, columns = table.header
    named = text_field and column_name(text_field)
    # The header alone may settle it, and then a pipe is not waited for.
    is_settled = named in columns or "text" in columns or (not labelled and {*columns} & {*USUAL_NAMES})
    rows = [] if is_settled else list(islice(table.rows, SAMPLE_RECORDS))
    sample: list[Json] = [
        {column: cell for column, cell in zip(columns, cells, strict=True) if column or cell}
        for cells in [row[0] for row in rows] or [names]
    ]
    if labelled:  # A list is only evidence, and never the text.
        sample = [
            {key: [one] if key in TRIPLE_COLUMNS else one for key, one in row.items()} for row in sample
        ]
    chosen = choose_text_field(sample, named, table.source, labelled=labelled)
    # A lone cell, or a row with a number in it, may be the first text and no header.
    may_be_text = len(columns) == 1 or any(name.strip()[:1].isdecimal() for name in names)
    if not chosen or (may_be_text and not (is_settled or labelled)):
        raise InputError(
            f'{table.source}: no column is named "text"; the header is {reprlib.repr(names)}. '
            f"If that is a title, put an empty line under it; {TEXT_ADVICE}"
        )
    if chosen != "text":
        names = ["input_text" if column_name(name) == "text" else name for name in names]
        columns = [{chosen: "text", "text": "input_text"}.get(column, column) for column in columns]
    return Table(Header(number, names, columns), table.source, chain(rows, table.rows))


def read_table_texts(table: Table, text_field: str | None) -> Iterator[Record]:
    header, _, rows = with_text_column(table, text_field, labelled=False)
    text_column = header.columns.index("text")
    for cells, source, error in rows:
        fields = {
            name.strip() or f"column {index + 1}": cell
            for index, (name, cell) in enumerate(zip(header.names, cells, strict=True))
            if index != text_column and (name or cell)
        }
        fields = input_fields(fields)
        if error:
            yield bad_record(error, source, intact_fields(fields))
        else:
            yield Record(cells[text_column], fields=fields, source=source)
