"""The files that a run keeps beside its outputs until those are whole."""

import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from ...atomic import partial_path, touch_like
from .receipts import (
    file_fingerprint,
    fingerprints_in,
    is_read_only,
    read_json,
    renew_running_receipt,
    running_receipt,
    size_of,
)

logger = logging.getLogger(__name__)

# A new run sets aside results of this size, some thousands of texts, and replaces smaller ones of its own.
WORTH_KEEPING_BYTES = 1_000_000


class Unfinished:
    """The partial file of each of `outputs`, a job's journal and settings, and their receipts."""

    def __init__(self, outputs: Sequence[Path]) -> None:
        partials = [partial_path(path) for path in outputs]
        self.journal, self.settings = (Path(f"{partials[0]}.{end}") for end in ("jsonl", "job"))
        self._results = [*partials, self.journal]
        # The settings are removed last, so that results are never left without theirs.
        self.paths = [*self._results, *map(running_receipt, self._results), self.settings]

    def exists(self) -> bool:
        """Whether a run was stopped after it began, with or without results."""
        return any(path.exists() for path in self._results)

    def size(self) -> int:
        return max(map(size_of, self._results))

    def foreign(self) -> Iterator[Path]:
        """The files that have a working file's name, and that no run made."""
        if read_json(self.settings, "model"):
            return
        if size_of(self.settings):
            yield self.settings
        for path in self._results:
            if not fingerprints_in(receipt := running_receipt(path)):
                yield from filter(size_of, (path, receipt))

    def changed(self, known: Mapping[Path, str] = {}) -> list[Path]:
        """The results that have been edited, damaged or made read-only. `known` has fresh fingerprints."""
        return [
            path
            for path in filter(size_of, self._results)
            if is_read_only(path)
            or (known.get(path) or file_fingerprint(path)) not in fingerprints_in(running_receipt(path))
        ]

    def remove(self) -> None:
        for path in self.paths:
            path.unlink(missing_ok=True)

    def set_aside(self) -> None:
        """Give the files other names, if they are worth keeping."""
        if self.size() < WORTH_KEEPING_BYTES and not self.changed():
            if self.size():
                logger.info(f"Starting again, in place of {self._results[0]}; --resume continues a job.")
            return
        ending = self._free_ending()
        for path in filter(Path.exists, self.paths):
            path.rename(f"{path}{ending}")
        logger.warning(
            f"Starting again. The unfinished run's files are kept, as {self._results[0]}*{ending}. "
            f"To continue that job, take {ending} off their names in another folder, and --resume it there."
        )

    def copy_changed(self) -> None:
        """Keep a copy of each changed file, so that a resumed job may cut or rewrite it."""
        ending = self._free_ending()
        for path in self.changed():
            copy = Path(f"{path}{ending}")
            touch_like(copy, path)
            shutil.copyfile(path, copy)
            touch_like(path, copy)
            renew_running_receipt(path)
            logger.warning(f"{path} is not as its job left it, so a copy is kept as {copy.name}.")

    def _free_ending(self) -> str:
        endings = (f".old{number}" for number in count(1))
        return next(one for one in endings if not any(Path(f"{path}{one}").exists() for path in self.paths))
