"""A file or a pipe as decoded text, read as it arrives."""

import codecs
import io
import logging
import os
import re
import select
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from ..errors import InputError

logger = logging.getLogger(__name__)

FilePath = str | os.PathLike[str]
OnWait = Callable[[], None]
"""A callback that runs before a read has to wait for a pipe's writer."""

TABLE_SUFFIXES = (".csv", ".tsv")
MAX_RECORD_CHARACTERS = 50_000_000
_BLOCK_BYTES = 1 << 20
_FULL_PIPE_BYTES = 1 << 16
_IMPLAUSIBLE, _CERTAIN = 0.02, 0.8
"""Levels of chardet's confidence."""

# Lone surrogates, which no decoded text has, stand for bytes that are not text.
_UNDECODABLE, _NUL = "\udcff", "\udc00"
_SURROGATE = re.compile("[\ud800-\udfff]")
codecs.register_error("rgpnre-fast-mark", lambda error: (_UNDECODABLE, error.end))


class TextStream:
    """Chunks of text, which may end anywhere but inside a CRLF. The path `-` is standard input.

    Bytes that are not text are refused. With `keep_damage` they are marked, for a reader that can go on
    after a bad record, and that has to ask for the `damage` of each. Use it in a `with` block, or a file
    that is refused halfway stays open until the next garbage collection.
    """

    def __init__(
        self,
        path: FilePath,
        encoding: str | None,
        *,
        keep_damage: bool = False,
        on_wait: OnWait | None = None,
    ) -> None:
        is_stdin = os.fspath(path) == "-"
        self.name = "standard input" if is_stdin else os.fspath(path)
        self.suffix = Path(path).suffix.lower()
        self._encoding = encoding
        self._blocks = _read_blocks(None if is_stdin else Path(path), on_wait)
        chunks = self._decode(self._blocks, is_live=on_wait is not None)
        self.chunks = chunks if keep_damage else self._undamaged(chunks)

    def __enter__(self) -> "TextStream":
        return self

    def __exit__(self, *exception: object) -> None:
        self._blocks.close()

    def damage(self, text: str, source: str) -> InputError | None:
        """The error for a part of the stream, if some of its bytes were not text."""
        if _UNDECODABLE in text:
            return self._undecodable(source)
        if _NUL in text:
            return _not_text(
                source, f"has a NUL character, so it is binary data or not {self._encoding} text"
            )
        return None

    def peek(self) -> str:
        """The start of the text, left unread: at least to the end of the first line that says anything."""
        seen: list[str] = []
        size, has_content = 0, False
        # A table's header is needed whole, whereas a line of JSON may be a whole file.
        limit = MAX_RECORD_CHARACTERS if self.suffix in TABLE_SUFFIXES else _BLOCK_BYTES
        for chunk in self.chunks:
            seen.append(chunk)
            size += len(chunk)
            content = chunk if has_content else chunk.lstrip(" \t\r\n[{")
            has_content = bool(content)
            if count_lines(content) or size >= limit:
                break
        self.chunks = chain(seen, self.chunks)
        return "".join(seen)

    def lines(self) -> Iterator[str]:
        """Lines with their ends. Unlike `str.splitlines`, only LF, CRLF and CR end one."""
        parts: list[str] = []
        number, size = 1, 0
        for chunk in self.chunks:
            for part in io.StringIO(chunk, newline=""):
                parts.append(part)
                size += len(part)
                if size > MAX_RECORD_CHARACTERS:
                    raise too_long(f"{self.name}, line {number}")
                if part[-1] in "\r\n":
                    yield "".join(parts)
                    parts, number, size = [], number + 1, 0
        if parts:
            yield "".join(parts)

    def _decode(self, blocks: Iterator[bytes], *, is_live: bool) -> Iterator[str]:
        start = bytearray()
        for block in blocks:
            start += block
            if b"\n" in block or len(start) >= _BLOCK_BYTES:
                break
        if self._encoding and _is_rather_utf8(bytes(start), _decoder(self._encoding, self.name)):
            self._encoding = "utf-8"
        self._encoding = self._encoding or _detect_encoding(start, self.name)
        decoder = _decoder(self._encoding, self.name)
        for index, block in enumerate(chain([bytes(start)], blocks, [b""])):
            try:
                chunk = decoder.decode(block, final=not block).replace("\0", _NUL)
            except UnicodeError:  # A fault of the whole file, such as UTF-16 without its byte-order mark.
                raise self._undecodable(self.name) from None
            chunk = chunk if index else chunk.removeprefix("\ufeff")
            # A reader stops asking for more at a chunk that ends a line, so half a line comes apart.
            if is_live and len(block) < _FULL_PIPE_BYTES and (end := chunk.rfind("\n") + 1):
                yield chunk[:end]
                chunk = chunk[end:]
            yield chunk

    def _undamaged(self, chunks: Iterator[str]) -> Iterator[str]:
        line = 1
        for chunk in chunks:
            for mark in _UNDECODABLE, _NUL:
                before, found, _ = chunk.partition(mark)
                if found and (error := self.damage(mark, f"{self.name}, line {line + count_lines(before)}")):
                    raise error
            line += count_lines(chunk)
            yield chunk

    def _undecodable(self, source: str) -> InputError:
        return _not_text(
            source, f"not valid {self._encoding} text, so it is binary data or encoded otherwise"
        )


