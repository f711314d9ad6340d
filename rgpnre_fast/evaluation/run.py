"""`evaluate`: a model's or a file's triples against labelled ones."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..formats import Labelled, iter_labelled, iter_predictions
from ..records import Record, check_threshold, refuse_partial
from .metrics import Evaluation, score_records, with_strict_names

if TYPE_CHECKING:
    from ..predict.extractor import Extractor

logger = logging.getLogger(__name__)

_CURVE_FLOOR = 0.02


def evaluate(
    gold: Labelled,
    *,
    model: str | Path | Extractor | None = None,
    predictions: Labelled | None = None,
    threshold: float | None = None,
    encoding: str | None = None,
    strict: bool = False,
) -> Evaluation:
    """Score either `model` or `predictions` on `gold`: records, or a file in any labelled format.

    With `threshold`, only the triples that score above it count. `encoding` is that of `gold`.
    With `strict`, the offsets and types of entities have to match too.
    """
    return compare(gold, model, predictions, threshold, encoding, strict=strict).scores()


def _noting_automatic_labels(gold: Iterable[Record]) -> Iterator[Record]:
    automatic = 0
    for record in gold:
        automatic += bool(record.labelled_by)
        yield record
    if automatic:
        warn_of_automatic_labels(automatic)


def warn_of_automatic_labels(texts: int) -> None:
    logger.warning(
        f"{texts:,} of the scored texts are matched or model-labelled, so the score is agreement with those "
        "labels, and not accuracy."
    )


class Comparison(NamedTuple):
    """Gold records and the predictions for them. Both can be read only once, unless made `for_curve`."""

    gold: Iterable[Record]
    candidates: Iterable[Record]
    """Predictions with every triple above `floor`. Only triples above `threshold` count as predicted."""
    threshold: float | None
    floor: float

    @property
    def predicted(self) -> Iterable[Record]:
        if self.threshold is None:
            return self.candidates
        return (record.above(self.threshold) for record in self.candidates)

    def scores(self) -> Evaluation:
        return score_records(self.gold, self.predicted)


def compare(
    gold: Labelled,
    model: str | Path | Extractor | None,
    predictions: Labelled | None,
    threshold: float | None,
    encoding: str | None,
    *,
    strict: bool = False,
    for_curve: bool = False,
) -> Comparison:
    """With `for_curve`, a model predicts below its threshold, so that a curve can go on past it."""
    if threshold is not None:
        check_threshold(threshold)
    records = _noting_automatic_labels(refuse_partial(iter_labelled(gold, encoding=encoding)))

    def held(records: Iterable[Record]) -> Iterable[Record]:
        records = map(with_strict_names, records) if strict else records
        return list(records) if for_curve else records

    if predictions is not None and model is None:
        return Comparison(held(records), held(iter_predictions(predictions)), threshold, 0.0)
    if predictions is not None or model is None:
        raise TypeError("evaluate takes either model or predictions")
    if isinstance(model, str | Path):
        from ..predict.extractor import Extractor

        model = Extractor.from_pretrained(model, threshold=threshold)
    threshold = model.threshold if threshold is None else threshold
    floor = min(_CURVE_FLOOR, threshold / 2) if for_curve else threshold
    records, texts = tee(records)
    candidates = (
        one
        for some in model.mentions(texts, threshold=floor, entities=True)
        for one in some.merged(suppression=model.suppression, marks=False)
    )
    return Comparison(held(records), held(candidates), threshold, floor)
