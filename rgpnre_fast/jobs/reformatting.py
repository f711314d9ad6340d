"""`reformat`: labels or results from files, to any output format, with no model."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..formats import iter_labelled
from ..formats.fields import others
from ..formats.files import Files
from ..formats.partial import keeping_partial
from ..formats.replacing.destination import output_path
from ..formats.writers import choose_format, make_writer
from ..formats.writing import entities_of
from ..records import Record, in_thousands
from .tally import Tally

logger = logging.getLogger(__name__)


def reformat(
    inputs: Files,
    output: str | None,
    *,
    output_format: str | None,
    aliases: str | None,
    verdicts: Sequence[str],
    encoding: str | None,
    overwrite: bool,
) -> None:
    path = output_path(output)
    name = choose_format(output_format, path)
    writer, tally = make_writer(name, path, aliases=aliases, verdicts=verdicts, encoding=encoding), Tally()
    destination = writer.destination(path, inputs.paths, overwrite=overwrite)
    with destination.locked():
        destination.check()
        records = keeping_partial(map(_with_its_error, iter_labelled(inputs, encoding=encoding)), name)
        admitted = writer.admit(records if writer.holds_entities else _reporting_lone_entities(records, name))
        with destination.open() as files:
            batches = tally.counted(in_thousands(admitted), show_bar=not files[0].isatty())
            writer.write((record for batch in batches for record in batch), files, ())
    tally.report()


def _with_its_error(record: Record) -> Record:
    """The record, as a bad one if it stands for a text that `predict --on-error record` could not read."""
    if record.text or record.triples or not (type(error := record.fields.get("error")) is str and error):
        return record
    return replace(record, fields=others(record.fields, "error"), error=error)


def _reporting_lone_entities(records: Iterable[Record], name: str) -> Iterator[Record]:
    """The records, and then a warning of the entities in no triple, for which the format has no place."""
    lone = 0
    for record in records:
        if record.entities:
            lone += len({*record.entities} - {*entities_of(Record(record.text, record.triples))})
        yield record
    if lone:
        logger.warning(f"Left out {lone:,} entities that are in no triple, as {name} has no place for them.")
