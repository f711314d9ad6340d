"""Entity types for triples that come as three strings."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence

from ..records import Entity, Triple
from ..schema import Relation, SchemaIndex

KnownTypes = Container[tuple[str, str]]
"""Pairs of a name and a type that it has."""


class SchemaRows(SchemaIndex):
    """A schema's rows, with the commonest types first: where nothing else decides, they are the likeliest."""

    def __init__(self, schema: Sequence[Relation]) -> None:
        uses = Counter(type_ for row in schema for type_ in (row.subject_type, row.object_type))
        super().__init__(sorted(schema, key=lambda row: -uses[row.subject_type] - uses[row.object_type]))

    def typed(self, relation: Relation) -> tuple[Relation, ...]:
        """The rows that fit `relation`. An untyped one takes its types."""
        return tuple(
            Relation(row[0] or relation[0], row.predicate, row[2] or relation[2])
            for row in self.fitting(relation)
        )


def settled_types(subject: str, rows: Sequence[Relation], object_: str) -> Iterator[tuple[str, str]]:
    """Each of the two names with its type, if all the rows agree on one."""
    for name, end in (subject, 0), (object_, 2):
        if (type_ := rows[0][end]) and all(row[end] == type_ for row in rows[1:]):
            yield name, type_


def likeliest_row(subject: str, rows: Sequence[Relation], object_: str, known: KnownTypes) -> Relation:
    """The first of the rows that agree most with the types that the names have elsewhere."""
    return max(rows, key=lambda row: ((subject, row[0]) in known) + ((object_, row[2]) in known))


def typed_triple(subject: str, row: Relation, object_: str) -> Triple:
    return Triple(
        Entity(subject, type=row.subject_type), row.predicate, Entity(object_, type=row.object_type)
    )
