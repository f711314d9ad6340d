"""How much of the labelled data a tokenizer and a window size let a model learn."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..records import Record
from .alignment import Alignment, LostTriple
from .windows import Windower

logger = logging.getLogger(__name__)

_MANY_UNKNOWN = 0.05
_LOST_SHOWN = 5


@dataclass(frozen=True)
class Coverage:
    texts: int
    triples: int
    """The triples that are distinct within their text, as scoring counts them."""
    windows: int
    unknown_token_rate: float
    reachable_f1: float
    """The F1 of a model that returns every triple within its reach."""
    lost: list[LostTriple]

    def log(self) -> None:
        logger.info(
            f"{self.texts} texts in {self.windows} windows, {self.triples} triples, "
            f"{self.unknown_token_rate:.1%} unknown tokens, reachable F1 {self.reachable_f1:.4f}."
        )
        for lost in self.lost[:_LOST_SHOWN]:
            logger.warning(_describe(lost))
        if len(self.lost) > _LOST_SHOWN:
            logger.warning(
                f"{len(self.lost)} triples in all are out of reach; `rgpnre-fast inspect` lists them."
            )
        self.warn_of_unknown_tokens()

    def warn_of_unknown_tokens(self) -> None:
        if self.unknown_token_rate > _MANY_UNKNOWN:
            logger.warning(
                f"{self.unknown_token_rate:.0%} of the tokens are unknown to this encoder, so it will learn "
                "little. Choose an --encoder for the data's language, such as google-bert/bert-base-chinese "
                "for Chinese, or FacebookAI/xlm-roberta-base for most others."
            )


def _describe(lost: LostTriple) -> str:
    return f"{lost.record.source or lost.record.text[:30]}: {lost.triple.key} is out of reach: {lost.reason}"


def measure_coverage(parts: Iterable[tuple[Sequence[Record], Alignment]], windower: Windower) -> Coverage:
    """The coverage of `parts`, which are any number of lists of records, each with its alignment."""
    texts = triples = windows = unknown = tokens = 0
    lost: list[LostTriple] = []
    for records, alignment in parts:
        texts += len(records)
        triples += sum(len({triple.key for triple in record.triples}) for record in records)
        windows += len(alignment.examples)
        ids = np.frombuffer(b"".join(example.window.ids for example in alignment.examples), np.int32)
        unknown, tokens = unknown + windower.count_unknown(ids), tokens + len(ids)
        lost += alignment.lost
    reachable = triples - len(lost)
    reachable_f1 = 2 * reachable / max(reachable + triples, 1)
    return Coverage(texts, triples, windows, unknown / max(tokens, 1), reachable_f1, lost)
