"""A file that is refused halfway is closed. Windows lets nobody mend a file that is still open."""

import gc

import psutil
import pytest

from rgpnre_fast import InputError, read_labelled, write_records
from rgpnre_fast.formats import read_schema
from tests.formats.support import texts

RECORD = b'{"text": "Flu brings fever", "triple_list": []}\n'


def aliases(path):
    write_records([], path.with_name("graph.html"), aliases=path)


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(
    ("read", "name", "content"),
    [
        (read_labelled, "bad.jsonl", RECORD + b"{oops\n" + RECORD),
        (read_labelled, "bad.jsonl", RECORD + b'{"text": "no labels"}\n' + RECORD),
        (read_labelled, "bad.jsonl", RECORD + b"\0\n"),
        (read_labelled, "bad.csv", b"text,subject,predicate,object\nFlu, fever,Flu,causes,fever\n"),
        (read_labelled, "bad.txt", b"Flu brings fever\n"),
        (read_labelled, "bad.ann", b"T1\n\0\n"),
        (texts, "bad.jsonl", RECORD + b"{oops\n" + RECORD),
        (texts, "bad.csv", b"text\nFlu,fever\nGout\n"),
        (texts, "bad.md", b"# Flu\n\0\n"),
        (read_schema, "bad.json", b'"causes"\n\0\n'),
        (aliases, "bad.csv", b"alias,name\nHF,heart,failure\n"),
        (aliases, "bad.csv", b"alias,name\n,heart failure\nMS,mitral stenosis\n"),
        (aliases, "bad.csv", b"short,long\nHF,heart failure\n"),
    ],
)
def test_a_refused_file_is_closed_with_no_garbage_collection(read, name, content, tmp_path, no_collector):
    path = tmp_path / name
    path.write_bytes(content)
    try:
        read(path)
    except InputError as error:
        message = str(error)
    assert name in message
    assert str(path) not in [file.path for file in psutil.Process().open_files()]
