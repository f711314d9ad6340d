"""The output formats by name, and the choice of one. They are described in docs/outputs.md."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from .annotation.doccano import DoccanoWriter
from .annotation.label_studio import LabelStudioWriter
from .corpora.cblue import CblueWriter
from .graph.aliases import ALIAS_COLUMNS, read_aliases
from .graph.checked_tables import checked_files, table_verdicts
from .graph.fact_table import FactsWriter
from .graph.graphml import GraphMlWriter
from .graph.merging import MergingWriter
from .graph.neo4j import Neo4jWriter
from .graph.rdf import RdfWriter
from .native import JsonLinesWriter
from .page import HtmlWriter
from .spreadsheet.reading import read_table
from .spreadsheet.writing import CsvWriter
from .stream import FilePath
from .writing import Writer

WRITERS: dict[str, type[Writer]] = {
    "jsonl": JsonLinesWriter,
    "cblue": CblueWriter,
    "csv": CsvWriter,
    "doccano": DoccanoWriter,
    "label-studio": LabelStudioWriter,
    "facts": FactsWriter,
    "graphml": GraphMlWriter,
    "rdf": RdfWriter,
    "neo4j": Neo4jWriter,
    "html": HtmlWriter,
}

_BY_SUFFIX = {".csv": "csv", ".html": "html", ".htm": "html", ".json": "jsonl", ".jsonl": "jsonl"}
_BY_SUFFIX |= {".xlsx": "facts", ".graphml": "graphml", ".ttl": "rdf", ".nt": "rdf"}
_OTHER_FORMATS = """
    .tsv .tab .psv .xls .xlsm .xlsb .ods .numbers .parquet .pq .arrow .feather .orc .avro .h5 .hdf5
    .pkl .pickle .npy .npz .rds .sav .dta .db .sqlite .sqlite3 .duckdb .sql .bson .msgpack .yaml .yml .toml
    .xml .xhtml .rdf .owl .nq .n3 .jsonld .gexf .gml .dot .cypher .ann .conll .conllu
    .md .tex .rtf .doc .docx .odt .pptx .pdf .png .jpg .jpeg .svg
    .gz .tgz .bz2 .xz .zst .lz4 .zip .tar .7z .rar
"""
_UNWRITTEN_SUFFIXES = frozenset(_OTHER_FORMATS.split())


def choose_format(name: str | None, output: Path | None) -> str:
    """The format that is named, or else the one that the output's name ends in, or else JSON Lines."""
    if name is not None and name not in WRITERS:
        raise InputError(f"there is no format {name!r}; the formats are {', '.join(WRITERS)}")
    suffix = output.suffix.lower() if output else ""
    if name is None and suffix in _UNWRITTEN_SUFFIXES:
        raise InputError(
            f"{output}: rgpnre-fast writes no {suffix} files; end the name in .jsonl, .csv, .xlsx, .html, "
            ".graphml or .ttl, or give --format"
        )
    return name or _BY_SUFFIX.get(suffix, "jsonl")


def make_writer(
    name: str,
    output: Path | None,
    *,
    aliases: FilePath | None = None,
    verdicts: Sequence[FilePath] = (),
    encoding: str | None = None,
) -> Writer:
    """The writer of the format that `choose_format` gave, with the files of aliases and verdicts read."""
    writer = WRITERS[name]()
    writer.suffix = output.suffix.lower() if output else ""
    if isinstance(writer, MergingWriter):
        writer.aliases = read_aliases(
            read_table(aliases, ALIAS_COLUMNS, encoding=encoding) if aliases else ()
        )
        writer.verdicts = [one for table in verdicts for one in table_verdicts(table, encoding)]
        read = [aliases, *(path for table in verdicts for path in checked_files(table))]
        writer.inputs = [os.fspath(path) for path in read if path]
    elif aliases or verdicts:
        able = ", ".join(other for other, one in WRITERS.items() if issubclass(one, MergingWriter))
        raise InputError(f"--aliases and --verdicts do not apply to the {name} format, but to {able}")
    return writer


def check_holds_entities(name: str, advice: str = "") -> None:
    """Refuse a format that would lose the entities that are in no triple."""
    if not WRITERS[name].holds_entities:
        able = ", ".join(other for other, writer in WRITERS.items() if writer.holds_entities)
        raise InputError(f"the {name} format has no place for entities; these do: {able}{advice}")


def check_page_name(output: Path | None) -> None:
    """Refuse a name for an HTML page that promises another format."""
    suffix = output.suffix.lower() if output else ""
    if suffix in _UNWRITTEN_SUFFIXES or _BY_SUFFIX.get(suffix, "html") != "html":
        raise InputError(f"{output}: the report is a page, not a {suffix} file; end its name in .html")
