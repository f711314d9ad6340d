"""Texts to predict: plain lines, JSON, a table, a document, or a folder of documents or of shards."""

import os
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from ..errors import InputError
from ..records import OnError, Record, bad_record, following_policy
from .documents import FORMATTED_SUFFIXES, MARKDOWN_SUFFIXES, read_document, require_reader
from .fields import intact_fields, text_record
from .files import Files, Paths, files_in
from .folders import JSON_SUFFIXES, PARQUET_SUFFIX, list_shards, read_documents
from .json_values import is_json, read_json_items
from .parquet import read_parquet
from .spreadsheet.reading import Layout, csv_table, find_layout
from .spreadsheet.table import read_table_texts, text_columns
from .spreadsheet.workbook import is_workbook, workbook_tables
from .stream import TABLE_SUFFIXES, FilePath, OnWait, TextStream
from .text_field import SAMPLE_RECORDS, choose_text_field, with_text_from


def read_texts(
    path: Paths, *, encoding: str | None = None, text_field: str | None = None, on_error: OnError = "stop"
) -> Iterator[Record]:
    """The texts that `predict` reads, for `Extractor.stream`, from a file, a folder, `-` or a list of those.

    Each is yielded as soon as it has arrived. A bad one raises an InputError, or if `on_error` is "record",
    comes as a record with its `error`. `text_field` names the field or column that has the text.
    """
    return following_policy(read_inputs(_files(path, text_field), encoding=encoding), on_error)


def read_inputs(
    paths: Paths, *, encoding: str | None = None, on_wait: OnWait | None = None
) -> Iterator[Record]:
    """The texts of each path in turn. A bad one comes with its `error`, if reading can go on after it."""
    files = _files(paths)
    for path in files.paths:
        if path == "-" or not os.path.isdir(path):  # noqa: PTH112  (Path.is_dir can raise)
            yield from _read_file(path, encoding, files.text_field, on_wait)
        elif shards := list_shards(Path(path)):
            for shard in shards:
                yield from _read_file(shard, encoding, files.text_field)
        else:
            yield from read_documents(Path(path), encoding)


def _files(paths: Paths, text_field: str | None = None) -> Files:
    if not (files := files_in(paths, text_field)):
        raise InputError(f"expected a path or a list of paths, not this {type(paths).__name__}")
    return files


def _read_file(
    path: FilePath, encoding: str | None, text_field: str | None, on_wait: OnWait | None = None
) -> Iterator[Record]:
    file = Path(path)
    if file.suffix.lower() == PARQUET_SUFFIX:
        return read_parquet(path, text_field)
    if file.suffix.lower() in (*MARKDOWN_SUFFIXES, *FORMATTED_SUFFIXES):
        require_reader(file)
        return iter([read_document(file, file.name, encoding)])
    if is_workbook(path):
        if not (tables := workbook_tables(path, *text_columns(text_field), ["id"], [])):
            raise InputError(f"{path}: has no cells")
        return chain.from_iterable(read_table_texts(table, text_field) for table in tables)
    return _read_stream(path, encoding, text_field, on_wait)


def _read_stream(
    path: FilePath, encoding: str | None, text_field: str | None, on_wait: OnWait | None
) -> Iterator[Record]:
    with TextStream(path, encoding, keep_damage=True, on_wait=on_wait) as stream:
        start, choices = stream.peek(), text_columns(text_field)
        if is_json(start) or stream.suffix in JSON_SUFFIXES:
            yield from _read_json(stream, text_field, is_live=on_wait is not None)
            return
        if stream.suffix in TABLE_SUFFIXES and start.strip():
            layout = find_layout(start, *choices, ["id"], [])
        elif (layout := find_layout(start, *choices)) and not _is_table(layout):
            layout = None
        yield from read_table_texts(csv_table(stream, layout), text_field) if layout else _read_lines(stream)


def _read_json(stream: TextStream, text_field: str | None, *, is_live: bool) -> Iterator[Record]:
    items = read_json_items(stream)
    sample = list(islice(items, 1))
    first = sample[0][0] if sample else None
    if type(first) is dict and not (is_live or (text_field or "text") in first):
        sample += islice(items, SAMPLE_RECORDS)
    objects = [item for item, _, _ in sample if type(item) is dict]
    field = choose_text_field(objects, text_field, stream.name, labelled=False) or text_field or "text"
    for item, source, error in chain(sample, items):
        if error:
            yield bad_record(error, source, intact_fields(item))
        else:
            yield text_record(with_text_from(item, field), source)


def _is_table(layout: Layout) -> bool:
    """Whether the header alone shows a table. In prose, a space follows a comma."""
    return layout.header.number == 1 and len(layout.header.names) > 1 and not layout.spaced


def _read_lines(stream: TextStream) -> Iterator[Record]:
    for number, line in enumerate(stream.lines(), 1):
        text, source = line.rstrip("\r\n"), f"{stream.name}, line {number}"
        if '"text":' in text and (is_json(text) or text.rstrip().endswith('"}')):
            raise InputError(
                f"{source}: looks like a JSON record, but the file does not start with one; "
                "mend its first line, or give plain text only"
            )
        error = stream.damage(text, source)
        yield bad_record(error, source, {}) if error else Record(text, source=source)
