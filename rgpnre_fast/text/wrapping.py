"""Telling a line break that was made to fit a width from one that the writer meant.

Each function judges the break before `lines[index]`, in a paragraph that opens at `lines[first]`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from .lines import columns
from .sentences import ends_a_sentence

_FIELD = re.compile(r"[^\s，。,.:：]{1,8}：|[A-Z][\w /]{1,24}: |[^|]+ \| |【")
_FIRST_WORD = re.compile(r"[!-~\xa1-\u2e7f]+")
_RAGGED = 0.8
"""The least share of the longest line that a full one has, as a proportional font leaves them uneven."""
_WIDEST_WRAP = 160
_NARROWEST_WRAP = 30
"""In lines of fewer columns than this, only punctuation shows a wrap."""
_INSIDE_PROSE = re.compile("[，。；@]")
_LINES_IN_A_SENTENCE = 12


def is_wrap(lines: Sequence[str], first: int, index: int) -> bool:
    before, after = lines[index - 1], lines[index]
    is_wrapped, is_wide = index > first + 1, columns(before) >= _NARROWEST_WRAP
    if before.endswith((",", "，", "、")):
        return True
    if len(before) > _WIDEST_WRAP or (not is_wrapped and _FIELD.match(before) and _FIELD.match(after)):
        return False
    if ends_a_sentence(before):
        # Lines that are each a sentence are no paragraph, however even they are.
        is_wrapped |= index + 1 < len(lines) and not ends_a_sentence(after) and _are_even(before, after)
        return is_wrapped and not _FIELD.match(after) and _is_full(lines, first, index)
    is_prose = bool(_INSIDE_PROSE.search(before))
    rest = lines[index : index + _LINES_IN_A_SENTENCE]
    if not any(line[-1] == "." or ends_a_sentence(line) for line in rest):
        goes_on = is_wrapped or after[0].islower() or (index + 1 < len(lines) and _are_even(before, after))
        return is_wide and (goes_on or is_prose) and _is_full(lines, first, index, _RAGGED)
    # A wrapper that breaks only at spaces leaves Chinese lines of any length.
    return (
        _is_full(lines, first, index, _RAGGED)
        or (is_wide and after[0].islower())
        or ((is_wrapped or is_prose) and after[0] >= "\u2e80" and not _FIELD.match(after))
    )


def is_wrap_before_marker(lines: Sequence[str], first: int, index: int) -> bool:
    """In the middle of a wrapped sentence, what looks like a bullet or a heading's mark is not one."""
    before, after = lines[index - 1], lines[index]
    return (
        (index > first + 1 or _are_even(before, after) or (after[0] == "#" and after.endswith("。")))
        and columns(before) >= _NARROWEST_WRAP
        and not (ends_a_sentence(before) or before.endswith((":", "：")))
        and _is_full(lines, first, index)
    )


def opens_wrapped_lines(lines: Sequence[str], index: int) -> bool:
    """Whether the line is as wide as an unfinished one after it, which a heading hardly ever is."""
    line, after = lines[index], lines[min(index + 1, len(lines) - 1)]
    is_wide = columns(line) >= _NARROWEST_WRAP and index + 2 < len(lines) and after[0] != "#"
    return is_wide and _are_even(line, after) and not ends_a_sentence(after)


def _is_full(lines: Sequence[str], first: int, index: int, share: float = 1) -> bool:
    """Whether the next word would have made the line longer than `share` of its longest neighbour."""
    word = _FIRST_WORD.match(lines[index]) or lines[index]
    longer, near = f"{lines[index - 1]} {word[0]}", lines[max(index - 3, first) : index + 2]
    # Some wrappers count characters, and others columns.
    return any(width(longer) > share * max(map(width, near)) for width in (len, columns))


def _are_even(before: str, after: str) -> bool:
    return any(abs(width(before) - width(after)) <= 1 for width in (len, columns))
