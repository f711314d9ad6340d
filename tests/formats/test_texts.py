import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rgpnre_fast.errors import InputError
from rgpnre_fast.formats import read_texts, to_json
from tests.formats.support import texts


def test_blank_lines_are_texts_and_only_line_feeds_and_returns_end_a_line(save):
    odd = "a\x0bb\x0cc\x1cd\x85e\u2028f"
    assert texts(save(f"\n发热\r\n\r  \n{odd}")) == ["", "发热", "", "  ", odd]


@pytest.mark.parametrize(
    "first",
    [
        "[摘要] 肺炎",
        "[1] Flu",
        "[1]",
        "{注意} 发热",
        '["Flu" in children]',
        '{"Flu"} is a set',
        "Text, then more",
        "text",
    ],
)
def test_prose_that_resembles_json_or_a_header_stays_prose(save, first):
    assert texts(save(f"{first}\n咳嗽\n")) == [first, "咳嗽"]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('{"text": "a"}\n{"text": "b\n{"text": "c"}\n', 2),
        ('{"text": "a"}\n\nplain words\n', 3),
        ('{"text": "a"\n{"text": "b"}\n', 1),
        ("{'text': 'a'}\n", 1),
        ('{text: "a"}\n', 1),
        ('"text": "a"}\n', 1),
        ('cut off"}\n{"text": "b"}\n', 2),
        ('{"text": "a"}\n{"body": "b"}\n', 2),
        ('{"text": null}\n', 1),
    ],
)
def test_broken_json_lines_are_never_read_as_prose(save, content, line):
    with pytest.raises(InputError, match=f"line {line}: "):
        texts(save(content))


def test_other_fields_reach_the_output_exactly(save):
    item = {"id": 2**70 + 1, "text": "发热", "meta": {"ward": [None, 1.5]}}
    assert [to_json(record) for record in read_texts(save([item]))] == [item | {"triples": []}]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text(), max_size=4))
def test_any_unicode_text_survives(save, wanted):
    assert texts(save([{"text": text} for text in wanted])) == wanted


def test_a_folder_gives_one_document_a_file(tmp_path, caplog):
    (tmp_path / "ward").mkdir()
    (tmp_path / "b.txt").write_bytes("痛风\r\n可用秋水仙碱".encode())
    (tmp_path / "ward" / "a.md").write_bytes("哮喘禁用普萘洛尔".encode("utf-16"))
    (tmp_path / "scan.png").write_bytes(b"\0")
    (tmp_path / ".hidden").write_bytes(b"\0")
    found = [(record.fields["file"], record.text) for record in read_texts(tmp_path)]
    assert found == [("b.txt", "痛风\r\n可用秋水仙碱"), ("ward/a.md", "哮喘禁用普萘洛尔")]
    assert "scan.png: left out" in caplog.text


def test_a_folder_without_documents_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"has no \.txt, \.md, \.docx, \.html or \.pdf files"):
        texts(tmp_path)
