"""A cache in front of a BERT tokenizer, which is asked once for each character and each word."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from tokenizers import Tokenizer, normalizers, pre_tokenizers

from .characters import CharacterTable, code_points

Encoded = tuple[np.ndarray, np.ndarray]
"""int32 `[tokens, 3]` of id, start and end, and how many of those each text has."""

_IN_WORD, _GAP = -1, -2
_MOST_WORDS, _LONGEST_WORD = 100_000, 32
_BYTES_A_TOKEN = 12
"""A word is remembered as the bytes of its rows of `Encoded`."""


def reads_words_apart(tokenizer: Tokenizer) -> bool:
    """Whether no token depends on what lies beyond a space, a punctuation mark or a Han character."""
    steps: Any = tokenizer.pre_tokenizer
    return (
        isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
        and type(tokenizer.pre_tokenizer) is pre_tokenizers.Sequence
        and type(steps[0]) is pre_tokenizers.BertPreTokenizer
        and {type(step) for step in list(steps)[1:]} == {pre_tokenizers.Split}
        and all(token.special for token in tokenizer.get_added_tokens_decoder().values())
    )


class WordCache:
    """A cached `encode`, for a tokenizer that `reads_words_apart`."""

    def __init__(self, tokenizer: Tokenizer, encode: Callable[[Sequence[str]], Encoded]) -> None:
        self._tokenizer, self._encode = tokenizer, encode
        self._roles = CharacterTable(self._role)
        self._words: dict[str, bytes] = {}

    def __call__(self, texts: Sequence[str]) -> Encoded:
        joined = " ".join(["", *texts, ""])
        roles = self._roles(code_points(joined))
        in_word = roles == _IN_WORD
        edges = (in_word[1:] != in_word[:-1]).nonzero()[0] + 1
        words = self._tokens_of(list(map(joined.__getitem__, map(slice, *edges.reshape(-1, 2).T.tolist()))))
        counts = (roles > 0).astype(np.int64)
        counts[edges[::2]] = np.fromiter(map(len, words), np.int64) // _BYTES_A_TOKEN
        # Where each token's character or word starts.
        origins = np.arange(len(roles)).repeat(counts)
        tokens = np.zeros((len(origins), 3), np.int32)
        tokens[:, 0], tokens[:, 2] = roles[origins], 1
        tokens[in_word[origins]] = np.frombuffer(b"".join(words), np.int32).reshape(-1, 3)
        starts = (np.fromiter(map(len, ["", *texts]), np.int64) + 1).cumsum()
        offsets = origins.searchsorted(starts)
        by_text = offsets[1:] - offsets[:-1]
        origins -= starts[:-1].repeat(by_text)
        tokens[:, 1] += origins
        tokens[:, 2] += origins
        return tokens, by_text

    def _role(self, character: str) -> int:
        """The id of a character that is always a token of its own, or else `_GAP` or `_IN_WORD`."""
        between = self._tokenizer.normalizer.normalize_str(f"a{character}a")
        pieces = [piece for piece, _ in pre_tokenizers.BertPreTokenizer().pre_tokenize_str(between)]
        if pieces == ["a", "a"]:
            return _GAP
        ids = self._tokenizer.encode(character, add_special_tokens=False).ids
        return (
            ids[0]
            if pieces[::2] == ["a", "a"] and len(pieces) == 3 and len(ids) == 1 and ids[0]
            else _IN_WORD
        )

    def _tokens_of(self, words: list[str]) -> list[bytes]:
        # Other threads may be reading the old dictionary.
        known = self._words = self._words if len(self._words) < _MOST_WORDS else {}
        if new := list(set(words).difference(known)):
            tokens, counts = self._encode(new)
            ranges = zip(new, pairwise([0, *counts.cumsum().tolist()]), strict=True)
            found = {word: tokens[first:last].tobytes() for word, (first, last) in ranges}
            known.update({word: value for word, value in found.items() if len(word) <= _LONGEST_WORD})
            return [found[word] if word in found else known[word] for word in words]
        return list(map(known.__getitem__, words))
