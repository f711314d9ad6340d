"""Labels from known facts: a text has each fact whose two names it has."""

import functools
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ahocorasick_rs import AhoCorasick

from ..errors import InputError
from ..formats.fields import located
from ..formats.graph.spelling import normalise
from ..formats.graph.verdicts import is_only_denied, read_verdicts
from ..formats.spreadsheet.labels import is_negated
from ..formats.spreadsheet.reading import read_table
from ..formats.spreadsheet.table import TRIPLE_COLUMNS
from ..formats.stream import FilePath
from ..records import Record, Triple
from ..schema import Relation
from ..text.lines import unwrap
from ..text.passages import Reach, find_passages
from .entity_types import SchemaRows, likeliest_row, settled_types, typed_triple
from .names import folded, is_whole

logger = logging.getLogger(__name__)

_REACH = Reach(columns=600, sentences=4, overlap=2)
"""In a long paragraph, names that are over three sentences apart are not a pair."""

KnownFact = tuple[str, Relation, str]
"""A subject, its predicate with any types that are known, and an object."""


def read_facts(path: FilePath, *, encoding: str | None = None) -> Iterator[KnownFact]:
    """A table's facts, without those that are struck, denied or lack a name."""
    for cells, source in read_table(path, TRIPLE_COLUMNS, encoding=encoding):
        if "verdict" in cells and not all(verdict.is_true for verdict in read_verdicts([(cells, source)])):
            continue
        if is_only_denied(cells) or ("negated" in cells and located(source, is_negated, cells)):
            continue
        subject, predicate, object_ = (cells[column].strip() for column in TRIPLE_COLUMNS)
        subject_type, object_type = (cells.get(f"{role}_type", "").strip() for role in ("subject", "object"))
        if subject and object_:
            yield subject, Relation(subject_type or None, predicate, object_type or None), object_


class FactMatcher:
    """Known facts, indexed by their names. Names that `normalise` makes equal are one name."""

    def __init__(self, facts: Iterable[KnownFact], schema: Sequence[Relation]) -> None:
        fitting = functools.cache(SchemaRows(schema).typed)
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
        self._search = AhoCorasick({folded(" ".join(unwrap(name).split())) for name in names})

    def _report(self, dropped: Counter[Relation]) -> None:
        commonest = ", ".join(repr(" ".join(filter(None, row))) for row, _ in dropped.most_common(3))
        if not self._facts:
            raise InputError(f"no fact fits the schema; the facts have {commonest or 'no rows'}")
        if dropped:
            logger.warning(
                f"Dropped {dropped.total():,} facts that are not in the schema, such as {commonest}."
            )

    def label(self, record: Record) -> Record:
        """The text with each fact whose two names are in one passage of it, spelled as they are there."""
        passages = find_passages(record.text, _REACH)
        triples = dict.fromkeys(triple for passage in passages for triple in self._triples(passage.text))
        return Record(record.text, tuple(triples), fields=record.fields, labelled_by="matching")

    def _triples(self, text: str) -> Iterator[Triple]:
        spellings = self._spellings(text)
        for subject, spelling in spellings.items():
            objects = self._facts.get(subject, {})
            # An intersection runs over the smaller side, so a name in 100,000 facts costs no more.
            for object_ in sorted((objects.keys() & spellings.keys()) - {subject}):
                for rows in objects[object_]:
                    row = likeliest_row(subject, rows, object_, self._types)
                    yield typed_triple(spelling, row, spellings[object_])

    def _spellings(self, text: str) -> dict[str, str]:
        """The first spelling of each known name that is whole words, and not inside a longer name."""
        found = self._search.find_matches_as_indexes(folded(text), overlapping=True)
        spellings: dict[str, str] = {}
        covered = 0
        for _, start, end in sorted(found, key=lambda match: (match[1], -match[2])):
            is_free = end > covered and is_whole(text, start, end)
            if is_free and (name := normalise(text[start:end])) in self._names:
                spellings.setdefault(name, text[start:end])
                covered = end
        return spellings
