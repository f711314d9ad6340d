"""The files beside an output that let a job go on after a kill.

A journal holds the results so far as JSON Lines. Each line has its input's text and fields, so the journal
alone says how far the job came, and on what input. For the jsonl format it is the unfinished output itself.
"""

import os
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from ..atomic import partial_path
from ..errors import InputError
from ..formats import to_json
from ..formats.json_numbers import EXACT_DECODER, json_line
from ..formats.native import from_json
from ..formats.replacing.receipts import (
    file_fingerprint,
    finished_receipt,
    open_with_receipt,
    read_json,
    renew_running_receipt,
    size_of,
    write_json,
)
from ..formats.replacing.unfinished import Unfinished
from ..records import Record
from .fingerprints import InputDigest, input_identity

Settings = dict[str, Any]
"""Whatever changes results, by the name of its option."""

_SYNC_SECONDS = 5


class Journal:
    """`outputs` are the job's files, and `is_output` says that the first is in the journal's own format."""

    def __init__(self, outputs: Sequence[Path], unfinished: Unfinished, *, is_output: bool) -> None:
        self._outputs, self._output = outputs, outputs[0]
        self.unfinished, self.is_output = unfinished, is_output
        self._results = partial_path(self._output) if is_output else unfinished.journal
        # An output in the journal's format shows its input itself, and needs no digest.
        self._inputs = None if is_output else InputDigest()

    def begin(self, settings: Settings) -> None:
        write_json(self.unfinished.settings, settings)

    def recover(self, settings: Settings, records: Iterator[Record]) -> Iterator[Record]:
        """Yield the results so far, taking their inputs from `records`, and then cut off what a kill left."""
        saved = read_json(self.unfinished.settings, "model")
        if saved is None:
            self._refuse(
                f"{self.unfinished.settings.name}, which says how it was begun, is missing or damaged"
            )
        if saved.keys() != settings.keys():
            self._refuse("another version of rgpnre-fast began it, whose results may differ")
        self._check_settings(saved, settings)
        length = 0
        for done, (result, size) in enumerate(_read(self._results)):
            record = next(records, None)
            if record is None:
                self._refuse(f"the input has changed, and now ends after {done:,} texts")
            if input_identity(record) != input_identity(result):
                self._refuse(f"the input has changed at {record.source or f'text {done + 1}'}")
            if self._inputs:
                self._inputs.add([result])
            length += size
            yield result
        self.unfinished.copy_changed()
        if length < size_of(self._results):
            os.truncate(self._results, length)
            renew_running_receipt(self._results)

    def replay(self, texts: int) -> Iterator[Record]:
        return (result for result, _ in islice(_read(self._results), texts))

    def record(self, batches: Iterable[list[Record]]) -> Iterator[list[Record]]:
        """Each batch of results, once it is in the journal."""
        with self._open() as file:
            synced = time.monotonic()
            for results in batches:
                file.write(b"".join(map(json_line, map(to_json, results))))
                file.flush()
                if time.monotonic() - synced > _SYNC_SECONDS:
                    os.fsync(file.fileno())
                    synced = time.monotonic()
                if self._inputs:
                    self._inputs.add(results)
                yield results

    def finished_texts(self, settings: Settings, records: Iterator[Record]) -> int | None:
        """How many of `records` a finished output covers, which are taken. None without such an output."""
        receipt = self._receipt()
        if receipt is None or not all(path.exists() for path in self._outputs):
            return None
        self._check_settings(receipt["settings"], settings)
        if receipt["outputs"] != [file_fingerprint(path) for path in self._outputs]:
            self._refuse("it has been changed since its job finished")
        digest = receipt["input"] or str(InputDigest().add(result for result, _ in _read(self._output)))
        if str(InputDigest().add(islice(records, receipt["texts"]))) != digest:
            self._refuse("the input has changed since its job finished")
        return receipt["texts"]

    def details(self, settings: Settings, texts: int) -> dict[str, Any]:
        """What an output's receipt must say for `finished_texts` to recognise its job."""
        return {"settings": settings, "texts": texts, "input": self._inputs and str(self._inputs)}

    def reopen(self, settings: Settings) -> bool:
        """Make a finished output the journal of a longer job, if its format and its version allow that."""
        receipt = self._receipt()
        if not (self.is_output and receipt and receipt["settings"].keys() == settings.keys()):
            return False
        self.begin(settings)
        with self._output.open("rb") as finished, self._open() as file:
            shutil.copyfileobj(finished, file)
        return True

    def _receipt(self) -> dict[str, Any] | None:
        return read_json(finished_receipt(self._output), "settings")

    def _open(self) -> BinaryIO:
        return open_with_receipt(self._results, like=self._output, append=True)

    def _check_settings(self, saved: Settings, settings: Settings) -> None:
        for name, value in settings.items():
            if saved.get(name) == value:
                continue
            if name == "model":
                self._refuse("it was begun with another model")
            if name == "tables":
                self._refuse("it was begun with other --aliases or --verdicts")
            if name in ("examples", "facts", "schema"):
                self._refuse(f"--{name} has changed since it was begun")
            was, now = ("not given" if one is None else one for one in (saved.get(name), value))
            self._refuse(f"--{name} was {was}, and is now {now}")

    def _refuse(self, cause: str) -> NoReturn:
        raise InputError(f"{self._output}: cannot resume: {cause}. To start again, give another --output")


def _read(journal: Path) -> Iterator[tuple[Record, int]]:
    """Results with their sizes, as far as they are whole. A power cut may leave anything after them."""
    if not journal.exists():
        return
    with journal.open("rb") as file:
        for line in file:
            try:
                result = from_json(EXACT_DECODER.decode(line.decode()))
            except (ValueError, KeyError, TypeError):
                return
            if line.endswith(b"\n"):
                yield result, len(line)
