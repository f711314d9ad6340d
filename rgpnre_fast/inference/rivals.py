"""Dropping doubtful triples that are only another reading of a better one."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import cast

from ..data.records import Entity, Record, Triple

_CONFIDENT = 0.5
_BLOCK_CHARACTERS = 32


def suppress_rivals(record: Record) -> Record:
    """Drop a triple that scores 0.5 or less if a better one has its object, and its subject or predicate.

    A tuned threshold is usually far under 0.5, and so lets in several boundaries, predicates and subjects
    for one fact. Entities count as the same if they overlap. Rivals stay if the model is confident of both.
    """
    if len(record.triples) < 2 or all(triple.score > _CONFIDENT for triple in record.triples):
        return record
    # Triples are filed under the blocks that their objects touch, so a long document takes linear time.
    nearby: dict[int, list[Triple]] = defaultdict(list)
    for triple in sorted(record.triples, key=lambda triple: -triple.score):
        for block in _blocks(triple.object):
            nearby[block].append(triple)

    def is_beaten(triple: Triple) -> bool:
        return any(
            other.score > triple.score
            and _overlap(other.object, triple.object)
            and (other.predicate == triple.predicate or _overlap(other.subject, triple.subject))
            for block in _blocks(triple.object)
            for other in nearby[block]
        )

    return replace(
        record, triples=tuple(one for one in record.triples if one.score > _CONFIDENT or not is_beaten(one))
    )


def _range(entity: Entity) -> tuple[int, int]:
    return cast("tuple[int, int]", (entity.start, entity.end))


def _blocks(entity: Entity) -> range:
    start, end = _range(entity)
    return range(start // _BLOCK_CHARACTERS, end // _BLOCK_CHARACTERS + 1)


def _overlap(first: Entity, second: Entity) -> bool:
    (first_start, first_end), (second_start, second_end) = _range(first), _range(second)
    return first_start < second_end and second_start < first_end
