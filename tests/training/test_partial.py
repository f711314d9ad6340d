"""Training on partly labelled texts."""

import csv
import random
from dataclasses import replace

import pytest
import torch

from rgpnre_fast import Extractor, InputError, Record, Settings, evaluate, quantize, train, write_records
from rgpnre_fast.model.batches import pack_examples
from rgpnre_fast.model.config import GPLINKER, RGPNRE, SHARED
from rgpnre_fast.records import PartialRecord
from rgpnre_fast.training.corpus import load_corpus
from rgpnre_fast.training.joins import join_examples
from rgpnre_fast.training.passes import run_pass
from rgpnre_fast.training.settings import RECIPES
from rgpnre_kernels import reference
from tests.support import CPU, RECORDS, batch_of, examples_of, fact, keys, untrained_model

CT, MRI = RECORDS[0].triples
TICKED = PartialRecord(RECORDS[0].text, (CT,))
# Its head cell is also that of the true triple.
TOO_LONG = fact("肺炎", "检查", "CT或MRI", None, None)
CHECKED = replace(TICKED, false_triples=(TOO_LONG, fact("MRI", "同义词", "CT", None, None)))


def dense_loss(model, record):
    """The loss of one partly labelled text, from whole tables."""
    (example,) = examples_of(model, [record])
    batch, _ = batch_of(model, [record])
    hidden = model.encoder(batch)
    scores = [reference.span_scores(table, batch.packing)[0] for table in model.heads(hidden)]

    def by_group(values):
        return sum(
            sum(value.exp() for group, value in values if group == one).log1p()
            for one, _ in dict(values).items()
        )

    positives = sum(
        by_group([(cell[0], -table[cell]) for cell in cells])
        for table, cells in zip(scores, example.tables, strict=True)
    )
    negatives = by_group(
        [
            (head[0], scores[2][tail] if head in example.heads else min(scores[1][head], scores[2][tail]))
            for head, tail in example.false_links
        ]
    )
    gate = (model.heads.gate(hidden.mean(0)) - 3).sigmoid()
    return (positives + 2 * negatives) / 3 - sum(gate[cell[0]].log() for cell in example.heads) / len(gate)


@pytest.mark.parametrize("head", [SHARED, GPLINKER, RGPNRE])
def test_a_mixed_batch_gives_each_text_its_own_kind_of_loss(head):
    model = untrained_model(head, gate=True).double()
    unchecked = PartialRecord(RECORDS[3].text)
    losses = run_pass(model, *batch_of(model, [RECORDS[1], CHECKED, unchecked, TICKED])).losses
    (complete,) = run_pass(model, *batch_of(model, RECORDS[1:2])).losses
    expected = torch.stack([complete, dense_loss(model, CHECKED), 0 * complete, dense_loss(model, TICKED)])
    torch.testing.assert_close(losses, expected)
    weights = list(model.heads.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(one.sum(), weights) for one in (losses, expected)))


def test_a_batch_of_fully_labelled_texts_carries_nothing_more():
    assert batch_of(untrained_model())[1].partial is None


def test_joins_keep_the_two_kinds_apart_and_move_the_false_links():
    model = untrained_model()
    partial, complete = examples_of(model, [CHECKED, RECORDS[1]])
    joined = join_examples([partial, complete] * 20, 64, random.Random(0))
    assert len(joined) < 40
    for one in joined:
        part = partial if one.partly_labelled else complete
        copies = len(one.window.ids) // len(part.window.ids)
        assert one.window.ids == part.window.ids * copies
        assert len(one.false_links or ()) == copies * len(part.false_links or ())
    _, gold = pack_examples(joined, model.windower, CPU)
    assert gold.partial.false_links[0, :, 4].sum() == 20  # Each copy's head cell is still the true triple's.


def test_a_ticked_fact_without_types_teaches_what_its_possible_types_share():
    untyped = PartialRecord("甲就是乙", (fact("甲", "同义词", "乙", None, None),))
    (example,) = examples_of(untrained_model(), load_corpus([*RECORDS, untyped], RECORDS).train[-1:])
    assert (len(example.entities), len(example.heads), len(example.tails)) == (0, 1, 1)


def test_partly_labelled_texts_are_never_dev_texts():
    partial = [replace(TICKED, text=f"{TICKED.text}{number}") for number in range(100)]
    corpus = load_corpus([*RECORDS[:2], *partial])
    assert len(corpus.dev) == 1 and corpus.dev[0] in RECORDS and corpus.train[1:] == partial
    with pytest.raises(InputError, match=r"every text is only partly labelled.*--dev"):
        load_corpus(partial)
    with pytest.raises(InputError, match="can be trained on but not scored"):
        load_corpus(RECORDS, [*RECORDS, TICKED])


def test_a_changed_verdict_changes_the_fingerprint():
    kinds = (Record(TICKED.text, TICKED.triples), TICKED, CHECKED)
    assert len({load_corpus([one], RECORDS).fingerprint() for one in kinds}) == 3


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_trains_on_both_kinds(tmp_path, encoder, recipe):
    settings = Settings(recipe=recipe, encoder=encoder, epochs=2, batch_size=2, head_learning_rate=1e-2)
    first, last = train([*RECORDS, CHECKED, TICKED], tmp_path, settings, dev=RECORDS).epochs
    assert last.loss < first.loss


def test_unchecked_facts_survive_where_plain_labels_erase_them(tmp_path, memorised):
    ticked, unchecked = RECORDS[3].triples
    table = [
        PartialRecord(RECORDS[0].text, (MRI,), false_triples=(CT,)),
        PartialRecord(RECORDS[3].text, (ticked,)),
    ]
    others = [RECORDS[1], RECORDS[2], *RECORDS[4:]]
    settings = Settings(epochs=1, batch_size=4, learning_rate=1e-3, head_learning_rate=1e-2)

    def found_by(model):
        return set().union(*map(keys, Extractor.from_pretrained(model).predict([one.text for one in table])))

    def found_after(labels):
        train((others + labels) * 20, tmp_path, settings, dev=others, start_from=memorised, overwrite=True)
        return found_by(tmp_path)

    assert found_by(memorised) == {CT.key, MRI.key, ticked.key, unchecked.key}
    assert found_after(table) == {MRI.key, ticked.key, unchecked.key}
    assert found_after([Record(one.text, one.triples) for one in table]) == {MRI.key, ticked.key}


def test_a_checked_table_teaches_what_its_verdicts_say(tmp_path):
    table = tmp_path / "facts.csv"
    write_records([replace(RECORDS[0], text=f"{RECORDS[0].text}。今天门诊照常开放。")], table, format="facts")
    with table.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    rows[0][header.index("verdict")] = "错"
    rows[1][header.index("verdict")] = "✓"
    with table.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    model = untrained_model()
    (example,) = examples_of(model, load_corpus(table, RECORDS).train)
    false, true = (examples_of(model, [Record(RECORDS[0].text, (one,))])[0] for one in (CT, MRI))
    assert example.tables == true.tables
    assert example.false_links == {(*false.heads, *false.tails)}


def test_nothing_is_scored_against_a_partly_labelled_text(tmp_path):
    with pytest.raises(InputError, match="can be trained on but not scored"):
        evaluate([TICKED], predictions=RECORDS[:1])
    with pytest.raises(InputError, match="can be trained on but not scored"):
        quantize("model", tmp_path / "int8", dev=[TICKED])
