"""A job's input: files, folders, pipes, texts from the command line, or a program's records."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..formats import read_inputs
from ..formats.files import Files
from ..formats.replacing.destination import is_stream
from ..records import Record, records_of
from .pipe import PipedRecords


@dataclass(frozen=True)
class Source:
    """The `files` to read, unless `texts` or `records` are given."""

    files: Files
    texts: tuple[str, ...] = ()
    encoding: str | None = None
    records: tuple[Record, ...] | None = None

    def read(self) -> Iterator[Record]:
        """Every record from the first, bad ones included."""
        if self.texts:
            return records_of(self.texts)
        if self.records is not None:
            return iter(self.records)
        return self.pipe or read_inputs(self.files, encoding=self.encoding)

    @cached_property
    def pipe(self) -> PipedRecords | None:
        """The records, if they can be read only once."""
        has_pipe = any(
            path == "-" or (is_stream(Path(path)) and not Path(path).is_dir()) for path in self.files.paths
        )
        return PipedRecords(self.files, self.encoding) if has_pipe and not self.texts else None
