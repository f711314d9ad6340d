"""Labels from known facts: a text has each fact whose two names it has."""

import functools
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ahocorasick_rs import AhoCorasick

from ..errors import InputError
from ..formats.graph.spelling import normalise, plain_width
from ..formats.graph.verdicts import read_verdicts
from ..formats.spreadsheet.reading import read_table
from ..formats.spreadsheet.table import TRIPLE_COLUMNS
from ..formats.stream import FilePath
from ..records import Entity, Record, Triple
from ..schema import Relation
from ..text.lines import unwrap
from ..text.mentions import _is_edge
from .entity_types import SchemaRows, likeliest_row, settled_types

logger = logging.getLogger(__name__)

KnownFact = tuple[str, Relation, str]
"""A subject, its predicate with any types that are known, and an object."""


def read_facts(path: FilePath, *, encoding: str | None = None) -> Iterator[KnownFact]:
    """A table's facts, without those that a `verdict` strikes and those that lack a name."""
    for cells, source in read_table(path, TRIPLE_COLUMNS, encoding=encoding):
        if "verdict" in cells and not all(verdict.is_true for verdict in read_verdicts([(cells, source)])):
            continue
        subject, predicate, object_ = (cells[column].strip() for column in TRIPLE_COLUMNS)
        subject_type, object_type = (cells.get(f"{role}_type", "").strip() for role in ("subject", "object"))
        if subject and object_:
            yield subject, Relation(subject_type or None, predicate, object_type or None), object_


class FactMatcher:
    """Known facts, indexed by their names. Names that `normalise` makes equal are one name."""

    def __init__(self, facts: Iterable[KnownFact], schema: Sequence[Relation]) -> None:
        fitting = functools.cache(SchemaRows(schema).fitting)
        self._facts: dict[str, dict[str, list[tuple[Relation, ...]]]] = defaultdict(dict)
        """By subject and object, the rows that each fact between them could be."""
        self._types: set[tuple[str, str]] = set()
        names: dict[str, str] = {}
        dropped: Counter[Relation] = Counter()
        for subject, relation, object_ in facts:
            if not (rows := fitting(relation)):
                dropped[relation] += 1
                continue
            subject, object_ = (
                names.get(name) or names.setdefault(name, normalise(name)) for name in (subject, object_)
            )
            if rows not in (between := self._facts[subject].setdefault(object_, [])):
                between.append(rows)
                self._types.update(settled_types(subject, rows, object_))
        self._report(dropped)
        self._names = set(names.values())
        self._search = AhoCorasick({_folded(" ".join(unwrap(name).split())) for name in names})

    def _report(self, dropped: Counter[Relation]) -> None:
        commonest = ", ".join(repr(" ".join(filter(None, row))) for row, _ in dropped.most_common(3))
        if not self._facts:
            raise InputError(f"no fact fits the schema; the facts have {commonest or 'no rows'}")
        if dropped:
            logger.warning(
                f"Dropped {dropped.total():,} facts that are not in the schema, such as {commonest}."
            )

    def label(self, record: Record) -> Record:
        """The record with each fact whose two names are in its text, spelled as they are there."""
        spellings = self._spellings(unwrap(record.text))
        triples: dict[Triple, None] = {}
        for subject, spelling in spellings.items():
            objects = self._facts.get(subject, {})
            # An intersection runs over the smaller side, so a name in 100,000 facts costs no more.
            for object_ in sorted((objects.keys() & spellings.keys()) - {subject}):
                for rows in objects[object_]:
                    row = likeliest_row(subject, rows, object_, self._types)
                    ends = Entity(spelling, type=row[0]), Entity(spellings[object_], type=row[2])
                    triples[Triple(ends[0], row.predicate, ends[1])] = None
        return replace(record, triples=tuple(triples), labelled_by="matching")

    def _spellings(self, text: str) -> dict[str, str]:
        """The first spelling of each known name that is whole words, and not inside a longer name."""
        found = self._search.find_matches_as_indexes(_folded(text), overlapping=True)
        spellings: dict[str, str] = {}
        covered = 0
        for _, start, end in sorted(found, key=lambda match: (match[1], -match[2])):
            is_whole = end > covered and _is_edge(text, start) and _is_edge(text, end)
            if is_whole and (name := normalise(text[start:end])) in self._names:
                spellings.setdefault(name, text[start:end])
                covered = end
        return spellings


class _Folding(dict[int, str]):
    """For `str.translate`: each character in lower case and plain width. One stays one, so offsets hold."""

    def __missing__(self, code: int) -> str:
        self[code] = " " if chr(code).isspace() else plain_width(chr(code)).lower()[0]
        return self[code]


_FOLDING = _Folding()


def _folded(text: str) -> str:
    return text.translate(_FOLDING)
