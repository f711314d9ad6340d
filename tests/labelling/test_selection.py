import json
import random
import string
import subprocess
import sys
from dataclasses import replace

import pytest

from rgpnre_fast import Extractor, InputError, Record, read_labelled, select, write_records
from rgpnre_fast.formats.writers import WRITERS
from rgpnre_fast.labelling import selection
from tests.support import RECORDS

TEXTS = [record.text for record in RECORDS]
ENGLISH = "The patient was admitted on day 12 with a high fever, and a chest film showed lobar pneumonia."
CHINESE = "患者因高热三天于12日入院，胸片提示右下肺大叶性肺炎，给予头孢曲松静脉滴注后体温逐渐恢复正常。"
RUSSIAN = "Больной поступил 12 числа с высокой температурой, и на снимке груди нашли долевую пневмонию."


def chosen(texts, count=100, **options):
    records = [Record(text) if isinstance(text, str) else text for text in texts]
    return [record.text for record in select(records, count, **options)]


def random_texts(count, words=8):
    draw = random.Random(0)
    return [
        " ".join("".join(draw.choices(string.ascii_lowercase, k=7)) for _ in range(words))
        for _ in range(count)
    ]


def write_lines(path, items):
    path.write_text("".join(json.dumps(item) + "\n" for item in items), "utf-8")
    return path


def texts_in(output):
    return {json.loads(line)["text"] for line in output.splitlines()}


@pytest.fixture
def notes(tmp_path):
    return write_lines(
        tmp_path / "notes.jsonl", ({"id": f"n{n}", "text": one} for n, one in enumerate(TEXTS))
    )


def test_every_topic_is_covered_before_any_repeats():
    topics, details = random_texts(105)[:5], random_texts(105)[5:]
    sizes = [0] * 80 + [1, 2, 3, 4] * 5
    texts = [f"{topics[topic]} {detail}" for topic, detail in zip(sizes, details, strict=True)]
    first = [text[: len(topics[0])] for text in chosen(texts, 5)]
    assert first[0] == topics[0] and set(first) == set(topics)
    assert not any(text.startswith(topics[0]) for text in chosen(texts, 4, labelled=[Record(texts[0])] * 2))


