"""Awkward records, and the writers and a browser to put them through."""

import dataclasses
import html
import json
import os
import re
import shutil
import subprocess

import pytest
from hypothesis import settings
from hypothesis import strategies as st

from rgpnre_fast import read_texts, write_records
from rgpnre_fast.formats.fields import NO_RELATION
from rgpnre_fast.records import Entity, Record, Triple

seeded = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def found(text, *facts, **fields):
    """A prediction. A fact is (subject, predicate, object), and may go on with a score, type and mark."""

    def triple(subject, predicate, object_, score=0.75, type_="kind", negated=False):
        ends = [
            Entity(name, text.index(name), text.index(name) + len(name), type_) for name in (subject, object_)
        ]
        return Triple(ends[0], predicate, ends[1], score, negated)

    return Record(text, tuple(triple(*fact) for fact in facts), fields=fields)


NAMES = [
    "=1+1",
    "<img src=x>",
    'say "a"\nb\\',
    "</script><script>document.title='ran'</script>",
    "{{ 7*7 }}&amp;",
]
AWKWARD = found(
    " 😀 ".join(NAMES), *((NAMES[0], NAMES[3], name, 0.75, '"><img src=y>') for name in NAMES[1:]), id="<b>7"
)

DENIAL = found(
    "高血压可用氨氯\n地平，无胸痛",
    ("高血压", "药物", "氨氯\n地平"),
    ("高血压", "症状", "胸痛", 0.75, "kind", True),
)

_CHARACTERS = st.sampled_from("=+-@'\"\\,;\t\r\n <&😀𠮷发07") | st.characters(
    codec="utf-8", exclude_characters="\0"
)
_NAMES = (
    st.text(_CHARACTERS, min_size=1, max_size=4)
    .map(lambda name: name.strip() or "x")
    .filter(lambda name: name not in NO_RELATION)
)


@st.composite
def predictions(draw):
    parts = draw(st.lists(st.tuples(st.text(_CHARACTERS, max_size=3), _NAMES), min_size=1, max_size=4))
    text = "".join(gap + name for gap, name in parts)
    names = st.sampled_from([name for _, name in parts])
    keys = draw(st.lists(st.tuples(names, _NAMES, names), min_size=1, max_size=4, unique=True))
    return found(text, *((*key, 0.75, draw(_NAMES), draw(st.booleans())) for key in keys))


def texts(path, **options):
    return [record.text for record in read_texts(path, **options)]


def text_of(document):
    (text,) = texts(document)
    return text


def write(name, records, path, on_error="stop"):
    write_records(records, path, format=name, overwrite=True, on_error=on_error)
    return path


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def facts_of(records):
    """Texts with their triples, offsets and types, but not scores."""
    return [(one.text, {dataclasses.replace(triple, score=1) for triple in one.triples}) for one in records]


def in_browser(page, script):
    """What `script` returns, given the `document` and `window` of the page once it has loaded in Chromium."""
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    # The page may run no script but its own, so ours looks in from a frame around it.
    frame = page.with_name("frame.html")
    frame.write_text(
        f'<meta charset="utf-8"><iframe src="{page.name}" width="1200" height="700"></iframe>'
        f"<pre></pre><script>onload = () => document.querySelector('pre').textContent = JSON.stringify("
        f"((document, window) => {{ {script} }})(frames[0].document, frames[0]))</script>",
        "utf-8",
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--allow-file-access-from-files", "--enable-logging=stderr"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [browser, *flags, f"--user-data-dir={page.with_name('profile')}", "--dump-dom", frame.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    # Script errors, and anything that the content security policy had to stop.
    assert [line for line in done.stderr.splitlines() if "CONSOLE" in line] == []
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", done.stdout, re.DOTALL)[1]))
