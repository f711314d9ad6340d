"""Training on matched and model-labelled texts."""

import logging
from dataclasses import replace

import pytest
import torch

from rgpnre_fast import InputError, Record, Settings, distill, quantize, train
from rgpnre_fast.evaluation.thresholds import Curve
from rgpnre_fast.model.config import GPLINKER, RGPNRE, SHARED
from rgpnre_fast.training.corpus import load_corpus
from rgpnre_fast.training.passes import run_pass
from rgpnre_fast.training.settings import RECIPES
from rgpnre_kernels import reference
from tests.support import RECORDS, batch_of, examples_of, fact, untrained_model

MATCHED = [replace(one, triples=one.triples[:1], labelled_by="matching") for one in RECORDS]


def numbered(count, labelled_by=None, first=0):
    return [
        replace(RECORDS[0], text=f"{RECORDS[0].text}。{number}", labelled_by=labelled_by)
        for number in range(first, first + count)
    ]


def dense_loss(model, record):
    (example,) = examples_of(model, [record])
    batch, _ = batch_of(model, [record])
    losses = []
    for table, cells in zip(model.heads(model.encoder(batch)), example.tables, strict=True):
        scores = reference.span_scores(table, batch.packing)[0]
        gold = torch.zeros_like(scores, dtype=torch.bool)
        gold[tuple(torch.tensor(list(cells)).T)] = True
        if table.upper:
            others = scores.masked_fill(gold, -torch.inf)
            negative = ~gold & (scores < others.flatten().topk(len(cells)).values[-1])
        else:
            ends = gold.any(0).any(0) | gold.any(0).any(1)
            negative = ~gold & ends & ends[:, None]
        sums = (
            one.where(kept, -torch.inf).exp().sum((1, 2))
            for one, kept in [(-scores, gold), (scores, negative)]
        )
        losses.append(sum(one.log1p().sum() for one in sums))
    return sum(losses) / 3


@pytest.mark.parametrize("head", [SHARED, GPLINKER, RGPNRE])
def test_a_matched_text_has_only_its_own_negatives_and_leaves_other_texts_alone(head):
    model = untrained_model(head).double()
    if head.bias != "none":
        model.heads.entity.row_bias.bias.data += 6  # So that it has guesses.
    losses = run_pass(model, *batch_of(model, [RECORDS[1], MATCHED[0], MATCHED[3]])).losses
    (complete,) = run_pass(model, *batch_of(model, RECORDS[1:2])).losses
    expected = torch.stack([complete, dense_loss(model, MATCHED[0]), dense_loss(model, MATCHED[3])])
    torch.testing.assert_close(losses, expected)
    weights = list(model.heads.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(one.sum(), weights) for one in (losses, expected)))


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_trains_on_matches_and_says_that_their_score_is_not_accuracy(
    tmp_path, encoder, recipe, caplog
):
    settings = Settings(recipe=recipe, encoder=encoder, epochs=2, batch_size=2, head_learning_rate=1e-2)
    with caplog.at_level(logging.WARNING):
        first, last = train(MATCHED, tmp_path, settings).epochs
    assert last.loss < first.loss and "not accuracy" in caplog.text


def test_a_persons_labels_replace_automatic_ones_and_a_text_without_a_match_teaches_nothing():
    empty = Record("今天停诊", labelled_by="model")
    blank, saved = Record("无", labelled_by="select"), replace(RECORDS[0], text=f"{RECORDS[0].text}\r\n")
    assert load_corpus([*MATCHED, empty, blank, saved], numbered(1)).train == [*MATCHED[1:-1], empty, saved]


def test_a_persons_dev_text_is_not_learned_from_its_automatic_labels():
    assert load_corpus(MATCHED, RECORDS[:2]).train == MATCHED[2:-1]
    with pytest.raises(InputError, match="only dev texts"):
        load_corpus(MATCHED, RECORDS)


def test_a_run_does_not_resume_with_other_makers(tmp_path, encoder):
    settings = Settings(encoder=encoder, epochs=1)
    train(MATCHED[:-1], tmp_path, settings)
    with pytest.raises(InputError, match="has changed"):
        train([replace(one, labelled_by=None) for one in MATCHED[:-1]], tmp_path, settings, resume=True)


def test_compressing_on_matches_says_that_their_score_is_not_accuracy(tmp_path, memorised, caplog):
    quantize(memorised, tmp_path / "int8", dev=MATCHED)
    assert "7 of the scored texts are matched" in caplog.text
    distill(memorised, MATCHED, tmp_path / "student", Settings(epochs=1))
    assert "1 of the scored texts are matched" in caplog.text


def test_dev_texts_are_a_persons_once_there_are_enough():
    automatic = numbered(900, "matching", first=1000)
    assert len(load_corpus(automatic + numbered(70)).dev) == 97
    corpus = load_corpus(automatic + numbered(80))
    assert len(corpus.train) == 960 and [one.labelled_by for one in corpus.dev] == [None] * 20


def test_a_threshold_for_incomplete_labels_keeps_more():
    found = [replace(fact("甲", "有", str(number)), score=1 - number / 10) for number in range(1, 6)]
    pair = Record("", (found[0], found[4])), Record("", tuple(found))
    assert Curve([pair]).best_threshold()[0] == pytest.approx(0.85)
    assert Curve([pair], labelled_share=0.5).best_threshold()[0] == pytest.approx(0.25)
