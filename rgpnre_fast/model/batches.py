"""Windows to packed, padding-free tensors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rgpnre_kernels import Packing

from ..text.alignment import Cell, Example
from ..text.batches import TokenBatch, by_length, places, token_batch
from ..text.windows import Window, Windower


class Batch(NamedTuple):
    token_ids: Tensor
    """Every window with its special tokens, end to end."""
    encoder_packing: Packing
    """Where each window lies in `token_ids`."""
    content: Tensor
    """The indices of the tokens that are not special. The heads see only these."""
    packing: Packing
    """Where each window lies in `content`."""


class PartialLabels(NamedTuple):
    """What is known of a batch's partly labelled windows, beside their gold cells."""

    windows: Tensor
    """bool `[windows]`: which are partly labelled."""
    false_links: Tensor
    """`[2, links, 5]`, heads and then tails: a cell as in `Gold`, and 1 if a true triple has it too."""


class Gold(NamedTuple):
    """Each table's gold cells, `[cells, 4]`: window, group, row and column."""

    entities: Tensor
    heads: Tensor
    tails: Tensor
    partial: PartialLabels | None = None
    """None if no window is partly labelled."""
    matched: Tensor | None = None
    """bool `[windows]`: which were labelled by matching facts. None if none was."""

    @property
    def tables(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.entities, self.heads, self.tails


def pack(windows: Sequence[Window], windower: Windower, device: torch.device) -> Batch:
    ids = np.frombuffer(b"".join(window.ids for window in windows), np.int32)
    return to_tensors(token_batch(ids, np.array([len(window.ids) for window in windows]), windower), device)


def to_tensors(batch: TokenBatch, device: torch.device) -> Batch:
    def packing(lengths: np.ndarray) -> Packing:
        return Packing(torch.from_numpy(lengths), *(_on_device(one, device) for one in places(lengths)))

    return Batch(
        _on_device(batch.token_ids, device),
        packing(batch.encoder_lengths),
        _on_device(batch.content, device),
        packing(batch.lengths),
    )


def pack_examples(
    examples: Sequence[Example], windower: Windower, device: torch.device
) -> tuple[Batch, Gold]:
    def gold(cells_by_window: Iterable[set[Cell]]) -> Tensor:
        rows = [(index, *cell) for index, cells in enumerate(cells_by_window) for cell in sorted(cells)]
        return _on_device(np.array(rows, dtype=np.int64).reshape(-1, 4), device)

    matched = [example.matched for example in examples]
    return pack([example.window for example in examples], windower, device), Gold(
        gold(example.entities for example in examples),
        gold(example.heads for example in examples),
        gold(example.tails for example in examples),
        _partial_labels(examples, device),
        _on_device(np.array(matched), device) if any(matched) else None,
    )


def _partial_labels(examples: Sequence[Example], device: torch.device) -> PartialLabels | None:
    windows = [example.partly_labelled for example in examples]
    if not any(windows):
        return None
    links = [
        ((index, *head, head in example.heads), (index, *tail, tail in example.tails))
        for index, example in enumerate(examples)
        for head, tail in sorted(example.false_links or ())
        if head not in example.heads or tail not in example.tails
    ]
    false_links = _on_device(np.array(links, dtype=np.int64).reshape(-1, 2, 5), device)
    return PartialLabels(_on_device(np.array(windows), device), false_links.transpose(0, 1))


def by_token_budget(windows: Sequence[Window], budget: int) -> Iterator[list[Window]]:
    for chosen in by_length(np.array([len(window.ids) for window in windows]), budget):
        yield [windows[index] for index in chosen]


def _on_device(values: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
