"""doccano's relation format: its exports as labels, and results as rows to correct."""

import hashlib
import json
import reprlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, TextIO

from ...errors import InputError
from ...records import Entity, Record
from ...schema import Relation
from ..fields import (
    Json,
    check_span,
    distinct,
    filled,
    identifier,
    linked,
    located,
    optional,
    others,
    required,
    text_of,
)
from ..json_numbers import json_line
from ..unchecked import UNCHECKED
from ..writing import INSIDE_WORD, Writer, entities_of, kept_fields, span_of, with_offsets
from .marks import UNTYPED, is_spelling, labelled_triple, marked_entity, named_entity, relation_label
from .offsets import UTF16, countings, in_code_points

INPUT_FIELDS, CHECKSUM = "input_fields", "prediction_checksum"
"""The fields that `predict` gives each row. doccano keeps them as metadata, and exports them."""

_SEPARATORS = ",.;:!?，。；：！？、"
_DECISIVE = 1000

Row = tuple[Any, str]
_Readings = dict[str, tuple[int, int] | None]
"""A span's offsets in code points, by each way of counting."""


class _Disputed(NamedTuple):
    """A span without its own text, on which the ways of counting differ."""

    row: Json
    span: Json
    readings: _Readings
    source: str


def from_doccano(item: Json, source: str) -> Record | None:
    """The row's record, or None if nobody annotated it. A span without its own text counts UTF-16 units."""
    text = text_of(item)
    spans, relations = required(item, "entities", list), required(item, "relations", list)
    if not spans and not relations and INPUT_FIELDS not in item:
        return None
    ways = countings(text)

    def entity(span: Json) -> Entity | None:
        offsets, type_ = _offsets(span), optional(span, "label", str)
        if (name := optional(span, "text", str)) is not None:
            return named_entity(text, name, offsets, type_, [ways[UTF16], *ways.values()], source)
        check_span(*offsets, len(ways[UTF16]) - 1, "characters")
        if not (found := in_code_points(ways[UTF16], *offsets)):
            raise InputError(f"the span [{offsets[0]}, {offsets[1]}) starts or ends inside a character")
        return marked_entity(text, *found, type_, source)

    entities = {identifier(span, "id"): entity(span) for span in spans}
    if len(entities) < len(spans):
        raise InputError('two entities have the same "id"')
    triples = []
    for relation in relations:
        subject, object_ = linked(entities, relation, "from_id"), linked(entities, relation, "to_id")
        label = filled(required(relation, "type", str), "a relation's type")
        if subject and object_:
            triples.append(labelled_triple(subject, label, object_))
    fields = others(item, "text", "entities", "relations", INPUT_FIELDS, CHECKSUM)
    fields |= optional(item, INPUT_FIELDS, dict) or {}
    if CHECKSUM not in item:  # It is deleted from the rows that were approved.
        fields.pop(UNCHECKED, None)
    marked = distinct(filter(None, entities.values()))
    return Record(text, tuple(triples), fields=fields, source=source, entities=marked)


def labels_checksum(item: Json) -> str:
    """A digest of a row's spans and relations, whatever their ids and order."""
    spans = {
        identifier(one, "id"): [*_offsets(one), one.get("label")] for one in required(item, "entities", list)
    }
    links = [
        [spans.get(identifier(one, "from_id")), spans.get(identifier(one, "to_id")), one.get("type")]
        for one in required(item, "relations", list)
    ]
    labels = sorted({json.dumps(label) for label in [*spans.values(), *links]})
    return hashlib.sha256("".join(labels).encode()).hexdigest()[:16]


def is_untouched_prediction(item: Json) -> bool:
    """Whether a row went through doccano, which gave it an `id`, and still has the labels of `predict`."""
    return CHECKSUM in item and "id" in item and item[CHECKSUM] == labels_checksum(item)


