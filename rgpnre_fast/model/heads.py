"""Hidden states to the factors of the entity, head and tail tables."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rgpnre_kernels import Packing, ScoreTable

from ..schema import Groups
from .config import HeadConfig

# Nearly every cell is negative, so training starts from there rather than spending its warm-up on it.
_INITIAL_BIAS = -3.0
GATE_MARGIN = 3.0
"""How far the gate's logit lies above its log-odds. It sees only a text's mean, so it is less sure than the
links, and without a margin it would shut out triples that they have right."""


class Tables(NamedTuple):
    entities: ScoreTable
    heads: ScoreTable
    tails: ScoreTable


class Pointer(nn.Module):
    """One GlobalPointer table. Every parameter that has groups has them along its first axis."""

    def __init__(self, config: HeadConfig, hidden_size: int, groups: int, *, spans: bool) -> None:
        super().__init__()
        self.config, self.spans = config, spans
        self.projection = nn.Linear(hidden_size, (1 if config.shared else groups) * 2 * config.width)
        if config.bias != "none":
            inputs = hidden_size if config.bias == "hidden" else self.projection.out_features
            self.row_bias, self.column_bias = nn.Linear(inputs, groups), nn.Linear(inputs, groups)
            nn.init.constant_(self.row_bias.bias, _INITIAL_BIAS)
            nn.init.constant_(self.column_bias.bias, _INITIAL_BIAS)

    def forward(self, hidden: Tensor, relation_vectors: Tensor | None = None) -> ScoreTable:
        config = self.config
        projected = self.projection(hidden)
        query, key = projected.unflatten(1, (-1, 2, config.width)).unbind(2)
        table = ScoreTable(query, key, rope=self.spans or config.link_rope, upper=self.spans)
        if relation_vectors is not None:
            # W(h + R) = Wh + WR, so the hidden states are never copied for each relation.
            offsets = nn.functional.linear(relation_vectors, self.projection.weight)
            table = table._replace(
                query_offset=offsets[:, : config.width], key_offset=offsets[:, config.width :]
            )
        if config.bias != "none":
            source = hidden if config.bias == "hidden" else projected
            table = table._replace(row_bias=self.row_bias(source), column_bias=self.column_bias(source))
        return table


class Heads(nn.Module):
    def __init__(self, config: HeadConfig, hidden_size: int, groups: Groups) -> None:
        super().__init__()
        links = len(groups.links)
        self.entity = Pointer(config, hidden_size, len(groups.entities), spans=True)
        self.head = Pointer(config, hidden_size, links, spans=False)
        self.tail = Pointer(config, hidden_size, links, spans=False)
        self.relation_vectors = (
            nn.Parameter(torch.zeros(links, hidden_size)) if config.relation_vectors else None
        )
        self.gate = nn.Linear(hidden_size, links) if config.gate else None
        if self.gate is not None:
            self.gate.bias.data += GATE_MARGIN

    def forward(self, hidden: Tensor) -> Tables:
        vectors = self.relation_vectors
        return Tables(self.entity(hidden), self.head(hidden, vectors), self.tail(hidden, vectors))

    def shared_parameters(self) -> set[Tensor]:
        """Those that serve all of a table's groups at once."""
        pointers = (self.entity, self.head, self.tail)
        return {weight for one in pointers if one.config.shared for weight in one.projection.parameters()}

    def gate_logits(self, hidden: Tensor, packing: Packing) -> Tensor | None:
        """`[texts, link groups]`, from the mean of each text's tokens; None without a gate."""
        if self.gate is None:
            return None
        sums = hidden.new_zeros(len(packing.lengths), hidden.shape[1], dtype=self.gate.weight.dtype)
        sums = sums.index_add(0, text_of_token(packing), hidden.to(sums.dtype))
        return self.gate(sums / packing.offsets.diff()[:, None])


def text_of_token(packing: Packing) -> Tensor:
    return torch.repeat_interleave(packing.offsets.diff(), output_size=len(packing.positions))
