"""The `select` command's work: chosen texts to a file in any output format."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..formats import read_schema
from ..formats.files import Files, paths_in
from ..formats.partial import keeping_partial
from ..formats.replacing.destination import output_path
from ..formats.writers import check_holds_entities, choose_format, make_writer
from ..model.hub import model_folder
from .selection import select

if TYPE_CHECKING:
    from ..predict.extractor import Extractor

logger = logging.getLogger(__name__)

_ONLY_TRIPLES = ("facts", "graphml", "rdf", "neo4j")


def write_selection(
    texts: Files,
    count: int,
    *,
    labelled: Files | None,
    model: str | None,
    load: Callable[[Path], Extractor],
    entities: bool,
    schema: str | None,
    output: str | None,
    output_format: str | None,
    aliases: str | None,
    verdicts: Sequence[str],
    encoding: str | None,
    overwrite: bool,
) -> None:
    path = output_path(output)
    name = choose_format(output_format, path)
    if name == "facts" and not output_format:  # A workbook to label needs a row for every text.
        name = "csv"
    if name in _ONLY_TRIPLES and model is None:
        raise InputError(f"the {name} format holds only triples, so it needs --model; or give --format csv")
    if entities:
        check_holds_entities(name)
    writer = make_writer(name, path, aliases=aliases, verdicts=verdicts, encoding=encoding)
    relations = read_schema(schema, encoding=encoding) if schema else ()
    folder = None if model is None else model_folder(model)
    destination = writer.destination(
        path, paths_in(texts, labelled, schema), overwrite=overwrite, model=folder
    )
    with destination.locked():
        destination.check()
        extractor = load(folder) if folder else None
        chosen = select(texts, count, model=extractor, labelled=labelled or (), encoding=encoding)
        admitted = writer.admit(keeping_partial(chosen, name))
        with destination.open() as files:
            writer.write(admitted, files, [*relations, *(extractor.schema if extractor else ())])
    logger.info(f"Chose {len(chosen):,} texts, with {sum(len(one.text) for one in chosen):,} characters.")
