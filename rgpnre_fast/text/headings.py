"""Putting a passage's headings before it, so that a model trained on sentences takes one as a subject."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from .lines import UNSPACED, Span

TOPIC_MARK = "@"
"""CMeIE writes a statement's topic as `痛风@…`, so models trained on it know this form."""
_SECTION = re.compile(
    "(?:概述|简介|定义|病因|机制|病理|流行病学|因素|分类|分型|分期|表现|症状|体征|检查|诊断|治疗|处理|用药|药物"
    "|手术|预防|预后|随访|护理|并发症|原则|方案|要点|事项|标准|用法|用量|适应[证症]|禁忌[证症]?|反应|期)[】）)]?$"
)


class Part(NamedTuple):
    span: Span
    mark: str = ""
    """The separator that the encoder reads after the span."""


def heading_parts(document: str, headings: Sequence[Span], body: Span) -> list[Part]:
    """Headings read `Gout: …`, or in Chinese `痛风@治疗 …`, where a section's name follows the mark."""
    if not headings:
        return []
    text, titles = document[slice(*body)], [document[slice(*span)] for span in headings]
    if not any(map(UNSPACED.search, (*titles, text))):
        # A second copy of a name only draws the subject away from its own sentence.
        return [
            Part(span, " " if title.endswith((":", ".")) else ": ")
            for span, title in zip(headings, titles, strict=True)
            if not _has_words(text, title)
        ]
    is_topic = [not (_SECTION.search(title) or title.endswith((":", "：", "。"))) for title in titles]
    topic = max((index for index, found in enumerate(is_topic) if found), default=0)
    return [
        Part(span, TOPIC_MARK if index == topic and not title.endswith((":", "：")) else " ")
        for index, (span, title) in enumerate(zip(headings, titles, strict=True))
    ]


def _has_words(text: str, words: str) -> bool:
    before, found, after = text.partition(words)
    return bool(found) and not (before[-1:].isalnum() or after[:1].isalnum())
