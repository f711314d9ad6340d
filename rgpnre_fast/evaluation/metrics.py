"""Micro-averaged precision, recall and F1, with CasRel's breakdowns.

A triple is right when its three strings match exactly, and a text's triples form a set.
So do its entities' names.
"""

import marshal
import random
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace

from ..errors import InputError
from ..records import Entity, Record
from .pairing import iter_pairs, pair_records

OVERLAPS = ("normal", "seo", "epo")
SIZES = ("1", "2", "3", "4", "5+")
_RESAMPLES = 1000

Key = tuple[str, str, str]


@dataclass(frozen=True)
class Scores:
    """Precision, recall and F1 as fractions from 0 to 1, and the number of texts scored."""

    precision: float
    recall: float
    f1: float
    texts: int


@dataclass(frozen=True)
class Evaluation(Scores):
    """The scores over all texts, and over groups of them. Texts without gold triples are in no class."""

    by_overlap: dict[str, Scores]
    """`normal`, `seo` (triples share an entity) and `epo` (they share a pair). A text can be the last two."""
    by_count: dict[str, Scores]
    """Scores by the number of gold triples that a text lists: `1` to `4`, and `5+`."""
    by_relation: dict[str, Scores]
    """Scores by predicate, the commonest in gold first. `texts` counts the texts labelled with it."""
    entities: Scores | None = None
    """The scores of entities, on the texts for which both the labels and the predictions list them."""


def f1_score(right: int, predicted: float, gold: int) -> float:
    return 2 * right / max(predicted + gold, 1)


@dataclass(slots=True)
class _Tally:
    right: int = 0
    predicted: int = 0
    gold: int = 0
    texts: int = 0

    def add(self, right: int, predicted: int, gold: int, texts: int = 1) -> None:
        self.right += right
        self.predicted += predicted
        self.gold += gold
        self.texts += texts

    def scores(self) -> Scores:
        f1 = f1_score(self.right, self.predicted, self.gold)
        return Scores(self.right / max(self.predicted, 1), self.right / max(self.gold, 1), f1, self.texts)


def score_records(gold: Iterable[Record], predicted: Iterable[Record]) -> Evaluation:
    """Score predictions for the same texts as `gold`, in any order."""
    classes = {name: _Tally() for name in ("all", *OVERLAPS, *SIZES)}
    relations: dict[str, _Tally] = defaultdict(_Tally)
    entities = _Tally()
    for _, labels, prediction in iter_pairs(gold, predicted, _packed_keys):
        (listed, wanted_names), (given, found_names) = marshal.loads(labels), marshal.loads(prediction)
        if wanted_names is not None and found_names is not None:
            entities.add(*_count(wanted_names, found_names))
        wanted, found = set(listed), set(given)
        counts = _count(wanted, found)
        for name in ("all", *classes_of(listed)):
            classes[name].add(*counts)
        for key in wanted | found:
            relations[key[1]].add(key in wanted and key in found, key in found, key in wanted, texts=0)
        for predicate in {predicate for _, predicate, _ in wanted}:
            relations[predicate].texts += 1
    return Evaluation(
        **vars(classes["all"].scores()),
        by_overlap={name: classes[name].scores() for name in OVERLAPS},
        by_count={name: classes[name].scores() for name in SIZES},
        by_relation={
            name: relations[name].scores()
            for name in sorted(relations, key=lambda name: (-relations[name].texts, name))
        },
        entities=entities.scores() if entities.texts else None,
    )


def _packed_keys(record: Record) -> bytes:
    """A record's keys as bytes, which take a tenth of the memory while it waits for its match."""
    names = None if record.entities is None else {entity.name for entity in record.entities}
    return marshal.dumps(([triple.key for triple in record.triples], names))


def with_strict_names(record: Record) -> Record:
    """The record with each entity's offsets and type in its name, so that they have to match too."""

    def strict(entity: Entity) -> Entity:
        if entity.start is None:
            where = f"{record.source}: " if record.source else ""
            raise InputError(f"{where}{entity.text!r} has no offsets, and strict scores compare them")
        return replace(entity, text=f"{entity.name} ({entity.start}–{entity.end} {entity.type or 'untyped'})")

    return replace(
        record,
        triples=tuple(
            replace(one, subject=strict(one.subject), object=strict(one.object)) for one in record.triples
        ),
        entities=record.entities and tuple(map(strict, record.entities)),
    )


def classes_of(keys: Sequence[Key]) -> list[str]:
    """The entries of `by_overlap` and `by_count` that a text with these gold triples is in. Repeats count."""
    listed = len(keys)
    if not listed:
        return []
    pairs = {(subject, object_) for subject, _, object_ in keys}
    entities = len({name for pair in pairs for name in pair})
    overlaps = {
        "normal": entities == 2 * listed,
        "seo": entities != 2 * len(pairs),
        "epo": len(pairs) < listed,
    }
    return [name for name, holds in overlaps.items() if holds] + [SIZES[min(listed, len(SIZES)) - 1]]


def f1_interval(gold: Iterable[Record], predicted: Iterable[Record], *, seed: int = 0) -> tuple[float, float]:
    """A 95% interval for F1: the percentile bootstrap, resampling texts."""
    counts = [_count(_keys(labels), _keys(found)) for labels, found in pair_records(gold, predicted)]
    # A complex number holds F1's numerator and denominator, so that one `sum` adds up both.
    fractions = [complex(2 * right, found + wanted) for right, found, wanted in counts]
    generator = random.Random(seed)
    totals = (sum(generator.choices(fractions, k=len(fractions)), 0j) for _ in range(_RESAMPLES))
    cuts = statistics.quantiles(
        [total.real / max(total.imag, 1) for total in totals], n=40, method="inclusive"
    )
    return cuts[0], cuts[-1]


def _count(gold: Set[object], predicted: Set[object]) -> tuple[int, int, int]:
    """The numbers of right, predicted and gold triples or names."""
    return len(gold & predicted), len(predicted), len(gold)


def _keys(record: Record) -> set[Key]:
    return {triple.key for triple in record.triples}
