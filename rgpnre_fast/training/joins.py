"""Joining unrelated windows, so that a model learns to keep the facts of run-on text apart."""

import random
from collections.abc import Sequence
from dataclasses import replace

from ..text.alignment import Cell, Example

JOIN_CHANCE = 0.4
"""The chance that a window is joined to the one before it, if there is room."""


def join_examples(examples: Sequence[Example], size: int, generator: random.Random) -> list[Example]:
    """One step's examples, some of them end to end in windows of at most `size` tokens.

    Joining within a step keeps the number of steps, and gives each epoch other joins. A window is fully
    labelled, partly labelled or matched as a whole, so the kinds stay apart.
    """
    joined: list[Example] = []
    for example in sorted(examples, key=_kind):
        alike = joined and _kind(joined[-1]) == _kind(example)
        fits = alike and len(joined[-1].window.ids) + len(example.window.ids) <= size
        joined.append(_join(joined.pop(), example) if fits and generator.random() < JOIN_CHANCE else example)
    return joined


def _kind(example: Example) -> tuple[bool, bool]:
    return example.partly_labelled, example.matched


def _join(first: Example, second: Example) -> Example:
    shift = len(first.window.ids)

    def shifted(cell: Cell) -> Cell:
        return cell[0], cell[1] + shift, cell[2] + shift

    entities, heads, tails = (
        cells | set(map(shifted, later)) for cells, later in zip(first.tables, second.tables, strict=True)
    )
    window = replace(first.window, ids=first.window.ids + second.window.ids)
    joined = Example(window, entities, heads, tails, matched=first.matched)
    if first.false_links is not None and second.false_links is not None:
        joined.false_links = first.false_links | {(shifted(a), shifted(b)) for a, b in second.false_links}
    return joined
