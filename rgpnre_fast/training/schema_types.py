"""Settling the schema, and giving each labelled triple the types of its row."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..errors import InputError
from ..records import PartialRecord, Record, Triple
from ..schema import Relation, SchemaIndex, schema_of


def settle_schema(
    records: Sequence[Record], listed: Sequence[Relation] | None = None, known: Sequence[Relation] = ()
) -> tuple[Relation, ...]:
    """The rows that a schema file lists, or else the data's, after those that a trained model knows.

    A row that lacks a type gives way to the data's typed rows that fit it.
    """
    used = schema_of(records)
    typed = SchemaIndex(row for row in used if None not in row)
    rows = [filled for row in listed or used for filled in (None in row and typed.fitting(row)) or [row]]
    old = SchemaIndex(known)
    return tuple(dict.fromkeys((*known, *(row for row in rows if not old.fitting(row)))))


def with_schema_types(records: Sequence[Record], schema: Sequence[Relation]) -> list[Record]:
    """The records with each triple typed as its row of the schema.

    Where several rows fit a triple without types, its entities' types elsewhere in the data decide. If they
    do not, a partly labelled text's triple stays as it is, and teaches what those rows have in common.
    """
    rows = SchemaIndex(schema)
    types: dict[str, set[str | None]] = defaultdict(set)
    for entity in (one for record in records for t in record.triples for one in (t.subject, t.object)):
        if entity.type:
            types[entity.text].add(entity.type)

    def typed(triple: Triple, record: Record) -> Triple:
        relation, source = Relation.of(triple), record.source
        fitting = rows.fitting(relation)
        if fitting == [relation]:
            return triple
        if not fitting:
            raise InputError(f"{source}: the relation {tuple(relation)} is not in the schema")
        if len(fitting) > 1:
            subjects, objects = types[triple.subject.text], types[triple.object.text]
            agreement = {
                row: (row.subject_type in subjects) + (row.object_type in objects) for row in fitting
            }
            fitting = [row for row in fitting if agreement[row] == max(agreement.values())]
        if len(fitting) > 1 and isinstance(record, PartialRecord):
            return triple
        if len(fitting) > 1:
            choices = ", ".join(f"{row.subject_type} → {row.object_type}" for row in fitting[:4])
            raise InputError(f"{source}: give {triple.key} its entity types, as it could be any of {choices}")
        subject = replace(triple.subject, type=fitting[0].subject_type)
        object_ = replace(triple.object, type=fitting[0].object_type)
        return replace(triple, subject=subject, object=object_)

    return [replace(one, triples=tuple(typed(triple, one) for triple in one.triples)) for one in records]
