"""Schema files, as the corpora distribute them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..errors import InputError
from ..schema import Relation
from .corpora.cblue import slot_predicate, slots_of
from .fields import NO_RELATION, checked, describe_keys, filled, located, optional, required
from .json_values import is_json, read_json_values
from .spreadsheet.reading import csv_table, find_layout, read_table
from .spreadsheet.workbook import is_workbook
from .stream import TABLE_SUFFIXES, FilePath, TextStream

_COMMENT_LINE = re.compile(r"^[ \t]*(?:#|//)[^\r\n]*")


def read_schema(
    path: FilePath, *, encoding: str | None = None, exact_ids: bool = False
) -> tuple[Relation, ...]:
    """The file's relations, each once, in the order of their ids or else in its own. There is at least one.

    With `exact_ids`, any id must be its relation's place in the result, so `None` and its like stay in.
    """
    schema = dict.fromkeys(
        row
        for item, source in _entries(path, encoding)
        for row in located(source, _relations, item, exact_ids)
        if exact_ids or row.predicate not in NO_RELATION
    )
    if not schema:
        raise InputError(f"{path}: has no relations")
    return tuple(schema)


def _entries(path: FilePath, encoding: str | None) -> Iterator[tuple[Any, str]]:
    if is_workbook(path):
        rows = read_table(path, ["predicate"])
    else:
        with TextStream(path, encoding) as stream:
            stream.chunks = iter(["".join(_COMMENT_LINE.sub("", line) for line in stream.lines())])
        start = stream.peek()
        if not is_json(start) and (layout := find_layout(start, ["predicate"])):
            rows = csv_table(stream, layout).cells()
        elif not is_json(start) and stream.suffix in TABLE_SUFFIXES and start.strip():
            raise InputError(f'{stream.name}: no column is named "predicate"')
        else:
            return read_json_values(stream)
    return (({column: cell.strip() for column, cell in cells.items()}, source) for cells, source in rows)


def _by_id(ids: list[int], names: Iterable[Any], exact: bool) -> list[Any]:
    if exact and sorted(ids) != list(range(len(ids))):
        raise InputError(f"its ids must run from 0 to {len(ids) - 1}, each used once")
    return [name for _, name in sorted(zip(ids, names, strict=True), key=lambda pair: pair[0])]


def _relations(item: Any, exact_ids: bool) -> list[Relation]:
    if type(item) is str:
        names = [item]
    elif type(checked(item, dict, "a schema entry").get("relations")) in (dict, list):  # SpERT's types
        names = list(item["relations"])
    elif all(type(value) is int for value in item.values()):  # rel2id
        names = _by_id(list(item.values()), item, exact_ids)
    elif all(key.isdecimal() and len(key) < 10 for key in item):  # id2rel
        names = _by_id(list(map(int, item)), item.values(), exact_ids)
    elif "predicate" in item:
        predicate = filled(required(item, "predicate", str), "the predicate")
        subject_type, types = optional(item, "subject_type", str), slots_of(item.get("object_type") or None)
        return [
            Relation(
                subject_type or None, slot_predicate(predicate, slot), optional(types, slot, str) or None
            )
            for slot in types
        ]
    else:
        raise InputError(f'expected a "predicate", or relation names with their ids; {describe_keys(item)}')
    return [Relation(None, filled(name, "a relation's name"), None) for name in names]
