"""`write_records`: records to a file, from Python. `predict` writes through a job, which can also resume."""

import os
from collections.abc import Iterable, Iterator, Sequence

from ..errors import InputError
from ..records import OnError, Record, checked_records, following_policy
from ..schema import Relation
from .partial import keeping_partial
from .replacing.destination import output_path
from .stream import FilePath
from .writers import check_holds_entities, choose_format, make_writer


def write_records(
    records: Iterable[Record],
    path: FilePath,
    *,
    format: str | None = None,
    overwrite: bool = False,
    on_error: OnError = "stop",
    schema: Sequence[Relation] = (),
    aliases: FilePath | None = None,
    verdicts: FilePath | Sequence[FilePath] = (),
) -> None:
    """Write results or labels to a file as they arrive, as `predict --output` does.

    `format` is any that `--format` takes, and by default goes by the file's name. Without `overwrite`, a
    file is replaced only if rgpnre-fast wrote it and nobody has changed it since. A record with an `error`
    is raised, unless `on_error` is "record". Label Studio's config lists the records' labels, and those of
    `schema`, such as `extractor.schema`. For facts, graphs and the page, `aliases` is a table of names to
    merge, and `verdicts` is one or more checked tables of facts, whose struck ones are left out.
    """
    output = output_path(os.fspath(path))
    if output is None:
        raise InputError(f"{path}: give the name of a file; `Record.to_json` gives a result to print")
    name = choose_format(format, output)
    tables = [verdicts] if isinstance(verdicts, str | os.PathLike) else verdicts or ()
    writer = make_writer(name, output, aliases=aliases, verdicts=tables)
    writer = writer.expecting_errors() if on_error == "record" else writer
    fitting = _refusing_lost_entities(
        following_policy(keeping_partial(checked_records(records), name), on_error), name
    )
    # A list can be refused before any file is made.
    checked = list(fitting) if isinstance(records, Sequence) else fitting
    destination = writer.destination(output, (), overwrite=overwrite, option="path")
    with destination.locked():
        destination.check()
        admitted = writer.admit(checked)
        with destination.open() as files:
            writer.write(admitted, files, schema)


def _refusing_lost_entities(records: Iterable[Record], name: str) -> Iterator[Record]:
    for record in records:
        if record.entities:
            check_holds_entities(
                name, ". To leave them out, give `dataclasses.replace(record, entities=None)`"
            )
        yield record
