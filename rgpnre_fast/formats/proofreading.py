"""The slips in labels that are typed by hand. Those of case are mended, and the others reported."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import regex

from ..records import Entity, PartialRecord, Record, Triple, in_thousands
from .fields import NO_RELATION

logger = logging.getLogger(__name__)

_CONFLICTS_SHOWN = 5
_USUAL_PREDICATES = 200
_TYPO_USES, _TYPO_RATIO = 3, 3
"""The most uses of a mistyped predicate, and how many times commoner the intended one has to be."""


def mended(records: Iterable[Record]) -> Iterator[Record]:
    """The records without their unrelated pairs, with names in the text's case and predicates in one case.

    That is a predicate's commonest in the first thousand records to have it, so that files can stream.
    """
    by_lower_case: dict[str, str] = {}
    for some in in_thousands(records):
        uses = Counter([triple.predicate for record in some for triple in record.triples])
        spellings = {
            name: by_lower_case.setdefault(name.lower(), name)
            for name, _ in uses.most_common()
            if name not in NO_RELATION
        }
        for record in some:
            yield record if _is_sound(record, spellings) else _mended(record, spellings)


def reporting_doubts(records: Iterable[Record]) -> Iterator[Record]:
    """The records, with a warning for each likely typo in a predicate, and for texts labelled in two ways."""
    uses: Counter[str] = Counter()
    first_use: dict[str, str] = {}
    seen: dict[int, tuple[int, str]] = {}
    conflicts = 0
    for record in records:
        for triple in record.triples:
            uses[triple.predicate] += 1
            first_use.setdefault(triple.predicate, record.source)
        if not (isinstance(record, PartialRecord) or record.labelled_by):
            labels = hash(frozenset([triple.key for triple in record.triples]))
            earlier, source = seen.setdefault(hash(record.text), (labels, record.source))
            if earlier != labels and (conflicts := conflicts + 1) <= _CONFLICTS_SHOWN:
                logger.warning("%s: has the same text as %s, but other triples", record.source, source)
        yield record
    if conflicts > _CONFLICTS_SHOWN:
        logger.warning(f"In all, {conflicts:,} records contradict an earlier one with the same text.")
    usual = uses.most_common(_USUAL_PREDICATES)
    for name, count in uses.items():
        for meant, often in usual if count <= _TYPO_USES else ():
            if often >= count * _TYPO_RATIO and _is_slip(name, meant):
                logger.warning("%s: the predicate %r may be a typo for %r", first_use[name], name, meant)
                break


def _is_sound(record: Record, spellings: dict[str, str]) -> bool:
    for triple in record.triples:
        if spellings.get(triple.predicate) != triple.predicate:
            return False
        for end in triple.subject, triple.object:
            if end.start is None and end.text not in record.text:
                return False
    return not record.entities or all(one.start is not None for one in record.entities)


def _mended(record: Record, spellings: dict[str, str]) -> Record:
    def as_in_text(entity: Entity) -> Entity:
        if entity.start is not None or entity.text in record.text:
            return entity
        found = re.search(rf"(?<![a-z]){re.escape(entity.text)}(?![a-z])", record.text, re.IGNORECASE)
        return replace(entity, text=found[0]) if found else entity

    triples = tuple(
        Triple(
            as_in_text(one.subject), spellings[one.predicate], as_in_text(one.object), one.score, one.negated
        )
        for one in record.triples
        if one.predicate in spellings
    )
    return replace(
        record, triples=triples, entities=record.entities and tuple(map(as_in_text, record.entities))
    )


def _is_slip(name: str, meant: str) -> bool:
    """Whether one edit or a swap of letters parts two predicates. Codes such as P17 and P27 are no slips."""
    if len(meant) < 4 or abs(len(name) - len(meant)) > 1 or re.search(r"\d", name):
        return False
    return sorted(name) == sorted(meant) or bool(regex.fullmatch(f"(?:{regex.escape(meant)}){{e<=1}}", name))
