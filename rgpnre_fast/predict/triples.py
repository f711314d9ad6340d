"""Five-tuples of tokens to triples of the user's own text, a column at a time."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count, pairwise, repeat
from operator import attrgetter
from typing import Any, TypeVar

import _rgpnre_decoder
import numpy as np

from ..backends.search import FiveTuples
from ..model.config import ModelConfig, Scoring
from ..records import Entity, Record, Triple
from ..text.denials import is_denied, may_deny
from ..text.lines import unwrap
from ..text.windows import Windows

T = TypeVar("T")


def logit_threshold(threshold: float) -> float:
    """The logit that each of a tuple's four cells has to pass, if its score is to pass `threshold`."""
    if threshold in (0, 1):
        return math.inf if threshold else -math.inf
    return math.log(threshold / (1 - threshold))


class Relations:
    """A model's schema as columns. `rows` has each predicate's rank by name, and whether it denies."""

    def __init__(self, config: ModelConfig) -> None:
        self.subject_types, self.predicates, self.object_types = (
            np.array(config.schema, object).reshape(-1, 3).T
        )
        ranks, denying = dict(zip(sorted(set(self.predicates)), count())), config.denying_predicates()
        self.rows = np.array([(ranks[name], name in denying) for name in self.predicates], np.int32).reshape(
            -1, 2
        )
        groups, self.scoring = config.groups(), config.scoring
        self.entity_types = {
            group: name if kind == "type" else None
            for (kind, name), group in groups.entities.items()
            if kind == "type" or not groups.types
        }
        """The type of each entity group that is reported. Subjects and objects would repeat labelled ones."""


class Mentions:
    """Every mention of every triple in some records, and with `entity_threshold` their entities."""

    def __init__(
        self,
        records: Sequence[Record],
        windows: Windows,
        found: FiveTuples,
        relations: Relations,
        threshold: float,
        entity_threshold: float | None = None,
    ) -> None:
        self._records, self._relations, self._threshold = records, relations, threshold
        tuples, logits, capped, *spans = found
        self._capped = np.zeros(len(records), bool)
        self._capped[windows.texts[windows.table[capped, 0]]] = True
        kept = _scores(logits, "weakest") > threshold  # No scoring gives more.
        self._mentions, self._pairs, starts, ends, texts = _locate(tuples[kept], windows)
        self._logits = logits[kept][self._pairs[:, 3]]

        numbers: dict[str, int] = {}  # Equal names get one number, for the extension to compare.
        names = list(map(numbers.setdefault, map(unwrap, texts), count()))
        self._texts, self._passages = np.array(texts, object), windows.passages
        indices = self._mentions[:, 0]
        self._entities = np.array(  # Rows of csrc/triples.h's `Entity`.
            [windows.texts[indices], indices, starts, ends, names], np.int32
        ).T
        self._reported: Sequence[tuple[Entity, ...] | None] = [None] * len(records)
        if entity_threshold is not None:
            self._reported = _entities_by_record(len(records), windows, spans, relations, entity_threshold)

    def merged(
        self, *, suppression: bool, marks: bool = True, scoring: Scoring | None = None
    ) -> list[Record]:
        """The records with each triple once, at its best mention.

        A passage that asserts a triple wins over one that denies it. Without `marks`, which is for scoring,
        only the score counts. `scoring` replaces the model's.
        """
        relations, records = self._relations, self._records
        scores = _scores(self._logits, scoring or relations.scoring)
        kept = scores > self._threshold
        pairs, scores = self._pairs[kept], scores[kept]
        best, negated = _rgpnre_decoder.best_pairs(
            pairs,
            scores,
            self._entities,
            relations.rows,
            self._denied,
            suppression=suppression,
            marks=marks,
        ).T
        subjects, rows, objects, _ = pairs[best].T
        triples = _from_columns(
            Triple,
            len(best),
            subject=self._entities_at(subjects, relations.subject_types[rows]),
            predicate=relations.predicates[rows].tolist(),
            object=self._entities_at(objects, relations.object_types[rows]),
            score=scores[best].tolist(),
            negated=map(bool, negated.tolist()),
        )
        ends = self._entities[subjects, 0].searchsorted(np.arange(len(records) + 1)).tolist()
        found = [tuple(triples[first:last]) for first, last in pairwise(ends)]
        capped, entities = self._capped.tolist(), self._reported
        if set(map(type, records)) != {Record}:  # A subclass may have more fields.
            return [
                replace(one, triples=found[at], capped=capped[at], entities=entities[at], labelled_by=None)
                for at, one in enumerate(records)
            ]
        return _from_columns(
            Record,
            len(records),
            triples=found,
            capped=capped,
            entities=entities,
            labelled_by=repeat(None),
            **{name: map(attrgetter(name), records) for name in ("text", "fields", "source", "error")},
        )

    def _denied(self, mentions: list[int]) -> list[bool]:
        spans = self._mentions[mentions].tolist()
        doubtful = {index: may_deny(self._passages[index].text) for index in {span[0] for span in spans}}
        return [doubtful[index] and is_denied(self._passages[index].text, *span) for index, *span in spans]

    def _entities_at(self, mentions: np.ndarray, types: np.ndarray) -> list[Entity]:
        starts, ends = self._entities[mentions, 2:4].T.tolist()
        texts = self._texts[mentions].tolist()
        return _from_columns(
            Entity, len(texts), text=texts, start=starts, end=ends, type=types.tolist(), score=repeat(None)
        )


