"""Partly labelled and unchecked records in the formats that cannot say that they are."""

import logging
from collections.abc import Iterable, Iterator

from ..errors import InputError
from ..records import PartialRecord, Record
from .unchecked import maker_as_field

logger = logging.getLogger(__name__)

_READ_BACK_AS_COMPLETE = ("cblue", "csv", "doccano", "label-studio")


def keeping_partial(records: Iterable[Record], format: str) -> Iterator[Record]:
    """The records with their makers, unless `format` would turn a partial one's gaps into negatives."""
    is_reported = format == "jsonl"
    for record in records:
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
        is_to_correct = format in _READ_BACK_AS_COMPLETE or (format, record.labelled_by) == (
            "jsonl",
            "select",
        )
        yield maker_as_field(record) if record.labelled_by and is_to_correct else record
