"""JSON Lines, a JSON array or pretty-printed records, one record at a time."""

import json
import re
from collections.abc import Generator, Iterator
from typing import Any

from ..errors import InputError
from .json_numbers import EXACT_DECODER
from .stream import MAX_RECORD_CHARACTERS, TextStream, count_lines, too_long

MAX_NESTING = 100

# Prose may start with a bracket too, so it takes a key or a list of strings to count as JSON.
# Misquoted keys count, so that broken JSON is reported and not taken for prose.
_JSON_START = re.compile(
    r"""\s*(?:
        (?:\[\s*)? \{\s* (?: ["'“](?![^\n"'”]*["'”]\}) | \w+\s*:\s*["'] | \}[ \t]*(?:[,\]\r\n]|\Z) | \Z )
      | \[\s* "[^"\\]*(?:\\.[^"\\]*)* (?: "\s*, | "\s*\]\s*\Z | \Z )
      | \[\s* \]\s*\Z
    )""",
    re.VERBOSE,
)
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")  # Joining files leaves byte-order marks between records.
_NOT_BLANK = re.compile(r"[^ \t\ufeff]")
_LINE_END = re.compile(r"[\r\n]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_LONGEST_TOKEN = len(r"\ud83d\ude00")


Item = tuple[Any, str, InputError | None]
"""A value, which is None if it could not be parsed, its source, and its error."""


def is_json(start: str) -> bool:
    """Whether a file that starts so is meant as JSON, valid or not."""
    return _JSON_START.match(start) is not None


def read_json_values(stream: TextStream) -> Iterator[tuple[Any, str]]:
    """Each top-level value, or each item of a top-level array, with its source."""
    for value, source, error in read_json_items(stream):
        if error:
            raise error
        yield value, source


def read_json_items(stream: TextStream) -> Iterator[Item]:
    """Each record, or its error. An error is raised only if there is no telling where the next starts."""
    scanner = _Scanner(stream)
    number = 0
    while scanner.next_character():
        if not scanner.opens_array():
            number += 1
            yield scanner.take_record()
            number += yield from scanner.take_plain_lines()
            continue
        scanner.position += 1
        previous_line = scanner.line
        while scanner.next_character() not in ("]", ""):
            number += 1
            source = scanner.source if scanner.line > previous_line else f"{stream.name}, record {number}"
            previous_line = scanner.line
            yield scanner.take_value(source)
            separator = scanner.next_character()
            if separator == ",":
                scanner.position += 1
            elif separator not in ("]", ""):
                raise InputError(
                    f"{scanner.source}: not valid JSON: expected ',' or ']' after record {number}, "
                    f"found {separator!r}"
                )
        if not scanner.next_character():
            raise InputError(
                f"{scanner.source}: not valid JSON: the file ends before the array's closing ']'"
            )
        scanner.position += 1


class _Scanner:
    """A position in the stream, holding only the text that the current value needs.

    The standard decoder parses each value. Streaming parsers such as ijson cannot stand in for the rest:
    they know no line numbers, limit no record's size, and stop for good at a bad line.
    """

    def __init__(self, stream: TextStream) -> None:
        self.stream = stream
        self._decode = EXACT_DECODER.raw_decode
        self.text = ""
        self.position = 0
        self.line = 1
        self._is_plain = False  # Whether the text is free of carriage returns, damage and surrogates.
        self._record_a_line: bool | None = None  # Unknown before the first record.

    @property
    def source(self) -> str:
        return f"{self.stream.name}, line {self.line}"

    def next_character(self) -> str:
        """Move to the next character that is not white space, and return it; "" at the end."""
        if self.text.startswith("\n{", self.position):  # Nearly every call, in JSON Lines.
            self.position += 1
            self.line += 1
            return "{"
        while not (match := _NOT_SPACE.search(self.text, self.position)):
            self._advance(len(self.text))
            if not self._read_more():
                return ""
        self._advance(match.start())
        return match[0]

    def opens_array(self) -> bool:
        """Whether an array starts here. Among JSON Lines, a bracket may open a stray line of a log."""
        if self.text[self.position] != "[":
            return False
        return not self._record_a_line or is_json(self._look_ahead(_LINE_END))

    def take_record(self) -> Item:
        """A value outside any array. In JSON Lines, a line that is not valid JSON is one bad record."""
        source, line = self.source, self.line
        try:
            item = self.take_value(source)
        except InputError as error:
            broken = self._take_line()
            error = self.stream.damage(broken, source) or error
            if self._record_a_line is False or (self._record_a_line is None and broken.strip() == "{"):
                raise error from None
            return None, source, error
        self._record_a_line = self._record_a_line is not False and self.line == line
        if self.text.startswith(("\n", "\r"), self.position):
            return item
        following = self._look_ahead(_NOT_BLANK)[-1:]
        if following.strip() and not (following in '{["' and type(item[0]) in (dict, str)):
            rest = self._take_line()
            cause = InputError(f"{source}: not valid JSON: Extra data at {rest.strip()[:20]!r}")
            return item[0], source, self.stream.damage(rest, source) or cause
        return item

    def take_plain_lines(self) -> Generator[Item, None, int]:
        """A short cut through the next JSON Lines, up to any that needs care. Returns how many it took."""
        text, first, name = self.text, self.line, self.stream.name
        while self._is_plain and self._record_a_line and text.startswith("\n{", self.position):
            start = self.position + 1
            try:
                value, end = self._decode(text, start)
            except (ValueError, RecursionError):
                break
            brackets = text.count("{", start, end) + text.count("[", start, end)
            if text.find("\n", start) != end or brackets > MAX_NESTING or end - start > MAX_RECORD_CHARACTERS:
                break
            self.position, self.line = end, self.line + 1
            yield value, f"{name}, line {self.line}", None
        return self.line - first

    def take_value(self, source: str) -> Item:
        while True:
            try:
                value, end = self._decode(self.text, self.position)
            except json.JSONDecodeError as error:
                if len(self.text) - self.position > MAX_RECORD_CHARACTERS and _may_be_unfinished(error):
                    raise too_long(source) from None
                if not (_may_be_unfinished(error) and self._read_more()):
                    raise InputError(f"{source}: not valid JSON: {self._explain(error)}") from None
            except RecursionError:
                raise _too_deep(source) from None
            except ValueError:
                raise InputError(f"{source}: has a number with too many digits; quote it") from None
            else:
                written = self._advance(end)
                return (
                    value,
                    source,
                    self.stream.damage(written, source) or _value_error(value, written, source),
                )

    def _look_ahead(self, pattern: re.Pattern[str]) -> str:
        """The text from here to the pattern's first match, inclusive, or to the end."""
        while not (match := pattern.search(self.text, self.position)):
            if len(self.text) - self.position > MAX_RECORD_CHARACTERS:
                raise too_long(self.source)
            if not self._read_more():
                break
        return self.text[self.position : match.end() if match else None]

    def _take_line(self) -> str:
        """The rest of the line, without its end."""
        length = len(self._look_ahead(_LINE_END).rstrip("\r\n"))
        return self._advance(self.position + length)

    def _advance(self, end: int) -> str:
        passed = self.text[self.position : end]
        if "\n" in passed or "\r" in passed:
            self.line += count_lines(passed)
        self.position = end
        return passed

    def _read_more(self) -> bool:
        # Doubling keeps repeated parsing linear. A slow pipe pauses at a line end: do not wait there.
        parts = [self.text[self.position :]]
        added = 0
        for chunk in self.stream.chunks:
            parts.append(chunk)
            added += len(chunk)
            if added > len(parts[0]) or chunk.endswith("\n"):
                break
        if added:
            self.text, self.position = "".join(parts), 0
            self._is_plain = not (
                "\r" in self.text or self.stream.damage(self.text, "") or _has_surrogate_escape(self.text)
            )
        return added > 0

    def _explain(self, error: json.JSONDecodeError) -> str:
        line = self.line + count_lines(self.text[self.position : error.pos])
        found = "".join(self.text[error.pos : error.pos + 20].partition("\n")[:2])
        cause = error.msg.removesuffix(" at")
        place = f" on line {line}" if line > self.line else ""
        return f"{cause} at {found!r}{place}" if found else f"{cause}, but the file ends"


def _may_be_unfinished(error: json.JSONDecodeError) -> bool:
    """Whether more text could mend the error. No JSON token spans lines."""
    if error.msg.startswith("Unterminated string"):
        return True
    return len(error.doc) - error.pos <= _LONGEST_TOKEN and "\n" not in error.doc[error.pos :]


def _value_error(value: Any, written: str, source: str) -> InputError | None:
    """The error for a value that is too long, too deep or not Unicode. Quick tests on `written` pass most."""
    if len(written) > MAX_RECORD_CHARACTERS:
        return too_long(source)
    brackets = written.count("[") + written.count("{") if len(written) > 2 * MAX_NESTING else 0
    if brackets > MAX_NESTING and _nesting(value) > MAX_NESTING:
        return _too_deep(source)
    if _has_surrogate_escape(written):
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError as error:
            return InputError(
                f"{source}: has the lone surrogate {error.object[error.start]!a}, which is half a "
                "character (often an emoji that was cut in two); remove it"
            )
    return None


def _has_surrogate_escape(written: str) -> bool:
    return "\\" in written and bool(_SURROGATE_ESCAPE.search(written))


def _nesting(value: Any) -> int:
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        level = [
            child for item in containers for child in (item.values() if isinstance(item, dict) else item)
        ]
        depth += 1
    return depth


def _too_deep(source: str) -> InputError:
    return InputError(f"{source}: nested deeper than the limit of {MAX_NESTING} levels")
