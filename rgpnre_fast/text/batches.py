"""Windows to packed, padding-free batches of NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .windows import Windower


class TokenBatch(NamedTuple):
    token_ids: np.ndarray
    """Every window with its special tokens, end to end."""
    encoder_lengths: np.ndarray
    """Each window's length in `token_ids`."""
    content: np.ndarray
    """The indices of the tokens that are not special. The heads see only these."""
    lengths: np.ndarray
    """Each window's length in `content`."""

    def rounded_up(self) -> TokenBatch:
        """This batch, brought to one of a few sizes by windows of one token that nothing reads."""
        # Steps of 8 up to 512 tokens, and past that 32 sizes for each doubling.
        ones = np.ones(-len(self.token_ids) % max(1 << len(self.token_ids).bit_length() >> 6, 8), np.int64)
        ids = np.append(self.token_ids, ones * self.token_ids[0])
        return self._replace(token_ids=ids, encoder_lengths=np.append(self.encoder_lengths, ones))


def token_batch(ids: np.ndarray, lengths: np.ndarray, windower: Windower) -> TokenBatch:
    """A batch with special tokens, from `ids`, which holds windows of these `lengths` end to end."""
    specials, before = windower.prefix + windower.suffix, len(windower.prefix)
    lengths = lengths.astype(np.int64)
    content = np.arange(len(ids)) + (before + len(specials) * np.arange(len(lengths))).repeat(lengths)
    token_ids = np.full(len(ids) + len(specials) * len(lengths), -1)
    token_ids[content] = ids
    token_ids[token_ids < 0] = specials * len(lengths)
    return TokenBatch(token_ids, lengths + len(specials), content, lengths)


def places(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of windows of these `lengths`, and each token's position in its window."""
    offsets = np.concatenate([[0], lengths]).cumsum()
    return offsets, np.arange(offsets[-1]) - offsets[:-1].repeat(lengths)


def batch_tokens(device: str, hidden_size: int) -> int:
    """A batch's size in tokens. A CPU is fastest while activations stay in cache, and a GPU needs more."""
    return min(max(1024, 1024 * 768 // hidden_size), 4096) if device == "cpu" else 24576


def by_length(lengths: np.ndarray, budget: int) -> Iterator[np.ndarray]:
    """Indices for batches of about `budget` tokens. Equal lengths stay together, for attention to stack."""
    order = lengths.argsort(kind="stable")
    while len(order):
        some = lengths[order[:budget]]
        # Some forms of attention pad every window to the longest.
        fits = (some.cumsum() - some < budget) & (some * np.arange(1, len(some) + 1) <= 2 * budget)
        count = max(np.count_nonzero(fits), 1)
        yield order[:count]
        order = order[count:]
