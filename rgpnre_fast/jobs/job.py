"""A job: texts from a file, a pipe or the command line, to results in a file or on stdout."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from ..errors import InputError
from ..formats.replacing.destination import output_path
from ..formats.replacing.receipts import file_fingerprint
from ..formats.writers import check_holds_entities, choose_format, make_writer
from ..model.hub import model_files
from ..records import Record, refuse_bad
from .engine import Engine
from .journal import Journal, Settings
from .source import Source
from .tally import Tally

logger = logging.getLogger(__name__)

_ERROR_ADVICE = " (--on-error record goes on past a bad record)"


class Job:
    """One run of `predict` or `label`. It refuses what it can before the engine starts, which is slow.

    `options` are those of the command that change results, and that a resumed job therefore has to keep.
    """

    def __init__(
        self,
        source: Source,
        output: str | None,
        *,
        output_format: str | None = None,
        aliases: str | None = None,
        verdicts: Sequence[str] = (),
        model: Path | None = None,
        other_inputs: Sequence[str] = (),
        options: Settings,
        overwrite: bool,
        resume: bool,
        on_error: str,
    ) -> None:
        path = output_path(output)
        output_format = choose_format(output_format, path)
        if options.get("entities"):
            check_holds_entities(output_format)
        self._source, self._model, self._output = source, model, path
        self._resume, self.records_errors = resume, on_error == "record"
        self._writer = make_writer(
            output_format, path, aliases=aliases, verdicts=verdicts, encoding=source.encoding
        )
        tables = [file_fingerprint(Path(table)) for table in self._writer.inputs if Path(table).is_file()]
        self._options = {"format": output_format, "tables": tables or None, **options}
        inputs = [*(() if source.texts else source.files.paths), *other_inputs]
        self._destination = self._writer.destination(path, inputs, overwrite=overwrite, model=model)
        files, unfinished = self._destination.files, self._destination.unfinished
        self.output_file = files[0] if files else None
        self._journal = None
        if unfinished and len(files) == len(self._destination.paths):
            self._journal = Journal(files, unfinished, is_output=output_format == "jsonl")
        if resume and not self._journal:
            raise InputError("--resume needs an --output that is a file")
        self._records = self._read()
        self.tally = Tally()

    def run(self, engine: AbstractContextManager[Engine]) -> None:
        with self._destination.locked():
            if self._journal:
                self._run_with_journal(engine, self._journal)
                return
            self._destination.check()
            with engine as started, self._destination.open() as files:
                self._format(_flushed(self._results(started, files[0]), files), files, started)
        self.tally.report()

    def _run_with_journal(self, engine: AbstractContextManager[Engine], journal: Journal) -> None:
        files = model_files(self._model) if self._model else ()
        model = {path.name: file_fingerprint(path) for path in files}
        settings = {"model": model, **self._options}
        if self._resume and not journal.unfinished.exists() and self._is_finished(journal, settings):
            return
        self._destination.check()
        continues = self._resume and journal.unfinished.size() > 0
        if continues:
            self.tally.add(journal.recover(settings, self._records))
            logger.info(f"Resuming after {self.tally.texts:,} texts.")
        with engine as started:
            try:
                self._write(started, journal, settings, continues)
            except OSError as error:
                raise InputError(
                    f"{self._output}: cannot be written: {error.strerror or error}. "
                    "Once that is mended, --resume continues the job"
                ) from error
        self.tally.report(resumed=continues)

    def _is_finished(self, journal: Journal, settings: Settings) -> bool:
        """Whether the output covers all the input. If the input has grown, the job is made ready to go on."""
        texts = journal.finished_texts(settings, self._records)
        if texts is None:
            return False
        if next(self._records, None) is None:
            logger.info(f"{self._output} is already finished, with the results of {texts:,} texts.")
            return True
        if self._source.pipe:
            raise InputError(
                f"{self._output}: is finished, but the piped input is longer now; give it as a file to resume"
            )
        self._records = self._read()
        self._destination.check()
        if not journal.reopen(settings):
            logger.info(
                f"The input has grown since {self._output} was finished, so all of it is predicted again."
            )
        return False

    def _write(self, engine: Engine, journal: Journal, settings: Settings, continues: bool) -> None:
        done = self.tally.texts

        def details() -> dict[str, Any]:
            return journal.details(settings, self.tally.texts)

        with self._destination.open(resume=continues, append=journal.is_output, details=details) as files:
            journal.begin(settings)
            results = journal.record(self._results(engine, files[0]))
            if journal.is_output:
                for _ in results:
                    pass
            else:
                self._format(chain(journal.replay(done), _flushed(results, files)), files, engine)

    def _format(self, results: Iterable[Record], files: Sequence[TextIO], engine: Engine) -> None:
        # A resumed job may have recorded errors, even if it now stops at them.
        has_errors = self.records_errors or self.tally.errors
        writer = self._writer.expecting_errors() if has_errors else self._writer
        writer.write(results, files, engine.schema)

    def _read(self) -> Iterator[Record]:
        return iter(self._writer.admit(self._source.read()))

    def _results(self, engine: Engine, output: TextIO) -> Iterator[list[Record]]:
        """Results for the records that the job has not reached yet."""
        records = self._records if self.records_errors else refuse_bad(self._records, _ERROR_ADVICE)
        # Results on a terminal are their own progress.
        return self.tally.counted(engine.predict(records, self.tally.texts), show_bar=not output.isatty())


def _flushed(batches: Iterable[list[Record]], files: Sequence[TextIO]) -> Iterator[Record]:
    """The results, with what was written for each batch flushed before the next is waited for."""
    for results in batches:
        yield from results
        for file in files:
            file.flush()