def _scores(logits: np.ndarray, scoring: Scoring) -> np.ndarray:
    """Each five-tuple's score, from the logits of its two spans and then its two links."""
    if scoring == "weakest":
        return _sigmoid(logits.min(1))
    return _sigmoid(logits[:, :2].min(1)) * _sigmoid(logits[:, 2:].min(1))


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits, dtype=np.float64))


def _locate(
    tuples: np.ndarray, windows: Windows
) -> tuple[np.ndarray, np.ndarray, list[int], list[int], list[str]]:
    """Rows of csrc/triples.h's `Mention` and `Pair`, and the mentions' starts, ends and texts."""
    mentions, pairs = _rgpnre_decoder.locate(
        tuples, windows.table, windows.tokens.offsets, windows.tokens.spans
    )
    indices, starts, ends = mentions.T.tolist()
    passages = [windows.passages[index] for index in indices]
    for at, passage in enumerate(passages):
        if passage.text is not passage.document:
            starts[at], ends[at] = passage.place(starts[at], ends[at]) or (0, 0)
    texts = [one.document[start:end] for one, start, end in zip(passages, starts, ends, strict=True)]
    return mentions, pairs, starts, ends, texts


def _entities_by_record(
    size: int, windows: Windows, spans: Sequence[np.ndarray], relations: Relations, threshold: float
) -> list[tuple[Entity, ...]]:
    """Each record's entities in reading order. One that several windows find has its best score."""
    cells, scores, types = spans[0], _sigmoid(spans[1]), relations.entity_types
    kept = (scores > threshold) & np.isin(cells[:, 1], list(types))
    # A span is located as a five-tuple whose subject and object it is, with its group for a relation.
    mentions, pairs, starts, ends, texts = _locate(cells[kept][:, [0, 2, 3, 1, 2, 3]], windows)
    owners, scores = windows.texts[mentions[:, 0]].tolist(), scores[kept][pairs[:, 3]]
    rising = scores.argsort()
    best: list[dict[tuple[int, int, str], Entity]] = [{} for _ in range(size)]
    for (at, group), score in zip(pairs[rising, :2].tolist(), scores[rising].tolist(), strict=True):
        if texts[at]:
            entity = Entity(texts[at], starts[at], ends[at], types[group], score)
            best[owners[at]][starts[at], ends[at], entity.type or ""] = entity
    return [tuple(found[key] for key in sorted(found)) for found in best]


def _from_columns(kind: type[T], size: int, **columns: Iterable[Any]) -> list[T]:
    """Instances of a frozen dataclass with slots, in a quarter of the time that its `__init__` takes."""
    instances = list(map(object.__new__, repeat(kind, size)))
    for name, column in columns.items():
        deque(map(getattr(kind, name).__set__, instances, column), 0)
    return instances
