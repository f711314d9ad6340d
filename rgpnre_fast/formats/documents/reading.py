"""The choice of a document's reader, and the record that the document becomes."""

import os
from pathlib import Path

from ...errors import InputError
from ...extras import require_extra
from ...records import Record, bad_record
from ..stream import TextStream, too_long
from .blocks import TooLongError, check_length, to_markdown

MARKDOWN_SUFFIXES = (".md", ".markdown")
_HTML_SUFFIXES = (".html", ".htm")
FORMATTED_SUFFIXES = (".docx", ".doc", ".pdf", *_HTML_SUFFIXES)
_ZIP_SIGNATURE, _OLD_OFFICE_SIGNATURE, _PDF_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF-"


def require_reader(path: Path) -> None:
    """Refuse a document whose library is missing. That stops a job, where a bad file need not."""
    if path.suffix.lower() == ".pdf":
        require_extra("documents", f"{path}: reading PDF", "pypdfium2")
    elif path.suffix.lower() in _HTML_SUFFIXES:
        require_extra("documents", f"{path}: reading HTML", "selectolax")


def read_document(path: Path, name: str, encoding: str | None) -> Record:
    """The document's record, with `name` as its `file` field; a bad record if the file cannot be read."""
    # A name in another encoding holds surrogates, which could not be written out.
    fields = {"file": os.fsencode(name).decode(errors="backslashreplace")}
    try:
        # Absolute, so that a file named "-" is not taken for standard input.
        return Record(_extract_text(path.absolute(), encoding), fields=fields, source=str(path))
    except InputError as error:
        failure = error
    except TooLongError:
        failure = too_long(str(path))
    except RecursionError:
        failure = InputError(f"{path}: its content is nested too deeply to be read")
    except OSError as error:
        failure = InputError(f"{path}: cannot be read: {error.strerror}")
    return bad_record(failure, str(path), fields)


def _extract_text(path: Path, encoding: str | None) -> str:
    suffix = path.suffix.lower()
    if suffix not in FORMATTED_SUFFIXES:
        return _read_plain(path, encoding)
    _check_signature(path, suffix)
    if suffix == ".pdf":
        from .pdf.reading import read_pdf

        return to_markdown(read_pdf(path))
    if suffix == ".docx":
        from .word import read_word

        return to_markdown(read_word(path))
    from .html import declared_encoding, read_html

    return to_markdown(read_html(_read_plain(path, encoding or declared_encoding(path)), path))


def _read_plain(path: Path, encoding: str | None) -> str:
    chunks, size = [], 0
    with TextStream(path, encoding) as stream:
        for chunk in stream.chunks:
            chunks.append(chunk)
            size += len(chunk)
            check_length(size)
    return "".join(chunks)


def _check_signature(path: Path, suffix: str) -> None:
    """Refuse a file whose first bytes show that it is not what its name says."""
    with path.open("rb") as file:
        start = file.read(1024)
    if suffix == ".doc":
        cause = "the old .doc format is not read; save it as .docx"
    elif start.startswith(_OLD_OFFICE_SIGNATURE):
        cause = "an encrypted or old Office file; save it as .docx, without a password"
    elif start.startswith(_PDF_SIGNATURE) and suffix != ".pdf":
        cause = "a PDF file under another name; rename it to .pdf"
    elif start.startswith(_ZIP_SIGNATURE) and suffix != ".docx":
        cause = "a Word file or a zip archive under another name; rename it to .docx, or unpack it"
    elif suffix == ".docx" and not start.startswith(_ZIP_SIGNATURE):
        cause = "not a Word file, despite its name"
    elif suffix == ".pdf" and _PDF_SIGNATURE not in start:
        cause = "not a PDF file, despite its name"
    else:
        return
    raise InputError(f"{path}: {cause}")
