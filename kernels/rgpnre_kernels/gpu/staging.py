"""From a `ScoreTable` to a `Table`: one launch does once a token what tiles would otherwise repeat.

It computes RoPE's sines, copies shared vectors to aligned memory, rotated unless an offset must come first,
and transposes the biases, whose strided addresses would take half of a tile's instructions. Per-group
vectors are left where they are, because a copy would double the op's memory.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..tables import Packing, ScoreTable
from .launch import constant, launch
from .layout import (
    MISSING,
    TILE_ROWS,
    Place,
    Side,
    Table,
    bias_start,
    locate_strip,
    longest_text,
    strip_programs,
    strip_slots,
)
from .rope import rotate, rotation_at
from .tiles import load_vectors, vector_addresses

TOKENS = tl.constexpr(16)
GROUPS = tl.constexpr(32)


@triton.jit
def _stage_side(
    table: Table, side: Side, place: Place, first: tl.tensor, rotation: tl.tensor, source: tl.tuple
) -> None:
    vectors, vector_stride, biases, bias_stride = source
    if vectors is not None:
        values = load_vectors(table, vectors, vector_stride, place, first, TOKENS)
        if table.rotation is not None and not side.rotate_on_load:
            values = rotate(values.to(tl.float32), rotation, 1)
        addresses, real = vector_addresses(table, side.vectors, table.width, place, first, TOKENS)
        tl.store(addresses, values, mask=real)
    if biases is not None:
        indices = first + tl.arange(0, TOKENS)
        for first_group in range(0, table.groups, GROUPS):
            groups = (first_group + tl.arange(0, GROUPS)).to(tl.int64)[None, :]
            given = biases + (place.first_token + indices)[:, None] * bias_stride + groups
            bias = tl.load(
                given, mask=(indices < place.length)[:, None] & (groups < table.groups), other=MISSING
            )
            starts = bias_start(table, Place(place.text, groups, place.first_token, place.length))
            tl.store(side.bias + starts + indices[:, None], bias, mask=groups < table.groups)


# Views of a single token have arbitrary strides, which would otherwise cost a recompile.
@triton.jit(
    do_not_specialize=["longest", "query_stride", "row_bias_stride", "key_stride", "column_bias_stride"]
)
def stage_kernel(
    table: Table,
    longest: tl.tensor,
    positions: tl.tensor,
    sources: tl.tuple,
    query_stride: tl.tensor,
    row_bias_stride: tl.tensor,
    key_stride: tl.tensor,
    column_bias_stride: tl.tensor,
) -> None:
    place, first_row = locate_strip(table, longest, 0)
    if first_row >= place.length:
        return
    first = first_row + tl.program_id(1) * TOKENS
    rotation = 0.0
    if table.rotation is not None:
        indices = first + tl.arange(0, TOKENS)
        position = tl.load(positions + place.first_token + indices, mask=indices < place.length, other=0)
        rotation = rotation_at(position, table.width, table.padded_width)
        addresses, real = vector_addresses(table, table.rotation, table.width, place, first, TOKENS)
        tl.store(addresses, rotation, mask=real)
    queries = (sources[0], query_stride, sources[1], row_bias_stride)
    keys = (sources[2], key_stride, sources[3], column_bias_stride)
    _stage_side(table, table.rows, place, first, rotation, queries)
    _stage_side(table, table.columns, place, first, rotation, keys)


def stage(table: ScoreTable, packing: Packing) -> Table:
    tokens, vector_groups, width = table.query.shape
    shared, groups = vector_groups == 1, table.groups
    padded_width = max(16, 1 << (width - 1).bit_length())
    # Wider tiles spill registers, and tf32x3 keeps each fp32 operand as two. A row's gold bits fit an int32.
    tile_columns = 32 if table.query.element_size() == 2 and padded_width <= 64 else 16

    def side(vectors: Tensor, offset: Tensor | None, bias: Tensor | None) -> Side:
        return Side(
            vectors.new_empty(tokens, width) if shared else vectors,
            constant(width) if shared else vectors.stride(0),
            constant(0) if shared else vectors.stride(1),
            offset,
            None if offset is None else offset.stride(0),
            None
            if bias is None
            else bias.new_empty(strip_slots(packing), groups, TILE_ROWS.value, dtype=torch.float32),
            constant(table.rope and not (shared and offset is None)),
        )

    staged = Table(
        side(table.query, table.query_offset, table.row_bias),
        side(table.key, table.key_offset, table.column_bias),
        1.0,
        packing.offsets.contiguous(),
        table.query.new_empty(tokens, width, dtype=torch.float32) if table.rope else None,
        groups,
        *map(constant, (table.upper, width, padded_width, tile_columns)),
    )
    sources = (
        table.query if shared else None,
        table.row_bias,
        table.key if shared else None,
        table.column_bias,
    )
    if table.rope or any(source is not None for source in sources):
        longest = longest_text(packing)
        grid = (strip_programs(packing, longest), TILE_ROWS.value // TOKENS.value)
        strides = (0 if source is None else source.stride(0) for source in sources)
        launch(
            stage_kernel,
            grid,
            table.query,
            staged,
            longest,
            packing.positions.contiguous(),
            sources,
            *strides,
        )
    return staged
