"""Labelled files: the format is recognised from each file's content, and each JSON record's fields."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations, islice
from pathlib import Path
from typing import Any, cast

from ..errors import InputError
from ..records import Record, checked_records
from .annotation.brat import is_brat, read_brat
from .annotation.doccano import CHECKSUM, from_doccano, is_untouched_prediction, with_utf16_offsets
from .annotation.label_studio import from_label_studio
from .annotation.prodigy import from_prodigy
from .corpora.cblue import from_spo_list
from .corpora.pairs import PAIR_KEYS, from_pair, from_pair_list, joined_by_text
from .corpora.tokenised import from_docred, from_dygie, from_spert
from .corpora.triple_lists import DUMPED_LABELS, from_casrel, from_tplinker
from .corpora.uie import from_prompt, joined_prompts
from .fields import Json, checked, describe_keys, located, others
from .files import Paths, files_in
from .graph.verdicts import is_table_of_facts, read_verdicts, verdict_records
from .json_values import is_json, read_json_values
from .native import from_native
from .proofreading import mended, reporting_doubts
from .spreadsheet.labels import read_table_labels
from .spreadsheet.reading import csv_table, find_layout
from .spreadsheet.table import TRIPLE_COLUMNS, Table, text_columns
from .spreadsheet.workbook import is_workbook, workbook_tables
from .stream import TextStream
from .text_field import SAMPLE_RECORDS, choose_text_field, with_text_from
from .unchecked import maker_from_field

logger = logging.getLogger(__name__)

Labelled = Paths | Sequence[Record]
Adapter = Callable[[Json, str], Record | None]
Rows = Iterator[tuple[Any, str]]

# Ours is first, because predictions made from a labelled file still carry its labels as fields.
_ADAPTERS: tuple[tuple[set[str], Adapter], ...] = (
    ({"triples"}, from_native),
    ({"spo_list"}, from_spo_list),
    ({"triple_list"}, from_casrel),
    ({"relation_list"}, from_tplinker),
    ({"tokens", "relations", "tags"}, from_spert),
    ({"tokens", "relations", "entities"}, from_spert),
    ({"entities", "relations"}, from_doccano),
    ({"data", "annotations"}, from_label_studio),
    ({"data", "predictions"}, from_label_studio),
    ({"sents", "vertexSet"}, from_docred),
    ({"sentences", "relations"}, from_dygie),
    ({"relations", "spans"}, from_prodigy),
    ({"relations", "answer"}, from_prodigy),
    ({"_input_hash", "answer"}, from_prodigy),
    ({"prompt", "result_list"}, from_prompt),
    *(({"relation", subject}, from_pair) for subject, _ in PAIR_KEYS),
    ({"relation"}, from_pair_list),
)
_JOINED_BY = {from_pair: joined_by_text, from_prompt: joined_prompts}
"""The formats that spread a text's labels over several rows."""
_WITHOUT_TEXT_FIELD = (from_spert, from_docred, from_dygie, from_prompt)
_UNTOUCHED_ADVICE = (
    ". Predictions that nobody changed are not labels. To count those that were checked, export with "
    f'"Export only approved documents", and delete "{CHECKSUM}" from each row'
)


def iter_labelled(data: Labelled, *, encoding: str | None = None) -> Iterator[Record]:
    """Every annotated record of labelled files, as it is read, or else the records that a program gave."""
    return _iter_records(data, encoding, as_predictions=False)


def iter_predictions(data: Labelled, *, encoding: str | None = None) -> Iterator[Record]:
    """The records of files of predictions. A row without annotations is a text with nothing found."""
    return _iter_records(data, encoding, as_predictions=True)


def read_labelled(
    data: Labelled, *, encoding: str | None = None, text_field: str | None = None, predictions: bool = False
) -> list[Record]:
    """The records of a file, or a list of files, in any formats that `train` reads or `predict` writes.

    `text_field` names the field or column that has the text. With `predictions`, files are read as
    `evaluate --predictions` reads them: a record that has both gold labels and predictions gives the
    predictions, and doccano's rows count even if nobody changed them.
    """
    files = files_in(data, text_field)
    records = _iter_records(files or data, encoding, as_predictions=predictions)
    return list(reporting_doubts(records) if files and not predictions else records)


def _iter_records(data: Labelled, encoding: str | None, *, as_predictions: bool) -> Iterator[Record]:
    if not (files := files_in(data)):
        return checked_records(cast(Sequence[Record], data))
    each = (_read(path, encoding, files.text_field, as_predictions) for path in files.paths)
    return mended(map(maker_from_field, chain.from_iterable(each)))


def _read(path: str, encoding: str | None, text_field: str | None, as_predictions: bool) -> Iterator[Record]:
    # The later choices find a header only to say what it lacks.
    choices = [TRIPLE_COLUMNS, *combinations(TRIPLE_COLUMNS, 2), *text_columns(text_field)]
    if is_brat(path):
        yield from _not_empty(read_brat(Path(path), encoding, keep_empty=as_predictions), path)
    elif is_workbook(path):
        if not (tables := workbook_tables(path, *choices)):
            raise InputError(f"{path}: no sheet has the columns text, subject, predicate and object")
        yield from _table_records(tables, text_field, path)
    else:
        with TextStream(path, encoding) as stream:
            yield from _stream_records(stream, choices, text_field, as_predictions)


def _stream_records(
    stream: TextStream, choices: Sequence[Sequence[str]], text_field: str | None, as_predictions: bool
) -> Iterator[Record]:
    start = stream.peek()
    may_be_json = start.lstrip()[:1] in ("[", "{", "")
    if not is_json(start) and (layout := find_layout(start, *choices[: 1 if may_be_json else None])):
        return _table_records([csv_table(stream, layout)], text_field, stream.name)
    if not may_be_json:
        raise InputError(
            f"{stream.name}, line 1: expected JSON records, or CSV with the columns text, subject, "
            f"predicate and object, but the file starts with {start.lstrip()[:40]!r}"
        )
    rows = _with_text_field(read_json_values(stream), text_field, stream.name)
    return _not_empty(_json_records(rows, stream.name, as_predictions), stream.name)


