"""The line breaks of hard-wrapped text, and what each one stands for."""

from __future__ import annotations

import re

Span = tuple[int, int]

WRAP = re.compile(r"(?<![^\S\r\n])[^\S\r\n]*[\r\n][\s>]*")
"""A line break, with the white space around it and the next line's quotation marks."""
UNSPACED = re.compile("[\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")


def wrap_replacement(text: str, start: int, end: int) -> str:
    """What the line break `text[start:end]` stands for: a space, or nothing in Chinese or after a hyphen."""
    around = text[max(start - 1, 0) : start] + text[end : end + 1]
    if unspaced := len(UNSPACED.findall(around)):
        # Between Chinese and Latin, a space that the wrapper left was the writer's.
        return " " * (unspaced == 1 and text[start:end].count(" ") == 1)
    after_hyphen = (
        start > 1 and text[start - 1 : start + 1] in ("-\n", "-\r") and not text[start - 2].isspace()
    )
    return "" if after_hyphen else " "


def unwrap(text: str) -> str:
    if "\n" not in text and "\r" not in text:
        return text
    return WRAP.sub(lambda found: wrap_replacement(text, *found.span()), text)


def columns(text: str) -> int:
    """About how wide the text is on a terminal, which also compares Chinese and English by content."""
    return (len(text) + len(text.encode(errors="replace"))) // 2
