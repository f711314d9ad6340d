"""The field that says that nobody has checked a text's labels, in a file that is made to be corrected.

It has the record's `labelled_by` and a digest of its triples, so correcting those ends it.
"""

import json
import re
from dataclasses import replace
from typing import cast, get_args

from xxhash import xxh32_hexdigest

from ..records import LabelledBy, Record
from .annotation.marks import UNTYPED
from .fields import others

UNCHECKED = "unchecked_labels"
_MARK = re.compile(rf"({'|'.join(get_args(LabelledBy))}) ([0-9a-f]{{8}})")


def maker_as_field(record: Record) -> Record:
    mark = f"{record.labelled_by} {_digest(record)}"
    return replace(record, fields={**record.fields, UNCHECKED: mark}, labelled_by=None)


def maker_from_field(record: Record) -> Record:
    """The inverse of `maker_as_field`, though a record whose triples have changed is a person's."""
    if UNCHECKED not in record.fields or not (mark := _MARK.fullmatch(str(record.fields[UNCHECKED]))):
        return record
    maker = cast(LabelledBy, mark[1]) if mark[2] == _digest(record) else None
    return replace(record, fields=others(record.fields, UNCHECKED), labelled_by=record.labelled_by or maker)


def _digest(record: Record) -> str:
    """A digest of as much of the triples as every format keeps."""
    triples = {(*one.key, one.subject.type or UNTYPED, one.object.type or UNTYPED) for one in record.triples}
    return xxh32_hexdigest(json.dumps(sorted(triples)).encode())
