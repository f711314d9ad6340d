"""The front door for prediction."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..data.batches import by_token_budget, pack
from ..data.records import Record, check_threshold, records_of
from ..data.windows import Window, Windower
from ..errors import InputError
from ..model.hardware import PRECISIONS, choose_device, choose_precision
from ..model.int8 import Int8Encoder
from ..model.network import Network
from ..model.storage import load_network
from .candidates import find_tuples
from .chunks import chunks
from .decoding import FiveTuples
from .overlap import Submit, one_ahead, workers
from .prepared import prepare_encoder
from .triples import TripleCollector, logit_threshold

# A CPU is fastest while a batch's activations stay in cache; a GPU needs far more to be busy.
BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}
_BATCHES_IN_CHUNK = 16

_Found = list[tuple[Sequence[Window], FiveTuples]]


class Extractor:
    """Finds triples in texts.

    `device` and `precision` (fp32, bf16 or fp16) are chosen from the hardware unless given. A triple is
    kept when its score is above `threshold`, which defaults to the one that training tuned. With `titles`,
    what precedes a text's first `@` or line break is read with every window of it; the default is as in
    training.
    """

    def __init__(
        self,
        model: Network[Any],
        *,
        device: str | torch.device | None = None,
        precision: str | None = None,
        threshold: float | None = None,
        titles: bool | None = None,
    ) -> None:
        self.threshold = model.config.threshold if threshold is None else threshold
        check_threshold(self.threshold)
        self._encoder: torch.nn.Module
        if isinstance(model.encoder, Int8Encoder):
            if str(device or "cpu") != "cpu" or precision is not None:
                raise InputError("an int8 model runs on the CPU, in int8: leave out the device and precision")
            self.device, self.precision, self._encoder = torch.device("cpu"), "int8", model.encoder
        else:
            self.device = choose_device(device)
            self.precision = choose_precision(self.device, precision)
            self._encoder = prepare_encoder(model.encoder, self.device, PRECISIONS[self.precision])
        # On a CPU the encoder already has every core, and another thread only slows it.
        self._workers = int(self.device.type == "cuda")
        self.schema = model.config.schema
        self._config = model.config
        titles = model.config.titles if titles is None else titles
        self._windower = Windower(
            model.windower.tokenizer, model.config.max_length, titles=titles, capitals=model.windower.capitals
        )
        # The heads cost next to nothing and decide close calls, so they stay in fp32.
        self._heads = copy.deepcopy(model.heads).to(self.device)
        self._rows = np.array(list(model.groups.rows.values()), dtype=np.int32)
        self._batch_tokens = BATCH_TOKENS[self.device.type]

    @classmethod
    def from_pretrained(
        cls,
        folder: str | Path,
        *,
        device: str | torch.device | None = None,
        precision: str | None = None,
        threshold: float | None = None,
        titles: bool | None = None,
    ) -> Extractor:
        """`folder` may also be the name of a model on the Hugging Face hub."""
        return cls(
            load_network(folder), device=device, precision=precision, threshold=threshold, titles=titles
        )

    def predict(self, texts: Iterable[str]) -> list[Record]:
        """One result for each text, in order."""
        if isinstance(texts, str):
            raise TypeError("predict takes a list of texts: call predict([text])")
        return list(self.stream(records_of(texts)))

    def stream(
        self, records: Iterable[Record], *, would_wait: Callable[[], bool] | None = None
    ) -> Iterator[Record]:
        """Each record with its triples replaced by the predicted ones, in order and in flat memory.

        Records are read ahead to fill batches, but not while `would_wait` says that the next is yet to come.
        """
        characters = self._batch_tokens * _BATCHES_IN_CHUNK
        parts = chunks(records, characters=characters, would_wait=would_wait)
        with workers(self._workers) as submit:
            for chunk, searches in one_ahead(((one, self._begin(one, submit)) for one in parts), would_wait):
                collector = TripleCollector(chunk, self._config, self.threshold)
                for search in searches:
                    for windows, found in search():
                        collector.add(windows, found)
                yield from collector.results()

    def _begin(self, records: Sequence[Record], submit: Submit[_Found]) -> list[Callable[[], _Found]]:
        by_text = self._windower.cut([record.text for record in records])
        batches = by_token_budget((window for text in by_text for window in text), self._batch_tokens)
        return [submit(functools.partial(self._search, windows)) for windows in batches]

    @torch.inference_mode()
    def _search(self, windows: Sequence[Window]) -> _Found:
        """A batch that does not fit the GPU is halved until it does."""
        try:
            batch = pack(windows, self._windower, self.device)
            hidden = self._encoder(batch).float()
            threshold = logit_threshold(self.threshold)
            return [(windows, find_tuples(self._heads, hidden, batch.packing, self._rows, threshold))]
        except torch.OutOfMemoryError as error:
            if len(windows) == 1:
                raise InputError(
                    f"{self.device} has no memory for even one text; try --device cpu"
                ) from error
        # Out here, the error no longer holds the failed attempt's tensors.
        return self._search(windows[: len(windows) // 2]) + self._search(windows[len(windows) // 2 :])
