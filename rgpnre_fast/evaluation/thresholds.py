"""The sweep over thresholds, for the precision-recall curve and for the threshold with the best F1."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from ..records import Record
from .metrics import Key, f1_score

_CURVE_POINTS = 200
_FEW_TRIPLES = 100


class Point(NamedTuple):
    threshold: float
    precision: float
    recall: float
    f1: float


def triple_scores(record: Record) -> dict[Key, float]:
    return {key: triple.score for key, triple in record.best_by_key().items()}


def entity_scores(record: Record) -> dict[str, float]:
    return dict(
        sorted(((one.name, one.score or 1) for one in record.entities or ()), key=lambda pair: pair[1])
    )


class Curve:
    """Precision and recall at any threshold, from pairs of a text's labels and its prediction.

    Where the labels have only `labelled_share` of the true triples, F1 counts that share of what is found.
    """

    def __init__(
        self,
        pairs: Iterable[tuple[Record, Record]],
        scores_of: Callable[[Record], Mapping[Any, float]] = triple_scores,
        labelled_share: float = 1.0,
    ) -> None:
        self._labelled_share = labelled_share
        self._found: list[float] = []
        self._right: list[float] = []
        self._gold = 0
        for labels, prediction in pairs:
            wanted, found = scores_of(labels), scores_of(prediction)
            self._gold += len(wanted)
            self._found += found.values()
            self._right += (score for key, score in found.items() if key in wanted)
        self._found.sort()
        self._right.sort()

    def at(self, threshold: float) -> Point:
        right = len(self._right) - bisect_right(self._right, threshold)
        found = len(self._found) - bisect_right(self._found, threshold)
        f1 = f1_score(right, found * self._labelled_share, self._gold)
        return Point(threshold, right / max(found, 1), right / max(self._gold, 1), f1)

    def points(self, floor: float, *also: float) -> list[Point]:
        """Points from `floor` up, even in recall and in triples found, for as long as any triple is kept."""
        thresholds = {floor, *also}
        for scores in (self._right, self._found):
            thresholds.update(scores[:: len(scores) // _CURVE_POINTS + 1])
        return [self.at(one) for one in sorted(thresholds) if self._found and one < self._found[-1]]

    @property
    def has_scores(self) -> bool:
        return bool(self._found) and self._found[0] < 1

    def best_threshold(self, *, floor: float = 0.0, prior: float | None = None) -> tuple[float, float]:
        """The threshold with the best F1 when triples with `score > threshold` are kept, and that F1.

        `floor` is the threshold that the predictions were made at. The result lies midway between two scores,
        or between the lowest and the floor, so that rounding cannot move a triple across it. Of equally good
        thresholds, the highest wins.

        With `prior`, a threshold has to gain more F1 the further it is from that one and the fewer the gold
        triples are, so that a few lucky triples in a small set cannot decide it.
        """

        def merit(point: Point) -> float:
            distance = 0 if prior is None else math.log(point.threshold / prior)
            return point.f1 - distance**2 / max(self._gold, _FEW_TRIPLES)

        gaps = pairwise([*sorted(set(self._found), reverse=True), floor])
        points = (self.at(min((high + low) / 2, math.nextafter(high, -math.inf))) for high, low in gaps)
        best = max((point for point in points if point.f1), key=merit, default=Point(0.5, 0.0, 0.0, 0.0))
        return best.threshold, best.f1
