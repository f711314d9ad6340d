"""The loss of windows labelled by matching facts, whose unlisted triples are often true.

Like a partly labelled window, a matched one has only some negatives: the links between its own entities, and
the spans that are not among the model's best guesses.
"""

import torch
from torch import Tensor

from rgpnre_kernels import Packing, ScoreTable, span_hits, span_loss

from ..model.batches import Gold
from ..model.heads import Tables, text_of_token
from .partial import positive_loss

_LOWEST_GUESS, _MOST_GUESSES = -3.0, 32
_LEFT_OUT = -30.0
"""A bias that takes a token's cells out of the loss."""


def matched_losses(tables: Tables, packing: Packing, gold: Gold, matched: Tensor) -> list[Tensor]:
    """Each table's loss, `[windows, groups]`. That of a window that is not `matched` is its `span_loss`."""
    spared = torch.cat([gold.entities, _best_guesses(tables.entities, packing, gold.entities, matched)])
    return [
        span_loss(tables.entities, packing, spared)
        - positive_loss(tables.entities, packing, spared)
        + positive_loss(tables.entities, packing, gold.entities),
        *(
            span_loss(_between_entities(table, packing, cells, matched), packing, cells)
            for table, cells in zip(tables[1:], gold.tables[1:], strict=True)
        ),
    ]


@torch.no_grad()
def _best_guesses(table: ScoreTable, packing: Packing, gold: Tensor, matched: Tensor) -> Tensor:
    """The best-scoring cells that are not gold: for each matched window, as many as it has gold ones."""
    hits = span_hits(table, packing, threshold=_LOWEST_GUESS, limit=_MOST_GUESSES)
    cells = hits.cells[hits.scores.argsort(descending=True, stable=True)].long()
    numbers = torch.cat([cells, gold]).unique(dim=0, return_inverse=True)[1]
    cells = cells[~torch.isin(numbers[: len(cells)], numbers[len(cells) :])]
    windows, order = cells[:, 0].sort(stable=True)
    ranks = torch.arange(len(cells), device=cells.device) - torch.searchsorted(windows, windows)
    allowed = gold[:, 0].bincount(minlength=len(matched)) * matched
    return cells[order[ranks < allowed[windows]]]


def _between_entities(table: ScoreTable, packing: Packing, gold: Tensor, matched: Tensor) -> ScoreTable:
    """The link table, in which a matched window keeps only the tokens at the ends of its gold links."""
    bias = matched[text_of_token(packing)].to(table.query.dtype) * _LEFT_OUT
    bias = bias.index_fill(0, (packing.offsets[gold[:, :1]] + gold[:, 2:]).flatten(), 0)
    rows, columns = (
        bias[:, None].expand(-1, table.groups) + (0 if own is None else own)
        for own in (table.row_bias, table.column_bias)
    )
    return table._replace(row_bias=rows, column_bias=columns)
