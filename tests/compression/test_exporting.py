import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx.inliner
import pytest
import torch

from rgpnre_fast import Extractor, InputError, evaluate, export
from rgpnre_fast.backends import load_any_model
from rgpnre_fast.backends import onnx as backend
from rgpnre_fast.compression import exporting
from rgpnre_fast.model.config import GPLINKER, RGPNRE, SHARED
from rgpnre_fast.model.network import Model
from rgpnre_fast.model.storage import load_model, save_model
from tests.compression.support import FAMILIES, model_of
from tests.model.tiny import EXPORTED, FP32, INT8, STORED, edit_config, names_in
from tests.support import RECORDS, untrained_model, write_records

TEXTS = [record.text for record in RECORDS]
BY_WINDOW = STORED / "format-4" / "int8-by-window"
PAGE = Path(__file__).parents[2] / "docs" / "exporting.md"
HEADS = [SHARED, GPLINKER, dataclasses.replace(RGPNRE, gate=True)]


@pytest.fixture(scope="module")
def exported(memorised, tmp_path_factory):
    export(memorised, folder := tmp_path_factory.mktemp("exported"))
    return folder


def saved_and_exported(model, folder):
    """With no threshold, so that every cell of an untrained model's tables counts."""
    model.config = dataclasses.replace(model.config, threshold=0.0)
    save_model(model, folder / "model")
    export(folder / "model", folder / "exported")
    return folder / "model", folder / "exported"


def scores(folder, texts, **options):
    results = Extractor.from_pretrained(folder, **options).predict(texts)
    assert not any(result.capped for result in results)
    return {(at, one.key): one.score for at, result in enumerate(results) for one in result.triples}


def assert_same_triples(original, exported, texts, *, precision="fp32", **options):
    expected = scores(original, texts, precision=precision, **options)
    assert expected and scores(exported, texts, **options) == pytest.approx(expected, rel=1e-4)


def test_an_exported_model_gives_its_originals_triples_in_long_texts_too(memorised, exported):
    assert names_in(exported) == {"config.json", "model.onnx", "tokenizer.json"}
    assert_same_triples(memorised, exported, [*TEXTS, "", "，".join(TEXTS * 4), "\n\n".join(TEXTS)])
    assert evaluate(RECORDS, model=exported).f1 == 1


@pytest.mark.parametrize(("model_type", "options"), [*FAMILIES, ("bert", {"hidden_act": "gelu_new"})])
def test_each_family_keeps_its_scores(model_type, options, tmp_path):
    assert_same_triples(*saved_and_exported(model_of(model_type, **options), tmp_path), ["肺炎CT", "a b c d"])


@pytest.mark.parametrize(("head", "scoring"), [(SHARED, "product"), *((one, "weakest") for one in HEADS)])
def test_each_head_keeps_its_scores_and_the_pages_program_finds_them(head, scoring, tmp_path):
    plain = untrained_model(head)
    config = dataclasses.replace(plain.config, scoring=scoring)
    model = Model(config, plain.encoder.with_capitals(), plain.windower.tokenizer)
    torch.nn.init.normal_(model.encoder.case_embeddings.weight, std=0.05)
    original, exported = saved_and_exported(model, tmp_path)
    assert_same_triples(original, exported, ["肺炎做CT", "Flu", "痨病"])
    expected = {key: score for (_, key), score in scores(original, ["Fu炎做CT"], precision="fp32").items()}
    assert expected and by_the_page(exported, "Fu炎做CT") == pytest.approx(expected, rel=1e-4)


def test_entities_keep_their_types_and_scores(tmp_path):
    plain = untrained_model()
    config = dataclasses.replace(plain.config, entity_types=("部位", "药物"))
    folders = saved_and_exported(Model(config, plain.encoder, plain.windower.tokenizer), tmp_path)
    results = (
        Extractor.from_pretrained(one, precision="fp32").predict(["肺炎"], entities=True) for one in folders
    )
    expected, found = ({(one.text, one.type): one.score for one in result.entities} for (result,) in results)
    assert ("肺", "部位") in expected and found == pytest.approx(expected, rel=1e-4)


