"""Each method against its formula, written out densely in fp64."""

import copy

import pytest
import torch
from accelerate import Accelerator

from rgpnre_fast import Record
from rgpnre_fast.model.config import GPLINKER, RGPNRE, SHARED
from rgpnre_fast.training.defaults import Schedule
from rgpnre_fast.training.methods import build_methods
from rgpnre_fast.training.stepper import Objective, Stepper
from rgpnre_kernels import reference
from tests.support import RECORDS, GradientSpy, batch_of, examples_of, fact, gradients_of, untrained_model
from tools.dense_baseline import DenseBaseline

TEXTS = RECORDS[:5]


def stepper_for(model, methods, precision="fp32", *, batch_size=5, accumulate=1):
    examples = examples_of(model, TEXTS)
    spy = GradientSpy(model)
    schedule = Schedule(1, batch_size, accumulate, 1e-2, 1e-2)
    stepper = Stepper(
        model, [*build_methods(methods, model, examples), spy], schedule, Accelerator(cpu=True), precision
    )
    stepper.start(examples)
    return stepper, examples, spy


def fix_dropout(model):
    """Make dropout a function of the pass's number and the hidden unit, so that a formula can repeat it."""
    calls = [0]

    def drop(module, inputs, output):
        if not module.training:
            return output
        calls[0] += 1
        return output * (torch.arange(output.shape[-1]) % 7 != calls[0] % 2)

    model.encoder.transformer.embeddings.register_forward_hook(drop)


def dense_pass(model, record):
    batch, gold = batch_of(model, [record])
    hidden = model.encoder(batch)
    loss, cells = 0, []
    for table, positives in zip(model.heads(hidden), gold.tables, strict=True):
        (scores,) = reference.span_scores(table, batch.packing)
        is_gold = torch.zeros_like(scores, dtype=torch.bool)
        is_gold[positives[:, 1], positives[:, 2], positives[:, 3]] = True
        for group, golden in zip(scores, is_gold, strict=True):
            loss += ((-group[golden]).exp().sum().log1p() + group[~golden].exp().sum().log1p()) / 3
        cells.append(scores[scores.isfinite()])
    if model.heads.gate is not None:
        opened = (model.heads.gate(hidden.mean(0)) - 3).sigmoid()
        present = torch.isin(torch.arange(len(opened)), gold.heads[:, 1])
        loss -= torch.where(present, opened, 1 - opened).log().mean()
    return loss, torch.cat(cells), hidden


def dense_objective(model, record, methods):
    def divergence(s, t):
        return ((s.sigmoid() - t.sigmoid()) * (s - t)).sum() / 3

    passes = [
        dense_pass(model.train(), record) for _ in range(2 if {"rdrop", "consistency"} & set(methods) else 1)
    ]
    total = sum(loss for loss, _, _ in passes) / len(passes)
    if "rdrop" in methods:
        total += divergence(passes[0][1], passes[1][1])
    if "consistency" in methods:
        plain = dense_pass(model.eval(), record)[1]
        total += (divergence(passes[0][1], passes[1][1]) + divergence(passes[0][1], plain)) / 2
    if "penalty" in methods:
        for loss, _, hidden in passes:
            (slope,) = torch.autograd.grad(loss, hidden, create_graph=True)
            total += 0.0125 / 2 * slope.square().sum() / len(passes)
    return total


def dense_gradients(model, methods, batch_size):
    table = model.encoder.word_embeddings.weight
    for first in range(0, len(TEXTS), batch_size):

        def loss(records=TEXTS[first : first + batch_size]):
            return sum(dense_objective(model, record, methods) for record in records) / len(TEXTS)

        table.grad = None
        loss().backward()
        if "fgm" in methods:
            original = table.data.clone()
            table.data += table.grad / table.grad.norm()
            loss().backward()
            table.data = original
    return gradients_of(model)


