"""Partly labelled, matched and model-labelled records in the formats that cannot say that they are."""

import logging
from collections.abc import Iterable, Iterator

from ..errors import InputError
from ..records import PartialRecord, Record

logger = logging.getLogger(__name__)

_READ_BACK_AS_COMPLETE = ("cblue", "csv", "doccano", "label-studio")


def keeping_partial(records: Iterable[Record], format: str) -> Iterator[Record]:
    """The records, unless `format` would turn one's unchecked triples into negatives."""
    is_reported = format == "jsonl"
    hides_maker = format in ("cblue", "csv")  # The annotation tools' formats mark triples as predictions.
    for record in records:
        if record.labelled_by and hides_maker:
            hides_maker = False
            logger.warning(
                f"{format} does not say that labels are matched or model-labelled, so `train` will take them "
                "as right and complete. Correct them first, or train on the JSON Lines."
            )
        if isinstance(record, PartialRecord):
            where = record.source or "a record"
            if format in _READ_BACK_AS_COMPLETE:
                raise InputError(
                    f"{where}: is only partly labelled, and {format} would be read back as all of its "
                    "triples; give --format jsonl"
                )
            if record.false_triples and not is_reported:
                is_reported = True
                logger.warning(
                    f"{where}: has struck facts, which {format} does not keep. To strike them from the "
                    "other inputs too, give their table as --verdicts"
                )
        yield record
