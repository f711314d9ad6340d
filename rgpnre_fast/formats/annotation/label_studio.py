"""Label Studio's JSON tasks: its exports as labels, and results as tasks to correct."""

import logging
import reprlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from ...errors import InputError
from ...records import Entity, Record, Triple
from ...schema import Relation
from ..fields import Json, checked, distinct, filled, identifier, linked, optional, others, required, text_of
from ..json_numbers import json_line
from ..rendering import render
from ..replacing.destination import is_stream
from ..text_field import with_text_from
from ..unchecked import UNCHECKED
from ..writing import Writer, entities_of, kept_fields, span_of, with_offsets
from .marks import NEGATED_SUFFIX, UNTYPED, labelled_triple, marked_entity, named_entity, relation_label
from .offsets import Counting, countings

logger = logging.getLogger(__name__)

# An XML attribute cannot hold a control character, so a label has Unicode's picture of it.
_TO_PICTURES = {code: 0x2400 + code for code in range(0x20)} | {0xFFFE: 0xFFFD, 0xFFFF: 0xFFFD}
_FROM_PICTURES = {0x2400 + code: code for code in range(0x20)}


def from_label_studio(task: Json, source: str) -> Record | None:
    """The task's record, or None if nobody annotated it."""
    # An export always has "annotations". A file that was never imported has only a model's predictions.
    submitted = [
        annotation
        for annotation in optional(task, "annotations" if "annotations" in task else "predictions", list)
        or ()
        if not checked(annotation, dict, "an annotation").get("was_cancelled")
    ]
    if not submitted:
        return None
    where = f"{source} (task {task['id']})" if "id" in task else source
    annotation = next((one for one in submitted if one.get("ground_truth")), submitted[-1])
    if len(submitted) > 1 and not annotation.get("ground_truth"):
        logger.warning("%s: has %d annotations and no ground truth; using the last", where, len(submitted))
    results = [checked(result, dict, "a result") for result in required(annotation, "result", list)]
    regions = [result for result in results if result.get("type") == "labels"]
    data = required(task, "data", dict)
    key = _text_key(data)
    text = text_of(with_text_from(data, key))
    ways = list(countings(text).values())
    entities = {
        identifier(region, "id"): _region_entity(text, required(region, "value", dict), ways, where)
        for region in regions
    }
    relations = (result for result in results if result.get("type") == "relation")
    triples = tuple(
        triple for relation in relations for triple in _relation_triples(relation, entities, where)
    )
    fields = ({"id": task["id"]} if "id" in task else {}) | others(data, key)
    if "annotations" in task:  # A person submitted it, changed or not.
        fields.pop(UNCHECKED, None)
    marked = distinct(filter(None, entities.values()))
    return Record(text, triples, fields=fields, source=source, entities=marked)


def _text_key(data: Json) -> str:
    """A project may call its text anything, and the export does not say what."""
    strings = [key for key, value in data.items() if type(value) is str]
    return strings[0] if len(strings) == 1 else "text"


def _region_entity(text: str, value: Json, ways: list[Counting], where: str) -> Entity | None:
    """Label Studio counts code points or UTF-16 units, by its version. The region's own text tells which."""
    span = required(value, "start", int), required(value, "end", int)
    labels = optional(value, "labels", list)
    type_ = checked(labels[0], str, "a label").translate(_FROM_PICTURES) if labels else None
    name = optional(value, "text", str)
    return (
        marked_entity(text, *span, type_, where)
        if name is None
        else named_entity(text, name, span, type_, ways, where)
    )


def _relation_triples(relation: Json, entities: dict[Any, Entity | None], where: str) -> Iterator[Triple]:
    first, second = linked(entities, relation, "from_id"), linked(entities, relation, "to_id")
    if not (first and second):
        return
    labels = optional(relation, "labels", list) or []
    if not labels:
        names = reprlib.repr(first.text), reprlib.repr(second.text)
        logger.warning("%s: the relation from %s to %s has no label, so it is left out", where, *names)
    direction = optional(relation, "direction", str) or "right"
    if direction not in ("right", "left", "bi"):
        raise InputError(f"a relation's direction must be right, left or bi, not {reprlib.repr(direction)}")
    for label in labels:
        predicate = filled(label, "a relation's label").translate(_FROM_PICTURES)
        if direction != "left":
            yield labelled_triple(first, predicate, second)
        if direction != "right":
            yield labelled_triple(second, predicate, first)


class LabelStudioWriter(Writer):
    """A JSON array with a task on each line, and beside it the labelling config."""

    holds_entities = True

    def paths(self, output: Path | None) -> list[Path | None]:
        if output is None or is_stream(output):
            return [output]
        return [output, output.parent / f"{output.stem}.config.xml"]

    def write(self, results: Iterable[Record], files: Sequence[TextIO], schema: Sequence[Relation]) -> None:
        tasks, *configs = files
        types = dict.fromkeys(name for row in schema for name in (row.subject_type, row.object_type))
        predicates = dict.fromkeys(row.predicate for row in schema)
        tasks.write("[")
        for index, result in enumerate(with_offsets(results)):
            tasks.write(("," if index else "") + json_line(_task(result)).decode())
            types |= dict.fromkeys(entity.type for entity in entities_of(result))
            predicates |= dict.fromkeys(triple.predicate for triple in result.triples)
        tasks.write("]\n")
        # Last, as an entity's type may be in no relation of the schema.
        for config in configs:
            relations = (name + suffix for suffix in ("", NEGATED_SUFFIX) for name in predicates)
            render(
                "label_studio.xml", config, types=_config_labels(types), predicates=_config_labels(relations)
            )


def _config_labels(labels: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(map(_in_config, labels)))


def _in_config(label: str | None) -> str:
    """A label as Label Studio's XML config can list it."""
    return (label or UNTYPED).translate(_TO_PICTURES)


def _region(entity: Entity, name: str) -> Json:
    start, end = span_of(entity)
    value = {"start": start, "end": end, "text": entity.text, "labels": [_in_config(entity.type)]}
    region = {"id": name, "from_name": "label", "to_name": "text", "type": "labels", "value": value}
    return region if entity.score is None else region | {"score": entity.score}


def _task(record: Record) -> dict[str, Any]:
    ids = {entity: f"e{number}" for number, entity in enumerate(entities_of(record), 1)}
    regions = [_region(entity, name) for entity, name in ids.items()]
    # Label Studio drops a second relation between the same two regions, so one carries all their predicates.
    pairs = defaultdict(list)
    for triple in record.triples:
        pairs[ids[triple.subject], ids[triple.object]].append(_in_config(relation_label(triple)))
    result = regions + [
        {"type": "relation", "from_id": subject, "to_id": object_, "direction": "right", "labels": labels}
        for (subject, object_), labels in pairs.items()
    ]
    weakest = min((triple.score for triple in record.triples), default=0.0)
    return {
        "data": kept_fields(record) | {"text": record.text},
        "predictions": [{"model_version": "rgpnre-fast", "score": weakest, "result": result}],
    }
