"""The one rule for writing results and reports.

A file is replaced only if this program wrote it and nobody has changed it since, unless told to overwrite.
"""

import io
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn, TextIO

from ...atomic import partial_path, put_in_place, sole_writer
from ...errors import InputError
from ..graph.checked_tables import holds_verdicts
from .receipts import (
    file_fingerprint,
    fingerprints_in,
    finished_receipt,
    is_read_only,
    open_with_receipt,
    size_of,
    write_json,
)
from .unfinished import Unfinished

logger = logging.getLogger(__name__)

_MODEL_SUFFIXES = (".json", ".onnx", ".safetensors", ".pt")


def output_path(argument: str | None) -> Path | None:
    """The path that an option names, or None for standard output."""
    return None if argument is None or argument in ("-", "/dev/stdout") else Path(argument)


def is_stream(path: Path) -> bool:
    """Whether this is a device or a pipe, which is written to and never replaced."""
    return path.exists() and not path.is_file()


class Destination:
    """The files of one run. Within `locked`, call `check` before any long work, and then `open`.

    In `paths`, None is standard output; in `inputs`, `-` is standard input. `option` names the destination
    in messages.
    """

    def __init__(
        self,
        paths: Sequence[Path | None],
        *,
        inputs: Sequence[str],
        model: str | None,
        option: str,
        overwrite: bool = False,
    ) -> None:
        self.paths, self._option, self._overwrite = paths, option, overwrite
        self._stdout = sys.stdout
        for path in filter(None, paths):
            path.parent.stat()
            if path.is_dir():
                raise InputError(f"{path}: is a folder; give the name of a file")
        self.files = [path.resolve() for path in paths if path and not is_stream(path)]
        self.unfinished = Unfinished(self.files) if self.files else None
        self._locks = [Path(f"{partial_path(path)}.lock") for path in self.files]
        self._receipts = [finished_receipt(path) for path in self.files]
        # Working files are emptied before any input is read, so not even `overwrite` lets one be an input.
        working = [*self._locks, *self._receipts, *(self.unfinished.paths if self.unfinished else ())]
        replaced = [] if overwrite else [place for path in self.files for place in (path, *path.parents)]
        for identity, cause in _protected_files(inputs, model):
            for place in (*working, *replaced):
                if place.exists() and os.path.samestat(place.stat(), identity):
                    raise InputError(
                        f"{paths[0] if place.is_dir() else place}: {cause}; give another {option}"
                    )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The system releases the lock of a process that is killed."""
        with ExitStack() as stack:
            for path, lock in zip(self.files, self._locks, strict=True):
                stack.enter_context(self._holding(lock, path))
            if self.unfinished:
                others = (path for path in self._receipts if size_of(path) and not fingerprints_in(path))
                for path in () if self._overwrite else chain(others, self.unfinished.foreign()):
                    self._refuse(path, "has the name of a working file, but rgpnre-fast did not write it")
                stack.callback(_remove_if_empty, self.unfinished)
            yield

    def check(self) -> list[str]:
        """Refuse files that may not be replaced. Returns the fingerprints of those that are our own."""
        written, own = {one for path in self._receipts for one in fingerprints_in(path)}, []
        for path, receipt in zip(self.files, self._receipts, strict=True):
            if is_read_only(path) and not self._overwrite:
                self._refuse(path, "is read-only")
            if not size_of(path):
                continue
            if written and (fingerprint := file_fingerprint(path)) in written:
                # They may have been carried from a table that is gone.
                if not self._overwrite and holds_verdicts(path):
                    self._refuse(path, "holds verdicts")
                own.append(fingerprint)
            elif not self._overwrite:
                changed = "has been changed since rgpnre-fast wrote it"
                self._refuse(
                    path, changed if receipt.exists() else "exists, with no receipt from rgpnre-fast"
                )
        return own

    @contextmanager
    def open(
        self, *, resume: bool = False, append: bool = False, details: Callable[[], dict[str, Any]] = dict
    ) -> Iterator[list[TextIO]]:
        """Open the files. Until all are whole, and after a failure, each is `NAME.partial`.

        An earlier run's files are cleared away, unless this is to `resume` it. `details` go in the receipt.
        """
        if self.unfinished and not resume:
            if not self._overwrite:
                self.unfinished.set_aside()
            self.unfinished.remove()
        try:
            with ExitStack() as stack:
                yield [self._open(path, append, stack) for path in self.paths]
            if self.unfinished:
                self._finish(self.unfinished, details())
        except BaseException:
            for partial in filter(size_of, map(partial_path, self.files)):
                logger.info(f"The results so far are in {partial}.")
            raise

    def _open(self, path: Path | None, append: bool, stack: ExitStack) -> TextIO:
        if path is None:
            # Windows would turn each line break in a CSV cell into two characters.
            self._stdout.reconfigure(newline="")  # type: ignore[union-attr]
            return self._stdout
        if is_stream(path):
            return stack.enter_context(path.open("w", encoding="utf-8", newline=""))
        file = open_with_receipt(partial_path(path.resolve()), like=path, append=append)
        return stack.enter_context(io.TextIOWrapper(file, encoding="utf-8", newline=""))

    def _finish(self, unfinished: Unfinished, details: dict[str, Any]) -> None:
        outputs = {path: file_fingerprint(path) for path in map(partial_path, self.files)}
        # Any of the files may have been edited while the run went on.
        for path in unfinished.changed(outputs):
            raise InputError(f"{path}: was changed while it was being written; --resume continues a job")
        earlier = self.check()
        # Receipts come first, so that no kill leaves an output finished and unaccounted for.
        for receipt in self._receipts:
            write_json(receipt, details | {"outputs": list(outputs.values()), "earlier": earlier})
        for path in self.files:
            put_in_place(path)
        unfinished.remove()

    def _holding(self, lock: Path, path: Path) -> AbstractContextManager[None]:
        if size_of(lock) and not self._overwrite:
            self._refuse(lock, "has the name of a lock file, but is not empty")
        if_busy = f"another job is writing it; wait, or give another {self._option}"
        return sole_writer(path, lock, if_busy=if_busy)

    def _refuse(self, path: Path, cause: str) -> NoReturn:
        raise InputError(
            f"{path}: {cause}. Move it, or give another {self._option}; --overwrite would discard it"
        )


def _remove_if_empty(unfinished: Unfinished) -> None:
    if not unfinished.size():
        unfinished.remove()


def _protected_files(inputs: Sequence[str], model: str | None) -> Iterator[tuple[os.stat_result, str]]:
    """The inputs and the model's files by identity, which links and other spellings of a path share."""
    for name in inputs:
        if name == "-":
            yield os.fstat(0), "is the input"
        else:
            yield Path(name).stat(), "is inside the input folder" if Path(name).is_dir() else "is the input"
    for path in Path(model).glob("*") if model else ():
        if path.suffix in _MODEL_SUFFIXES and path.is_file():
            yield path.stat(), "is part of the model"
