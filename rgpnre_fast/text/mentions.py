"""Finding a record's labelled entities among the tokens of its passages."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..records import Entity, PartialRecord, Record
from .lines import Span, unwrap
from .windows import Window

_INSIDE_NUMBER = re.compile(r"(?<=\d)(?:\d|\.\d|,\d{3})|(?<=\d\.)\d|(?<=\d,)\d{3}")


class Mention(NamedTuple):
    window: int
    """The index of the first window of the mention's passage."""
    tokens: Span
    characters: Span
    """`tokens` and `characters` count from the passage's start."""
    is_whole: bool
    """Whether the mention is no part of a longer word or number."""


class LabelMentions:
    def __init__(self, record: Record, windows: Sequence[Window]) -> None:
        self.text, self._windows = record.text, windows
        self.entities = {
            *(entity for triple in record.triples for entity in (triple.subject, triple.object)),
            *(record.entities or ()),
        }
        false_triples = record.false_triples if isinstance(record, PartialRecord) else ()
        entities = self.entities.union(*((one.subject, one.object) for one in false_triples))
        # One pass for each length of name, where a search for each name would be quadratic in a document.
        self._names = {self._key(entity) for entity in entities if entity.start is None}
        self._initials = {name[:1] for name in self._names if isinstance(name, str)}
        self._lengths = {len(name) for name in self._names}
        self._ends: dict[int, set[int]] = defaultdict(set)
        for start, end in (self._key(one) for one in entities if one.start is not None):
            self._ends[start].add(end)
        self._found: dict[str | Span, list[Mention]] = defaultdict(list)
        self._firsts: dict[int, list[int]] = {}
        index = 0
        for _, group in itertools.groupby(windows if entities else (), lambda window: window.passage):
            self._firsts[index] = [window.first for window in group]
            self._search(index)
            index += len(self._firsts[index])
        self._by_window: dict[Entity, dict[int, list[Span]]] = {}

    def of(self, entity: Entity) -> list[Mention]:
        """The entity's mentions. Whole words and numbers win, so India is not found in Indian."""
        found = self._found[self._key(entity)]
        return [mention for mention in found if mention.is_whole] or found

    def by_window(self, entity: Entity) -> dict[int, list[Span]]:
        """For each window that holds a mention, the mentions' spans within it."""
        if entity not in self._by_window:
            found = defaultdict(list)
            for passage, tokens, *_ in self.of(entity):
                for index in self._windows_near(passage, *tokens):
                    if span := self._windows[passage + index].locate(*tokens):
                        found[passage + index].append(span)
            self._by_window[entity] = found
        return self._by_window[entity]

    def _windows_near(self, passage: int, start: int, end: int) -> range:
        window, firsts = self._windows[passage], self._firsts[passage]
        if end < window.opening:
            return range(len(firsts))
        return range(bisect_left(firsts, end - len(window.ids)), bisect_right(firsts, start))

    def _key(self, entity: Entity) -> Any:
        """The entity's range of the document if it has one, and otherwise its name."""
        if entity.start is not None and entity.end is not None:
            return _tidy_range(self.text, entity.start, entity.end)
        return entity.name.strip()

    def _search(self, index: int) -> None:
        passage = self._windows[index].passage
        text = passage.text
        token_starting: dict[int, int] = {}
        token_ending: dict[int, int] = {}
        for token, (start, end) in enumerate(self._windows[index].spans.tolist()):
            if start < end:
                # One character can be several tokens: a span takes them all.
                token_starting.setdefault(start, token)
                token_ending[end] = token

        def add(key: str | Span, start: int, end: int) -> None:
            if end in token_ending and passage.place(start, end):
                tokens = token_starting[start], token_ending[end]
                self._found[key].append(
                    Mention(index, tokens, (start, end), is_edge(text, start) and is_edge(text, end))
                )

        for start in token_starting:
            for length in self._lengths if text[start] in self._initials else ():
                if (name := text[start : start + length]) in self._names:
                    add(name, start, start + length)
            if self._ends and (placed := passage.place(start, start + 1)):
                for end in self._ends.get(placed[0], ()):
                    # A passage lacks the document's hard wraps, unless it is all of it.
                    for name in {whole := self.text[placed[0] : end], unwrap(whole)}:
                        if passage.place(start, start + len(name)) == (placed[0], end):
                            add((placed[0], end), start, start + len(name))


def _tidy_range(text: str, start: int, end: int) -> Span:
    """A label's range as tokens cover it: without white space at either end, and with its last accents."""
    label = text[start:end]
    start, end = end - len(label.lstrip()), start + len(label.rstrip())
    while start < end < len(text) and unicodedata.combining(text[end]):
        end += 1
    return start, end


def is_edge(text: str, offset: int) -> bool:
    pair = text[offset - 1 : offset + 1] if offset else ""
    if len(pair) == 2 and all(map(_is_spelled, pair)):
        return False
    return not _INSIDE_NUMBER.match(text, offset)


@functools.cache
def _is_spelled(character: str) -> bool:
    """Whether the character is a letter of a script that puts spaces between words, unlike Han or kana."""
    return character.isalpha() and character < "\u2e80"
