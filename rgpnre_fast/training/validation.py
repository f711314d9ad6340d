"""Scoring a model on the dev texts, through the same path that `predict` takes."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean

import torch

from ..backends import AnyModel
from ..errors import InputError
from ..evaluation.metrics import Evaluation, score_records, with_strict_names
from ..evaluation.pairing import pair_records
from ..evaluation.thresholds import Curve, entity_scores
from ..predict.extractor import Extractor
from ..records import Record

_LOWEST_THRESHOLD = 0.01
_USUAL_THRESHOLD = 0.25
_MATCHED_SHARE = 0.5
"""The share of a matched text's true triples that its labels are taken to have."""


@dataclass(frozen=True)
class Validator:
    dev: Sequence[Record]
    device: torch.device
    keep_threshold: bool = False
    try_suppression: bool = False

    def _extractor(self, model: AnyModel) -> Extractor:
        scores_entities = bool(model.config.entity_types) and any(one.entities for one in self.dev)
        extractor = Extractor(model, device=self.device, entities=scores_entities)
        extractor.warns_of_unknown_tokens = False  # Training has warned once, and would at every epoch.
        return extractor

    def score(self, model: AnyModel) -> Evaluation:
        return score_records(self.dev, list(self._extractor(model).stream(self.dev)))

    def tune(self, model: AnyModel) -> Evaluation:
        """Give the model the thresholds and suppression with the best dev F1, and return those scores."""
        if self.keep_threshold:
            return self.score(model)
        extractor = self._extractor(model)
        extractor.entity_threshold = _LOWEST_THRESHOLD
        mentions = list(extractor.mentions(self.dev, threshold=_LOWEST_THRESHOLD))
        predicted = {
            suppression: [
                one for some in mentions for one in some.merged(suppression=suppression, marks=False)
            ]
            for suppression in {False, self.try_suppression}
        }
        share = fmean([_MATCHED_SHARE if one.labelled_by == "matching" else 1 for one in self.dev] or [1])
        curves = {
            choice: Curve(pair_records(self.dev, records), labelled_share=share)
            for choice, records in predicted.items()
        }
        tuned = {
            suppression: curve.best_threshold(floor=_LOWEST_THRESHOLD, prior=_USUAL_THRESHOLD)
            for suppression, curve in curves.items()
        }
        suppression = max(tuned, key=lambda choice: (tuned[choice][1], choice))
        model.config = replace(model.config, threshold=tuned[suppression][0], suppression=suppression)
        kept = [one.above(model.config.threshold) for one in predicted[suppression]]
        if extractor.entities:
            lowest = _entity_threshold(pair_records(self.dev, kept))
            model.config = replace(model.config, entity_threshold=lowest)
            kept = [
                replace(
                    one, entities=tuple(each for each in one.entities or () if (each.score or 1) > lowest)
                )
                for one in kept
            ]
        if any(record.capped for record in predicted[False]):
            # What a cap leaves out depends on the threshold.
            return self.score(model)
        return score_records(self.dev, kept)


def _entity_threshold(pairs: Iterable[tuple[Record, Record]]) -> float:
    """The threshold with the best F1 for entities: strict F1, if their labels have offsets."""
    labelled = [pair for pair in pairs if pair[0].entities is not None]
    with suppress(InputError):
        labelled = [(with_strict_names(labels), with_strict_names(found)) for labels, found in labelled]
    return Curve(labelled, entity_scores).best_threshold(floor=_LOWEST_THRESHOLD, prior=0.5)[0]
