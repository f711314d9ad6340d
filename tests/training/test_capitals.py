import dataclasses
import json

import pytest
import torch

from rgpnre_fast import Extractor, InputError, Record, Settings, distill, evaluate, quantize, train
from rgpnre_fast.model.storage import load_model
from rgpnre_fast.text.capitals import CASE_STEP
from rgpnre_fast.text.windows import Windower
from rgpnre_fast.training.defaults import choose_capitals
from tests.support import RECORDS, fact, keys, save_encoder, tokenizer, write_records
from tools.dense_baseline import DenseBaseline

# Only the capitals tell these apart.
NAMES = [
    Record("Apple is in Paris", (fact("Apple", "based in", "Paris"),)),
    Record("apple is in Paris"),
    Record("APPLE is in Paris", (fact("APPLE", "listed in", "Paris"),)),
]
QUICK = Settings(epochs=2, batch_size=3, learning_rate=5e-3, head_learning_rate=2e-2)


@pytest.fixture(scope="module")
def trained(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("capitals")
    train(NAMES * 60, folder, dataclasses.replace(QUICK, encoder=encoder), dev=NAMES)
    return folder


@pytest.mark.parametrize("kind", ["bert", "xlm-roberta"])
def test_ids_carry_each_tokens_case(kind):
    text = "a The 肺 CT É 12"
    (plain,), (marked,) = (Windower(tokenizer(kind), 64, capitals=on).cut([text])[0] for on in (False, True))
    assert [id_ % CASE_STEP for id_ in marked.ids] == list(plain.ids)
    cases = {text[slice(*marked.spans[at])]: id_ // CASE_STEP for at, id_ in enumerate(marked.ids)}
    assert [cases[word] for word in text.split()] == [0, 1, 0, 2, 1, 0]


@pytest.mark.parametrize(
    ("settings", "kind", "records", "expected"),
    [
        (Settings(), "bert", NAMES, True),
        (Settings(), "bert", [Record("Грипп вызывает жар")], True),
        (Settings(), "cased", NAMES, False),
        (Settings(), "roberta", NAMES, False),
        (Settings(), "bert", RECORDS, False),
        (Settings(recipe="gplinker"), "bert", NAMES, False),
        (Settings(capitals=False), "bert", NAMES, False),
        (Settings(recipe="gplinker", capitals=True), "bert", RECORDS, True),
    ],
)
def test_the_default_marks_capitals_where_they_would_be_lost(settings, kind, records, expected):
    assert choose_capitals(settings, tokenizer(kind), records) is expected


def test_an_uncased_encoder_learns_what_only_capitals_show(trained):
    texts = [record.text for record in NAMES]
    for found in (
        Extractor.from_pretrained(trained).predict(texts),
        DenseBaseline(load_model(trained)).predict(texts, 2),
    ):
        assert list(map(keys, found)) == list(map(keys, NAMES))
    assert json.loads((trained / "config.json").read_bytes())["format_version"] == 5


def test_without_them_it_cannot(cli, encoder, tmp_path):
    data, folder = write_records(tmp_path / "names.jsonl", NAMES), tmp_path / "model"
    command = ("train", data, "--dev", data, "--output", folder, "--encoder", encoder, "--epochs", 1)
    assert cli(*command, "--no-capitals")[0] == 0
    found = Extractor.from_pretrained(folder, threshold=0).predict([record.text for record in NAMES])
    scores = [torch.tensor([triple.score for triple in one.triples]).max() for one in found]
    torch.testing.assert_close(scores, scores[:1] * 3, rtol=0.01, atol=0)
    assert json.loads((folder / "config.json").read_bytes())["format_version"] == 5
    status, _, message = cli(*command, "--resume", "--capitals")
    assert status == 1 and "capitals was False" in message


def test_training_on_lower_case_texts_leaves_capitals_without_effect(encoder, tmp_path):
    records = [Record("apple is in paris", (fact("apple", "based in", "paris"),))]
    train(records * 30, tmp_path, dataclasses.replace(QUICK, encoder=encoder), dev=records)
    extractor = Extractor.from_pretrained(tmp_path)
    (lower,), (mixed,) = (extractor.predict([text])[0].triples for text in (records[0].text, NAMES[2].text))
    assert (mixed.key, mixed.score) == (("APPLE", "based in", "Paris"), lower.score)


def test_a_model_that_could_rely_on_capitals_alone_reads_lower_cased_texts_too(encoder, tmp_path):
    names, others = ["Apple", "Google", "Sony"], ["love", "music", "water"]
    records = [Record(f"{name} is in Paris", (fact(name, "based in", "Paris"),)) for name in names]
    records += [Record(f"{other} is in paris") for other in others]
    train(records * 30, tmp_path / "model", dataclasses.replace(QUICK, encoder=encoder), dev=records)
    distill(tmp_path / "model", records * 30, tmp_path / "student", QUICK, dev=records)
    expected = [{(name.lower(), "based in", "paris")} for name in names] + [set()] * 3
    for name in ("model", "student"):
        found = Extractor.from_pretrained(tmp_path / name).predict([one.text.lower() for one in records])
        assert list(map(keys, found)) == expected, name


def test_a_padded_encoder_reads_them_too_under_fgm(tmp_path, monkeypatch):
    # Lower-cased, these texts contradict each other.
    monkeypatch.setattr("rgpnre_fast.training.start.LOWER_CASED_SHARE", 0)
    settings = dataclasses.replace(QUICK, encoder=save_encoder(tmp_path / "encoder", "mpnet"), enable=["fgm"])
    train(NAMES * 60, tmp_path / "model", settings, dev=NAMES)
    assert evaluate(NAMES, model=tmp_path / "model").f1 == 1


def test_models_made_from_it_keep_them(trained, tmp_path):
    once = dataclasses.replace(QUICK, epochs=1)
    quantize(trained, tmp_path / "int8", dev=NAMES)
    distill(trained, NAMES * 40, tmp_path / "student", once, dev=NAMES)
    assert (
        train(NAMES * 5, tmp_path / "more", Settings(epochs=1), dev=NAMES, start_from=trained).f1_before == 1
    )
    for name in ("int8", "student", "more"):
        assert evaluate(NAMES, model=tmp_path / name).f1 == 1, name
    with pytest.raises(InputError, match="--capitals"):
        train(NAMES, tmp_path / "other", Settings(capitals=False), dev=NAMES, start_from=trained)
