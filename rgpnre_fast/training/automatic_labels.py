"""Matched and model-labelled texts, which give way to a person's labels."""

import logging
from collections.abc import Sequence

from ..records import Record, fully_labelled

logger = logging.getLogger(__name__)

_ENOUGH_TO_SCORE = 80
"""From so many texts that a person has labelled, the dev texts are chosen among those alone."""


def worth_learning(records: Sequence[Record], dev: Sequence[Record] = ()) -> list[Record]:
    """The records without automatic ones that teach nothing, or that a person labelled, also in `dev`."""
    # Spreadsheets and annotation tools change line ends, and trim texts.
    corrected = {"".join(one.text.split()) for one in fully_labelled([*records, *dev]) if not one.labelled_by}

    def is_kept(record: Record) -> bool:
        teaches = bool(record.triples) or record.labelled_by == "model"
        return not record.labelled_by or (teaches and "".join(record.text.split()) not in corrected)

    kept = list(filter(is_kept, records))
    if len(kept) < len(records):
        logger.info(
            f"Left out {len(records) - len(kept):,} texts that matched no fact, that were chosen but are "
            "still blank, or that a person has labelled too."
        )
    return kept


def fit_to_score(complete: list[Record]) -> list[Record]:
    """The records that dev texts may be chosen from."""
    by_people = [record for record in complete if not record.labelled_by]
    is_enough = len({record.text for record in by_people if record.triples}) >= _ENOUGH_TO_SCORE
    return by_people if is_enough else complete
