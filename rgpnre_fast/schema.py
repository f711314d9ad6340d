"""The relations that a model can express, and the groups of its tables that stand for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .records import Record, Triple


class Relation(NamedTuple):
    """One row of a schema. The types are None where the data has none."""

    subject_type: str | None
    predicate: str
    object_type: str | None

    @classmethod
    def of(cls, triple: Triple) -> Relation:
        return cls(triple.subject.type, triple.predicate, triple.object.type)


def schema_of(records: Iterable[Record]) -> tuple[Relation, ...]:
    """Every relation that the records use, in the order of first use."""
    return tuple(dict.fromkeys(Relation.of(triple) for record in records for triple in record.triples))


def entity_types_of(records: Iterable[Record]) -> tuple[str | None, ...]:
    """The types of the entities that the records label in their own right, in the order of first use."""
    return tuple(dict.fromkeys(entity.type for record in records for entity in record.entities or ()))


class SchemaIndex:
    """A schema's rows by predicate, in order."""

    def __init__(self, rows: Iterable[Relation]) -> None:
        self._by_predicate: dict[str, dict[Relation, None]] = defaultdict(dict)
        for row in rows:
            self._by_predicate[row.predicate][row] = None

    def fitting(self, relation: Relation) -> list[Relation]:
        """The schema's row that equals `relation`, or else the rows that differ only by missing types."""
        rows = self._by_predicate.get(relation.predicate, {})
        if relation in rows:
            return [relation]
        return [
            row
            for row in rows
            if all(None in pair or pair[0] == pair[1] for pair in zip(row, relation, strict=True))
        ]


class Groups:
    """The entity and link groups of a schema.

    With `by_type`, there is an entity group for each type and a link group for each predicate. Without
    it, as in the papers, the entity groups are subject and object, and each relation has its own link
    group. Either way, each of `entity_types` has a group. Groups are named, to be matched across models.
    """

    def __init__(
        self, schema: Sequence[Relation], *, by_type: bool, entity_types: Iterable[str | None] = ()
    ) -> None:
        self.entities: dict[tuple[str, str | None], int] = {}
        self.links: dict[str | Relation, int] = {}

        def entity_group(role: str, type_: str | None) -> int:
            name = ("type", type_) if by_type and type_ is not None else ("role", role)
            return self.entities.setdefault(name, len(self.entities))

        self.rows: dict[Relation, tuple[int, int, int]] = {
            relation: (
                entity_group("subject", relation.subject_type),
                self.links.setdefault(relation.predicate if by_type else relation, len(self.links)),
                entity_group("object", relation.object_type),
            )
            for relation in schema
        }
        """For each relation, in schema order: the subject's group, the link group, the object's group."""
        self.types = {
            name: self.entities.setdefault(("type", name), len(self.entities)) for name in entity_types
        }
        """The group of each of `entity_types`."""
