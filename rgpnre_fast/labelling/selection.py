"""`select`: the texts most worth labelling next."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from xxhash import xxh3_64_intdigest

from ..errors import InputError
from ..formats import Labelled, iter_labelled, read_texts
from ..formats.annotation.doccano import CHECKSUM, labels_checksum
from ..formats.fields import located
from ..formats.files import Paths, files_in
from ..formats.writing import kept_fields
from ..records import Record, checked_records, refuse_bad
from ..type_checks import checked_type
from .coverage import most_covering
from .shingles import SeenTexts, shingles_of

if TYPE_CHECKING:
    from ..predict.extractor import Extractor

logger = logging.getLogger(__name__)

_CANDIDATES_FOR_EACH, _CANDIDATE_CHARACTERS = 10, 2_000_000
"""A larger collection is sampled, until there are both so many texts for each one wanted and so much text."""
_LOWEST_DOUBTED = 0.1
"""The lowest score that counts as a doubt, as a share of the model's threshold."""
DOUBT_POWER = 0.5


def select(
    texts: Paths | Iterable[Record],
    count: int,
    *,
    model: str | Path | Extractor | None = None,
    labelled: Labelled = (),
    encoding: str | None = None,
    text_field: str | None = None,
) -> list[Record]:
    """The `count` texts most worth labelling next, best first, from records or files that `predict` reads.

    The texts are varied. With `model`, those that it doubts are preferred, and each has its predictions.
    Texts that a person has labelled, among `texts` or in `labelled`, are skipped, and so are near-duplicates
    of those and of each other. So there may be fewer than `count`. Each has the `labelled_by` "select".
    """
    if checked_type("count", count, int) < 1:
        raise InputError(f"count must be above 0, not {count}")
    if isinstance(model, str | Path):
        from ..predict.extractor import Extractor

        model = Extractor.from_pretrained(model)
    labels = iter_labelled(files_in(labelled, text_field) or labelled, encoding=encoding)
    done = {record.text for record in labels if record.labelled_by in (None, "select")}
    unlabelled = []
    for record in _read(texts, encoding, text_field):
        if _has_persons_labels(record):
            done.add(record.text)
        else:
            unlabelled.append(record)

    seen, known = SeenTexts(), [shingles_of(text) for text in sorted(done)]
    for shingles in known:
        seen.add(shingles)
    # Each round of labelling gets another sample, whatever the order of the input.
    unlabelled.sort(key=lambda record: xxh3_64_intdigest(record.text.encode(), len(done)))
    sample = list(_candidates((record for record in unlabelled if record.text not in done), seen, count))
    if len(sample) < count:
        logger.warning(
            f"Only {len(sample):,} texts are left that are not labelled, empty or near-duplicates."
        )
    if not sample:
        return []
    records, wordings = zip(*sample, strict=True)
    weights = np.ones(len(records)) if model is None else _doubts(records, model)
    chosen = [records[index] for index in most_covering(wordings, weights, known, count)]
    return [replace(one, labelled_by="select") for one in (model.stream(chosen) if model else chosen)]


def _read(texts: Paths | Iterable[Record], encoding: str | None, text_field: str | None) -> Iterator[Record]:
    if files := files_in(texts, text_field):
        return read_texts(files, encoding=encoding)
    return refuse_bad(checked_records(cast(Iterable[Record], texts)))


def _has_persons_labels(record: Record) -> bool:
    """Whether a text came with a label that is no prediction. An empty list often means none yet."""
    if record.labelled_by:
        return False
    if record.triples or not record.fields:
        return any(triple.score == 1 for triple in record.triples)
    fields, kept = record.fields, kept_fields(record)
    labels = [label for name in fields if name not in kept for label in fields[name]]
    if labels and CHECKSUM in fields:  # A row for doccano has no scores, but shows whether it was changed.
        return fields[CHECKSUM] != located(record.source, labels_checksum, dict(fields))
    if all(fields.get(column) for column in ("subject", "predicate", "object")):  # A table's row.
        labels.append(fields)
    return any(type(label) is not dict or label.get("score") in (None, "", 1, "1", "1.0") for label in labels)


def _candidates(
    records: Iterable[Record], seen: SeenTexts, count: int
) -> Iterator[tuple[Record, np.ndarray]]:
    """The first records that are new, without any labels and with their shingles, until there are enough."""
    texts, characters, previous = 0, 0, None
    for record in records:
        if record.text != previous and seen.add(shingles := shingles_of(record.text)):
            yield Record(record.text, fields=kept_fields(record), source=record.source), shingles
            texts, characters = texts + 1, characters + len(record.text)
            if texts >= _CANDIDATES_FOR_EACH * count and characters >= _CANDIDATE_CHARACTERS:
                return
        previous = record.text


def _doubts(records: Iterable[Record], model: Extractor) -> np.ndarray:
    """A weight for each text, which grows with its triples that score near the model's threshold."""
    # A model that has seen few labels may have a threshold of 0.01, so 0.5 is no measure of doubt.
    threshold = min(max(model.threshold, 0.001), 0.999)

    def doubt(score: float) -> float:
        """1 at the threshold, and less as the odds get further from the threshold's."""
        above, below = score * (1 - threshold), (1 - score) * threshold
        return 4 * above * below / (above + below) ** 2

    results = model.stream(records, threshold=threshold * _LOWEST_DOUBTED, entities=False)
    doubts = [sum(doubt(triple.score) for triple in result.triples) for result in results]
    return (1 + np.array(doubts)) ** DOUBT_POWER
