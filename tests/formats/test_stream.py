"""Encodings, JSON layouts, pipes and limits, through the public readers."""

import json
import os
import random
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rgpnre_fast.errors import InputError
from rgpnre_fast.formats import json_values, read_labelled, read_schema, read_texts, stream
from tests.formats.support import texts

ITEMS = [
    {"text": "肺炎常伴咳嗽和发热😀", "triple_list": [["肺炎", "症状", "咳嗽"]], "weight": -1.5e-7},
    {"text": '医生说"多喝水"\\\n注意休息', "triple_list": [], "checked": False},
]
LINES = "\n\n".join(json.dumps(item, ensure_ascii=False) for item in ITEMS)
LAYOUTS = {
    "lines": (LINES, ["line 1", "line 3"]),
    "crlf": (LINES.replace("\n", "\r\n"), ["line 1", "line 3"]),
    "cr": (LINES.replace("\n", "\r"), ["line 1", "line 3"]),
    "array": (json.dumps(ITEMS), ["record 1", "record 2"]),
    "pretty array": (json.dumps(ITEMS, indent=1, ensure_ascii=False), ["line 2", "line 13"]),
    "pretty records": ("\n".join(json.dumps(item, indent=1) for item in ITEMS), ["line 1", "line 12"]),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gb18030"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_encoding_gives_the_same_records(save, layout, encoding):
    content, places = LAYOUTS[layout]
    records = read_labelled(save(content, encoding=encoding))
    assert records == read_labelled(save(ITEMS))
    assert [record.source.rpartition(", ")[2] for record in records] == places


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_pipe_may_break_the_bytes_anywhere(layout):
    content, places = LAYOUTS[layout]
    pieces = (bytes([byte]) for byte in content.encode())
    with patch.object(
        sys, "stdin", SimpleNamespace(buffer=SimpleNamespace(read1=lambda _: next(pieces, b"")))
    ):
        found = [(record.text, record.source) for record in read_texts("-")]
    assert found == [(item["text"], f"standard input, {at}") for item, at in zip(ITEMS, places, strict=True)]


@pytest.mark.parametrize("block", range(16, 48))
def test_blocks_may_end_inside_any_token(save, monkeypatch, block):
    monkeypatch.setattr(stream, "_BLOCK_BYTES", block)
    assert [{"text": r.text, **r.fields} for r in read_texts(save(json.dumps(ITEMS * 3)))] == ITEMS * 3


@pytest.mark.parametrize("form", ["{}\n", '{{"text": "{}"}}\n'])
def test_each_line_of_a_pipe_is_yielded_before_the_next_arrives(monkeypatch, form):
    read_end, write_end = os.pipe()
    os.set_blocking(read_end, False)  # Reading ahead then ends the stream, instead of hanging the test.
    with os.fdopen(read_end) as reader, os.fdopen(write_end, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", reader)
        records = read_texts("-")
        for text in "fever", "咳嗽", "头痛":
            writer.write(form.format(text).encode())
            assert next(records).text == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("text", ["发热", "咳嗽，", "肺炎伴咳嗽"])
def test_very_short_chinese_files_are_read_rightly(save, text, encoding):
    assert texts(save(text, encoding=encoding)) == [text]


def test_late_chinese_text_is_read_rightly_or_refused(save, monkeypatch):
    monkeypatch.setattr(stream, "_BLOCK_BYTES", 64)
    content = "plain words\n" * 20 + "肺炎伴咳嗽\n"
    assert texts(save(content))[-1] == "肺炎伴咳嗽"
    path = save(content, encoding="gb18030")
    with pytest.raises(InputError, match=r"line 21: not valid utf-8 .*--encoding"):
        texts(path)
    assert texts(path, encoding="gb18030")[-1] == "肺炎伴咳嗽"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("高血壓的病人應該減少鹽分，並且定期測量血壓。", "big5"),
        ("Guillain-Barré syndrome and Behçet disease are both rare.", "cp1252"),
        ("インフルエンザは発熱と咳を引き起こします。", "shift_jis"),
    ],
)
def test_no_encoding_is_ruled_out(save, text, encoding):
    assert texts(save(text, encoding=encoding)) == [text]


def test_curly_quotes_may_come_after_the_start_that_is_examined(save, monkeypatch):
    monkeypatch.setattr(stream, "_BLOCK_BYTES", 300)
    lines = ['{"id": 7, "text": "Behçet disease is rare."}'] * 20 + ['{"text": "Crohn’s disease"}']
    assert texts(save("\n".join(lines), encoding="cp1252"))[-1] == "Crohn’s disease"


@pytest.mark.parametrize("shift", range(3))
def test_the_first_block_may_end_inside_a_character(save, monkeypatch, shift):
    monkeypatch.setattr(stream, "_BLOCK_BYTES", 300 + shift)
    assert texts(save("肺炎伴咳嗽" * 50)) == ["肺炎伴咳嗽" * 50]


def test_a_doubtful_guess_is_reported_and_can_be_overridden(save, caplog):
    text = "The patient was treated for a week, and the notes of the ward give the cause as 肺炎"
    path = save(text, encoding="gb18030")
    texts(path)
    assert "which is a guess" in caplog.text
    assert texts(path, encoding="gb18030") == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("text", ["肺炎常伴咳嗽", "Грипп вызывает жар", "Behçet disease is a rare one"])
