"""CSV with commas, semicolons or tabs, and the rows of any table by their columns."""

import importlib.util
import io
import logging
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from ...errors import InputError
from ..stream import MAX_RECORD_CHARACTERS, FilePath, TextStream
from .table import HEADER_ROWS, Header, Row, Table, check_columns, find_header
from .workbook import is_workbook, workbook_tables

logger = logging.getLogger(__name__)


def _own_csv_reader() -> Any:
    """A copy of the csv module's reader, whose limit on a cell can be raised without changing the host's."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2 * MAX_RECORD_CHARACTERS)
    return module


csv = _own_csv_reader()


class Layout(NamedTuple):
    header: Header
    delimiter: str

    @property
    def spaced(self) -> bool:
        """Whether a space follows the delimiter."""
        return any(name.startswith(" ") for name in self.header.names)


def read_table(
    path: FilePath, needed: Sequence[str], *, encoding: str | None = None
) -> Iterator[tuple[dict[str, str], str]]:
    """The rows of a CSV file or a workbook that has the `needed` columns, as `Table.cells` gives them."""
    with TextStream(path, encoding) as stream:
        if is_workbook(path):
            tables = workbook_tables(path, needed)
        else:
            tables = [csv_table(stream, layout)] if (layout := find_layout(stream.peek(), needed)) else []
        if not tables:
            raise InputError(f"{path}: has no header with the columns {', '.join(needed)}")
        for table in tables:
            yield from table.cells()


def find_layout(start: str, *choices: Sequence[str]) -> Layout | None:
    """The header and delimiter of a file that starts so, by the first choice of columns that it has."""
    lines = list(islice(io.StringIO(start, newline=""), HEADER_ROWS))
    rows = {
        delimiter: [next(csv.reader(lines[index:], delimiter=delimiter)) for index in range(len(lines))]
        for delimiter in ",;\t"
    }
    for needed in choices:
        found = [Layout(header, mark) for mark in rows if (header := find_header(rows[mark], needed))]
        if found:
            return min(found, key=lambda one: (one.header.number, -len(one.header.names)))
    return None


def csv_table(stream: TextStream, layout: Layout) -> Table:
    """The rows under the header. Empty rows are not records."""
    header, source = layout.header, f"{stream.name}, line {layout.header.number}"
    if error := stream.damage("".join(header.names), source):
        raise error
    check_columns(header, source)
    return Table(header, source, _rows(stream, layout))


def _rows(stream: TextStream, layout: Layout) -> Iterator[Row]:
    header, lines = layout.header, stream.lines()
    if any(line.strip(",;\t \r\n") for line in list(islice(lines, header.number - 1))):
        logger.warning("%s: the header is on line %d; ignoring what is above it", stream.name, header.number)
    reader = csv.reader(lines, delimiter=layout.delimiter)
    if next(reader) != header.names:
        raise InputError(
            f"{stream.name}, line {header.number}: the header does not end where the file's start was "
            "read; close any quote in it, and name the file .csv if its header is very long"
        )
    width = len(header.columns)
    for cells, number in _split_rows(lines, layout, header.number + reader.line_num, stream.name):
        source = f"{stream.name}, line {number}"
        fault = stream.damage("".join(cells), source)
        if any(cells[width:]) and not fault:
            fault = InputError(
                f"{source}: has {len(cells)} cells, but the header has {width}; "
                f"put quotes around any text with {layout.delimiter!r} in it"
            )
        if any(cell.strip() for cell in cells) or len(cells) == width == 1:
            yield cells[:width] + [""] * (width - len(cells)), source, fault


def _split_rows(
    lines: Iterator[str], layout: Layout, number: int, name: str
) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, with its line number. After a fault in quotes, the next row cannot be found.

    Many programs write tabs and never quote. Such a file shows itself where a quote is faulty or joins
    lines, though each line is a whole row.
    """
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(taking(), delimiter=layout.delimiter, skipinitialspace=layout.spaced, strict=True)
    warned = False
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if layout.delimiter == "\t" and _are_rows(taken, layout):
                break
            raise InputError(
                f"{name}, line {number}: not valid CSV ({error}); check this row's quotes"
            ) from None
        if len(taken) > 1 and _are_rows(taken, layout):
            if layout.delimiter == "\t":
                break
            if not warned:
                logger.warning(
                    f"{name}, line {number}: quotes make one row of {len(taken)} lines that look like rows"
                )
            warned = True
        yield cells, number
        number += len(taken)
        taken.clear()
    for index, line in enumerate(chain(taken, lines)):
        yield line.rstrip("\r\n").split("\t"), number + index


def _are_rows(lines: Sequence[str], layout: Layout) -> bool:
    return all(
        line.count(layout.delimiter) == len(layout.header.columns) - 1 for line in lines if line.strip()
    )