def with_utf16_offsets(rows: Iterator[Row], is_doccano: Callable[[Any], bool]) -> Iterator[Row]:
    """A file's rows, with doccano's offsets in UTF-16 units however the file counts them.

    The whole file is the evidence, so rows are held from the first span that can be read in two ways.
    """
    undisputed: set[str] = set()
    disputed: list[_Disputed] = []
    support: Counter[str] = Counter()
    held: list[Row] = []
    for item, source in rows:
        for span, readings in located(source, _spans, item) if is_doccano(item) else ():
            text, name = item["text"], span.get("text")
            if len(set(readings.values())) == 1:
                undisputed.add(_text_at(text, readings[UTF16]).strip())
            elif name is None:
                disputed.append(_Disputed(item, span, readings, source))
            else:
                support.update(
                    {way: _DECISIVE * is_spelling(name, _text_at(text, at)) for way, at in readings.items()}
                )
        if disputed:
            held.append((item, source))
        else:
            yield item, source
    for one in disputed:
        support.update(
            {way: 2 * _plausibility(one.row["text"], at, undisputed) for way, at in one.readings.items()}
        )
        # In a row from `predict`, a span that nobody moved counts UTF-16 units.
        support[UTF16] += INPUT_FIELDS in one.row
    best = [way for way, score in support.items() if score == max(support.values())]
    for one in disputed:
        _rewrite_offsets(one, best)
    yield from held


def _offsets(span: Any) -> tuple[int, int]:
    return required(span, "start_offset", int), required(span, "end_offset", int)


def _spans(item: Json) -> list[tuple[Json, _Readings]]:
    """The spans that may be counted in any way. Those that are still as `predict` wrote them are not."""
    ways = countings(text_of(item))
    if CHECKSUM in item and item[CHECKSUM] == labels_checksum(item):
        return []
    return [
        (span, {name: in_code_points(way, *_offsets(span)) for name, way in ways.items()})
        for span in required(item, "entities", list)
    ]


def _text_at(text: str, span: tuple[int, int] | None) -> str:
    return text[slice(*span)] if span else ""


def _plausibility(text: str, span: tuple[int, int] | None, names: set[str]) -> int:
    """How much a span looks like what a person would mark: a name known from elsewhere, with clean edges."""
    marked = _text_at(text, span)
    if not span or not marked.strip():
        return -_DECISIVE
    # A double click selects the space after a word too.
    edges = marked[0], marked.rstrip(" ")[-1]
    ragged = sum(edge.isspace() or edge in _SEPARATORS for edge in edges)
    return (marked.strip() in names) - ragged - sum(bool(INSIDE_WORD.match(text, at)) for at in span)


def _rewrite_offsets(one: _Disputed, best: list[str]) -> None:
    """Rewrite a span's offsets by the best ways of counting, which have to agree on it."""
    text = one.row["text"]
    names = {_text_at(text, one.readings[way]).strip(): way for way in reversed(best)}
    if len(names) > 1:
        choices = " or ".join(f"{reprlib.repr(name)} in {way}" for name, way in names.items())
        raise InputError(
            f"{one.source}: the span at {one.span['start_offset']} is {choices}, and the file does not "
            'show which it counts; give that span its own "text"'
        )
    for key, at in zip(("start_offset", "end_offset"), one.readings[best[0]] or (), strict=False):
        one.span[key] = len(text[:at].encode("utf-16-le")) // 2


class DoccanoWriter(Writer):
    holds_entities = True

    def write(self, results: Iterable[Record], files: Sequence[TextIO], schema: Sequence[Relation]) -> None:
        # doccano looks a relation's ends up among the spans of many rows, so no id may repeat in a file.
        numbers = count(1)
        for result in with_offsets(results):
            ids = {entity: next(numbers) for entity in entities_of(result)}
            wide = [index for index, character in enumerate(result.text) if character > "\uffff"]
            entities = []
            for entity, number in ids.items():
                # In UTF-16 units, which is how the browser counts.
                start, end = (offset + bisect_left(wide, offset) for offset in span_of(entity))
                label = entity.type or UNTYPED
                entities.append({"id": number, "label": label, "start_offset": start, "end_offset": end})
            relations = [
                {
                    "id": next(numbers),
                    "from_id": ids[one.subject],
                    "to_id": ids[one.object],
                    "type": relation_label(one),
                }
                for one in result.triples
            ]
            item = {"text": result.text, "entities": entities, "relations": relations}
            # doccano puts rows in a DataFrame, where a missing or null field is NaN, which it cannot store.
            metadata = {INPUT_FIELDS: kept_fields(result), CHECKSUM: labels_checksum(item)}
            files[0].buffer.write(json_line(item | metadata))
