"""`Extractor`: texts in, records with triples out."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backends import AnyModel, OnnxModel, any_model_of, backend_for
from ..backends.search import FiveTuples
from ..errors import InputError
from ..model.config import cell_threshold
from ..model.files import ModelFiles, read_model_files, rereader
from ..records import Record, check_threshold, checked_records, records_of
from ..text.batches import batch_tokens, by_length, token_batch
from ..text.passages import Reach
from ..text.windows import Windows
from .chunks import chunks, one_ahead
from .triples import Mentions, Relations, logit_threshold

if TYPE_CHECKING:
    import torch

logger = logging.getLogger(__name__)

# A CPU's attention is cheaper the more windows of one length there are to stack.
_BATCHES_IN_CHUNK = {"cpu": 16, "gpu": 4}
_MANY_UNKNOWN, _FEW_TOKENS = 0.2, 2
_ADJUSTABLE = ("threshold", "suppression", "entities", "entity_threshold", "warns_of_unknown_tokens")


class Extractor:
    """Finds triples in texts.

    `device` and `precision` (fp32, bf16 or fp16) are chosen from the hardware unless given. A triple is
    kept when its score is above `threshold`, which defaults to the one that training tuned. With `titles`,
    what precedes a text's first `@` or line break is read with every window of it; without `passages`, a
    text is read in plain windows that run across paragraphs. The defaults are as in training.
    With `entities`, each result also lists the entities that score above `entity_threshold`, which
    follows `threshold` where it is None.
    A pickled extractor holds its whole model, and chooses its hardware again where it is unpickled.
    """

    def __init__(
        self,
        model: AnyModel,
        *,
        device: str | torch.device | None = None,
        precision: str | None = None,
        threshold: float | None = None,
        titles: bool | None = None,
        passages: bool | None = None,
        entities: bool = False,
    ) -> None:
        self.threshold = model.config.threshold if threshold is None else threshold
        check_threshold(self.threshold)
        self._backend = backend_for(model, None if device is None else str(device), precision)
        self.device, self.precision = self._backend.device, self._backend.precision
        config = model.config
        self.schema, self.suppression, self._relations = config.schema, config.suppression, Relations(config)
        self.entities, self.entity_types = entities, config.entity_types
        self.entity_threshold = config.entity_threshold
        self._windower = replace(
            config,
            reach={None: config.reach, True: config.reach or Reach(), False: None}[passages],
            titles=config.titles if titles is None else titles,
        ).windower(model.windower.tokenizer, capitals=model.windower.capitals)
        self._batch_tokens = batch_tokens(self.device, model.encoder.hidden_size)
        if isinstance(model, OnnxModel):
            self._batch_tokens = max(self._batch_tokens, model.encoder.batch_tokens)
        self.warns_of_unknown_tokens = True
        # A server sets this, to predict short texts between a long one's batches, or to raise and drop it.
        self.before_batch: Callable[[], None] | None = None
        self._options = {"device": device, "precision": precision, "titles": titles, "passages": passages}
        self._stored: Callable[[], ModelFiles | AnyModel] = lambda: model

    @classmethod
    def from_pretrained(
        cls,
        folder: str | Path,
        *,
        device: str | torch.device | None = None,
        precision: str | None = None,
        threshold: float | None = None,
        titles: bool | None = None,
        passages: bool | None = None,
        entities: bool = False,
    ) -> Extractor:
        """`folder` may also be the name of a model on the Hugging Face hub."""
        files = read_model_files(folder)
        extractor = cls(
            any_model_of(files),
            device=device,
            precision=precision,
            threshold=threshold,
            titles=titles,
            passages=passages,
            entities=entities,
        )
        # Keeping the files beside the weights that a backend has laid out could double the memory.
        extractor._stored = rereader(files)
        return extractor

    def __getstate__(self) -> tuple[ModelFiles | AnyModel, dict[str, Any], dict[str, Any]]:
        return self._stored(), self._options, {name: getattr(self, name) for name in _ADJUSTABLE}

    def __setstate__(self, state: tuple[ModelFiles | AnyModel, dict[str, Any], dict[str, Any]]) -> None:
        stored, options, adjusted = state
        Extractor.__init__(
            self, any_model_of(stored) if isinstance(stored, ModelFiles) else stored, **options
        )
        vars(self).update(adjusted, _stored=lambda: stored)

    def __copy__(self) -> Extractor:
        """A copy that shares the loaded model."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def predict(
        self, texts: Iterable[str], *, threshold: float | None = None, entities: bool | None = None
    ) -> list[Record]:
        """One result for each text, in order. `threshold` and `entities` apply to this call alone."""
        if isinstance(texts, str):
            raise TypeError("predict takes a list of texts: call predict([text])")
        return list(self.stream(records_of(texts), threshold=threshold, entities=entities))

    def stream(
        self,
        records: Iterable[Record],
        *,
        threshold: float | None = None,
        entities: bool | None = None,
        would_wait: Callable[[], bool] | None = None,
    ) -> Iterator[Record]:
        """Each record with its triples replaced by the predicted ones, in order and in flat memory.

        Records are read ahead to fill batches, but not while `would_wait` says that the next is yet to come.
        """
        for mentions in self.mentions(records, threshold=threshold, entities=entities, would_wait=would_wait):
            yield from mentions.merged(suppression=self.suppression)

    def mentions(
        self,
        records: Iterable[Record],
        *,
        threshold: float | None = None,
        entities: bool | None = None,
        would_wait: Callable[[], bool] | None = None,
    ) -> Iterator[Mentions]:
        """What `stream` finds in each run of records, before suppression and before duplicates are merged."""
        threshold = self.threshold if threshold is None else threshold
        check_threshold(threshold)
        entity_threshold = self.entity_threshold
        if not (self.entities if entities is None else entities):
            entity_threshold = None
        elif entity_threshold is None:
            entity_threshold = cell_threshold(threshold, self._relations.scoring)
        on_cpu = self.device == "cpu"
        characters = self._batch_tokens * _BATCHES_IN_CHUNK["cpu" if on_cpu else "gpu"]
        started = (
            self._start(chunk, threshold, entity_threshold)
            for chunk in chunks(checked_records(records), characters=characters, would_wait=would_wait)
        )
        # A GPU works on the next records while the triples of these are built and used.
        for finish in started if on_cpu else one_ahead(started, would_wait):
            yield finish()

    def _start(
        self, records: list[Record], threshold: float, entity_threshold: float | None
    ) -> Callable[[], Mentions]:
        windows = self._windower.windows([record.text for record in records])
        self._warn_of_unknown_tokens(windows.tokens.ids, len(records))
        batches = by_length(windows.table[:, 1], self._batch_tokens)
        lowest = threshold if entity_threshold is None else min(threshold, entity_threshold)
        waiting = [self._submit(windows, chosen, lowest) for chosen in batches]

        def finish() -> Mentions:
            found = _concatenated(chain.from_iterable(waiting), len(windows.table))
            return Mentions(records, windows, found, self._relations, threshold, entity_threshold)

        return finish

    def _submit(
        self, windows: Windows, chosen: np.ndarray, threshold: float
    ) -> Iterator[tuple[np.ndarray, FiveTuples]]:
        """Start on the `chosen` windows now. The iterator waits, and gives windows with their five-tuples.

        A batch that does not fit the device is halved until it does, and its parts run one at a time.
        """
        if self.before_batch:
            self.before_batch()
        batch, wait = token_batch(windows.ids(chosen), windows.table[chosen, 1], self._windower), None
        with suppress(MemoryError):
            wait = self._backend.submit(batch, logit_threshold(threshold))

        def results() -> Iterator[tuple[np.ndarray, FiveTuples]]:
            if wait:
                with suppress(MemoryError):
                    yield chosen, wait()
                    return
            if len(chosen) == 1:
                raise InputError(f"{self.device} has no memory for even one text; try --device cpu")
            for half in np.array_split(chosen, 2):
                yield from self._submit(windows, half, threshold)

        return results()

    def _warn_of_unknown_tokens(self, ids: np.ndarray, texts: int) -> None:
        unknown = self._windower.count_unknown(ids)
        if self.warns_of_unknown_tokens and unknown > max(_MANY_UNKNOWN * len(ids), _FEW_TOKENS):
            self.warns_of_unknown_tokens = False
            logger.warning(
                f"{unknown / len(ids):.0%} of the tokens in {texts} texts are unknown to this model, "
                "so it will miss their facts. It needs texts in the language that it was trained on."
            )


def _concatenated(batches: Iterable[tuple[np.ndarray, FiveTuples]], windows: int) -> FiveTuples:
    """Several batches' five-tuples as those of one batch of all the windows, in order."""
    parts = [
        [np.empty(shape, kind) for shape, kind in (((0, 6), "i4"), ((0, 4), "f4"), ((0, 4), "i4"), (0, "f4"))]
    ]
    capped = np.zeros(windows, bool)
    for chosen, found in batches:
        tuples, logits, capped[chosen], spans, span_logits = found
        tuples[:, 0], spans[:, 0] = chosen[tuples[:, 0]], chosen[spans[:, 0]]
        parts.append([tuples, logits, spans, span_logits])
    tuples, logits, spans, span_logits = map(np.concatenate, zip(*parts, strict=True))
    order = tuples[:, 0].argsort(kind="stable")
    return tuples[order], logits[order], capped, spans, span_logits
