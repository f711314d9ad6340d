"""The relations that the groups of a checkpoint's link tables stand for."""

from collections import defaultdict
from collections.abc import Sequence

from ..errors import InputError
from ..schema import Relation


def link_relations(schema: Sequence[Relation], links: int, *, sort: bool) -> tuple[Relation, ...]:
    """One relation for each link group: the schema's rows or its predicates, whichever number `links`."""
    by_predicate = defaultdict(list)
    for row in schema:
        by_predicate[row.predicate].append(row)
    if len(by_predicate) == links:
        return tuple(_merged(by_predicate[name]) for name in (sorted if sort else list)(by_predicate))
    if len(schema) == links and not sort:
        return tuple(schema)
    raise InputError(
        f"scores {links} relations, but the schema has {len(schema)} rows and {len(by_predicate)} "
        "predicates. Give the schema that it was trained with."
    )


def _merged(rows: Sequence[Relation]) -> Relation:
    """One relation for all of a predicate's rows, with only the types on which they agree."""
    subject_types, object_types = {row.subject_type for row in rows}, {row.object_type for row in rows}
    subject_type, object_type = (
        types.pop() if len(types) == 1 else None for types in (subject_types, object_types)
    )
    return Relation(subject_type, rows[0].predicate, object_type)
