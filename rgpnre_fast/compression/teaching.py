"""What a teacher says of each window, and the loss that draws a student towards it."""

import copy
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from rgpnre_kernels import span_hits

from ..backends.prepared import prepare_encoder
from ..backends.search import MAX_ENTITIES
from ..model.batches import Batch, by_token_budget, pack
from ..model.config import cell_threshold
from ..model.hardware import PRECISIONS, choose_precision
from ..model.heads import text_of_token
from ..model.network import Model
from ..predict.triples import logit_threshold
from ..text.alignment import Example
from ..text.batches import batch_tokens
from ..text.windows import Window
from ..training.methods import Method
from ..training.methods.consistency import divergence
from ..training.passes import Pass

HIDDEN_WEIGHT = 0.3


class Teacher:
    """Encodes each window once and keeps the states in `file`, as that costs more than a student's step."""

    def __init__(self, model: Model, file: BinaryIO, device: torch.device) -> None:
        self._encoder, self._windower, self._file, self._device = model.encoder, model.windower, file, device
        self._width = model.encoder.hidden_size
        self._threshold = logit_threshold(cell_threshold(model.config.threshold, model.config.scoring))
        self.heads = copy.deepcopy(model.heads).to(device).requires_grad_(False)
        self._batch_tokens = batch_tokens(device.type, self._width)
        self._places: dict[bytes, int] = {}

    def read(self, windows: Iterable[Window]) -> None:
        device = self._device
        encoder = prepare_encoder(self._encoder, device, PRECISIONS[choose_precision(device)])
        distinct = {tuple(window.ids): window for window in windows}.values()
        batches = list(by_token_budget(list(distinct), self._batch_tokens))
        for some in tqdm(batches, desc="teacher", unit="batch", leave=False, disable=None):
            batch = pack(some, self._windower, device)
            states = encoder(batch).half().cpu().split(batch.packing.lengths.tolist())
            for key, hidden in zip(_keys(batch), states, strict=True):
                self._places[key] = self._file.tell()
                self._file.write(hidden.numpy().tobytes())

    def hidden(self, batch: Batch) -> Tensor:
        states = bytearray()
        for key, length in zip(_keys(batch), batch.packing.lengths.tolist(), strict=True):
            self._file.seek(self._places[key])
            states += self._file.read(length * self._width * torch.float16.itemsize)
        return torch.frombuffer(states, dtype=torch.float16).view(-1, self._width).to(self._device).float()

    def label(self, examples: Sequence[Example]) -> None:
        """Give unlabelled examples, as their gold, the cells that pass the teacher's threshold."""
        by_window = {id(example.window): example for example in examples}
        for windows in by_token_budget([one.window for one in examples], self._batch_tokens):
            batch = pack(windows, self._windower, self._device)
            hidden = self.hidden(batch)
            gate = self.heads.gate_logits(hidden, batch.packing)
            for name, table in self.heads(hidden)._asdict().items():
                cells = span_hits(table, batch.packing, threshold=self._threshold, limit=MAX_ENTITIES).cells
                if gate is not None and name != "entities":
                    cells = cells[gate[cells[:, 0], cells[:, 1]] > self._threshold]
                for index, *cell in cells.tolist():
                    getattr(by_window[id(windows[index])], name).add(tuple(cell))


def _keys(batch: Batch) -> list[bytes]:
    ids = batch.token_ids[batch.content].int().cpu().numpy()
    return [window.tobytes() for window in np.split(ids, batch.packing.lengths.cumsum(0)[:-1].tolist())]


class Imitation(Method):
    """Adds the symmetric KL from the teacher's three tables, and the squared error from its hidden states."""

    def __init__(self, model: Model, teacher: Teacher) -> None:
        super().__init__(model)
        self._teacher = teacher

    def extra_loss(self, batch: Batch, passes: Sequence[Pass]) -> Tensor:
        student, hidden = passes[0], self._teacher.hidden(batch)
        scores = divergence(student.tables, self._teacher.heads(hidden), batch)
        errors = (student.hidden.float() - hidden).square().mean(1)
        by_window = torch.zeros_like(scores).index_add(0, text_of_token(batch.packing), errors)
        return scores + HIDDEN_WEIGHT * by_window
