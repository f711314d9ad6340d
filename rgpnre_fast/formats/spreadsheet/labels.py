"""Labels in a table, one triple a row."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ...errors import InputError
from ...records import Record, Triple
from ...text.lines import unwrap
from ..fields import NO_RELATION, Json, located
from ..json_numbers import EXACT_DECODER
from ..native import native_triple
from .cell_guard import unguard_cell
from .table import TRIPLE_COLUMNS, Table, with_text_column

_ROLES = ("subject", "object")
_DETAILS = [f"{role}_{detail}" for role in _ROLES for detail in ("type", "start", "end")]
OWN_COLUMNS = ("id", "text", *TRIPLE_COLUMNS, "score", "negated", *_DETAILS, "text_start")
MORE_FIELDS = "more_fields"
"""The column for fields that have no cell of their own: a JSON object, which may run over several rows."""

_YES, _NO = ("true", "yes", "y", "1", "是"), ("false", "no", "n", "0", "否", "")


class _Row(NamedTuple):
    cells: dict[str, str]
    source: str


class _Part(NamedTuple):
    """A row's `text` cell: a whole text, or the part of a long one that begins at `start`."""

    text: str
    id: str
    start: int


def read_table_labels(table: Table, text_field: str | None) -> list[Record]:
    """A record for each text, from its rows, which may be in any order."""
    table = with_text_column(table, text_field, labelled=True)
    header = table.header
    texts: dict[str, str] = {}  # So that the rows of one text share its string.
    rows = []
    for row, source in table.cells():
        row["text"] = texts.setdefault(row["text"], row["text"])
        rows.append(_Row(row, source))
    # Ids that never repeat number the rows, not the texts. Our own CSV, with `text_start`, numbers texts.
    ids = [row.cells["id"] for row in rows if row.cells.get("id")]
    parts = _rows_by_part(rows, use_ids="text_start" in header.columns or len(set(ids)) < len(ids))
    names = {
        column: unguard_cell(name.strip())
        for column, name in zip(header.columns, header.names, strict=True)
        if column and column not in (*OWN_COLUMNS, MORE_FIELDS)
    }
    return [
        _record({part: parts[part] for part in run}, {"id": "id"} | names)
        for run in _parts_by_text(list(parts))
    ]


def _rows_by_part(rows: Sequence[_Row], *, use_ids: bool) -> dict[_Part, list[_Row]]:
    """Group rows by text. One without an id or a `text_start` joins the same text above it, or else below."""
    stated = []
    for cells, source in rows:
        start = located(source, _number, cells, "text_start") if "text_start" in cells else 0
        id_ = cells.get("id", "").strip() if use_ids else ""
        stated.append((_Part(cells["text"], id_, int(start or 0)), bool(id_) and start is not None))
    nearest = {(part.text, id_): part for part, whole in reversed(stated) if whole for id_ in (part.id, "")}
    found = defaultdict(list)
    for row, (part, whole) in zip(rows, stated, strict=True):
        if whole:
            nearest[part.text, part.id] = nearest[part.text, ""] = part
        found[nearest.get((part.text, part.id), part)].append(row)
    return found


def _parts_by_text(parts: Sequence[_Part]) -> list[list[_Part]]:
    """The parts of each text, in order. A part whose predecessor was deleted begins a text."""
    runs: dict[_Part, list[_Part]] = {}
    ending_at: dict[tuple[str, int], list[list[_Part]]] = defaultdict(list)
    for part in sorted(parts, key=lambda part: part.start):
        before = ending_at[part.id, part.start] if part.start else None
        run = before.pop(0) if before else runs.setdefault(part, [])
        run.append(part)
        ending_at[part.id, part.start + len(part.text)].append(run)
    return [runs[part] for part in parts if part in runs]


def _record(parts: dict[_Part, list[_Row]], names: dict[str, str]) -> Record:
    text, first = "".join(part.text for part in parts), next(iter(parts))
    rows = [row for held in parts.values() for row in held]
    triples = tuple(
        located(source, _triple, cells, text, part.start - first.start)
        for part, held in parts.items()
        for cells, source in held
        if any(cells[column].strip() for column in TRIPLE_COLUMNS)
        and cells["predicate"].strip() not in NO_RELATION
    )
    return Record(text, triples, fields=_fields(rows, names), source=rows[0].source)


def _fields(rows: Sequence[_Row], names: dict[str, str]) -> Json:
    """Each other column's first filled cell."""
    fields: Json = {}
    for column, name in names.items():
        if cell := next((row.cells[column] for row in rows if row.cells.get(column)), None):
            fields[name] = cell
    if more := "".join(row.cells.get(MORE_FIELDS, "") for row in rows):
        with suppress(ValueError, TypeError, RecursionError):
            return fields | EXACT_DECODER.decode(more)
        fields[MORE_FIELDS] = more  # Its rows were edited, or the column is not ours.
    return fields


def _triple(cells: dict[str, str], text: str, shift: int) -> Triple:
    if not text.strip():
        raise InputError("the text is empty; repeat it on the row of each of its triples")
    triple: Json = {role: _entity(cells, role, text, shift) for role in _ROLES}
    triple |= {"predicate": cells["predicate"].strip(), "score": _number(cells, "score")}
    return native_triple(text, triple | {"negated": is_negated(cells)})


def is_negated(cells: dict[str, str]) -> bool:
    negated = cells.get("negated", "").strip().lower()
    if negated not in (*_YES, *_NO):
        raise InputError(f"negated must be true, false or empty, not {negated[:30]!r}")
    return negated in _YES


def _entity(cells: dict[str, str], role: str, text: str, shift: int) -> Json:
    name = cells[role].strip()
    entity = {"text": name, "type": cells.get(f"{role}_type", "").strip()}
    start, end = _number(cells, f"{role}_start"), _number(cells, f"{role}_end")
    if start is None:
        return entity
    start, end = start + shift, (start + len(name) if end is None else end) + shift
    marked = text[int(start) : int(end)]
    # Our offsets reach into other parts of a long text, whose rows may have been deleted.
    is_gone = start < 0 or end > len(text)
    is_mended = name in text and unwrap(marked).strip().lower() != unwrap(name).lower()
    if marked == cells[role]:  # The label itself may end in a space.
        entity["text"] = cells[role]
    is_stale = "text_start" in cells and (is_gone or is_mended)
    return entity if is_stale else entity | {"start": start, "end": end}


def _number(cells: dict[str, str], column: str) -> float | None:
    cell = cells.get(column, "").strip()
    if not cell:
        return None
    try:
        number = float(cell.replace(",", ".") if column == "score" else cell)
    except ValueError:
        number = None
    if number is None or not (column == "score" or number.is_integer()):
        raise InputError(
            f"{column} must be a {'' if column == 'score' else 'whole '}number, not {cell[:30]!r}"
        )
    return int(number) if number.is_integer() else number