def count_lines(text: str) -> int:
    """How many line ends the text has."""
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def is_writable(text: str) -> bool:
    """Whether the text is free of lone surrogates, which include the marks of damage."""
    return _SURROGATE.search(text) is None


def too_long(source: str) -> InputError:
    return InputError(f"{source}: longer than the limit of {MAX_RECORD_CHARACTERS:,} characters; split it")


def _read_blocks(path: Path | None, on_wait: OnWait | None) -> Generator[bytes, None, None]:
    try:
        with _open(path, is_live=on_wait is not None) as file:
            while True:
                if on_wait and not _is_ready(file):
                    on_wait()
                # read1 returns what a pipe has so far, where read would wait for a full block.
                if not (block := file.read1(_BLOCK_BYTES)):
                    return
                yield block
    except OSError as error:
        raise InputError(f"{path or 'standard input'}: cannot be read: {error.strerror}") from None


def _is_ready(file: Any) -> bool:
    """Whether a read is sure not to wait. `select` would refuse a descriptor past 1,023."""
    if not hasattr(select, "poll"):  # Windows cannot tell.
        return False
    poll = select.poll()
    poll.register(file, select.POLLIN)
    return any(events & select.POLLIN for _, events in poll.poll(0))


def _open(path: Path | None, *, is_live: bool) -> AbstractContextManager[Any]:
    if path:
        return path.open("rb")
    # Python aborts at exit if another thread is still waiting in `sys.stdin` itself.
    return open(sys.stdin.fileno(), "rb", closefd=False) if is_live else nullcontext(sys.stdin.buffer)


def _not_text(source: str, cause: str) -> InputError:
    return InputError(f"{source}: {cause}; save it as UTF-8 text, or name its encoding with --encoding")


def _decoder(encoding: str, name: str) -> io.IncrementalNewlineDecoder:
    try:
        "".encode(encoding)  # Also refuses the codecs that are not for text, such as base64.
    except (LookupError, ValueError):
        raise InputError(f"{name}: unknown encoding {encoding!r}; try utf-8, utf-16 or gb18030") from None
    decoder = codecs.getincrementaldecoder(encoding)("rgpnre-fast-mark")
    return io.IncrementalNewlineDecoder(decoder, translate=False)


def _is_rather_utf8(start: bytes, named: io.IncrementalNewlineDecoder) -> bool:
    """Whether a file is UTF-8, though another encoding was named for the files that it is read with.

    Other bytes are valid UTF-8 only by chance, and then they hardly ever make fewer characters.
    """
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(start)
        return not text.isascii() and (text[0] == "\ufeff" or len(text) < len(named.decode(start, True)))
    except UnicodeError:
        return False


def _detect_encoding(start: bytearray, name: str) -> str:
    import chardet  # Slow to import, and `--help` reads no file.

    guess = chardet.detect(start, max_bytes=len(start) + 1, prefer_superset=True)
    # None is chardet's answer for binary data, which decoding reports, and Windows-1252 that for ASCII.
    if not start or guess["encoding"] is None or (start.isascii() and guess["encoding"] == "Windows-1252"):
        return "utf-8"
    if guess["confidence"] >= _CERTAIN:
        return guess["encoding"]
    # One damaged byte makes chardet rule out the true encoding, and name one that decodes anything.
    as_utf8 = start.decode("utf-8", "replace")
    damaged, non_ascii = as_utf8.count("\ufffd"), len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    if 0 < damaged <= non_ascii / 2:
        return "utf-8"
    if guess["confidence"] < _IMPLAUSIBLE:
        raise _not_text(name, "fits no encoding, so it is damaged, mixes encodings or is too short to tell")
    logger.warning(
        "%s: read as %s, which is a guess; name the encoding with --encoding", name, guess["encoding"]
    )
    return guess["encoding"]
