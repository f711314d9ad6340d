"""Folders that released versions wrote. Never regenerate one: they are here to prove that they still open."""

import shutil
from pathlib import Path

import pytest

from rgpnre_fast import Entity, Extractor, Settings, train
from rgpnre_fast.formats import read_labelled
from rgpnre_fast.model.files import read_model_files
from rgpnre_fast.text.passages import Reach
from rgpnre_fast.training.history import read_record

FORMAT_1 = Path(__file__).with_name("format-1")


@pytest.mark.parametrize(
    ("folder", "precision"), [(FORMAT_1 / "model", "fp32"), (FORMAT_1.with_name("format-2"), None)]
)
def test_a_model_predicts_as_it_did(folder, precision):
    (result,) = Extractor.from_pretrained(folder, precision=precision).predict(["Flu brings fever"])
    (triple,) = result.triples
    assert (triple.subject, triple.object) == (
        Entity("Flu", 0, 3, "disease"),
        Entity("fever", 11, 16, "sign"),
    )
    assert (triple.predicate, triple.score) == ("causes", pytest.approx(0.97354, abs=1e-4))


@pytest.mark.parametrize(("folder", "precision"), [("fp32", "fp32"), ("int8", None)])
def test_a_model_that_reads_capitals_predicts_as_it_did(folder, precision):
    extractor = Extractor.from_pretrained(
        FORMAT_1.with_name("format-3") / folder, precision=precision, threshold=0.01
    )
    lower, upper = extractor.predict(["flu brings fever", "FLU brings fever"])
    assert [(triple.key, triple.score) for triple in lower.triples] == [
        (("flu", "causes", "fever"), pytest.approx(0.4936, abs=1e-3))
    ]
    assert not upper.triples


def test_an_int8_model_with_its_weights_outside_the_protobuf_predicts_as_it_did():
    extractor = Extractor.from_pretrained(FORMAT_1.with_name("format-4") / "int8-by-window", threshold=0.01)
    (triple,) = extractor.predict(["flu brings fever"])[0].triples
    assert (triple.key, triple.score) == (("flu", "causes", "fever"), pytest.approx(0.9822, abs=1e-3))


@pytest.mark.parametrize(
    ("folder", "precision"), [("fp32", "fp32"), ("int8", None), ("exported", None), ("exported-int8", None)]
)
def test_a_model_that_reads_passages_predicts_as_it_did(folder, precision):
    path = FORMAT_1.with_name("format-4") / folder
    config = read_model_files(path).config.model
    assert (config.reach, config.denying) == (Reach(30, 1, 0), ("treats",))
    (result,) = Extractor.from_pretrained(path, precision=precision).predict(
        ["flu brings fever\n\nrest treats flu"]
    )
    assert {triple.key: triple.score for triple in result.triples} == {
        ("flu", "causes", "fever"): pytest.approx(0.9822, abs=1e-3),
        ("rest", "treats", "flu"): pytest.approx(0.9897, abs=1e-3),
    }


def test_a_model_with_product_scoring_predicts_as_it_did():
    extractor = Extractor.from_pretrained(FORMAT_1.with_name("format-5"), precision="fp32")
    (triple,) = extractor.predict(["flu brings fever"])[0].triples
    assert (triple.key, triple.score) == (("flu", "causes", "fever"), pytest.approx(0.9677, abs=1e-3))


def test_a_format_1_checkpoint_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "run"))
    records = read_labelled("labelled.jsonl")
    settings = Settings(
        encoder="encoder", epochs=3, batch_size=2, learning_rate=1e-2, head_learning_rate=3e-2
    )
    stopped = read_record(Path("model"))
    result = train(records * 20, "model", settings, dev=records, resume=True)
    assert result.epochs[:2] == stopped.epochs
    assert (result.finished, len(result.epochs), result.best.f1) == (True, 3, 1)
