"""Five-tuples of tokens to triples of the user's own text."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from ..data.records import Entity, Record, Triple
from ..data.windows import Window
from ..model.config import ModelConfig
from .decoding import FiveTuples
from .rivals import unbeaten


def triple_scores(logits: np.ndarray) -> np.ndarray:
    """`[tuples, 4]` logits to the probability of the weakest."""
    return np.exp(-np.logaddexp(0, -logits.astype(np.float64))).min(1)


def logit_threshold(threshold: float) -> float:
    """The logit that each of a tuple's four cells has to pass, if its score is to pass `threshold`."""
    if threshold in (0, 1):
        return math.inf if threshold else -math.inf
    return math.log(threshold / (1 - threshold))


class TripleCollector:
    """Gathers the windows' tuples for some records, keeping each triple's best-scoring mention."""

    def __init__(self, records: Sequence[Record], config: ModelConfig, threshold: float) -> None:
        self.records, self.config, self.threshold = records, config, threshold
        self._best: list[dict[tuple[str, str, str], Triple]] = [{} for _ in records]
        self._capped: set[int] = set()

    def add(self, windows: Sequence[Window], found: FiveTuples) -> None:
        self._capped.update(windows[index].text_index for index in np.flatnonzero(found.capped).tolist())
        scores = triple_scores(found.logits)
        kept = scores > self.threshold
        # Most of a text's triples share their subject.
        entity = functools.cache(lambda index, *span: _entity(windows[index], *span))
        for row, score in zip(found.tuples[kept].tolist(), scores[kept].tolist(), strict=True):
            index, subject_start, subject_end, relation_index, object_start, object_end = row
            relation = self.config.schema[relation_index]
            subject = entity(index, subject_start, subject_end, relation.subject_type)
            object_ = entity(index, object_start, object_end, relation.object_type)
            if subject and object_:
                triple = Triple(subject, relation.predicate, object_, score)
                best = self._best[windows[index].text_index]
                if score > best.setdefault(triple.key, triple).score:
                    best[triple.key] = triple

    def results(self) -> list[Record]:
        kept = unbeaten if self.config.suppression else list
        return [
            dataclasses.replace(
                record,
                triples=tuple(sorted(kept(best.values()), key=_reading_order)),
                capped=index in self._capped,
            )
            for index, (record, best) in enumerate(zip(self.records, self._best, strict=True))
        ]


def _entity(window: Window, first: int, last: int, type_: str | None) -> Entity | None:
    if not window.holds(first, last):
        return None
    start, end = window.characters(first, last)
    return Entity(window.text[start:end], start, end, type_) if start < end else None


def _reading_order(triple: Triple) -> tuple[object, ...]:
    return triple.subject.start, triple.object.start, triple.key