@pytest.mark.parametrize(
    ("precision", "batch_size", "tolerance"), [("fp32", 5, 1e-4), ("fp32", 3, 1e-4), ("bf16", 2, 0.04)]
)
@pytest.mark.parametrize(
    ("head", "methods"),
    [
        (SHARED, []),
        (SHARED, ["fgm"]),
        (RGPNRE, ["gate", "fgm"]),
        (SHARED, ["rdrop"]),
        (GPLINKER, ["consistency"]),
        (SHARED, ["penalty"]),
        (GPLINKER, ["fgm", "consistency", "penalty"]),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_a_step_has_the_gradient_of_the_formula(head, methods, precision, batch_size, tolerance):
    model = untrained_model(head, TEXTS, gate="gate" in methods)
    # Larger heads make the penalty a real share of the gradient.
    for weight in model.heads.parameters():
        weight.data *= 3 if weight.ndim > 1 else 1
    exact = copy.deepcopy(model).double()
    if {"rdrop", "consistency"} & set(methods):
        fix_dropout(model), fix_dropout(exact)
    stepper, examples, spy = stepper_for(
        model, methods, precision, batch_size=batch_size, accumulate=-(-len(TEXTS) // batch_size)
    )
    stepper.step(examples, step=0, rate_share=1, seed=0)
    expected = dense_gradients(exact, methods, batch_size)
    assert (spy.gradients - expected).norm() / expected.norm() < tolerance


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_child_tuning_freezes_the_tenth_with_the_least_fisher_information(precision):
    model = untrained_model(records=TEXTS)
    exact = copy.deepcopy(model).double()

    def layer_weights(of):
        return [weight for weight in of.encoder.transformer.encoder.parameters() if weight.ndim == 2]

    def flat(tensors):
        return torch.cat([tensor.detach().flatten() for tensor in tensors])

    fisher = sum(
        flat(torch.autograd.grad(dense_pass(exact, one)[0], layer_weights(exact))) ** 2 for one in TEXTS
    )
    before = flat(layer_weights(model))
    stepper, examples, _ = stepper_for(model, ["child-tuning"], precision, batch_size=2, accumulate=2)
    for step in range(3):
        stepper.step(examples, step=step, rate_share=1, seed=0)
    frozen = flat(layer_weights(model)) == before
    assert frozen.double().mean() == pytest.approx(0.1, abs=0.001)
    assert (fisher[frozen] <= fisher.quantile(0.1)).double().mean() > (0.995 if precision == "fp32" else 0.95)


def test_the_weight_average_warms_up_and_is_only_lent_to_evaluation():
    model = untrained_model(records=TEXTS)
    weight = model.heads.entity.projection.weight
    average = weight.detach().double()
    stepper, examples, _ = stepper_for(model, ["averaging"])
    for step in range(1, 4):
        stepper.step(examples, step=step - 1, rate_share=1, seed=0)
        average = average.lerp(weight.detach().double(), 9 / (step + 9))
    trained = weight.detach().clone()
    with stepper.for_evaluation():
        torch.testing.assert_close(weight, average.float())
    assert torch.equal(weight, trained) and not torch.allclose(trained, average.float())


@pytest.mark.parametrize("head", [SHARED, GPLINKER, RGPNRE])
def test_the_loss_is_the_dense_baselines(head):
    model = untrained_model(head)
    ours = Objective(model, [])(*batch_of(model)).mean()
    torch.testing.assert_close(ours, DenseBaseline(model).loss(examples_of(model)))


def test_copies_of_a_text_have_the_loss_of_one():
    model = untrained_model(GPLINKER)
    objective = Objective(model, build_methods(["penalty"], model, examples_of(model)))
    one, eight = (objective(*batch_of(model, RECORDS[:1] * copies)).mean() for copies in (1, 8))
    torch.testing.assert_close(one, eight)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_very_unequal_lengths_in_half_precision_stay_close_to_fp32(dtype):
    records = [
        Record("肺炎咳", (fact("肺炎", "r", "咳"),)),
        Record("的" * 197 + "肺炎咳", (fact("肺炎", "r", "咳"),)),
    ]
    model = untrained_model(records=records, max_length=256)
    objective, batch = Objective(model, []), batch_of(model, records)
    with torch.autocast("cpu", dtype):
        half = objective(*batch)
    half.sum().backward()
    torch.testing.assert_close(half, objective(*batch), rtol=0.01, atol=0.01)
    assert gradients_of(model).isfinite().all()


def test_a_batch_without_triples_is_trained_as_negatives():
    model = untrained_model(GPLINKER, TEXTS)
    stepper, _, _ = stepper_for(model, [])
    negatives = examples_of(model, [Record(record.text) for record in TEXTS])
    losses = [stepper.step(negatives, step=step, rate_share=1, seed=0) for step in range(5)]
    assert 0 < losses[-1] < losses[0] / 2
