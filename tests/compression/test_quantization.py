import dataclasses
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from rgpnre_fast import Extractor, InputError, Record, evaluate, quantize
from rgpnre_fast.compression.quantization import to_int8
from rgpnre_fast.model.batches import pack
from rgpnre_fast.model.storage import load_model, save_model
from rgpnre_fast.text.batches import token_batch
from tests.compression.support import FAMILIES, model_of
from tests.support import (
    CPU,
    RECORDS,
    fact,
    keys,
    write_records,
)

TEXTS = [record.text for record in RECORDS]


@pytest.fixture(scope="module")
def int8(memorised, tmp_path_factory):
    folder = tmp_path_factory.mktemp("int8")
    quantize(memorised, folder, dev=RECORDS)
    return folder


@pytest.mark.parametrize(("model_type", "options"), FAMILIES)
@torch.no_grad()
def test_int8_hidden_states_are_near_the_exact_ones_and_do_not_depend_on_the_batch(model_type, options):
    model = model_of(model_type, **options)
    quantized = to_int8(model, RECORDS)
    windows = [text[0] for text in model.windower.cut(["哮喘伴喘息，可用沙丁胺醇", "a", *TEXTS[:2]])]

    def hidden(some):
        ids, lengths = np.concatenate([one.ids for one in some]), np.array([len(one.ids) for one in some])
        return torch.from_numpy(quantized.hidden(token_batch(ids, lengths, model.windower)))

    exact, together = model.encoder(pack(windows, model.windower, CPU)), hidden(windows)
    assert 0 < (together - exact).norm() / exact.norm() < 0.03
    alone = torch.cat([hidden([window]) for window in windows])
    assert (together - alone).norm() / exact.norm() < 0.002


def test_the_command_reports_both_models_and_saves_one_that_scores_as_reported(cli, memorised, tmp_path):
    dev = write_records(tmp_path / "dev.jsonl", RECORDS)
    status, out, _ = cli("quantize", "--model", memorised, "--dev", dev, "--output", tmp_path / "int8")
    before, after = (line.split() for line in out.splitlines()[1:3])
    assert (status, before[:2], after[:2], after[4]) == (0, ["before", "1.0000"], ["after", "1.0000"], "int8")
    assert evaluate(dev, model=tmp_path / "int8").f1 == 1
    saved = json.loads((tmp_path / "int8" / "config.json").read_bytes())
    assert (saved["format_version"], f"{saved['threshold']:.3f}") == (5, after[2])


def test_results_keep_their_order_across_chunks(int8):
    extractor = Extractor.from_pretrained(int8)
    extractor._batch_tokens = 16
    assert list(map(keys, extractor.predict(TEXTS * 20))) == list(map(keys, RECORDS * 20))


def test_prediction_has_telemetry_off_and_imports_neither_torch_nor_transformers(int8):
    program = """
import os, sys
def check(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        os._exit(3)
sys.addaudithook(check)
from rgpnre_fast.cli import main
slow = {"torch", "transformers", "huggingface_hub", "jinja2", "matplotlib", "onnx", "ray", "tqdm"}
assert main(sys.argv[1:]) == 0 and not slow & set(sys.modules)
"""
    arguments = ["predict", "--model", str(int8), "--text", TEXTS[0]]
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert len(json.loads(done.stdout)["triples"]) == 2


def test_a_collapse_is_refused_and_nothing_is_saved(memorised, tmp_path):
    model = load_model(memorised)
    # The norm undoes this in fp32, but the int8 model's half-precision embeddings overflow.
    for name, weight in model.encoder.named_parameters():
        if name.endswith("_embeddings.weight"):
            weight.data = weight.data * 1e8
    save_model(model, tmp_path / "model")
    with pytest.raises(InputError, match=r"dev F1 falls from 1.0000 to 0\."):
        quantize(tmp_path / "model", tmp_path / "int8", dev=RECORDS)
    assert not (tmp_path / "int8").exists()


def test_a_stale_threshold_does_not_flatter_int8(memorised, tmp_path):
    model = load_model(memorised)
    model.config = dataclasses.replace(model.config, threshold=1.0)
    save_model(model, tmp_path / "model")
    assert quantize(tmp_path / "model", tmp_path / "int8", dev=RECORDS).before.f1 == 1


def test_dev_texts_that_cannot_judge_are_refused(memorised, tmp_path):
    for dev in ([], RECORDS[-1:], [Record("甲乙", (fact("甲", "别的", "乙"),))]):
        with pytest.raises(InputError, match="cannot judge"):
            quantize(memorised, tmp_path, dev=dev)


def test_overwriting_a_trained_model_removes_its_record(memorised, tmp_path):
    folder = shutil.copytree(memorised, tmp_path / "old")
    with pytest.raises(InputError, match="already holds a model"):
        quantize(memorised, folder, dev=RECORDS)
    with pytest.raises(InputError, match="is an input"):
        quantize(folder, folder, dev=RECORDS, overwrite=True)
    quantize(memorised, folder, dev=RECORDS, overwrite=True)
    assert {path.name for path in folder.iterdir()} == {"config.json", "model.safetensors", "tokenizer.json"}


def test_what_an_int8_model_cannot_do_is_explained(cli, int8, tmp_path):
    data = write_records(tmp_path / "data.jsonl", RECORDS)
    assert "can only predict" in cli("train", data, "--from", int8, "--output", tmp_path / "model")[2]
    assert "runs on the CPU" in cli("predict", "--model", int8, "--text", "a", "--device", "cuda")[2]


def test_an_encoder_of_another_shape_is_refused(tmp_path):
    save_model(model_of("albert"), tmp_path / "model")
    with pytest.raises(InputError, match=r"albert.*needs one of"):
        quantize(tmp_path / "model", tmp_path / "int8", dev=RECORDS)


def test_a_missing_extra_is_one_line_with_the_install_command(cli, int8, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    status, _, error = cli("predict", "--model", int8, "--text", "a")
    assert status == 1 and error.count("\n") == 1 and 'pip install ".[int8]"' in error
