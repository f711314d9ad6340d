"""The training and dev records, and the checks on them that come before any model is loaded."""

import hashlib
import logging
import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..formats import Labelled, read_labelled, read_schema
from ..formats.files import files_in
from ..records import Record, fully_labelled, refuse_partial
from ..schema import Relation
from .automatic_labels import fit_to_score, worth_learning
from .schema_types import settle_schema, with_schema_types

logger = logging.getLogger(__name__)

DEV_SHARE = 0.1
CORRECTED_DEV_SHARE = 0.25
"""The share of a person's texts that is set aside, where automatic labels add to the rest."""
MAX_DEV_TEXTS = 2000
MAX_RELATIONS = 4096


def fingerprint_of(parts: Iterable[bytes]) -> str:
    """A short digest, by which a resumed run knows that an input is unchanged."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]


class Corpus(NamedTuple):
    train: Sequence[Record]
    dev: Sequence[Record]
    schema: tuple[Relation, ...]

    def fingerprint(self) -> str:
        parts = (self.schema, *self.train, None, *self.dev)
        # Stored checkpoints were fingerprinted without this field.
        shown = (repr(part).replace(", negated=False)", ")") for part in parts)
        makers = (
            f"{at}{one.labelled_by}" for at, one in enumerate((*self.train, *self.dev)) if one.labelled_by
        )
        return fingerprint_of(part.encode() for part in chain(shown, makers))

    def entity_fingerprint(self) -> str:
        return fingerprint_of(repr(record.entities).encode() for record in (*self.train, *self.dev))

    def without_entities(self) -> "Corpus":
        train, dev = ([replace(one, entities=None) for one in some] for some in (self.train, self.dev))
        return Corpus(train, dev, self.schema)


def load_corpus(
    data: Labelled,
    dev: Labelled | None = None,
    schema: str | Path | None = None,
    *,
    known: Sequence[Relation] = (),
    encoding: str | None = None,
    seed: int = 0,
) -> Corpus:
    """Read the labels and settle their schema. `known` is that of the model that training starts from."""
    scored = [] if dev is None else list(refuse_partial(_labelled(dev, encoding)))
    records = _labelled(data, encoding, scored)
    relations = settle_schema(
        records, None if schema is None else read_schema(schema, encoding=encoding), known
    )
    if len(relations) > MAX_RELATIONS:
        raise InputError(f"{_name(data)}: has {len(relations)} relations, and the limit is {MAX_RELATIONS}")
    records = with_schema_types(records, relations)
    if dev is not None:
        return Corpus(records, scored, relations)
    return Corpus(*_split_off_dev(records, seed, _name(data)), relations)


def _name(data: Labelled) -> str:
    return str(files_in(data) or "the data")


def _labelled(data: Labelled, encoding: str | None, dev: Sequence[Record] = ()) -> Sequence[Record]:
    records = read_labelled(data, encoding=encoding)
    if not any(record.triples for record in records):
        raise InputError(f"{_name(data)}: none of its {len(records)} texts has a triple")
    if not (kept := worth_learning(records, dev)):
        raise InputError(f"{_name(data)}: has only dev texts, so none is left to learn from")
    return kept


def _split_off_dev(records: Sequence[Record], seed: int, name: str) -> tuple[list[Record], list[Record]]:
    """Training and dev records. No text is on both sides, and each has a fully labelled triple."""
    complete = fully_labelled(records)
    if not complete:
        raise InputError(
            f"{name}: every text is only partly labelled, as those of a checked table are, so none can "
            "score the model; train on it together with a fully labelled file, or give one with --dev"
        )
    candidates = fit_to_score(complete)
    share = DEV_SHARE if len(candidates) == len(complete) else CORRECTED_DEV_SHARE
    texts = list(dict.fromkeys(record.text for record in candidates))
    random.Random(seed).shuffle(texts)
    with_triples = {record.text for record in candidates if record.triples}
    if len(with_triples) < 2:
        raise InputError(f"{name}: has too few labelled texts to set some aside; give a dev file with --dev")
    for_dev, for_training, *_ = (text for text in texts if text in with_triples)
    others = [text for text in texts if text not in (for_dev, for_training)]
    aside = {for_dev, *others[: max(min(round(len(texts) * share), MAX_DEV_TEXTS) - 1, 0)]}
    dev = [record for record in candidates if record.text in aside]
    logger.info(
        f"No dev file was given, so {len(dev)} of the {len(records)} texts are set aside as dev texts."
    )
    return [record for record in records if record.text not in aside], dev