@pytest.mark.parametrize("text", [ENGLISH, CHINESE, RUSSIAN])
def test_near_duplicates_are_skipped(text):
    copies = [text.upper(), text.replace("12", "３０"), " \n".join(text), text[:-3], f"«{text}»"]
    half = text[: len(text) // 2]
    assert len(chosen([text, *copies, half])) == 2
    assert chosen([*copies, half], labelled=[Record(text)]) == [half]


def test_short_texts_count_and_empty_ones_do_not(caplog):
    assert sorted(chosen(["", " ", "…", "a", "b", "癌", "a"])) == ["a", "b", "癌"]
    assert "Only 3 texts are left" in caplog.text
    assert chosen([]) == []


def test_a_sample_ignores_the_order_and_gets_past_duplicates(monkeypatch):
    monkeypatch.setattr(selection, "_CANDIDATE_CHARACTERS", 0)
    texts = random_texts(200)
    assert chosen(texts, 5) == chosen(texts[::-1], 5)
    assert len(chosen([f"Bed {number} is empty" for number in range(500)] + texts[:4], 5)) == 5


@pytest.mark.parametrize(
    ("fields", "is_labelled"),
    [
        ({"triples": [["a", "b", "c"]]}, True),
        ({"triples": [{"subject": "a", "predicate": "b", "object": "c", "score": 1.0}]}, True),
        ({"spo_list": [{"subject": "a", "predicate": "b", "object": "c"}]}, True),
        ({"subject": "a", "predicate": "b", "object": "c"}, True),
        ({"triples": [{"subject": "a", "predicate": "b", "object": "c", "score": 0.9}]}, False),
        ({"spo_list": []}, False),
        ({"subject": "a letter's title"}, False),
    ],
)
def test_labels_among_the_texts(tmp_path, fields, is_labelled):
    path = write_lines(tmp_path / "mixed.jsonl", [{"text": CHINESE}, {"text": ENGLISH} | fields])
    assert {one.text for one in select(path, 2)} == ({CHINESE} if is_labelled else {CHINESE, ENGLISH})


def test_only_a_persons_labels_count(tmp_path):
    records = [
        RECORDS[0],
        replace(RECORDS[1], labelled_by="model"),
        replace(RECORDS[2], labelled_by="matching"),
    ]
    write_records(records, path := tmp_path / "labels.jsonl")
    for results in select(records, 3), select(path, 3), select(map(Record, TEXTS[:3]), 3, labelled=path):
        assert {one.text for one in results} == set(TEXTS[1:3])
        assert all((one.triples, one.labelled_by) == ((), "select") for one in results)


def test_a_doccano_row_is_labelled_once_it_is_changed(tmp_path):
    write_records(RECORDS[:2], path := tmp_path / "rows.jsonl", format="doccano")
    changed, untouched = map(json.loads, path.read_text("utf-8").splitlines())
    changed["relations"].pop()
    assert [one.text for one in select(write_lines(path, [changed, untouched]), 2)] == TEXTS[1:2]


def test_the_text_field_is_named_for_every_file(tmp_path):
    rows = [{"title": ENGLISH, "x": text} for text in TEXTS[:2]]
    labels = write_lines(tmp_path / "labels.jsonl", [rows[0] | {"triples": []}])
    results = select(write_lines(tmp_path / "texts.jsonl", rows), 2, labelled=labels, text_field="x")
    assert [(one.text, one.fields) for one in results] == [(TEXTS[1], {"title": ENGLISH})]


def test_rounds_do_not_overlap(cli, notes, tmp_path):
    first, second = tmp_path / "first.xlsx", tmp_path / "second.jsonl"
    assert cli("select", notes, "--count", 3, "--output", first)[0] == 0
    assert cli("select", notes, "--count", 3, "--labelled", first, "--output", second)[0] == 0
    rest = texts_in(cli("select", notes, "--count", 9, "--labelled", first, "--labelled", second)[1])
    earlier = read_labelled([first, second])
    assert sorted([*rest, *(one.text for one in earlier)]) == sorted(TEXTS)
    assert all(one.fields["id"] == f"n{TEXTS.index(one.text)}" for one in earlier)


def test_a_model_adds_its_predictions(cli, notes, memorised):
    status, out, _ = cli("select", notes, "--count", 4, "--model", memorised, "--entities")
    results = list(map(json.loads, out.splitlines()))
    expected = Extractor.from_pretrained(memorised).predict([one["text"] for one in results])
    assert status == 0 and len(results) == 4 and all(one["entities"] for one in results if one["triples"])
    assert [len(one["triples"]) for one in results] == [len(one.triples) for one in expected] != [0] * 4


@pytest.mark.parametrize("name", WRITERS)
def test_every_format(cli, notes, memorised, tmp_path, name):
    output = tmp_path / "chosen"
    arguments = "select", notes, "--count", 8, "--format", name, "--output", output
    assert cli(*arguments, "--model", memorised)[0] == 0
    written = b"".join(path.read_bytes() for path in [output, *output.glob("*")] if path.is_file())
    assert "结核病".encode() in written
    status, _, error = cli(*arguments)
    assert "needs --model" in error if status else "今天门诊照常开放" in output.read_text("utf-8")


def test_a_schema_fills_label_studios_config(cli, notes, tmp_path):
    schema = write_lines(
        tmp_path / "s.json", [{"subject_type": "A", "predicate": "cures", "object_type": "B"}]
    )
    options = "--schema", schema, "--format", "label-studio", "--output", tmp_path / "tasks.json"
    assert cli("select", notes, "--count", 2, *options)[0] == 0
    assert "cures" in (tmp_path / "tasks.config.xml").read_text("utf-8")


def test_refusals(cli, notes, tmp_path):
    write_records(RECORDS[:2], labels := tmp_path / "labels.jsonl")
    before = labels.read_bytes()
    assert cli("select", notes, "--count", 2, "--labelled", labels, "--output", labels)[0] == 1
    assert labels.read_bytes() == before
    assert "--entities needs --model" in cli("select", notes, "--count", 2, "--entities")[2]
    for count in 0, 1.5:
        with pytest.raises(InputError, match="count"):
            select(notes, count)


def test_a_pipe_needs_no_torch():
    program = "import sys, rgpnre_fast.cli as c; c.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", program, "select", "-", "--count", "8"]
    done = subprocess.run(command, input="\n".join(TEXTS), capture_output=True, encoding="utf-8", check=True)
    assert [json.loads(line)["text"] for line in done.stdout.splitlines()] == chosen(TEXTS)


def test_texts_near_the_threshold_move_up(memorised):
    model = Extractor.from_pretrained(memorised)
    results = [one for one in model.predict(TEXTS, threshold=0.01) if one.triples]

    def place(result, threshold):
        model.threshold = threshold
        return chosen(TEXTS, model=model).index(result.text)

    doubted = sum(place(one, max(triple.score for triple in one.triples)) for one in results)
    assert doubted < sum(place(one, 0) for one in results)
