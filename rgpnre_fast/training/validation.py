"""Scoring a model on the dev texts, through the same path that `predict` takes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product, starmap
from statistics import fmean

import torch

from ..backends import AnyModel
from ..errors import InputError
from ..evaluation.metrics import Evaluation, score_records, with_strict_names
from ..evaluation.pairing import pair_records
from ..evaluation.thresholds import Curve, entity_scores
from ..model.config import ModelConfig, Scoring
from ..predict.extractor import Extractor
from ..records import Entity, Record
from ..schema import entity_types_of

_LOWEST_THRESHOLD = 0.01
_USUAL_THRESHOLD = 0.25
_MATCHED_SHARE = 0.5
"""The share of a matched text's true triples that its labels are taken to have."""
_LUCKY_TRIPLES = 3
"""Product scoring has to gain more F1 than so many triples give, as it costs some models a point or two."""


@dataclass(frozen=True)
class Validator:
    dev: Sequence[Record]
    device: torch.device
    keep_threshold: bool = False
    try_suppression: bool = False
    scorings: Sequence[Scoring] = ("weakest",)

    def _extractor(self, model: AnyModel) -> Extractor:
        scores_entities = bool(model.config.entity_types) and any(one.entities for one in self.dev)
        extractor = Extractor(model, device=self.device, entities=scores_entities)
        extractor.warns_of_unknown_tokens = False  # Training has warned once, and would at every epoch.
        return extractor

    def score(self, model: AnyModel) -> Evaluation:
        return score_records(self.dev, list(self._extractor(model).stream(self.dev)))

    def tune(self, model: AnyModel) -> Evaluation:
        """Give the model the thresholds, suppression and scoring that score best, and return those scores."""
        if self.keep_threshold:
            return self.score(model)
        extractor = self._extractor(model)
        extractor.entity_threshold = _LOWEST_THRESHOLD
        mentions = list(extractor.mentions(self.dev, threshold=_LOWEST_THRESHOLD))
        share = fmean([_MATCHED_SHARE if one.labelled_by == "matching" else 1 for one in self.dev] or [1])
        luck = _LUCKY_TRIPLES / max(sum(len(one.triples) for one in self.dev), 1)

        def tried(suppression: bool, scoring: Scoring) -> tuple[float, ModelConfig, list[Record]]:
            found = [
                one
                for some in mentions
                for one in some.merged(suppression=suppression, marks=False, scoring=scoring)
            ]
            curve = Curve(pair_records(self.dev, found), labelled_share=share)
            threshold, f1 = curve.best_threshold(floor=_LOWEST_THRESHOLD, prior=_USUAL_THRESHOLD)
            config = replace(model.config, threshold=threshold, suppression=suppression, scoring=scoring)
            return f1 - luck * (scoring == "product"), config, found

        trials = starmap(tried, product({False, self.try_suppression}, self.scorings))
        _, model.config, found = max(trials, key=lambda trial: (trial[0], trial[1].suppression))
        kept = [one.above(model.config.threshold) for one in found]
        if extractor.entities:
            # An entity of a type that the dev texts never label is no mistake.
            types = entity_types_of(self.dev)
            kept = _with_entities(kept, lambda entity: entity.type in types or None in types)
            lowest = _entity_threshold(pair_records(self.dev, kept))
            model.config = replace(model.config, entity_threshold=lowest)
            kept = _with_entities(kept, lambda entity: (entity.score or 1) > lowest)
        if any(record.capped for record in found):
            # What a cap leaves out depends on the threshold.
            return self.score(model)
        return score_records(self.dev, kept)


def _with_entities(records: Iterable[Record], keep: Callable[[Entity], bool]) -> list[Record]:
    return [replace(one, entities=tuple(filter(keep, one.entities or ()))) for one in records]


def _entity_threshold(pairs: Iterable[tuple[Record, Record]]) -> float:
    """The threshold with the best F1 for entities: strict F1, if their labels have offsets."""
    labelled = [pair for pair in pairs if pair[0].entities is not None]
    with suppress(InputError):
        labelled = [(with_strict_names(labels), with_strict_names(found)) for labels, found in labelled]
    return Curve(labelled, entity_scores).best_threshold(floor=_LOWEST_THRESHOLD, prior=0.5)[0]
