"""GPLinker as the public ports run it: padded fp32 batches, dense tables and a NumPy loop.

It runs our models' weights, and is the reference for equality and for every speed ratio. It shares the
windows with the product, and none of the encoding, scoring, decoding or building of triples.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rgpnre_fast.model.heads import Pointer
from rgpnre_fast.model.network import Model
from rgpnre_fast.predict.triples import logit_threshold
from rgpnre_fast.records import Record
from rgpnre_fast.text.alignment import Example
from rgpnre_fast.text.windows import Window
from tools.numpy_decode import numpy_decode
from tools.plain_triples import FiveTuple, plain_triples

_MASKED = -1e12


class DenseBaseline:
    def __init__(self, model: Model, device: str | torch.device = "cpu") -> None:
        self.config, self.groups, self.windower, self.device = (
            model.config,
            model.groups,
            model.windower,
            device,
        )
        self.encoder = copy.deepcopy(model.encoder).to(device).eval()
        self.transformer = self.encoder.transformer
        if model.encoder.packed:
            self.transformer.set_attn_implementation("sdpa")
        self.heads = copy.deepcopy(model.heads).to(device)

    @torch.inference_mode()
    def predict(self, texts: Sequence[str], batch_size: int, threshold: float | None = None) -> list[Record]:
        threshold = self.config.threshold if threshold is None else threshold
        by_text = self.windower.cut(texts)
        windows = [window for text in by_text for window in text]
        found: dict[Window, list[FiveTuple]] = {}
        for first in range(0, len(windows), batch_size):
            batch = windows[first : first + batch_size]
            found.update(
                zip(batch, self.find_tuples(*self.encode(batch), logit_threshold(threshold)), strict=True)
            )
        return [
            Record(text, plain_triples({window: found[window] for window in its_windows}, self.config))
            for text, its_windows in zip(texts, by_text, strict=True)
        ]

    def encode(self, windows: Sequence[Window]) -> tuple[Tensor, Tensor]:
        """Padded hidden states, and which of them are of real tokens."""
        prefix, suffix = self.windower.prefix, self.windower.suffix
        rows = [torch.tensor([*prefix, *window.ids, *suffix]) for window in windows]
        ids = pad_sequence(rows, batch_first=True, padding_value=self.transformer.config.pad_token_id)
        attended = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        inputs = self.encoder.inputs(ids.to(self.device))
        hidden = self.transformer(**inputs, attention_mask=attended.to(self.device))[0]
        real = pad_sequence(
            [torch.ones(len(window.ids), dtype=torch.bool) for window in windows], batch_first=True
        )
        return hidden[:, len(prefix) : len(prefix) + real.shape[1]], real.to(self.device)

    def tables(self, hidden: Tensor, real: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        heads, vectors = self.heads, self.heads.relation_vectors
        return (
            dense_table(heads.entity, hidden, real, None),
            dense_table(heads.head, hidden, real, vectors),
            dense_table(heads.tail, hidden, real, vectors),
        )

    def find_tuples(self, hidden: Tensor, real: Tensor, threshold: float) -> list[list[FiveTuple]]:
        entity, head, tail = self.tables(hidden, real)
        if self.heads.gate is not None:
            mean = (hidden * real[..., None]).sum(1) / real.sum(1, keepdim=True)
            head = head.minimum(self.heads.gate(mean)[..., None, None])
        rows = np.array(list(self.groups.rows.values()))
        found: list[list[FiveTuple]] = [[] for _ in real]
        for text, (length, entities, heads, tails) in enumerate(
            zip(
                real.sum(1).tolist(),
                entity.cpu().numpy(),
                head.cpu().numpy(),
                tail.cpu().numpy(),
                strict=True,
            )
        ):
            # The ports know only subjects and objects. Types are checked on what their loop finds.
            roles = np.stack([entities[np.unique(rows[:, side])].max(0) for side in (0, 2)])
            for s_start, s_end, link, o_start, o_end in numpy_decode(roles, heads, tails, length, threshold):
                for row in np.flatnonzero(rows[:, 1] == link):
                    spans = entities[rows[row, 0], s_start, s_end], entities[rows[row, 2], o_start, o_end]
                    if min(spans) > threshold:
                        links = heads[link, s_start, o_start], tails[link, s_end, o_end]
                        chances = [_sigmoid(min(spans)), _sigmoid(min(links))]
                        score = min(chances) if self.config.scoring == "weakest" else math.prod(chances)
                        if score > _sigmoid(threshold):
                            found[text].append((s_start, s_end, int(row), o_start, o_end, score))
        return found

    def loss(self, examples: Sequence[Example]) -> Tensor:
        tables = self.tables(*self.encode([example.window for example in examples]))
        golds = zip(*((example.entities, example.heads, example.tails) for example in examples), strict=True)
        return torch.stack(
            [dense_loss(table, gold) for table, gold in zip(tables, golds, strict=True)]
        ).mean()


def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


def _rotate(vectors: Tensor) -> Tensor:
    length, width = vectors.shape[1], vectors.shape[-1]
    rates = 10000 ** (-torch.arange(0, width, 2, device=vectors.device, dtype=vectors.dtype) / width)
    angles = torch.outer(torch.arange(length, device=vectors.device), rates).repeat_interleave(2, -1)[:, None]
    turned = torch.stack([-vectors[..., 1::2], vectors[..., 0::2]], -1).flatten(-2)
    return vectors * angles.cos() + turned * angles.sin()


def dense_table(pointer: Pointer, hidden: Tensor, real: Tensor, relation_vectors: Tensor | None) -> Tensor:
    config = pointer.config
    projected = pointer.projection(hidden)
    by_group = projected.unflatten(2, (-1, 2 * config.width))
    if relation_vectors is not None:
        by_group = by_group + relation_vectors @ pointer.projection.weight.T
    query, key = by_group.chunk(2, -1)
    if pointer.spans or config.link_rope:
        query, key = _rotate(query), _rotate(key)
    scores = torch.einsum("bigd,bjgd->bgij", query, key) / math.sqrt(config.width)
    if config.bias != "none":
        source = hidden if config.bias == "hidden" else projected
        scores = (
            scores + pointer.row_bias(source).mT[..., :, None] + pointer.column_bias(source).mT[..., None, :]
        )
    exists = real[:, None, :, None] & real[:, None, None, :]
    return scores.masked_fill(~(exists.triu() if pointer.spans else exists), _MASKED)


def dense_loss(table: Tensor, gold: Sequence[set[tuple[int, int, int]]]) -> Tensor:
    cells = torch.tensor(
        [(text, *cell) for text, cells in enumerate(gold) for cell in cells], dtype=torch.int64
    )
    is_gold = torch.zeros_like(table, dtype=torch.bool)
    is_gold[cells.reshape(-1, 4).unbind(1)] = True
    logits, is_gold = table.flatten(2), is_gold.flatten(2)
    negative = torch.nn.functional.softplus(logits.masked_fill(is_gold, _MASKED).logsumexp(2))
    positive = torch.nn.functional.softplus((-logits).masked_fill(~is_gold, _MASKED).logsumexp(2))
    return (negative + positive).sum(1).mean()
