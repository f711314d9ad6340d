"""brat's standoff files: each .txt with an .ann beside it."""

import logging
import os
import re
import reprlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ...records import Entity, Record, Triple
from ..documents import read_document
from ..fields import distinct, located
from ..folders import visible_files
from ..stream import TextStream
from .marks import marked_entity, named_entity
from .offsets import Counting, countings, in_code_points

logger = logging.getLogger(__name__)

_SPAN = re.compile(r"(T\S*)\s+(\S+) (\d{1,9}) ((?:\d{1,9};\d{1,9} )*)(\d{1,9})\s(.*)")
_RELATION = re.compile(r"(R\S*)\s+(\S+) (\S+):(\S+) \S+:(\S+)\s*")
_NEGATION = re.compile(r"[AM]\S*\s+(?i:negat\w*) (\S+)(?: (?i:true|yes|negat\w*))?\s*")
_NO_TRIPLES = {"E": "events", "*": "equivalences"}
_NOTES = "AMN#"


def is_brat(path: str) -> bool:
    """Whether a path of labels is a folder, an .ann file, or a .txt file with one beside it."""
    stem, suffix = os.path.splitext(path)  # noqa: PTH122  (Path's own tests can raise)
    has_labels = suffix == ".txt" and os.path.isfile(f"{stem}.ann")  # noqa: PTH113
    return suffix == ".ann" or has_labels or (path != "-" and os.path.isdir(path))  # noqa: PTH112


def read_brat(path: Path, encoding: str | None, *, keep_empty: bool) -> Iterator[Record]:
    """A record for each document. brat makes an empty .ann for one that nobody has annotated."""
    folder, files = path.parent, [path.with_suffix(".ann")]
    if os.path.isdir(path):  # noqa: PTH112
        folder, files = path, [file for file in visible_files(path) if file.suffix == ".ann"]
    if not files:
        raise InputError(f"{path}: this folder has no brat .ann files; name any other labelled files singly")
    left_out: Counter[str] = Counter()
    for file in files:
        with TextStream(file, encoding) as stream:
            lines = list(stream.lines())
        if not keep_empty and not any(map(str.strip, lines)):
            left_out["documents that nobody annotated"] += 1
            continue
        text = file.with_suffix(".txt")
        document = read_document(text, text.relative_to(folder).as_posix(), encoding)
        if document.error:
            raise InputError(document.error)
        yield _with_annotations(replace(document, source=str(file)), lines, left_out)
    if left_out:
        logger.warning("%s: left out %s", path, "; ".join(f"{what}: {n:,}" for what, n in left_out.items()))


def _with_annotations(document: Record, lines: list[str], left_out: Counter[str]) -> Record:
    ways = list(countings(document.text).values())
    ways.append([None, *ways[0]])  # brat counts a byte-order mark.
    entities: dict[str, Entity | None] = {}
    relations, denied = [], set()
    for number, line in enumerate(lines, 1):
        line, source = line.rstrip("\r\n"), f"{document.source}, line {number}"
        if span := _SPAN.fullmatch(line):
            entities[span[1]] = located(source, _entity, document.text, span, ways, source)
            if span[4] and not entities[span[1]]:
                left_out["discontinuous spans"] += 1
        elif relation := _RELATION.fullmatch(line):
            relations.append((relation, source))
        elif negation := _NEGATION.fullmatch(line):
            denied.add(negation[1])
        elif line[:1] in _NO_TRIPLES:
            entities[line.split()[0]] = None
            left_out[_NO_TRIPLES[line[0]]] += 1
        elif line.strip() and line[0] not in _NOTES:
            raise InputError(f"{source}: is no brat annotation: {reprlib.repr(line)}")
    triples = []
    for relation, source in relations:
        own, predicate, first_role, *ids = relation.groups()
        if unknown := [one for one in ids if one not in entities]:
            raise InputError(f"{source}: {unknown[0]} is no annotation of this file")
        subject, object_ = (entities[one] for one in (reversed(ids) if first_role == "Arg2" else ids))
        if subject and object_:
            triples.append(Triple(subject, predicate, object_, negated=not denied.isdisjoint([own, *ids])))
        else:
            left_out["relations to what is left out"] += 1
    return replace(document, triples=tuple(triples), entities=distinct(filter(None, entities.values())))


def _entity(text: str, span: re.Match[str], ways: list[Counting], source: str) -> Entity | None:
    """The span's entity, or None if words lie between its fragments. brat also breaks one at a line end."""
    _, type_, start, gaps, end, name = span.groups()
    offsets = int(start), int(end)
    if not gaps:
        return named_entity(text, name, offsets, type_, ways, source)
    for way in ways:
        if (found := in_code_points(way, *offsets)) and text[slice(*found)].split() == name.split():
            return marked_entity(text, *found, type_, source)
    return None
