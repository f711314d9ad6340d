"""Triples from five-tuples in plain Python, by comparing every pair. The extension is tested against this."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from rgpnre_fast import Entity, Triple
from rgpnre_fast.model.config import ModelConfig
from rgpnre_fast.text.denials import is_denied
from rgpnre_fast.text.passages import Passage
from rgpnre_fast.text.windows import Window

FiveTuple = tuple[int, int, int, int, int, float]
"""Subject start, subject end, relation, object start and object end, and then the score."""


def plain_triples(found: Mapping[Window, Sequence[FiveTuple]], config: ModelConfig) -> tuple[Triple, ...]:
    """One text's triples, from its windows in order."""
    by_passage: dict[Passage, list[Triple]] = defaultdict(list)
    for window, tuples in found.items():
        for subject_start, subject_end, row, object_start, object_end, score in sorted(tuples):
            subject_type, predicate, object_type = config.schema[row]
            subject = _mention(window, subject_start, subject_end, subject_type)
            object_ = _mention(window, object_start, object_end, object_type)
            if subject and object_:
                negated = (subject[1] or object_[1]) and predicate not in config.denying_predicates()
                by_passage[window.passage].append(Triple(subject[0], predicate, object_[0], score, negated))
    by_key: dict[tuple[str, str, str], list[Triple]] = defaultdict(list)
    for triples in by_passage.values():
        kept = [
            one for one in triples if not (config.suppression and any(_suppresses(t, one) for t in triples))
        ]
        surest: dict[tuple[str, str, str], Triple] = {}
        for one in sorted(kept, key=lambda one: -one.score):
            if surest.setdefault(one.key, one) is one:
                by_key[one.key].append(one)
    best = (max(triples, key=lambda one: (not one.negated, one.score)) for triples in by_key.values())
    return tuple(sorted(best, key=lambda one: (one.subject.start, one.object.start, one.key)))


def _mention(window: Window, start: int, end: int, type_: str | None) -> tuple[Entity, bool] | None:
    """The entity, and whether it is denied."""
    shift = 0 if end < window.opening else window.first - window.opening
    if window.locate(start + shift, end + shift) != (start, end):
        return None
    passage, span = window.passage, (int(window.spans[start + shift, 0]), int(window.spans[end + shift, 1]))
    placed = passage.place(*span)
    return placed and (
        Entity(passage.document[slice(*placed)], *placed, type_),
        is_denied(passage.text, *span),
    )


def _suppresses(better: Triple, doubtful: Triple) -> bool:
    return (
        doubtful.score <= 0.5
        and better.score > doubtful.score
        and _overlap(better.object, doubtful.object)
        and (better.predicate == doubtful.predicate or _overlap(better.subject, doubtful.subject))
    )


def _overlap(first: Any, second: Any) -> bool:
    return first.start < second.end and second.start < first.end
