import dataclasses

import pytest

from rgpnre_fast import Extractor, Record, evaluate, quantize, train
from rgpnre_fast.model.files import read_model_files
from rgpnre_fast.model.storage import load_model, save_model
from rgpnre_fast.training.validation import Validator
from tests.backends.test_pytorch import random_texts, talkative
from tests.model.tiny import DATA, SETTINGS, STORED
from tests.support import CPU

BOTH = ("weakest", "product")


def labels_by(model, scoring):
    """Texts whose true triples are those that pass a threshold under this scoring."""
    model.config = dataclasses.replace(model.config, scoring=scoring)
    results = Extractor(model, device="cpu", threshold=0.6).predict(random_texts(8, 0))
    return [Record(one.text, one.triples) for one in results]


@pytest.mark.parametrize(("true", "before"), [BOTH, BOTH[::-1]])
def test_the_dev_texts_choose_the_scoring(true, before, tmp_path):
    model = talkative()
    dev = labels_by(model, true)
    model.config = dataclasses.replace(model.config, scoring=before)
    assert Validator(dev, CPU, scorings=[before]).tune(model).f1 < 0.98
    tuned = Validator(dev, CPU, scorings=BOTH).tune(model)
    save_model(model, tmp_path)
    assert load_model(tmp_path).config.scoring == true
    assert evaluate(dev, model=tmp_path).f1 == tuned.f1 > 0.98


def test_a_tie_keeps_the_papers_scoring():
    model = load_model(STORED / "format-5")
    assert Validator(DATA, CPU, scorings=BOTH[::-1]).tune(model).f1 == 1
    assert model.config.scoring == "weakest"


@pytest.mark.parametrize(("recipe", "scoring"), [("default", "product"), ("gplinker", "weakest")])
def test_only_the_default_recipe_tries_the_product(recipe, scoring, tmp_path, monkeypatch):
    monkeypatch.setattr("rgpnre_fast.training.validation._LUCKY_TRIPLES", -100)
    train(DATA, tmp_path, dataclasses.replace(SETTINGS, recipe=recipe), dev=DATA)
    assert load_model(tmp_path).config.scoring == scoring


def test_int8_keeps_the_scoring(tmp_path):
    quantize(STORED / "format-5", tmp_path, dev=DATA)
    assert read_model_files(tmp_path).config.model.scoring == "product"


def test_a_product_model_holds_one_span_to_the_root_of_its_threshold():
    model = talkative()
    model.config = dataclasses.replace(model.config, threshold=0.25, scoring="product")
    (result,) = Extractor(model, device="cpu", entities=True).predict(random_texts(8, 0)[-1:])
    assert min(entity.score for entity in result.entities) == pytest.approx(0.55, abs=0.05)
