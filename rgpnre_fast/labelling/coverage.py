"""The greedy choice of texts that together cover the most of a collection's wording."""

import heapq
from collections.abc import Sequence

import numpy as np

DECAY = 0.1
"""The share of a shingle's value that is left after each text that has it."""
LENGTH_COST = 0.5
"""A text's value is divided by its length to this power. At 0 the longest win, and at 1 the shortest."""


def most_covering(
    candidates: Sequence[np.ndarray], weights: np.ndarray, labelled: Sequence[np.ndarray], count: int
) -> list[int]:
    """The indices of `count` candidates, best first. Each text is given as its shingles.

    A shingle is worth more the more candidates have it. `weights` multiply the candidates' values.
    """
    texts = [*candidates, *labelled]
    distinct, numbers = np.unique(np.concatenate(texts), return_inverse=True)
    ends = np.cumsum([len(shingles) for shingles in texts])
    in_candidates, in_labelled = (
        np.bincount(some, minlength=len(distinct)) for some in np.split(numbers, [ends[len(candidates) - 1]])
    )
    # A shingle of one text alone may be a typo or noise, so it is worth little.
    values = np.log(in_candidates + 0.1) * DECAY**in_labelled
    numbered = np.split(numbers, ends[: len(candidates)])
    scales = (weights / np.array([len(shingles) for shingles in candidates]) ** LENGTH_COST).tolist()

    def entry(index: int) -> tuple[float, int]:
        return -scales[index] * float(values[numbered[index]].sum()), index

    # Values only fall, so a text that still leads after it is valued again is the best.
    queue, chosen = sorted(map(entry, range(len(candidates)))), list[int]()
    while queue and len(chosen) < count:
        if (fresh := entry(queue[0][1])) == queue[0]:
            chosen.append(heapq.heappop(queue)[1])
            values[numbered[chosen[-1]]] *= DECAY
        else:
            heapq.heapreplace(queue, fresh)
    return chosen
