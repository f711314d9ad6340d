"""Matched and model-labelled texts, which give way to a person's labels."""

import logging
from collections.abc import Sequence

from ..records import Record, fully_labelled

logger = logging.getLogger(__name__)

_ENOUGH_TO_SCORE = 80
"""From so many texts that a person has labelled, the dev texts are chosen among those alone."""


def worth_learning(records: Sequence[Record]) -> list[Record]:
    """The records without the automatic ones that a person has labelled too, or that matched no fact."""
    corrected = {record.text for record in fully_labelled(records) if not record.labelled_by}

    def is_kept(record: Record) -> bool:
        is_unmatched = record.labelled_by == "matching" and not record.triples
        return not record.labelled_by or not (is_unmatched or record.text in corrected)

    kept = list(filter(is_kept, records))
    if len(kept) < len(records):
        logger.info(
            f"Left out {len(records) - len(kept):,} texts that matched no fact, or that were corrected."
        )
    return kept


def fit_to_score(complete: list[Record]) -> list[Record]:
    """The records that dev texts may be chosen from."""
    by_people = [record for record in complete if not record.labelled_by]
    is_enough = len({record.text for record in by_people if record.triples}) >= _ENOUGH_TO_SCORE
    return by_people if is_enough else complete