def _not_empty(records: Iterator[Record], file: str, cause: str = "has no records") -> Iterator[Record]:
    if not (first := next(records, None)):
        raise InputError(f"{file}: {cause}")
    return chain([first], records)


def _table_records(tables: list[Table], text_field: str | None, file: str) -> Iterator[Record]:
    checked_tables, labels = [], []
    for table in tables:
        if missing := [name for name in TRIPLE_COLUMNS if name not in table.header.columns]:
            raise InputError(f"{table.source}: has no column for {', '.join(missing)}")
        if is_table_of_facts(table.header.columns):
            if "verdict" not in table.header.columns:
                raise InputError(f"{table.source}: is a table of facts, but has no column named verdict")
            checked_tables.append(table)
        else:
            labels += read_table_labels(table, text_field)
    verdicts = read_verdicts(row for table in checked_tables for row in table.cells())
    cause = "no row has a verdict yet" if checked_tables else "has no records"
    return _not_empty(chain(labels, verdict_records(verdicts)), file, cause)


def _with_text_field(rows: Rows, named: str | None, file: str) -> Rows:
    """The rows with their texts under `text`, which in Label Studio's tasks is inside `data`."""
    sample = list(islice(rows, 1))
    first = sample[0][0] if sample else None
    adapter = _adapter(first) if type(first) is dict else None
    is_task = adapter is from_label_studio

    def holder(item: Any) -> Json:
        inner = item.get("data") if is_task and type(item) is dict else item
        return inner if type(inner) is dict else {}

    has_no_field = not adapter or adapter in _WITHOUT_TEXT_FIELD or "token" in holder(first)
    if has_no_field or (not named and "text" in holder(first)):
        return chain(sample, rows)
    sample += islice(rows, SAMPLE_RECORDS)
    evidence = [holder(item) | {"": [item]} if is_task else holder(item) for item, _ in sample]
    field = choose_text_field(evidence, named, file, labelled=True)

    def renamed(item: Any) -> Any:
        if is_task and holder(item):
            return item | {"data": with_text_from(item["data"], field)}
        return with_text_from(item, field)

    return ((renamed(item), source) for item, source in chain(sample, rows))


def _json_records(items: Rows, file: str, as_predictions: bool) -> Iterator[Record]:
    rows, left_out, first_left_out, advice = 0, 0, "", ""
    held: dict[Adapter | None, list[Record]] = {adapter: [] for adapter in _JOINED_BY}
    for item, source in with_utf16_offsets(items, _is_doccano):
        rows += 1
        adapter, record = located(source, _adapt, item, source, as_predictions)
        if adapter is from_doccano and record and not as_predictions and is_untouched_prediction(item):
            record, advice = None, _UNTOUCHED_ADVICE
        if record and adapter in held:
            held[adapter].append(record)
        elif record:
            yield record
        elif as_predictions and type(item.get("text")) is str:
            yield Record(item["text"], fields=others(item, "text"), source=source, entities=())
        else:
            left_out += 1
            first_left_out = first_left_out or source.removeprefix(f"{file}, ")
            if adapter is from_prodigy:
                advice = '. Only a task whose "answer" is "accept" counts'
    for adapter, join in _JOINED_BY.items():
        yield from join(held[adapter])
    if left_out and left_out == rows:
        advice = advice or "; export it with its labels"
        raise InputError(f"{file}: none of its {rows:,} rows is annotated{advice}")
    if left_out:
        logger.warning(
            f"{file}: left out {left_out:,} of {rows:,} rows that nobody annotated, "
            f"the first at {first_left_out}{advice}"
        )


def _is_doccano(item: Any) -> bool:
    return type(item) is dict and "entities" in item and _adapter(item) is from_doccano


def _adapter(item: Json) -> Adapter | None:
    keys = item.keys()
    for needed, adapter in _ADAPTERS:
        if needed <= keys:
            return adapter
    return None


def _adapt(item: Any, source: str, as_predictions: bool) -> tuple[Adapter, Record | None]:
    checked(item, dict, "a record")
    if as_predictions and "triples" not in item:
        item = _predicted_half(item)
    if adapter := _adapter(item):
        return adapter, adapter(item, source)
    if "triple_list_gold" in item and not as_predictions:
        return from_casrel, from_casrel(item | {"triple_list": item["triple_list_gold"]}, source)
    if {"annotation_id", "annotator"} <= item.keys():
        raise InputError("Label Studio's JSON-MIN has no relations: export as JSON")
    raise InputError(
        'no labels: expected "triples", "spo_list", "triple_list", "relation_list", "entities" with '
        '"relations", or those of another known format (an empty list for a text without triples); '
        f"{describe_keys(item)}"
    )


def _predicted_half(item: Json) -> Json:
    """The record without its gold labels, if it has both those and predictions."""
    for name in DUMPED_LABELS:
        if (key := f"{name}_pred") in item:
            return others(item, key, *DUMPED_LABELS) | {name: item[key]}
    match item:
        # Some versions of Label Studio export only the predictions' ids.
        case {"data": _, "predictions": [dict(), *_]}:
            return others(item, "annotations")
        case {"sentences": _, "predicted_relations": _}:
            predicted = {
                key: item[f"predicted_{key}"] for key in ("ner", "relations") if f"predicted_{key}" in item
            }
            return others(item, "ner", "predicted_ner", "predicted_relations") | predicted
    return item
