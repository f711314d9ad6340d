"""Our own output, written and read back."""

import re
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

import msgspec

from ..errors import InputError
from ..records import Entity, PartialRecord, Record, Triple
from ..schema import Relation
from .corpora.triple_lists import listed_triple
from .fields import (
    FOREIGN_ENTITIES,
    Json,
    distinct,
    entity_in,
    filled,
    has_our_entities,
    is_entity_list,
    labelled_by,
    optional,
    others,
    required,
    text_of,
)
from .json_numbers import json_line
from .writing import Writer

OWN_KEYS = ("text", "triples", "false_triples", "capped", FOREIGN_ENTITIES)


class _Listed(msgspec.Struct):
    """A struct's types are worked out once, and those of a bare tuple at each call."""

    triples: tuple[Triple, ...]


def to_json(record: Record) -> Json:
    """The record as `predict` writes it. Its fields come first, and cannot replace the result."""
    item = others(record.fields, *OWN_KEYS) if record.fields else {}
    if record.entities is not None:
        item = _without_name(item, "entities")
    if record.labelled_by:
        item = _without_name(item, "labelled_by") | {"labelled_by": record.labelled_by}
    item["text"] = record.text
    item["triples"] = list(map(_triple_to_json, record.triples))
    if isinstance(record, PartialRecord):
        item["false_triples"] = list(map(_triple_to_json, record.false_triples))
    if record.entities is not None:
        item["entities"] = [
            {"text": one.text, "start": one.start, "end": one.end, "type": one.type, "score": one.score}
            for one in record.entities
        ]
    elif is_entity_list(item.get("entities")):
        item[FOREIGN_ENTITIES] = True
    if record.capped:
        item["capped"] = True
    if record.error:
        item["error"] = record.error
    return item


def from_json(item: Json) -> Record:
    """The inverse of `to_json`, for what this program wrote itself. `from_native` reads what people edit."""
    triples = tuple(
        Triple(**one | {"subject": Entity(**one["subject"]), "object": Entity(**one["object"])})
        for one in item["triples"]
    )
    fields, listed = _fields_and_entities(item)
    entities = None if listed is None else tuple(Entity(**one) for one in listed)
    # An input's own field of that name comes before the text.
    error = fields.pop("error") if next(reversed(item)) == "error" else None
    capped, maker = "capped" in item, labelled_by(item)
    return Record(item["text"], triples, capped, fields, error=error, entities=entities, labelled_by=maker)


def _fields_and_entities(item: Json) -> tuple[Json, list[Any] | None]:
    """The input's fields under the names that they came with, and the record's entities if it has any."""
    if len(item) == 2:  # Only `text` and `triples`.
        return {}, None
    fields = others(item, *OWN_KEYS)
    if labelled_by(item):
        fields = _with_name_back(fields, "labelled_by")
    return (
        (_with_name_back(fields, "entities"), item["entities"]) if has_our_entities(item) else (fields, None)
    )


def _without_name(fields: Json, name: str) -> Json:
    """An input's fields, with `input_` before a name that the record needs for itself."""
    return {f"input_{key}" if _is_named(key, name) else key: value for key, value in fields.items()}


def _with_name_back(fields: Json, name: str) -> Json:
    """The inverse of `_without_name`, once the record's own field of that name is left out."""
    kept = others(fields, name)
    return {key.removeprefix("input_") if _is_named(key, name) else key: value for key, value in kept.items()}


def _is_named(key: str, name: str) -> bool:
    return key.endswith(name) and bool(re.fullmatch(f"(input_)*{name}", key))


def _triple_to_json(triple: Triple) -> Json:
    subject, object_ = triple.subject, triple.object
    item = {
        "subject": {"text": subject.text, "start": subject.start, "end": subject.end, "type": subject.type},
        "predicate": triple.predicate,
        "object": {"text": object_.text, "start": object_.start, "end": object_.end, "type": object_.type},
        "score": triple.score,
    }
    return item | {"negated": True} if triple.negated else item


def from_native(item: Json, source: str) -> Record:
    text = text_of(item)
    triples = _triples(text, required(item, "triples", list))
    fields, listed = _fields_and_entities(item)
    entities = None if listed is None else distinct(_listed_entity(text, one) for one in listed)
    capped = "capped" in item and bool(optional(item, "capped", bool))
    maker = labelled_by(item)
    if "false_triples" not in item:
        return Record(text, triples, capped, fields, source, entities=entities, labelled_by=maker)
    false = _triples(text, required(item, "false_triples", list))
    return PartialRecord(
        text, triples, capped, fields, source, entities=entities, false_triples=false, labelled_by=maker
    )


def _triples(text: str, listed: list[Any]) -> tuple[Triple, ...]:
    """msgspec builds sound triples twice as fast. `native_triple` reads the rest, and names their faults."""
    try:
        triples = msgspec.convert({"triples": listed}, _Listed).triples
    except msgspec.ValidationError:
        pass
    else:
        for one in triples:
            has_sound_ends = _is_sound(text, one.subject) and _is_sound(text, one.object)
            if not (has_sound_ends and one.predicate.strip() and 0 <= one.score <= 1):
                break
        else:
            return triples
    return tuple(native_triple(text, triple) for triple in listed)


def _is_sound(text: str, entity: Entity) -> bool:
    """Whether an entity is as `_entity` would give it."""
    start, end, name = entity.start, entity.end, entity.text
    if start is None or end is None:
        is_placed = start is end
    else:
        is_placed = 0 <= start == end - len(name) and text[start:end] == name
    return is_placed and entity.type != "" and entity.score is None and bool(name.strip())


def native_triple(text: str, triple: Any) -> Triple:
    if type(triple) is list:
        return listed_triple(triple)
    predicate = filled(required(triple, "predicate", str), "the predicate")
    score = _score(triple)
    subject, object_ = _end(text, triple, "subject"), _end(text, triple, "object")
    negated = "negated" in triple and bool(optional(triple, "negated", bool))
    return Triple(subject, predicate, object_, 1.0 if score is None else score, negated)


def _score(item: Json) -> float | None:
    if (score := item.get("score")) is None:
        return None
    if type(score) is bool or not isinstance(score, int | float) or not 0 <= score <= 1:
        raise InputError(f"the score must be a number from 0 to 1, not {reprlib.repr(score)}")
    return float(score)


def _end(text: str, triple: Json, role: str) -> Entity:
    if type(triple.get(role)) is str:
        return Entity(filled(triple[role], f"the {role}"), type=optional(triple, f"{role}_type", str) or None)
    return _entity(text, required(triple, role, dict), f"the {role}")


def _listed_entity(text: str, entity: Any) -> Entity:
    found = _entity(text, entity, "an entity")
    return Entity(found.text, found.start, found.end, found.type, _score(entity))


def _entity(text: str, entity: Any, role: str) -> Entity:
    name, type_ = required(entity, "text", str), optional(entity, "type", str)
    return entity_in(text, name, entity.get("start"), entity.get("end"), type_, role)


class JsonLinesWriter(Writer):
    holds_entities = True

    def write(self, results: Iterable[Record], files: Sequence[TextIO], schema: Sequence[Relation]) -> None:
        for result in results:
            files[0].buffer.write(json_line(to_json(result)))
