"""One forward pass and its loss."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from rgpnre_kernels import span_loss

from ..model.batches import Batch, Gold
from ..model.heads import GATE_MARGIN, Tables
from ..model.network import Model
from .matched import matched_losses
from .partial import partial_losses


class Pass(NamedTuple):
    hidden: Tensor
    tables: Tables
    losses: Tensor
    """Each window's own loss."""


def run_pass(model: Model, batch: Batch, gold: Gold) -> Pass:
    hidden = model.encoder(batch)
    tables = model.heads(hidden)
    if gold.matched is None:
        losses = per_window(
            span_loss(table, batch.packing, cells) for table, cells in zip(tables, gold.tables, strict=True)
        )
    else:
        losses = per_window(matched_losses(tables, batch.packing, gold, gold.matched))
    if gold.partial:
        known = per_window(partial_losses(tables, batch.packing, gold.tables, gold.partial.false_links))
        losses = torch.where(gold.partial.windows, known, losses)
    gate = model.heads.gate_logits(hidden, batch.packing)
    if gate is not None:
        present = torch.zeros_like(gate)
        present[gold.heads[:, 0], gold.heads[:, 1]] = gate.new_ones(())  # A number would make a GPU wait.
        gate_losses = binary_cross_entropy_with_logits(gate - GATE_MARGIN, present, reduction="none")
        for incomplete in gold.partial.windows if gold.partial else None, gold.matched:
            if incomplete is not None:
                gate_losses = torch.where(incomplete[:, None], gate_losses * present, gate_losses)
        losses = losses + gate_losses.mean(1)
    return Pass(hidden, tables, losses)


def per_window(by_table: Iterable[Tensor]) -> Tensor:
    """Sum each table's `[windows, groups]` over its groups, and average the tables."""
    return torch.stack([values.sum(1) for values in by_table]).mean(0)
