"""`Writer`, the base of every output format, and the helpers that writers share."""

from __future__ import annotations

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from ..records import Entity, Record
from ..schema import Relation
from .corpora.triple_lists import DUMPED_LABELS
from .fields import distinct, others
from .json_numbers import json_line
from .replacing.destination import Destination

logger = logging.getLogger(__name__)

INSIDE_WORD = re.compile("(?<=[A-Za-z])[A-Za-z]|(?<=[0-9])[0-9]")
_LABEL_LISTS = ("triples", *(name + end for name in DUMPED_LABELS for end in ("", "_gold", "_pred")))


class Writer(ABC):
    holds_entities = False
    """Whether the format has a place for an entity that is in no triple."""
    suffix = ""
    """The ending of the output's name in lower case, which chooses among the format's forms."""
    inputs: Sequence[str] = ()
    """The files of aliases and verdicts that it has read, which are no more to be replaced than the texts."""

    def paths(self, output: Path | None) -> list[Path | None]:
        """The files that `--output` stands for. None is standard output."""
        return [output]

    def destination(
        self,
        output: Path | None,
        inputs: Sequence[str],
        *,
        overwrite: bool,
        model: Path | None = None,
        option: str = "--output",
    ) -> Destination:
        """The format's files, which may not be among `inputs`, the writer's own tables or the model's."""
        read, folder = [*inputs, *self.inputs], str(model) if model else None
        return Destination(self.paths(output), inputs=read, model=folder, option=option, overwrite=overwrite)

    def admit(self, records: Iterable[Record]) -> Iterable[Record]:
        """The texts to predict. A format with a limit refuses here, before any work is done."""
        return records

    def expecting_errors(self) -> Writer:
        """The writer for results of which any may be an error."""
        return self

    @abstractmethod
    def write(self, results: Iterable[Record], files: Sequence[TextIO], schema: Sequence[Relation]) -> None:
        """Fill the files of `paths`, writing each result before taking the next if the format allows."""


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json_line(value)[:-1].decode()


def kept_fields(record: Record) -> dict[str, Any]:
    """The input's fields, less any labels that it came with, and a bad record's error."""
    lists = {name for name, value in record.fields.items() if type(value) is list}
    labels = [name for name in _LABEL_LISTS if name in lists]
    if "relation_list" in lists:
        labels.append("entity_list")
    if "relations" in lists and lists & {"entities", "tags"}:
        labels += ["relations", *lists & {"entities", "tokens", "tags"}]
    return others(record.fields, *labels) | ({"error": record.error} if record.error else {})


def id_field(record: Record) -> str | None:
    """The field that names the record: its `id` in any case, or a document's `file`."""
    return next((name for key in ("id", "file") for name in record.fields if name.lower() == key), None)


def source_id(record: Record, number: int) -> str:
    """The record's id in the input, or else its number."""
    name = id_field(record)
    return (name and as_text(record.fields[name]).strip()) or str(number)


def entities_of(record: Record) -> tuple[Entity, ...]:
    """Each mention once: the record's entities, and then its triples' other ends."""
    ends = (one for triple in record.triples for one in (triple.subject, triple.object))
    return distinct(chain(record.entities or (), ends))


def first_mention(entity: Entity, text: str) -> Entity:
    """The entity with offsets: its own, or else those of its first mention, if it has one.

    A whole word or number wins, so that `India` is not marked in `Indian`.
    """
    if entity.start is not None or (start := text.find(entity.text)) < 0:
        return entity
    at = start
    while at >= 0 and (INSIDE_WORD.match(text, at) or INSIDE_WORD.match(text, at + len(entity.text))):
        at = text.find(entity.text, at + 1)
    start = max(start, at)
    return replace(entity, start=start, end=start + len(entity.text))


def with_offsets(records: Iterable[Record]) -> Iterator[Record]:
    """The records with each label at its first mention, and then a warning of those that have none."""
    absent, first = 0, ""
    for record in records:
        if any(one.start is None for one in entities_of(record)):
            placed = _at_first_mentions(record)
            absent += len(record.triples) - len(placed.triples)
            absent += len(record.entities or ()) - len(placed.entities or ())
            first = first or (absent and (record.source or repr(record.text[:30]))) or ""
            record = placed
        yield record
    if absent:
        logger.warning(
            f"{first}: has a name that is not in its text. This format needs offsets, so {absent:,} such "
            "labels are left out."
        )


def _at_first_mentions(record: Record) -> Record:
    mentions = {one: first_mention(one, record.text) for one in entities_of(record)}
    found = {one: placed for one, placed in mentions.items() if placed.start is not None}
    triples = tuple(
        replace(one, subject=found[one.subject], object=found[one.object])
        for one in record.triples
        if one.subject in found and one.object in found
    )
    entities = record.entities and tuple(found[one] for one in record.entities if one in found)
    return replace(record, triples=triples, entities=entities)


def span_of(entity: Entity) -> tuple[int, int]:
    """The offsets of an entity that has them, as after `with_offsets`."""
    assert entity.start is not None and entity.end is not None
    return entity.start, entity.end
