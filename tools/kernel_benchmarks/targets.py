"""The headline comparisons, beside the ratios that they are meant to reach."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rgpnre_fast.model.config import GPLINKER, RGPNRE, SHARED, HeadConfig
from rgpnre_fast.model.heads import Pointer
from rgpnre_kernels import Packing, span_loss
from tools.dense_baseline import dense_loss, dense_table
from tools.timing import median_seconds

from .measuring import Bench, measure, require_close
from .workloads import HEADS, Case, cmeie_lengths, random_gold, real_tokens

_HIDDEN_SIZE, _TEXTS, _BATCHES = 768, 16, 4
# With CMeIE's entity groups and link groups, and the ratio to reach.
_HEADS = {"shared": (SHARED, 11, 44, 30), "RGPNRE": (RGPNRE, 2, 53, 4), "GPLinker": (GPLINKER, 2, 53, 2)}
CUDA_CASES = [Case("span_loss", head, 32, 256, 53) for head in HEADS]


class Target(NamedTuple):
    measure: str
    unit: str
    fused: float
    dense: float
    wanted: float

    @property
    def ratio(self) -> float:
        return self.dense / self.fused


def _step_seconds(config: HeadConfig, entities: int, links: int, seed: int, bench: Bench) -> list[float]:
    """Hidden states to the gradients of the three tables' loss, on one random batch: fused, then dense."""
    torch.manual_seed(seed)
    groups, lengths = (entities, links, links), cmeie_lengths(_TEXTS, seed)
    pointers = [Pointer(config, _HIDDEN_SIZE, count, spans=not index) for index, count in enumerate(groups)]
    golds = [random_gold(lengths, count, 3, upper=not index) for index, count in enumerate(groups)]
    sets = [
        [{(g, i, j) for t, g, i, j in gold.tolist() if t == text} for text in range(_TEXTS)] for gold in golds
    ]
    vectors = torch.zeros(links, _HIDDEN_SIZE, requires_grad=True) if config.relation_vectors else None
    tables = list(zip(pointers, (None, vectors, vectors), golds, sets, strict=True))
    weights: list[Tensor] = [weight for pointer in pointers for weight in pointer.parameters()]
    weights += [] if vectors is None else [vectors]
    hidden = torch.randn(sum(lengths), _HIDDEN_SIZE)
    padded = pad_sequence(list(hidden.split(lengths)), batch_first=True)
    packing, real = Packing.from_lengths(lengths), real_tokens(lengths, bench.device)

    def finish(losses: list[Tensor], states: Tensor) -> list[Tensor]:
        loss = torch.stack(losses).mean()
        return [loss, *torch.autograd.grad(loss, [*weights, states])]

    def fused() -> list[Tensor]:
        states = hidden.detach().requires_grad_()
        losses = [span_loss(pointer(states, extra), packing, gold) for pointer, extra, gold, _ in tables]
        return finish([loss.sum(1).mean() for loss in losses], states)

    def dense() -> list[Tensor]:
        states = padded.detach().requires_grad_()
        losses = [dense_loss(dense_table(head, states, real, extra), gold) for head, extra, _, gold in tables]
        return finish(losses, states)

    # A dense step takes seconds, so its one timed run also gives the values to check against.
    start = bench.clock()
    *expected, by_states = dense()
    dense_seconds = bench.clock() - start
    require_close(fused(), [*expected, by_states[real]], 1e-2, config)
    return [median_seconds(fused, repeats=3, warmups=0, clock=bench.clock), dense_seconds]


def _cpu_targets(bench: Bench) -> list[Target]:
    targets = []
    for name, (config, entities, links, wanted) in _HEADS.items():
        times = torch.tensor(
            [_step_seconds(config, entities, links, seed, bench) for seed in range(_BATCHES)]
        )
        fused, dense = (times.mean(0) * 1e3).tolist()
        what = f"{name} heads and loss, forward and backward, {_TEXTS} CMeIE-like texts"
        targets.append(Target(what, "ms", fused, dense, wanted))
    return targets


def _cuda_targets(bench: Bench) -> list[Target]:
    targets = []
    for case in CUDA_CASES:
        _, fused, eager, compiled = measure(case, bench, compiled=True)
        if eager is None or compiled is None:
            raise RuntimeError(f"the dense form at 32 x 256 x 53 does not fit on {bench.device}")
        what = f"{case.head} `span_loss`, forward and backward, 32 x 256 x 53"
        targets += [
            Target(f"{what}, against eager", "ms", fused.seconds * 1e3, eager.seconds * 1e3, 10),
            Target(f"{what}, against `torch.compile`", "ms", fused.seconds * 1e3, compiled.seconds * 1e3, 2),
            Target(f"{what}, memory against eager", "MB", fused.peak_bytes / 1e6, eager.peak_bytes / 1e6, 20),
        ]
    return targets


def measure_targets(bench: Bench) -> list[Target]:
    return _cuda_targets(bench) if bench.device.type == "cuda" else _cpu_targets(bench)
