"""Labelled triples and entities to the gold cells of each window's three tables."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..records import PartialRecord, Record, Triple
from ..schema import Groups, Relation
from .lines import Span
from .mentions import LabelMentions
from .windows import Window, Windower

Cell = tuple[int, int, int]
"""Group, row and column."""
Link = tuple[Cell, Cell]
"""The head cell and the tail cell that join a subject to an object."""
_MOST_PAIRS = 64


@dataclass(slots=True)
class Example:
    """A window with its gold cells."""

    window: Window
    entities: set[Cell] = field(default_factory=set)
    heads: set[Cell] = field(default_factory=set)
    tails: set[Cell] = field(default_factory=set)
    false_links: set[Link] | None = None
    """A partly labelled window's only negatives. None where every cell that is not gold is a negative."""
    matched: bool = False
    """Whether its labels come from matching facts, and so miss many true triples."""

    @property
    def partly_labelled(self) -> bool:
        return self.false_links is not None

    @property
    def tables(self) -> tuple[set[Cell], set[Cell], set[Cell]]:
        return self.entities, self.heads, self.tails


class LostTriple(NamedTuple):
    """A labelled triple that no model could return. It still counts in recall."""

    record: Record
    triple: Triple
    reason: str


class Alignment(NamedTuple):
    examples: list[Example]
    lost: list[LostTriple]


def align(records: Sequence[Record], windower: Windower, groups: Groups) -> Alignment:
    """Label every window of the records.

    Offsets that a label gives are used. Without them, every mention of the subject is paired with every
    mention of the object in the same window.
    """
    alignment = Alignment([], [])
    for record, windows in zip(records, windower.cut([record.text for record in records]), strict=True):
        examples = [Example(window, matched=record.labelled_by == "matching") for window in windows]
        mentions = LabelMentions(record, windows)
        reasons = {
            triple: _label(examples, triple, mentions, _groups_of(triple, record, groups))
            for triple in record.triples
        }
        if isinstance(record, PartialRecord):
            for index, example in enumerate(examples):
                example.false_links = set(_links(record.false_triples, index, mentions, groups))
        for entity in mentions.entities:
            if (group := groups.types.get(entity.type)) is not None:
                for index, spans in mentions.by_window(entity).items():
                    examples[index].entities.update((group, *span) for span in spans)
        # A triple may be listed at several mentions, and one within reach is enough.
        reached = {triple.key for triple, reason in reasons.items() if not reason}
        lost = {
            triple.key: LostTriple(record, triple, reason) for triple, reason in reasons.items() if reason
        }
        alignment.lost.extend(lost[key] for key in lost if key not in reached)
        alignment.examples.extend(examples)
    return alignment


def _pairs(subjects: Sequence[Span], objects: Sequence[Span]) -> Iterable[tuple[Span, Span]]:
    """Every pair of mentions or, where there are very many, each mention with the nearest of the other."""
    if len(subjects) * len(objects) <= _MOST_PAIRS:
        return itertools.product(subjects, objects)

    def nearest(span: Span, others: Sequence[Span]) -> Span:
        return min(others, key=lambda other: abs(other[0] - span[0]))

    return [
        *((one, nearest(one, objects)) for one in subjects),
        *((nearest(one, subjects), one) for one in objects),
    ]


def _rows_of(predicate: str, groups: Groups) -> list[tuple[int, int, int]]:
    return [row for relation, row in groups.rows.items() if relation.predicate == predicate]


def _groups_of(triple: Triple, record: Record, groups: Groups) -> Sequence[int | None]:
    """The triple's subject, link and object groups, if the schema has its relation.

    A partly labelled text may leave the types open, and then gives None for each group that depends on them.
    """
    row = groups.rows.get(Relation.of(triple), ())
    if row or not isinstance(record, PartialRecord):
        return row
    choices = zip(*_rows_of(triple.predicate, groups), strict=True)
    return [some[0] if len(set(some)) == 1 else None for some in choices]


def _links(triples: Iterable[Triple], window: int, mentions: LabelMentions, groups: Groups) -> Iterator[Link]:
    """The links by which a model could find the triples in one window, with any types."""
    for triple in triples:
        subjects, objects = (
            mentions.by_window(one).get(window, ()) for one in (triple.subject, triple.object)
        )
        for subject, object_ in _pairs(subjects, objects):
            for _, group, _ in _rows_of(triple.predicate, groups):
                yield (group, subject[0], object_[0]), (group, subject[1], object_[1])


def _label(
    examples: list[Example], triple: Triple, mentions: LabelMentions, row: Sequence[int | None]
) -> str | None:
    """Add the triple's cells to the examples, or say why it is out of reach."""
    if not row:
        return "its relation is not in the schema"
    subject_group, link_group, object_group = row
    subjects, objects = mentions.by_window(triple.subject), mentions.by_window(triple.object)
    shared = subjects.keys() & objects.keys()
    for index in shared:
        example = examples[index]
        for group, spans in (subject_group, subjects[index]), (object_group, objects[index]):
            if group is not None:
                example.entities.update((group, *span) for span in spans)
        if link_group is not None:
            for subject, object_ in _pairs(subjects[index], objects[index]):
                example.heads.add((link_group, subject[0], object_[0]))
                example.tails.add((link_group, subject[1], object_[1]))

    for entity in (triple.subject, triple.object):
        if entity.text != entity.text.strip():
            return f"{entity.text!r} starts or ends with white space"
        if not mentions.of(entity):
            cause = "starts or ends inside a token" if entity.text in mentions.text else "is not in the text"
            return f"{entity.text!r} {cause}"
    return None if shared else "its subject and object are too far apart for one passage or window"