def by_the_page(folder, text):
    """Each triple's best score, from the page's program in a process that can import nothing of ours."""
    (program,) = re.findall(r"```py\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    barred = (
        "import sys; sys.modules.update(dict.fromkeys(['rgpnre_fast', '_rgpnre_decoder', 'onnx', 'torch']))\n"
    )
    command = [sys.executable, "-c", barred + program, folder, text]
    lines = subprocess.check_output(command, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"}).splitlines()
    return {tuple(key): score for *key, score in sorted(map(json.loads, lines))}


def test_an_int8_model_keeps_its_scores_and_is_standard_onnx(tmp_path):
    export(BY_WINDOW, tmp_path)
    assert Extractor.from_pretrained(tmp_path).precision == "int8"
    assert_same_triples(BY_WINDOW, tmp_path, ["flu brings fever", "rest treats flu"], precision=None)
    assert by_the_page(tmp_path, "flu brings fever") == {
        ("flu", "causes", "fever"): pytest.approx(0.9822, abs=1e-3)
    }

    model = onnx.load(tmp_path / "model.onnx")
    standard = onnx.inliner.inline_local_functions(model)
    del standard.opset_import[1:]
    onnx.checker.check_model(standard, full_check=True)
    inputs = {"input_ids": np.array([2, 5, 6, 7, 3, 2, 8, 3]), "lengths": np.array([5, 3])}
    ours, theirs = (
        backend.start_session(one.SerializeToString()).run(None, inputs) for one in (model, standard)
    )
    for first, second in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(first, second, atol=1e-4)


def test_an_fp32_graph_has_only_standard_operators(exported):
    model = onnx.load(exported / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [(one.domain, one.version) for one in model.opset_import] == [("", 23)]


def test_windows_shared_among_threads_keep_their_triples(memorised, exported, monkeypatch):
    monkeypatch.setattr(backend, "thread_count", lambda: 3)
    monkeypatch.setattr(backend, "_PART_TOKENS", 8)
    assert_same_triples(memorised, exported, TEXTS * 3)


def test_the_command_replaces_only_what_it_is_told_to(cli, tmp_path):
    folder = shutil.copytree(FP32, tmp_path / "model")
    assert "is an input" in cli("export", "--model", folder, "--output", folder, "--overwrite")[2]
    assert "already holds a model" in cli("export", "--model", FP32, "--output", folder)[2]
    assert cli("export", "--model", FP32, "--output", folder, "--overwrite")[0] == 0
    assert names_in(folder) == {"config.json", "model.onnx", "tokenizer.json"}
    assert (
        "causes" in cli("predict", "--model", folder, "--text", "flu brings fever", "--precision", "fp32")[1]
    )
    save_model(load_model(FP32), folder)
    assert names_in(folder) == {"config.json", "model.safetensors", "tokenizer.json"}


def test_a_job_knows_an_exported_model_and_does_not_write_over_it(cli, tmp_path):
    folder, output = shutil.copytree(EXPORTED, tmp_path / "model"), tmp_path / "triples.jsonl"
    job = "predict", "--model", folder, "--text", "flu brings fever", "--output"
    assert cli(*job, output)[0] == 0 and "causes" in output.read_text("utf-8")
    assert "is part of the model" in cli(*job, folder / "model.onnx")[2]
    export(BY_WINDOW, folder, overwrite=True)
    assert "another model" in cli(*job, output, "--resume")[2]


def test_a_users_own_onnx_file_beside_a_model_is_neither_read_nor_removed(tmp_path):
    folder = shutil.copytree(FP32, tmp_path / "model")
    (folder / "model.onnx").write_bytes(b"mine")
    save_model(load_model(folder), folder)
    assert (folder / "model.onnx").read_bytes() == b"mine"


def test_what_cannot_be_exported_gets_one_line_and_no_folder(cli, exported, tmp_path, monkeypatch):
    def refusal(model):
        status, _, error = cli("export", "--model", model, "--output", tmp_path / "output")
        assert (status, error.count("\n")) == (1, 1) and not (tmp_path / "output").exists()
        return error

    save_model(model_of("albert"), tmp_path / "albert")
    save_model(model_of("bert", hidden_act="relu"), tmp_path / "relu")
    assert re.search("albert.*needs one of bert", refusal(tmp_path / "albert"))
    assert "activation is relu" in refusal(tmp_path / "relu")
    assert "exported already" in refusal(exported)
    assert "quantize its original again" in refusal(INT8)
    monkeypatch.setattr(exporting, "_MOST_BYTES", 1000)
    assert "too much for one ONNX file" in refusal(FP32)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert 'pip install ".[export]"' in refusal(FP32)


def test_what_an_exported_model_cannot_do_is_explained(cli, exported, tmp_path):
    data, output = write_records(tmp_path / "data.jsonl", RECORDS), ("--output", tmp_path / "model")
    for arguments in (
        ("train", data, "--from", exported),
        ("distill", data, "--teacher", exported),
        ("quantize", "--dev", data, "--model", exported),
    ):
        assert "is an exported model, which can only predict" in cli(*arguments, *output)[2]
    for option in ("--device", "cuda"), ("--precision", "bf16"):
        assert "runs on the CPU, in fp32" in cli("predict", "--model", exported, "--text", "a", *option)[2]


def test_a_damaged_or_mismatched_folder_names_the_file(exported, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "model")

    def refused(message):
        with pytest.raises(InputError, match=rf"\A.*{message}.*\Z"):
            load_any_model(folder)

    edit_config(folder, schema=json.loads((folder / "config.json").read_bytes())["schema"][:-1])
    refused(r"model\.onnx: does not fit config\.json: .*another schema")
    (folder / "model.onnx").write_bytes((exported / "model.onnx").read_bytes()[:-99])
    refused(r"model\.onnx: .*checksum")
    edit_config(folder, checksums={})
    refused(r"model\.onnx: .*ONNX Runtime refuses")
    (folder / "model.onnx").unlink()
    refused(r"model\.onnx: cannot be loaded")