def test_a_damaged_byte_in_utf8_costs_only_its_line(save, text, encoding):
    generator, lines = random.Random(0), f"{text}\n".encode(encoding) + f"{text}\n".encode() * 9
    for _ in range(20):
        at = generator.randrange(3, len(lines))
        path = save(lines[:at] + generator.choice([b"\xff", b"\xe9", b"\x93"]) + lines[at:])
        with pytest.raises(InputError, match=f"line {lines[:at].count(10) + 1}: not valid utf-8"):
            texts(path)


@pytest.mark.parametrize("encoding", ["gb18030", "big5", "euc-jp"])
def test_a_damaged_file_in_another_encoding_is_never_gibberish(save, encoding):
    lines = "肺炎常伴咳嗽和發熱，病人需要休息。\n".encode(encoding) * 9
    path = save(lines + b"\xff\n" + lines)
    with pytest.raises(InputError, match=r"fits no encoding.*--encoding"):
        texts(path)
    with pytest.raises(InputError, match="line 10"):
        texts(path, encoding=encoding)


@pytest.mark.parametrize("encoding", ["klingon", "base64"])
def test_an_unknown_encoding_is_refused(save, encoding):
    with pytest.raises(InputError, match=f"unknown encoding '{encoding}'"):
        texts(save("fever"), encoding=encoding)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary data"),
        (b"PK\x03\x04\x14\0\0\0", "binary data"),
        ('{"text": "a"}\n{"text": "b\\ud83d"}', r"line 2: has the lone surrogate '\\ud83d'"),
        ('{"text": "a", "id": ' + "1" * 5000 + "}", "too many digits"),
        ('{"text": "a", "x": ' + "[" * 100 + "]" * 100 + "}", "limit of 100 levels"),
        ('{"text": "a", "x": ' + "[" * 200_000, "limit of 100 levels"),
        ('[{"text": "a"},\n{"text": "b"}', "line 2: .* ends before the array's closing"),
        ('[{"text": "a"}\n{"text": "b"}]', "line 2: .* expected ',' or ']' after record 1"),
    ],
    ids=range(8),
)
def test_unreadable_content_is_named(save, content, message):
    with pytest.raises(InputError, match=message):
        texts(save(content))


def test_a_missing_file_or_a_folder_of_labels_is_named(folder):
    for path, cause in (folder / "absent", "cannot be read"), (folder, "this folder has no brat"):
        with pytest.raises(InputError, match=f"{path.name}: {cause}"):
            read_labelled(path)


@pytest.mark.parametrize("form", ["{}\n", '{{"text": "{}"}}', '{{"text": "{}', "id,text\n1,{}\n"])
def test_records_past_the_size_limit_are_refused(save, monkeypatch, form):
    for module in stream, json_values:
        monkeypatch.setattr(module, "MAX_RECORD_CHARACTERS", 100)
    with pytest.raises(InputError, match="longer than the limit of 100 characters"):
        texts(save(form.format("x" * 200)))


@pytest.mark.parametrize("form", ["{}\n", '{{"text": "{}"}}', '["{}"]', "id,text\n1,{}\n"])
def test_a_text_of_millions_of_characters_is_read(save, form):
    text = "long " * 600_000
    assert texts(save(form.format(text)), encoding="utf-8") == [text]


FRAGMENTS = [
    *'[]{}":,;\t\r\n\\ #1é热',
    '"text"',
    '"triples"',
    '"predicate"',
    "text,subject,predicate,object\n",
]


@settings(max_examples=250, derandomize=True, deadline=None)
@given(
    st.binary(max_size=40) | st.lists(st.sampled_from(FRAGMENTS), max_size=16).map("".join),
    st.sampled_from(["any.txt", "any.csv", "any.jsonl"]),
)
def test_malformed_files_raise_nothing_but_input_errors(save, content, name):
    path = save(content, name)
    for read in read_labelled, read_texts, read_schema:
        with suppress(InputError):
            list(read(path))


def test_readers_and_metrics_import_no_heavy_library():
    code = (
        "import sys, rgpnre_fast.formats, rgpnre_fast.evaluation.metrics;"
        "sys.exit(sorted({'torch', 'transformers', 'numpy'} & sys.modules.keys()) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("text", "encoding"), [("肺炎", "gbk"), ("模", "gbk"), ("Ménière", "cp1252"), ("肺炎", "utf-16")]
)
def test_utf8_files_can_be_read_with_those_whose_encoding_is_named(tmp_path, text, encoding):
    paths = [tmp_path / name for name in (encoding, "utf-8-sig", "utf-8")[: 2 if "16" in encoding else 3]]
    for path in paths:
        path.write_text(f"{text}\n", path.name)
    assert [one.text for one in read_texts(paths, encoding=encoding)] == [text] * len(paths)


def test_an_empty_file_has_no_encoding_to_guess(tmp_path, caplog):
    (path := tmp_path / "empty.txt").touch()
    assert (list(read_texts(path)), caplog.text) == ([], "")
