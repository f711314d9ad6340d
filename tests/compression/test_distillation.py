import dataclasses
import io
import json

import pytest
import torch

from rgpnre_fast import Extractor, InputError, Record, Settings, distill, evaluate, train
from rgpnre_fast.compression.student import cut_student
from rgpnre_fast.compression.teaching import HIDDEN_WEIGHT, Imitation, Teacher
from rgpnre_fast.model.storage import load_model
from rgpnre_fast.text.alignment import Example
from rgpnre_fast.training.history import read_record
from rgpnre_fast.training.passes import run_pass
from rgpnre_kernels.reference import span_consistency
from tests.model.tiny import DATA, ENCODER, FP32
from tests.support import CPU, RECORDS, batch_of, examples_of, fact, keys, untrained_model, write_records


@pytest.fixture(scope="module")
def teacher(memorised):
    return load_model(memorised)


def test_a_student_learns_facts_that_only_unlabelled_texts_have(cli, memorised, tmp_path):
    data = write_records(tmp_path / "train.jsonl", RECORDS[:2])
    (tmp_path / "more.txt").write_text("\n".join(record.text for record in RECORDS), "utf-8")
    arguments = [
        *("distill", data, "--dev", data, "--teacher", memorised, "--output", tmp_path / "student"),
        *("--unlabelled", tmp_path / "more.txt", "--feed-forward", 8, "--epochs", 12),
        *("--batch-size", 1, "--learning-rate", 3e-3),
    ]
    status, out, log = cli(*arguments)
    assert status == 0 and "2 labelled and 6 other" in log
    assert out.splitlines()[2].split()[:2] == ["after", "1.0000"]
    sizes = json.loads((tmp_path / "student" / "config.json").read_bytes())["encoder"]
    assert (sizes["num_hidden_layers"], sizes["intermediate_size"]) == (1, 8)
    assert evaluate(RECORDS[2:], model=tmp_path / "student").f1 > 0.9

    log = cli(*arguments, "--resume")[2]
    assert "already trained" in log and "teacher reads" not in log
    (tmp_path / "more.txt").write_text("别的", "utf-8")
    assert "unlabelled texts have changed" in cli(*arguments, "--resume")[2]


def test_without_dev_texts_the_teachers_own_are_used_or_else_the_report_says_so(tmp_path):
    data = [dataclasses.replace(DATA[0], text=DATA[0].text + " flu" * count) for count in range(20)]
    once, whole, split = Settings(epochs=1, seed=1), tmp_path / "whole", tmp_path / "split"
    train(data, whole, Settings(encoder=ENCODER, epochs=1), dev=DATA)
    taught = train(data, split, Settings(encoder=ENCODER, epochs=1, seed=7))
    for _ in range(2):
        report = distill(split, data, tmp_path / "student", once, resume=True)
        assert not report.dev_may_be_learned and "--dev" not in str(report)
    student = read_record(tmp_path / "student")
    assert student.settings["data_fingerprint"] == taught.settings["data_fingerprint"]

    train(data, tmp_path / "continued", once, start_from=whole)
    for teacher in (whole, tmp_path / "continued", FP32):
        assert "may have learned" in str(distill(teacher, data, tmp_path / "other", once, overwrite=True))
    assert not distill(whole, data, tmp_path / "other", once, dev=DATA, overwrite=True).dev_may_be_learned


def having_read(model):
    teacher = Teacher(model, io.BytesIO(), CPU)
    teacher.read(example.window for example in examples_of(model))
    return teacher


def test_the_teachers_labels_are_the_cells_that_it_learned_and_its_gate_lets_through(teacher):
    examples, guide = examples_of(teacher), having_read(teacher)
    labelled, gated = ([Example(example.window) for example in examples] for _ in range(2))
    guide.label(labelled)
    assert labelled == examples
    guide.heads.gate = torch.nn.Linear(64, len(teacher.groups.links)).requires_grad_(False)
    guide.heads.gate.bias.fill_(-1e3)
    guide.label(gated)
    assert gated == [Example(example.window, example.entities) for example in examples]


def test_a_product_teacher_labels_the_cells_that_pass_the_root_of_its_threshold():
    def labels(**changes):
        model.config = dataclasses.replace(model.config, **changes)
        examples = [Example(example.window) for example in examples_of(model)]
        having_read(model).label(examples)
        return [example.tables for example in examples]

    model = untrained_model()
    assert labels(threshold=0.0025) != labels(threshold=0.05) == labels(threshold=0.0025, scoring="product")


def test_the_loss_equals_its_definition(teacher, monkeypatch):
    monkeypatch.setattr("rgpnre_fast.compression.teaching.choose_precision", lambda device: "fp32")
    student = cut_student(teacher, 1, None, RECORDS)
    guide = having_read(teacher)
    batch, gold = batch_of(student, RECORDS[::-2])
    ours = run_pass(student, batch, gold)
    hidden = teacher.encoder(batch)
    scores = sum(
        span_consistency(*tables, batch.packing).sum(1)
        for tables in zip(ours.tables, teacher.heads(hidden), strict=True)
    )
    errors = (ours.hidden - hidden).square().mean(1).split(batch.packing.lengths.tolist())
    expected = scores / 3 + HIDDEN_WEIGHT * torch.stack([one.sum() for one in errors])
    torch.testing.assert_close(
        Imitation(student, guide).extra_loss(batch, [ours]), expected, rtol=5e-3, atol=1e-3
    )


def test_a_student_that_keeps_every_unit_equals_its_teacher(teacher):
    student = cut_student(teacher, 2, 128, RECORDS)
    batch, _ = batch_of(teacher)
    torch.testing.assert_close(student.encoder(batch), teacher.encoder(batch), atol=1e-4, rtol=1e-4)
    assert not {one.data_ptr() for one in student.parameters()} & {
        one.data_ptr() for one in teacher.parameters()
    }
    assert keys(Extractor(student).predict([RECORDS[0].text])[0]) == keys(RECORDS[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"layers": 3}, "teacher's 2"),
        ({"feed_forward": 999}, "teacher's 128"),
        ({"settings": Settings(encoder="other")}, "teacher's encoder"),
        ({"data": [Record("甲乙", (fact("甲", "别的", "乙"),))]}, "别的.*train --from"),
    ],
)
def test_a_slip_is_named_before_anything_is_written(memorised, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        distill(memorised, **{"data": RECORDS, "output": tmp_path / "student", "dev": RECORDS} | options)
    assert not (tmp_path / "student").exists()
