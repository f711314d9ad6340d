"""The loss of partly labelled windows: that of `span_loss`, over only the cells whose labels are known."""

import math
from collections.abc import Sequence

from torch import Tensor

from rgpnre_kernels import Packing, ScoreTable
from rgpnre_kernels.reference import exact_dtype, rotate

from ..model.heads import Tables


def partial_losses(
    tables: Tables, packing: Packing, gold: Sequence[Tensor], false_links: Tensor
) -> list[Tensor]:
    """Each table's loss, `[windows, groups]`.

    A false triple shows only that its head cell or its tail cell is wrong. The other may belong to a true
    triple, such as the same one with a shorter name, so the negative is the cell that scores lower.
    """
    entities, heads, tails = (
        positive_loss(table, packing, cells) for table, cells in zip(tables, gold, strict=True)
    )
    head_scores, tail_scores = (
        _cell_scores(table, packing, cells[:, :4]).masked_fill(cells[:, 4] == 1, math.inf)
        for table, cells in zip(tables[1:], false_links, strict=True)
    )
    negatives = _log_one_plus_sum_exp(head_scores.minimum(tail_scores), false_links[0], tables.heads, packing)
    return [entities, heads + negatives, tails + negatives]


def positive_loss(table: ScoreTable, packing: Packing, gold: Tensor) -> Tensor:
    """The term of `span_loss` that raises the gold cells."""
    return _log_one_plus_sum_exp(-_cell_scores(table, packing, gold), gold, table, packing)


def _cell_scores(table: ScoreTable, packing: Packing, cells: Tensor) -> Tensor:
    """`span_scores(table, packing)[*cells.T]`, without the rest of the table."""
    window, group, row, column = cells.unbind(1)

    def side(
        vectors: Tensor, offset: Tensor | None, bias: Tensor | None, places: Tensor
    ) -> tuple[Tensor, Tensor | int]:
        tokens = packing.offsets[window] + places
        factor = vectors[tokens, group if vectors.shape[1] > 1 else 0].to(exact_dtype(vectors))
        if offset is not None:
            factor = factor + offset[group]
        if table.rope:
            factor = rotate(factor[:, None], places)[:, 0]
        return factor, 0 if bias is None else bias[tokens, group]

    query, row_bias = side(table.query, table.query_offset, table.row_bias, row)
    key, column_bias = side(table.key, table.key_offset, table.column_bias, column)
    return (query * key).sum(1) / math.sqrt(query.shape[1]) + row_bias + column_bias


def _log_one_plus_sum_exp(values: Tensor, cells: Tensor, table: ScoreTable, packing: Packing) -> Tensor:
    """`log(1 + sum(exp(values)))` over the cells of each window and group."""
    slots = cells[:, 0] * table.groups + cells[:, 1]
    peaks = values.new_zeros(len(packing.lengths) * table.groups).scatter_reduce(
        0, slots, values.detach(), "amax"
    )
    sums = (-peaks).exp().index_add(0, slots, (values - peaks[slots]).exp())
    return (peaks + sums.log()).view(-1, table.groups)
