"""Cutting a stream of records into chunks, each large enough to fill some batches."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ..records import Record

# Fields cost memory but no time, so they have a limit of their own, which leaves batches full.
FIELD_BYTES = 1 << 24

T = TypeVar("T")


def chunks(
    records: Iterable[Record], *, characters: int, would_wait: Callable[[], bool] | None = None
) -> Iterator[list[Record]]:
    """Lists of about so many characters. The records before an error are yielded before it is raised."""
    chunk: list[Record] = []
    size = field_bytes = 0
    try:
        for record in records:
            chunk.append(record)
            size += len(record.text) + 1
            field_bytes += _field_bytes(record) if record.fields else 0
            if size >= characters or field_bytes >= FIELD_BYTES or (would_wait and would_wait()):
                yield chunk
                chunk, size, field_bytes = [], 0, 0
    except Exception:
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk


def one_ahead(items: Iterable[T], would_wait: Callable[[], bool] | None) -> Iterator[T]:
    """Yield each item after the next has been made, unless that would wait for input or fails."""
    held: list[T] = []
    try:
        for item in items:
            yield from held
            held = [item]
            if would_wait and would_wait():
                yield held.pop()
    except Exception:
        yield from held
        raise
    yield from held


def _field_bytes(record: Record) -> int:
    values, seen = list(record.fields.values()), set()
    for value in values:
        # A program's own fields may refer to themselves.
        if isinstance(value, dict | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            values += [*value, *value.values()] if isinstance(value, dict) else value
    return sum(map(sys.getsizeof, values))
