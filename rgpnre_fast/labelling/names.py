"""Finding a name in a text that may spell it in another case or width."""

from ..formats.graph.spelling import plain_width
from ..text.lines import unwrap
from ..text.mentions import is_edge


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        self[code] = " " if chr(code).isspace() else plain_width(chr(code)).lower()[0]
        return self[code]


_FOLDING = _Folding()


def folded(text: str) -> str:
    """The text in lower case and plain width. Each character stays one, so offsets hold."""
    return text.translate(_FOLDING)


def is_whole(text: str, start: int, end: int) -> bool:
    """Whether the span is no part of a longer word or number."""
    return is_edge(text, start) and is_edge(text, end)


def spelling_in(text: str, name: str) -> str | None:
    """The name as the text spells it, if it is there as whole words. Its own spelling comes first."""
    if not (name := unwrap(name).strip()):
        return None
    for form in str, folded:
        searched, wanted, start = form(text), form(name), -1
        while (start := searched.find(wanted, start + 1)) >= 0:
            if is_whole(text, start, start + len(name)):
                return text[start : start + len(name)]
    return None
