"""The backward pass of every op on a table: from each cell's gradient to the gradients of the factors.

A program owns a strip and sums over its columns, so no two tiles add to the same token. The keys' gradients
come from the same kernel on the transposed table. That scores each cell twice, but one pass would need an
atomic add for each tile, and for per-group heads an fp32 copy of the keys.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..tables import Packing, ScoreTable
from .launch import blocks, constant, launch
from .layout import TILE_ROWS, Place, Table, column_range, locate_strip, longest_text, strip_programs
from .rope import rotate
from .tiles import load_strip, load_vectors, multiply, score_tile, vector_addresses

Gradients = tuple[Tensor | None, ...]
"""One for each tensor of a `ScoreTable`, in its order."""

SHARED_GROUPS = 4
"""Groups that a program sums in registers when they share vectors: fewer atomic adds, but fewer programs."""


class Targets(NamedTuple):
    """Where one side's gradients go. All are contiguous."""

    vectors: Any
    vector_groups: Any
    offset: Any
    bias: Any
    groups_per_program: Any
    atomic: Any


@triton.jit
def _store_vectors(
    table: Table, targets: Targets, place: Place, first_row: tl.tensor, gradient: tl.tensor
) -> None:
    """From the gradient of a strip's scaled, rotated vectors to those of the given vectors and offset."""
    gradient *= table.width**-0.5
    if table.rotation is not None:
        rotation = load_vectors(table, table.rotation, table.width, place, first_row, TILE_ROWS)
        gradient = rotate(gradient, rotation, -1)
    if targets.offset is not None:
        coordinates = tl.arange(0, table.padded_width)
        offsets = targets.offset + place.group * table.width + coordinates
        tl.atomic_add(offsets, tl.sum(gradient, 0), mask=coordinates < table.width, sem="relaxed")
    base = targets.vectors + place.group % targets.vector_groups * table.width
    addresses, real = vector_addresses(
        table, base, targets.vector_groups * table.width, place, first_row, TILE_ROWS
    )
    if targets.atomic:
        tl.atomic_add(addresses, gradient, mask=real, sem="relaxed")
    else:
        tl.store(addresses, gradient, mask=real)


@triton.jit(do_not_specialize=["longest"])
def gradient_kernel(
    table: Table,
    longest: tl.tensor,
    targets: Targets,
    context: tl.tuple,
    begin_strip: tl.constexpr,
    cell_gradients: tl.constexpr,
) -> None:
    first_group = tl.program_id(1) * targets.groups_per_program
    origin, first_row = locate_strip(table, longest, first_group)
    if first_row >= origin.length:
        return
    start, stop = column_range(table, origin, first_row)

    gradient = tl.full((TILE_ROWS, table.padded_width), 0, tl.float32)
    stop_group = first_group + targets.groups_per_program
    if targets.groups_per_program > 1:  # Otherwise the compiler can see a single trip, and drops the loop.
        stop_group = tl.minimum(stop_group, table.groups)
    # Whatever is hoisted out of this loop holds registers all through the inner one, and spills.
    for group in tl.range(first_group, stop_group, disable_licm=True):
        place = Place(origin.text, tl.cast(group, tl.int64), origin.first_token, origin.length)
        strip = load_strip(table, place, first_row)
        state = begin_strip(context, table, place, first_row, longest)
        bias_gradient = tl.full((TILE_ROWS,), 0, tl.float32)
        for first_column in range(start, stop, table.tile_columns):
            corner = (first_row, first_column)
            scores, column_vectors = score_tile(table, place, strip, corner)
            weights = cell_gradients(context, state, table, place, corner, scores)
            gradient = multiply(weights.to(column_vectors.dtype), column_vectors, gradient)
            if targets.bias is not None:
                bias_gradient += tl.sum(weights, 1)
        if targets.bias is not None:
            steps = tl.arange(0, TILE_ROWS)
            biases = targets.bias + (place.first_token + first_row) * table.groups + group
            tl.store(biases + steps * table.groups, bias_gradient, mask=steps < place.length - first_row)
    _store_vectors(table, targets, origin, first_row, gradient)


def backpropagate(
    source: ScoreTable,
    table: Table,
    packing: Packing,
    rule: tuple[Any, Any],
    contexts: tuple[tuple[Any, ...], tuple[Any, ...]],
    **options: Any,
) -> Gradients:
    """The gradients of `source`, which was staged as `table`.

    `rule` is an op's two Triton functions: `begin_strip` loads what a whole strip needs, and
    `cell_gradients` gives a tile's gradients, zero where no cell exists. They are handed the first of
    `contexts` for the table and the second for its transpose. `options` are those of `launch`.
    """
    longest = longest_text(packing)

    def side(
        view: Table, context: tuple[Any, ...], vectors: Tensor, offset: Tensor | None, bias: Tensor | None
    ) -> Gradients:
        shared = vectors.shape[1] == 1
        # An offset's gradient needs its group's sum alone.
        groups_per_program = SHARED_GROUPS if shared and offset is None else 1
        atomic = shared and table.groups > groups_per_program
        targets = Targets(
            vectors.new_zeros(vectors.shape, dtype=torch.float32)
            if atomic
            else vectors.new_empty(vectors.shape),
            vectors.shape[1],
            None if offset is None else offset.new_zeros(offset.shape, dtype=torch.float32),
            None if bias is None else bias.new_empty(bias.shape),
            constant(groups_per_program),
            constant(atomic),
        )
        grid = (strip_programs(packing, longest), blocks(table.groups, groups_per_program))
        launch(gradient_kernel, grid, vectors, view, longest, targets, context, *rule, **options)
        offset_gradient = None if offset is None else targets.offset.to(offset.dtype)
        return targets.vectors.to(vectors.dtype), offset_gradient, targets.bias

    queries = side(table, contexts[0], source.query, source.query_offset, source.row_bias)
    keys = side(table.transpose(), contexts[1], source.key, source.key_offset, source.column_bias)
    return tuple(gradient for pair in zip(queries, keys, strict=True) for gradient in pair)
