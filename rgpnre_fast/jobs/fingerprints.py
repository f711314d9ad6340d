"""What tells whether an input is still the same."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable

from ..errors import InputError
from ..formats.fields import others
from ..formats.native import OWN_KEYS
from ..records import Record, bad_record

FAILED_INPUT = "failed_input"


def failed_result(record: Record, error: InputError) -> Record:
    """The result for a sound input that got no answer. Its text is empty, so no model learns from it."""
    return bad_record(error, record.source, {FAILED_INPUT: {**record.fields, "text": record.text}})


def input_identity(record: Record) -> str:
    """What an input and its result have in common. An error's wording is left out, as it holds a path."""
    if record.error and type(failed := record.fields.get(FAILED_INPUT)) is dict:
        record = Record(failed.get("text", ""), fields=others(failed, "text"))
    return json.dumps([record.text, others(record.fields, *OWN_KEYS), record.error is None])


class InputDigest:
    def __init__(self) -> None:
        self._digest = hashlib.sha256()

    def add(self, records: Iterable[Record]) -> InputDigest:
        for record in records:
            self._digest.update(input_identity(record).encode())
        return self

    def __str__(self) -> str:
        return self._digest.hexdigest()
