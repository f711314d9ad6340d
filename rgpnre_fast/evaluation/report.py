"""`evaluate --report`: one offline page with the scores, the precision-recall curve and the errors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, TextIO

from ..formats.marking import Mark, cut_into_pieces
from ..formats.page import MAX_TEXTS
from ..formats.rendering import render
from ..formats.replacing.destination import Destination, output_path
from ..formats.writers import check_page_name
from ..formats.writing import entities_of, source_id
from ..records import Entity, Record, Triple
from .metrics import Evaluation, f1_interval
from .pairing import pair_records
from .run import Comparison
from .thresholds import Curve


@contextmanager
def claim_report(
    name: str, inputs: Sequence[str | None], model: str | None, overwrite: bool
) -> Iterator[Destination]:
    """The report's destination, checked before any work and kept from other writers."""
    path, read = output_path(name), list(filter(None, inputs))
    destination = Destination([path], inputs=read, model=model, option="--report", overwrite=overwrite)
    with destination.locked():
        destination.check()
        if not overwrite:
            check_page_name(path)
        yield destination


def write_report(comparison: Comparison, result: Evaluation, file: TextIO) -> None:
    gold, threshold, floor = comparison.gold, comparison.threshold, comparison.floor
    pairs = pair_records(gold, comparison.candidates)
    curve = Curve(pairs)
    best, best_f1 = curve.best_threshold(floor=floor)
    operating = curve.at(floor if threshold is None else threshold)
    judged = [_judge(labels, candidates, threshold) for labels, candidates in pairs]
    wrong = [index for index, rows in enumerate(judged) if any(row.verdict != "right" for row in rows)]
    render(
        "report.html",
        file,
        result=result,
        interval=f1_interval(gold, comparison.predicted),
        threshold=threshold,
        points=curve.points(floor, operating.threshold, best) if curve.has_scores else [],
        operating=operating,
        best=curve.at(best),
        best_f1=best_f1,
        verdicts=[row.verdict for rows in judged for row in rows],
        wrong=len(wrong),
        limit=MAX_TEXTS,
        cards=(_card(index + 1, *pairs[index], judged[index]) for index in islice(wrong, MAX_TEXTS)),
    )


class _Row(NamedTuple):
    verdict: str
    triple: Triple
    score: float | None
    """The model's score. A missed triple has one only if it was found below the threshold."""


def _judge(labels: Record, candidates: Record, threshold: float | None) -> list[_Row]:
    wanted, scored = labels.best_by_key(), candidates.best_by_key()
    found = scored if threshold is None else candidates.above(threshold).best_by_key()
    missed = [
        _Row("missed", triple, scored[key].score if key in scored else None)
        for key, triple in wanted.items()
        if key not in found
    ]
    kept = [
        _Row("right" if key in wanted else "false", one, one.score) for key, one in reversed(found.items())
    ]
    return missed + sorted(kept, key=lambda row: row.verdict)


def _card(number: int, labels: Record, candidates: Record, rows: Sequence[_Row]) -> dict[str, Any]:
    placed = {entity.text: entity.start for entity in entities_of(candidates) if entity.start is not None}

    def mark(entity: Entity, verdict: str) -> Mark | None:
        start = _start(entity, labels.text, placed)
        return None if start < 0 else Mark(start, entity.end or start + len(entity.text), verdict, "")

    marked = [
        (row, mark(row.triple.subject, row.verdict), mark(row.triple.object, row.verdict)) for row in rows
    ]
    errors = [
        one for _, subject, object_ in marked for one in (subject, object_) if one and one.colour != "right"
    ]
    return {"id": source_id(labels, number), "pieces": cut_into_pieces(labels.text, errors), "rows": marked}


def _start(entity: Entity, text: str, placed: dict[str, int]) -> int:
    """An entity's start: its own, else where the model found its text, else its first mention, or -1."""
    if entity.start is not None:
        return entity.start
    return placed[entity.text] if entity.text in placed else text.find(entity.text)
