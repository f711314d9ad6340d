"""A page's words, ruling lines and pictures, read by PDFium. Positions are points, with y upwards."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from ctypes import addressof, c_double, c_float, c_int, create_string_buffer
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from pypdfium2 import PdfMatrix, PdfObject, PdfPage, PdfTextPage, raw

from ..characters import from_symbol_font

_BOLD_FONT = re.compile(rb"bold|black|heavy|demi|simhei|-medi$|cmbx|sfbx", re.IGNORECASE)
_LINE_END_HYPHEN = 2
_THIN = 3.0
_BULLET_SIZE = 7.0
_STAMP_CHARACTERS = 60
"""A scan may have this much real text: a page number, a watermark or the scanner's name."""


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


class Style(NamedTuple):
    """How a run of text is set. `angle` is in degrees, and `baseline` is measured with the run upright."""

    size: float
    bold: bool
    angle: int
    baseline: float
    is_symbol: bool
    is_garbled: bool


@dataclass(slots=True)
class Word:
    """Characters of one style that touch. `spaced` tells a space of the file's own from a mere gap."""

    text: str
    left: float
    right: float
    style: Style
    spaced: bool


@dataclass
class Page:
    """A page, turned by `angle` so that most of its text is upright."""

    box: Box
    angle: int
    words: list[Word]
    rules: list[Box]
    bullets: list[Box]
    is_scanned: bool
    is_garbled: bool


def read_page(page: PdfPage) -> Page:
    items = list(page.get_objects())
    for item in items:
        if item.type == raw.FPDF_PAGEOBJ_TEXT:
            _give_extent(item)
    words = _read_words(page.get_textpage())
    angles = Counter(word.style.angle for word in words if word.style.angle % 90 == 0)
    angle = max(angles, key=angles.__getitem__, default=0)
    upright = PdfMatrix().rotate(angle)
    box = Box(*upright.on_rect(*page.get_bbox()))
    rules: list[Box] = []
    bullets: list[Box] = []
    picture_area, drawings = 0.0, 0
    for item in (item for item in items if item.type in (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE)):
        to_page = _form_matrix(item).multiply(upright)
        bounds = Box(*to_page.on_rect(*item.get_bounds()))
        width, height = bounds.right - bounds.left, bounds.top - bounds.bottom
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            picture_area += width * height
            continue
        drawings += 1
        if 1.5 < height < _BULLET_SIZE and abs(width - height) < 0.5:
            bullets.append(bounds)
        elif min(width, height) < _THIN:
            rules.append(bounds)
        else:
            rules += _path_rules(item, item.get_matrix().multiply(to_page))
    is_covered = picture_area > (box.right - box.left) * (box.top - box.bottom) / 2
    is_stamped = is_covered and sum(len(word.text) for word in words) < _STAMP_CHARACTERS
    is_scanned = is_stamped or (not words and bool(picture_area or drawings > 10))
    is_garbled = sum(word.style.is_garbled for word in words) > len(words) / 4
    is_garbled = is_garbled or any("\ufffd" in word.text for word in words)
    return Page(box, angle, words, rules, bullets, is_scanned, is_garbled)


def _give_extent(run: PdfObject) -> None:
    """Stroke, in memory, text whose font is neither embedded nor installed, as Chinese fonts often are not.

    Without glyphs it has no extent, and PDFium would pass over a character that is drawn alone, such as 无.
    """
    _, bottom, _, top = run.get_bounds()
    if top == bottom:
        raw.FPDFTextObj_SetTextRenderMode(run, raw.FPDF_TEXTRENDERMODE_STROKE)
        run.transform(PdfMatrix())  # Computes the extent again.


def _read_words(text: PdfTextPage) -> list[Word]:
    """The page's words, in the order in which the file draws them."""
    handle, box = text.raw, raw.FS_RECTF()
    words: list[Word] = []
    word, style, run, spaced = None, None, 0, False
    for index in range(text.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, index)
        character = "-" if code == _LINE_END_HYPHEN else chr(code) if 0 < code < 0x110000 else "\ufffd"
        if character.isspace():
            word, spaced = None, spaced or not raw.FPDFText_IsGenerated(handle, index)
            continue
        item = raw.FPDFText_GetTextObject(handle, index)
        if style is None or (item and addressof(item.contents) != run):
            word, style, run = None, _style(text, index), addressof(item.contents) if item else 0
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        left, right = box.left, box.right
        if style.angle:
            left, _, right, _ = PdfMatrix().rotate(style.angle).on_rect(left, box.bottom, right, box.top)
        if word and left - word.right < 0.15 * style.size:
            word.text += character
            word.right = right
        else:
            word = Word(character, left, right, style, spaced)
            words.append(word)
            spaced = False
    for word in words:
        if not word.text.isascii():  # PDFium gives a character beyond U+FFFF as two surrogates.
            word.text = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            word.text = from_symbol_font(word.text) if word.style.is_symbol else word.text
    return words


def _style(text: PdfTextPage, index: int) -> Style:
    handle, matrix, name = text.raw, raw.FS_MATRIX(), create_string_buffer(128)
    x, y = c_double(), c_double()
    raw.FPDFText_GetMatrix(handle, index, matrix)
    raw.FPDFText_GetCharOrigin(handle, index, x, y)
    raw.FPDFText_GetFontInfo(handle, index, name, len(name), None)
    size = abs(raw.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.c, matrix.d)
    angle = 5 * round(math.degrees(math.atan2(matrix.b, matrix.a)) / 5) % 360
    baseline = y.value * math.cos(math.radians(angle)) - x.value * math.sin(math.radians(angle))
    # Word emboldens a font that has no bold, such as SimSun, by stroking it.
    mode = raw.FPDFTextObj_GetTextRenderMode(raw.FPDFText_GetTextObject(handle, index))
    bold = mode == raw.FPDF_TEXTRENDERMODE_FILL_STROKE or bool(_BOLD_FONT.search(name.value))
    is_garbled = raw.FPDFText_HasUnicodeMapError(handle, index) == 1
    return Style(max(round(size, 1), 1.0), bold, angle, baseline, b"Symbol" in name.value, is_garbled)


def _form_matrix(item: PdfObject) -> PdfMatrix:
    """The transformation to the page from the forms that hold an object."""
    matrix = PdfMatrix()
    while (item := item.container) is not None:
        matrix = matrix.multiply(item.get_matrix())
    return matrix


def _path_rules(path: PdfObject, matrix: PdfMatrix) -> Iterator[Box]:
    """The level and upright lines of a stroked path, or the thin bars of a filled one. Shading has none."""
    stroked, x, y = c_int(), c_float(), c_float()
    raw.FPDFPath_GetDrawMode(path, c_int(), stroked)
    shapes: list[list[tuple[float, float]]] = []
    for index in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if not shapes or raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
            shapes.append([])
        shapes[-1].append(matrix.on_point(x.value, y.value))
    for shape in shapes:
        for points in pairwise(shape) if stroked.value else [shape]:
            xs, ys = zip(*points, strict=True)
            thickness, length = sorted((max(xs) - min(xs), max(ys) - min(ys)))
            if thickness < _THIN < length:
                yield Box(min(xs), min(ys), max(xs), max(ys))
