"""Texts to arrays of token ids and character offsets, in memory that follows the tokens."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from .capitals import CASE_STEP, case_of
from .characters import CharacterTable, code_points
from .word_cache import Encoded, WordCache, reads_words_apart

# Given a text whole, a tokenizer takes about 600 bytes a character.
_PIECE = 32768
_CONTEXT = 256
"""Characters read on either side of a piece. Words are tokenised apart, so this only has to outreach one."""

_OTHER, _SPACE, _ACCENT, _CAPITAL = range(1, 5)
_KINDS = CharacterTable(
    lambda one: (
        _SPACE * one.isspace()
        or _ACCENT * bool(unicodedata.combining(one))
        or _CAPITAL * (one != one.lower())
        or _OTHER
    )
)


class Tokens(NamedTuple):
    """Several texts' tokens end to end, without special ones."""

    ids: np.ndarray
    spans: np.ndarray
    """`[tokens, 2]`: each token's characters, without white space and with the accents that were stripped.

    A token of nothing but white space starts after it ends.
    """
    offsets: np.ndarray
    """Text `t` has the tokens `offsets[t]:offsets[t + 1]`."""


class TokenReader:
    """Runs a tokenizer. With `capitals`, ids carry their tokens' cases."""

    def __init__(self, tokenizer: Tokenizer, *, capitals: bool = False) -> None:
        # "[SEP]" in a user's text is text. This setting is not part of a saved tokenizer.
        tokenizer.encode_special_tokens = True
        self._tokenizer, self._capitals = tokenizer, capitals
        self._cache = WordCache(tokenizer, self._encode) if reads_words_apart(tokenizer) else None

    def __call__(self, texts: Sequence[str]) -> Tokens:
        tokens, counts = zip(*self._parts(texts), strict=True)
        joined = np.concatenate(tokens)
        return Tokens(joined[:, 0], joined[:, 1:], np.concatenate([[0], *counts]).cumsum())

    def _parts(self, texts: Sequence[str]) -> Iterator[Encoded]:
        first = size = 0
        for index, text in enumerate(texts):
            size += len(text)
            if len(text) > _PIECE or not text[:1].isprintable():
                yield self._read(texts[first:index])
                tokens = np.concatenate([self._piece(text, at) for at in range(0, len(text) + 1, _PIECE)])
                yield tokens, np.array([len(tokens)])
                first, size = index + 1, 0
            elif size > _PIECE:
                yield self._read(texts[first : index + 1])
                first, size = index + 1, 0
        yield self._read(texts[first:])

    def _piece(self, text: str, first: int) -> np.ndarray:
        """The tokens that end in the piece at `first`. Their starts may lie far back, in white space."""
        start, end = max(first - _CONTEXT, 0), min(first + _PIECE + _CONTEXT, len(text))
        # XLM-R's offsets are all off if a control character that the normalizer deletes comes first.
        normalize = getattr(self._tokenizer.normalizer, "normalize_str", str)
        while (
            start < end and not text[start].isprintable() and normalize(text[start] + "a") == normalize("a")
        ):
            start += 1
        tokens, _ = (self._cache or self._encode)([text[start:end]])
        tokens = tokens[(first <= start + tokens[:, 2]) & (start + tokens[:, 2] < first + _PIECE)]
        self._finish([text[start:end]], tokens, np.array([len(tokens)]))
        tokens[:, 1:] += start
        return tokens

    def _read(self, texts: Sequence[str]) -> Encoded:
        encoded = (self._cache or self._encode)(texts)
        self._finish(texts, *encoded)
        return encoded

    def _encode(self, texts: Sequence[str]) -> Encoded:
        encodings = self._tokenizer.encode_batch(texts, add_special_tokens=False)
        counts = np.fromiter(map(len, encodings), np.int64)
        ids = np.fromiter(chain.from_iterable(one.ids for one in encodings), np.int32)
        spans = np.fromiter(
            chain.from_iterable(chain.from_iterable(one.offsets for one in encodings)), np.int32
        )
        return np.column_stack([ids, spans.reshape(-1, 2)]), counts

    def _finish(self, texts: Sequence[str], tokens: np.ndarray, counts: np.ndarray) -> None:
        """Tidy the tokens' spans, and mark their cases."""
        joined = "\0".join([*texts, ""])
        kinds = _KINDS(code_points(joined))
        sizes = np.fromiter(map(len, texts), np.int64) + 1
        shifts = (sizes.cumsum() - sizes).repeat(counts)
        starts, ends = tokens[:, 1] + shifts, tokens[:, 2] + shifts
        if self._capitals:
            seen = np.append(0, (kinds == _CAPITAL).cumsum())
            cased = (seen[ends] > seen[starts]).nonzero()[0]
            words = map(joined.__getitem__, map(slice, starts[cased].tolist(), ends[cased].tolist()))
            tokens[cased, 0] += CASE_STEP * np.fromiter(map(case_of, words), np.int32)
        if ((kinds[starts] == _SPACE) | (kinds[ends - 1] == _SPACE) | (kinds[ends] == _ACCENT)).any():
            visible, bases = np.flatnonzero(kinds != _SPACE), np.flatnonzero(kinds != _ACCENT)
            ends = np.append(0, visible + 1)[visible.searchsorted(ends)]
            tokens[:, 1] = visible[visible.searchsorted(starts)] - shifts
            tokens[:, 2] = bases[bases.searchsorted(ends)] - shifts
