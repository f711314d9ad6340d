"""Marked spans and the labels of relations, as every annotation tool's format has them."""

import logging
import reprlib
from collections.abc import Iterable

from ...records import Entity, Triple
from ..fields import check_span, filled
from .offsets import Counting, in_code_points

logger = logging.getLogger(__name__)

NEGATED_SUFFIX = " (negated)"
"""The end of a negated relation's label. doccano and Label Studio give a relation nothing but labels."""
UNTYPED = "entity"
"""The label of an entity without a type, as doccano and Label Studio need one on every span."""


def relation_label(triple: Triple) -> str:
    return triple.predicate + NEGATED_SUFFIX if triple.negated else triple.predicate


def labelled_triple(subject: Entity, label: str, object_: Entity) -> Triple:
    predicate = label.removesuffix(NEGATED_SUFFIX)
    return Triple(subject, predicate, object_, negated=predicate != label)


def marked_entity(text: str, start: int, end: int, type_: str | None, where: str) -> Entity | None:
    """The marked span, if any is left without the white space that a mouse selection picks up at its ends."""
    check_span(start, end, len(text), "characters")
    marked = text[start:end]
    if not (name := marked.strip()):
        logger.warning(
            "%s: the span [%d, %d) is blank, so it is left out with any relations", where, start, end
        )
        return None
    start += len(marked) - len(marked.lstrip())
    return Entity(name, start, start + len(name), type_ or None)


def named_entity(
    text: str, name: str, span: tuple[int, int], type_: str | None, ways: Iterable[Counting], where: str
) -> Entity | None:
    """A span that comes with its own text, which tells how its offsets are counted."""
    for way in ways:
        if (found := in_code_points(way, *span)) and is_spelling(name, text[slice(*found)]):
            return marked_entity(text, *found, type_, where)
    logger.warning(
        "%s: %s is not at its offsets [%d, %d); ignoring the offsets", where, reprlib.repr(name), *span
    )
    return Entity(filled(name, "a span's text").strip(), type=type_ or None)


def is_spelling(name: str, marked: str) -> bool:
    """Whether a span's own text is what was marked. A line break may be spelled as a backslash and an n."""
    return name in (marked, marked.replace("\n", "\\n"), marked.replace("\r\n", "\n"))
