"""Five-tuples from scores: a subject's span, an object's span, a head link and a tail link that all pass."""

import math
from collections.abc import Sequence

import _rgpnre_decoder
import numpy as np
import torch
from torch import Tensor

from .errors import InputError

MAX_TUPLES = 2_000_000
"""The most five-tuples that one call of `decode` returns."""

_CELLS_AT_ONCE = 1 << 22
"""The link cells that are read at once. This bounds memory when nearly every span passes."""

_CELLS_TO_COPY = 1 << 22
"""Tables up to this size are copied whole from a GPU, in less time than it takes to compact them."""


def decode(
    entity: Tensor, head: Tensor, tail: Tensor, lengths: Tensor | Sequence[int], threshold: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Every five-tuple whose four logits in GPLinker's dense tables are strictly above `threshold`.

    `entity` is `[B, 2, L, L]` (subject, object), `head` and `tail` are `[B, R, L, L]`, and `lengths` is
    `[B]`. Every position under a text's length counts, so mask special tokens first. Spans have
    start <= end, and NaN never passes. Logits narrower than float32 are compared as float32.

    Returns two CPU tensors. `tuples` is int64 `[n, 6]`, sorted: text, subject start, subject end, relation,
    object start, object end, ends inclusive. `scores` is float32 `[n]`: each tuple's weakest logit.
    The result is never cut short: more than `MAX_TUPLES` (two million) raise `InputError`.
    """
    lengths = torch.as_tensor(lengths)
    _check_tables(entity, head, tail, lengths)
    if math.isnan(threshold):
        raise InputError(f"threshold must be a number, not {threshold}")
    if entity.is_cuda and entity.numel() + 2 * head.numel() <= _CELLS_TO_COPY:
        entity, head, tail, lengths = _to_host(_widen(entity), _widen(head), _widen(tail), lengths)
    counts, width = lengths.tolist(), entity.shape[2]
    for count in counts:
        if type(count) is not int or not 0 <= count <= width:
            raise InputError(f"lengths must be integers from 0 to {width}, not {count}")
    try:
        if entity.is_cpu and entity.dtype == head.dtype == tail.dtype == torch.float32:
            spans, heads, tails = (table.numpy(force=True) for table in (entity, head, tail))
            tuples, logits, _ = _rgpnre_decoder.decode_dense(
                spans, heads, tails, counts, threshold, total=MAX_TUPLES
            )
        else:
            tuples, logits = _decode_on_device(entity, head, tail, lengths.long(), threshold)
    except OverflowError:
        raise InputError(
            f"more than {MAX_TUPLES:,} five-tuples score above the threshold {threshold}, as they do under "
            "an untrained model: raise the threshold, or decode fewer texts at once"
        ) from None
    return torch.from_numpy(tuples.astype(np.int64)), torch.from_numpy(np.minimum.reduce(logits.T.copy()))


def _to_host(*tensors: Tensor) -> list[Tensor]:
    """CPU copies of the tensors, made through pinned memory with one wait on the first one's GPU."""
    device = tensors[0].device
    copies = [one.detach().contiguous().to("cpu", non_blocking=one.device == device) for one in tensors]
    torch.cuda.current_stream(device).synchronize()
    return copies


@torch.no_grad()
def _decode_on_device(
    entity: Tensor, head: Tensor, tail: Tensor, lengths: Tensor, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Compact the tables to hits where they lie, in any dtype, and join the hits."""
    device = entity.device
    inside = torch.arange(entity.shape[-1], device=device) < lengths.to(device)[:, None]
    entity = _widen(entity)
    passing = (entity > threshold).triu_() & inside[:, None, None, :]
    spans = passing.nonzero()
    entities = _hit_arrays(spans, entity[spans.unbind(1)])
    start_pairs, end_pairs = (
        (edges[:, 0, :, None] & edges[:, 1, None, :]).nonzero() for edges in (passing.any(3), passing.any(2))
    )

    def link_hits(table: Tensor, pairs: Tensor) -> tuple[np.ndarray, np.ndarray]:
        text, row, column = pairs.unbind(1)
        logits = _widen(table[text, :, row, column])
        pair, group = (logits > threshold).nonzero().unbind(1)
        text, row, column = pairs[pair].unbind(1)
        return _hit_arrays(torch.stack([text, group, row, column], 1), logits[pair, group])

    step = max(1, _CELLS_AT_ONCE // max(1, len(start_pairs), len(end_pairs)))
    tuples, logits = [np.empty((0, 6), np.int32)], [np.empty((0, 4), np.float32)]
    for first in range(0, head.shape[1], step):
        heads, tails = head[:, first : first + step], tail[:, first : first + step]
        rows = np.array([(0, group, 1) for group in range(heads.shape[1])], np.int32)
        hits = entities, link_hits(heads, start_pairs), link_hits(tails, end_pairs)
        room = MAX_TUPLES - sum(map(len, tuples))
        found, found_logits, _ = _rgpnre_decoder.join_hits(
            *hits, rows, len(entity), per_text=None, total=room
        )
        found[:, 3] += first
        tuples.append(found)
        logits.append(found_logits)
    joined = np.concatenate(tuples)
    # Each part is sorted and the parts' relations rise, so a stable sort by text and subject merges them.
    order = np.lexsort(joined.T[2::-1])
    return joined[order], np.concatenate(logits)[order]


def _hit_arrays(cells: Tensor, logits: Tensor) -> tuple[np.ndarray, np.ndarray]:
    return cells.int().numpy(force=True), logits.float().numpy(force=True)


def _widen(logits: Tensor) -> Tensor:
    """A comparison rounds the threshold to the logits' dtype, which for 16 bits would move it."""
    return logits if logits.dtype == torch.float64 else logits.float()


def _check_tables(entity: Tensor, head: Tensor, tail: Tensor, lengths: Tensor) -> None:
    for name, table in (("entity", entity), ("head", head), ("tail", tail)):
        if not isinstance(table, Tensor):
            raise InputError(f"{name} must be a torch tensor, not {type(table).__name__}")
        if table.ndim != 4 or not table.is_floating_point() or table.device != entity.device:
            found = f"{table.dtype} {list(table.shape)} on {table.device}"
            raise InputError(f"{name} must be 4-D and floating on {entity.device}, not {found}")
    texts, width, relations = entity.shape[0], entity.shape[2], head.shape[1]
    for name, tensor, shape in (
        ("entity", entity, [texts, 2, width, width]),
        ("head", head, [texts, relations, width, width]),
        ("tail", tail, [texts, relations, width, width]),
        ("lengths", lengths, [texts]),
    ):
        if list(tensor.shape) != shape:
            raise InputError(f"{name} must have the shape {shape}, not {list(tensor.shape)}")
