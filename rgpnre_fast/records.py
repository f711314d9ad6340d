"""The one record type that every file format is read into, and that prediction returns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, get_args

from .errors import InputError
from .text.lines import unwrap

OnError = Literal["stop", "record"]
LabelledBy = Literal["model", "matching", "select"]


@dataclass(frozen=True, slots=True)
class Entity:
    """A named thing, such as a subject or an object.

    Offsets count code points, so `record.text[start:end] == text`.
    Predictions always have offsets. Labels have them only if their file gives them.
    """

    text: str
    start: int | None = None
    end: int | None = None
    type: str | None = None
    score: float | None = field(default=None, repr=False, compare=False)
    """The model's confidence, for one of a result's `entities`. Labels and a triple's ends have None."""

    @property
    def name(self) -> str:
        """The text without the line breaks of a hard-wrapped paragraph."""
        return unwrap(self.text)


@dataclass(frozen=True, slots=True)
class Triple:
    subject: Entity
    predicate: str
    object: Entity
    score: float = 1.0
    """The model's confidence, between 0 and 1. Labels have 1."""
    negated: bool = False
    """Whether the text denies the subject or the object, or advises against it."""

    @property
    def key(self) -> tuple[str, str, str]:
        """The three strings that identify a triple, without types, offsets, line breaks or `negated`."""
        return self.subject.name, self.predicate, self.object.name


@dataclass(frozen=True, slots=True)
class Record:
    """A text with its triples, labelled or predicted. A notebook shows it as the marked text."""

    text: str
    triples: tuple[Triple, ...] = ()
    capped: bool = False
    """Whether prediction found more candidates than its limits allow, and kept the best."""
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    """The input's other fields, such as `id`, which go to the output unchanged."""
    source: str = field(default="", repr=False, compare=False)
    """Where the record was read, for messages: `train.jsonl, line 12`."""
    error: str | None = field(default=None, repr=False)
    """Why this input could not be read, and where it is. Its text is then empty."""
    entities: tuple[Entity, ...] | None = field(default=None, repr=False)
    """Every entity, in a triple or not. None if the file labels only triples, or none were asked for."""
    labelled_by: LabelledBy | None = field(default=None, repr=False, kw_only=True)
    """What made triples that nobody has checked: a language model, matching, or `select`. Otherwise None."""

    def above(self, threshold: float) -> Record:
        """This record with only the triples that score above `threshold`."""
        return replace(self, triples=tuple(triple for triple in self.triples if triple.score > threshold))

    def best_by_key(self) -> dict[tuple[str, str, str], Triple]:
        """Each distinct triple, at its best score."""
        return {triple.key: triple for triple in sorted(self.triples, key=lambda triple: triple.score)}

    def to_json(self) -> dict[str, Any]:
        """This record as the object that `predict` writes on a line, ready for `json.dumps`."""
        from .formats.native import to_json

        return to_json(self)

    def _repr_html_(self) -> str:
        from .formats.page import notebook_html

        return notebook_html(self)


@dataclass(frozen=True, slots=True)
class PartialRecord(Record):
    """A partly labelled text, which may hold true triples that are not listed.

    Training takes only `false_triples` as its negatives, and nothing is scored against it.
    """

    false_triples: tuple[Triple, ...] = ()
    """The triples that the text is known not to hold."""


def fully_labelled(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if not isinstance(record, PartialRecord)]


def partly_labelled(records: Iterable[Record]) -> list[PartialRecord]:
    return [record for record in records if isinstance(record, PartialRecord)]


def refuse_partial(records: Iterable[Record]) -> Iterator[Record]:
    """The records to score against, which must have all of their triples."""
    for record in records:
        if isinstance(record, PartialRecord):
            raise InputError(
                f"{record.source or repr(record.text[:30])}: this text is only partly labelled, so it can be "
                "trained on but not scored; score on texts that have all of their triples"
            )
        yield record


def bad_record(error: InputError, source: str, fields: Mapping[str, Any]) -> Record:
    """The record that stands for an input that could not be read."""
    kept = {name: value for name, value in fields.items() if name not in ("text", "error")}
    # A path in another encoding holds surrogates, which could not be written out.
    return Record("", fields=kept, source=source, error=str(error).encode(errors="backslashreplace").decode())


def refuse_bad(records: Iterable[Record], advice: str = "") -> Iterator[Record]:
    """The records before the first bad one, and then its error."""
    for record in records:
        if record.error:
            raise InputError(record.error + advice)
        yield record


def check_policy(on_error: OnError) -> None:
    if on_error not in get_args(OnError):
        raise InputError(f'on_error must be "stop" or "record", not {on_error!r}')


def following_policy(records: Iterator[Record], on_error: OnError) -> Iterator[Record]:
    """The records, with the bad ones only if a program asked for those."""
    check_policy(on_error)
    return records if on_error == "record" else refuse_bad(records)


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold {threshold} is not between 0 and 1, as scores are; a logit of 0 is 0.5")


def checked_records(records: Iterable[Record]) -> Iterator[Record]:
    """The records that a program gave. An item that is not a Record is refused."""
    for index, record in enumerate(records):
        if not (isinstance(record, Record) and isinstance(record.text, str)):
            found = (
                f"a Record of a {type(record.text).__name__}"
                if isinstance(record, Record)
                else f"a {type(record).__name__}"
            )
            raise InputError(
                f'item {index} of this {type(records).__name__} is {found}: pass Record("a text") objects, '
                "or give plain strings to `predict`"
            )
        _check_unicode(record.text, index)
        yield record


def _check_unicode(text: str, index: int) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"text {index} is not valid Unicode at offset {error.start}") from None


def in_thousands(records: Iterable[Record]) -> Iterator[list[Record]]:
    """The records in lists of 1,000: enough for the tokenizer's threads, and few enough to hold."""
    left = iter(records)
    while some := list(islice(left, 1000)):
        yield some


def records_of(texts: Iterable[str]) -> Iterator[Record]:
    """Unlabelled records of texts that a program or a command line gave."""
    if isinstance(texts, Mapping) or hasattr(texts, "columns") or hasattr(texts, "column_names"):
        raise InputError(
            f'a {type(texts).__name__} is not a list of texts: pass the column, as in table["text"]'
        )
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            advice = "; give records to `stream`" if isinstance(text, Record) else ""
            raise InputError(f"text {index} is a {type(text).__name__}, not a string{advice}")
        _check_unicode(text, index)
        yield Record(text)
