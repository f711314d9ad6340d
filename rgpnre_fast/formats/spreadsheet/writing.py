"""CSV for Excel: a row for each triple, and one for each text that has none."""

import copy
import csv
import logging
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import Any, TextIO

from ...records import Entity, Record, Triple
from ...schema import Relation
from ..writing import Writer, as_text, id_field, kept_fields, source_id
from .cell_guard import guard_cell
from .labels import MORE_FIELDS, OWN_COLUMNS
from .table import column_name
from .workbook_writing import SHEET_ROWS, write_workbook

logger = logging.getLogger(__name__)

# A cell holds 32,767 UTF-16 units: this many characters of any kind, and a guard.
_CELL_CHARACTERS = 16_383
_BREAKS = ("\n", "。", ". ", " ")
_BAD_RECORDS_HELD = 1000
_FIRST_WIDTHS = (12, 80, 24, 16, 24)


class CsvWriter(Writer):
    _error_column = False

    def expecting_errors(self) -> Writer:
        writer = copy.copy(self)
        writer._error_column = True
        return writer

    def write(self, results: Iterable[Record], files: Sequence[TextIO], schema: Sequence[Relation]) -> None:
        rows = _rows(iter(results), self._error_column)
        if self.suffix == ".xlsx":
            write_workbook(files[0].buffer, {"triples": rows}, _FIRST_WIDTHS)
        else:
            write_csv(files[0], rows)


def write_csv(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    """Write rows whose strings a spreadsheet will keep as text."""
    # Without the byte-order mark, Excel takes the file to be in the system's legacy encoding.
    file.write("\ufeff")
    sheet = csv.writer(file)
    for number, row in enumerate(rows):
        if number == SHEET_ROWS:
            logger.warning(f"The CSV has over {SHEET_ROWS:,} rows, and Excel will open only that many.")
        sheet.writerow(map(_cell, row))


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    # Offsets stay right, and a NUL would make the file binary.
    return guard_cell(value.replace("\0", "\ufffd")) if isinstance(value, str) else value


def _rows(results: Iterator[Record], error_column: bool) -> Iterator[Sequence[object]]:
    first = _up_to_a_good_one(results)
    names = list(_label_and_fields(replace(first[-1], error=None), 0)[1]) if first else []
    yield _header(names, [MORE_FIELDS, "error"] if error_column else [MORE_FIELDS])
    for number, record in enumerate(chain(first, results), 1):
        # Without a column of its own, an error is one of the `more_fields`.
        label, fields = _label_and_fields(replace(record, error=None) if error_column else record, number)
        cells = {name: as_text(fields.get(name)) for name in names}
        cells = {name: cell for name, cell in cells.items() if len(cell) <= _CELL_CHARACTERS}
        more = as_text({name: value for name, value in fields.items() if name not in cells} or None)
        pieces = [more[at : at + _CELL_CHARACTERS] for at in range(0, len(more), _CELL_CHARACTERS)]
        rows = list(_triple_rows(record))
        text, start = rows[-1][0], rows[-1][-1]
        for row, piece in zip_longest(rows, pieces):
            error = [record.error] if error_column else []
            yield label, *(row or _text_row(text, start)), *map(cells.get, names), piece, *error


def _triple_rows(record: Record) -> Iterator[tuple[object, ...]]:
    for start, text, triples in _parts(record):
        for triple in triples:
            details = *_details(triple.subject, start), *_details(triple.object, start)
            yield text, *triple.key, round(triple.score, 4), triple.negated, *details, start
        if not triples:
            yield _text_row(text, start)


def _text_row(text: object, start: object) -> tuple[object, ...]:
    return text, *[None] * (len(OWN_COLUMNS) - 3), start


def _up_to_a_good_one(results: Iterator[Record]) -> list[Record]:
    """A bad record may have lost its fields, so it cannot say which columns the others need."""
    taken = []
    for record in islice(results, _BAD_RECORDS_HELD):
        taken.append(record)
        if not record.error:
            break
    return taken


def _label_and_fields(record: Record, number: int) -> tuple[str, dict[str, Any]]:
    """The record's cell in the `id` column, and the fields that this does not hold."""
    label, fields = source_id(record, number), kept_fields(record)
    if len(label) > _CELL_CHARACTERS:
        return str(number), fields
    fields.pop(id_field(record) or "id", None)
    return label, fields


def _header(fields: Sequence[str], last: Sequence[str]) -> list[str]:
    """Our columns around the input's, which are renamed where the reader could not tell the two apart."""
    header = {name: name for name in OWN_COLUMNS}
    for field in fields:
        name = " ".join(field.split())
        while column_name(name) in (*header, *last):
            name = f"input_{name}"
        header[column_name(name)] = name
    return [*header.values(), *last]


def _parts(record: Record) -> Iterator[tuple[int, str, list[Triple]]]:
    """Parts that fit a cell, each with its offset and the triples whose later entity starts in it."""
    text, starts = record.text, [0]
    while (limit := starts[-1] + _CELL_CHARACTERS) < len(text):
        found = (text.rfind(mark, limit - _CELL_CHARACTERS // 2, limit) + 1 for mark in _BREAKS)
        starts.append(next(filter(None, found), limit))
    triples: list[list[Triple]] = [[] for _ in starts]
    for triple in record.triples:
        later = max(triple.subject.start or 0, triple.object.start or 0)
        triples[bisect_right(starts, later) - 1].append(triple)
    for start, end, held in zip(starts, [*starts[1:], len(text)], triples, strict=True):
        yield start, text[start:end], held


def _details(entity: Entity, part_start: int) -> tuple[object, ...]:
    return entity.type, *(None if at is None else at - part_start for at in (entity.start, entity.end))
