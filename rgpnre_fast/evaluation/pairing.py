"""Matching gold records with the predictions for their texts, which may come in any order."""

import hashlib
import reprlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

from ..errors import InputError
from ..records import Record

T = TypeVar("T")


class _Waiting(NamedTuple):
    number: int
    kept: Any
    described: str


def iter_pairs(
    gold: Iterable[Record], predicted: Iterable[Record], keep: Callable[[Record], T]
) -> Iterator[tuple[int, T, T]]:
    """Each gold record's index, and what `keep` takes from it and from its prediction.

    Copies of one text pair by `id`, or else in order. Only records that wait for their match are held, and
    without their texts.
    """
    waiting: tuple[dict[bytes, list[_Waiting]], ...] = ({}, {})
    counts = [0, 0]
    for index, both in enumerate(zip_longest(gold, predicted)):
        if all(both) and not any(waiting) and both[0].text == both[1].text and _ids_agree(*both):
            counts = [index + 1] * 2
            yield index, keep(both[0]), keep(both[1])
            continue
        for side, record in enumerate(both):
            if record is None:
                continue
            counts[side] += 1
            key = _digest(record.text) + _digest(str(record.fields.get("id")))
            where = f"{record.source}: " if record.source else ""
            this = _Waiting(index, keep(record), f"{where}the text {reprlib.repr(record.text)}")
            if others := waiting[1 - side].get(key):
                labels, found = (others.pop(0), this) if side else (this, others.pop(0))
                if not others:
                    del waiting[1 - side][key]
                yield labels.number, labels.kept, found.kept
            else:
                waiting[side].setdefault(key, []).append(this)

    by_text: dict[bytes, deque[_Waiting]] = defaultdict(deque)
    for found, text in _in_input_order(waiting[1]):
        by_text[text].append(found)
    for labels, text in _in_input_order(waiting[0]):
        if not by_text[text]:
            raise _unpaired_error(labels, "has no prediction", *counts)
        yield labels.number, labels.kept, by_text[text].popleft().kept
    for extra in filter(None, by_text.values()):
        raise _unpaired_error(extra[0], "has no gold record", *counts)


def pair_records(gold: Iterable[Record], predicted: Iterable[Record]) -> list[tuple[Record, Record]]:
    """Each gold record with the prediction for its text, in the order of `gold`."""
    return [
        (labels, found) for _, labels, found in sorted(iter_pairs(gold, predicted, lambda record: record))
    ]


def _ids_agree(first: Record, second: Record) -> bool:
    ids = first.fields.get("id"), second.fields.get("id")
    return None in ids or str(ids[0]) == str(ids[1])


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _in_input_order(waiting: dict[bytes, list[_Waiting]]) -> list[tuple[_Waiting, bytes]]:
    """The records that no `id` has paired, each with its text's digest."""
    return sorted((one, key[:16]) for key, copies in waiting.items() for one in copies)


def _unpaired_error(record: _Waiting, cause: str, gold: int, predicted: int) -> InputError:
    return InputError(
        f"{record.described} {cause} ({gold:,} gold texts, {predicted:,} predicted); "
        "both must have the same texts, unchanged"
    )
