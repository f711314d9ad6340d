"""Measuring the training labels: how far apart pairs lie, and which predicates state a denial."""

from __future__ import annotations

import functools
import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from ..records import Entity, PartialRecord, Record, in_thousands
from .denials import is_denied
from .lines import Span, columns
from .mentions import LabelMentions
from .passages import Passage, Reach
from .sentences import sentence_starts
from .windows import Window, Windower

_STRAY_SHARE = 0.005
"""So few triples may be slips in the labels or in finding sentences, and do not decide how all is read."""
_UNCUT = Reach(columns=2**62)


class Reading(NamedTuple):
    reach: Reach | None
    """The limits that cut a paragraph. None where labels cross passages."""
    denying: tuple[str, ...]
    """The predicates whose labels are mostly of denied entities, so that they state the denial themselves."""


def measure_reading(records: Iterable[Record], windower: Windower, passages: bool | None = None) -> Reading:
    """The reach and the denying predicates that the labels show. `passages` overrides the first."""
    fully, partly, uncut = _Survey(), _Survey(), windower.with_reach(_UNCUT)
    for some in in_thousands(records):
        for record, windows in zip(some, uncut.cut([record.text for record in some]), strict=True):
            (partly if isinstance(record, PartialRecord) else fully).add(record, windows)
    # Partly labelled texts are often single sentences, which do not show how far a pair can reach.
    survey = fully if fully.widths else partly
    strays = int(_STRAY_SHARE * (len(survey.gaps) + survey.apart))
    overlap = sorted(survey.gaps)[-1 - strays] if len(survey.gaps) > strays else 0
    reach = Reach(2 * statistics.median_low(survey.widths or [0]), 2 * overlap + 1, overlap)
    denying = (name for name, count in survey.denied.items() if count > max(survey.labelled[name] / 2, 1))
    return Reading(
        reach if (survey.apart <= strays if passages is None else passages) else None, tuple(denying)
    )


class _Survey:
    def __init__(self) -> None:
        self.widths: list[int] = []
        self.gaps: list[int] = []
        """For each triple within a passage, the sentence ends between its nearest mentions."""
        self.apart = 0
        """The triples that are in no one passage."""
        self.labelled: Counter[str] = Counter()
        self.denied: Counter[str] = Counter()

    def add(self, record: Record, windows: Sequence[Window]) -> None:
        mentions = LabelMentions(record, windows)
        self.widths += (columns(one.text) for one in dict.fromkeys(window.passage for window in windows))
        starts = functools.cache(lambda passage: list(sentence_starts(passage.text)))

        @functools.cache
        def places(entity: Entity) -> dict[Passage, list[Span]]:
            found = defaultdict(list)
            for mention in mentions.of(entity):
                found[windows[mention.window].passage].append(mention.characters)
            return found

        @functools.cache
        def is_always_denied(entity: Entity) -> bool:
            return all(is_denied(one.text, *span) for one, spans in places(entity).items() for span in spans)

        gaps: dict[tuple[str, str, str], list[int]] = defaultdict(list)
        for triple in record.triples:
            subjects, objects = places(triple.subject), places(triple.object)
            if subjects and objects:
                shared = subjects.keys() & objects.keys()
                gaps[triple.key] += (_gap(one, starts(one), subjects[one], objects[one]) for one in shared)
                if not triple.negated:
                    self.labelled[triple.predicate] += 1
                    self.denied[triple.predicate] += any(
                        map(is_always_denied, (triple.subject, triple.object))
                    )
        self.gaps += (min(found) for found in gaps.values() if found)
        self.apart += sum(not found for found in gaps.values())


def _gap(passage: Passage, starts: Sequence[int], subjects: Sequence[Span], objects: Sequence[Span]) -> int:
    """The fewest sentence ends that a subject and an object span. A heading goes with every sentence."""
    ordered = sorted([*((span, "subject") for span in subjects), *((span, "object") for span in objects)])
    if ordered[0][0][0] < passage.body:
        return 0
    return min(
        bisect_right(starts, max(first[1], second[1]) - 1) - bisect_right(starts, first[0])
        for (first, role), (second, other) in pairwise(ordered)
        if role != other
    )
