"""Texts to overlapping windows of tokens, and spans of tokens back to characters."""

from __future__ import annotations

import re
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import cast

from tokenizers import Encoding, Tokenizer

from ..errors import InputError
from .capitals import with_cases
from .long_texts import LongEncoding, encode

DEFAULT_MAX_LENGTH = 256
_MIN_LENGTH = 8
# CMeIE writes a passage's topic as "痛风@...", so models trained on it know this form.
_TITLE_MARK = "@"
_TITLE_END = re.compile(rf"{_TITLE_MARK}|\r\n?|\n")


@dataclass(frozen=True, slots=True)
class Heading:
    """The title that opens each of a text's windows."""

    title: int = 0
    """How many of the text's first tokens are the title."""
    size: int = 0
    """How many of a window's tokens it takes, with the mark that follows it."""
    body: int = 0
    """The text's first token after the title and its mark."""


_NO_HEADING = Heading()


@dataclass(frozen=True, slots=True)
class Window:
    """A run of one text's tokens that fits the encoder. Special tokens are not counted in it."""

    text_index: int
    text: str
    encoding: Encoding | LongEncoding
    """The whole text's tokens."""
    heading: Heading
    first: int
    """The text's token that follows the heading."""
    ids: array[int]

    def holds(self, start: int, end: int) -> bool:
        """Whether this window's tokens `start` to `end` lie clear of its cuts, which may halve an entity."""
        cut_before = self.first > self.heading.body
        cut_after = self._in_text(len(self.ids)) < len(self.encoding)
        in_body = self.heading.size + cut_before <= start and end < len(self.ids) - cut_after
        return in_body or end < self.heading.title

    def locate(self, start: int, end: int) -> tuple[int, int] | None:
        """Where this window holds the text's tokens `start` to `end`, if it does."""
        if end < self.heading.title:
            return start, end
        shift = self.heading.size - self.first
        return (
            (start + shift, end + shift)
            if start >= self.first and self.holds(start + shift, end + shift)
            else None
        )

    def characters(self, start: int, end: int) -> tuple[int, int]:
        """The range of the text that a span which this window holds covers."""
        offsets = cast("Callable[[int], tuple[int, int]]", self.encoding.token_to_chars)
        return tidy_range(self.text, offsets(self._in_text(start))[0], offsets(self._in_text(end))[1])

    def _in_text(self, token: int) -> int:
        return token if token < self.heading.title else token - self.heading.size + self.first


def tidy_range(text: str, start: int, end: int) -> tuple[int, int]:
    """Leave out white space at either end, and take in the accents that a tokenizer stripped."""
    while start < end and text[start].isspace():
        start += 1
    while start < end and text[end - 1].isspace():
        end -= 1
    while start < end < len(text) and unicodedata.combining(text[end]):
        end += 1
    return start, end


class Windower:
    """Cuts texts into windows of at most `max_length` tokens, special tokens included.

    Neighbours overlap by half, so two entities share a window whenever they and the tokens between them
    are under half of one. With `titles`, what precedes a text's first `@` or line break opens each of its
    windows, unless it would fill more than a quarter of one. With `capitals`, ids carry their tokens' cases.
    """

    def __init__(
        self, tokenizer: Tokenizer, max_length: int, *, titles: bool = False, capitals: bool = False
    ) -> None:
        if max_length < _MIN_LENGTH:
            raise InputError(f"max length must be at least {_MIN_LENGTH}, not {max_length}")
        self.tokenizer, self.titles, self.capitals = tokenizer, titles, capitals
        # "[SEP]" in a user's text is text. This setting is not part of a saved tokenizer.
        tokenizer.encode_special_tokens = True
        probe = tokenizer.encode(_TITLE_MARK)
        content = [index for index, sequence in enumerate(probe.sequence_ids) if sequence is not None]
        self.prefix: list[int] = probe.ids[: content[0]]
        self.suffix: list[int] = probe.ids[content[-1] + 1 :]
        self._mark: list[int] = probe.ids[content[0] : content[-1] + 1]
        unknown_ids = (tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>"))
        self.unknown_id = next((id_ for id_ in unknown_ids if id_ is not None), None)
        self.size = max_length - len(self.prefix) - len(self.suffix)

    def cut(self, texts: Sequence[str]) -> list[list[Window]]:
        """Each text's windows, in order. A text without tokens has none."""
        encodings = encode(self.tokenizer, texts)
        return [self._cut_one(index, texts[index], encoding) for index, encoding in enumerate(encodings)]

    def _cut_one(self, index: int, text: str, encoding: Encoding | LongEncoding) -> list[Window]:
        ids = array("I", with_cases(text, encoding.ids, encoding.offsets) if self.capitals else encoding.ids)
        heading = self._heading(text, encoding) if self.titles else _NO_HEADING
        opening = ids[: heading.title] + array("I", self._mark if heading.size else ())
        size = self.size - heading.size
        last = max(len(ids) - size, heading.body)
        firsts = [*range(heading.body, last, size // 2), last] if ids else []
        return [Window(index, text, encoding, heading, at, opening + ids[at : at + size]) for at in firsts]

    def _heading(self, text: str, encoding: Encoding | LongEncoding) -> Heading:
        if found := _TITLE_END.search(text, len(text) - len(text.lstrip())):
            starts = [start for start, _ in islice(encoding.offsets, self.size)]
            title, body = bisect_left(starts, found.start()), bisect_left(starts, found.end())
            if 0 < title <= self.size // 4:
                return Heading(title, title + len(self._mark), body)
        return _NO_HEADING
