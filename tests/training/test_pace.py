import json
import logging
import random

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rgpnre_fast import InputError, Settings, train
from rgpnre_fast.training import pace
from rgpnre_fast.training.pace import pace_after
from rgpnre_fast.training.stepper import Stepper
from tests.support import RECORDS, write_records


@pytest.mark.parametrize(
    ("dev_f1", "last_epoch"),
    [
        ([0.1, 0.2, 0.3, 0.4, 0.5], 20),
        ([0] * 10, 20),
        ([0.1, 0.5, 0.4, 0.5], 20),
        ([0.1, 0.5, 0.4, 0.5, 0.4], 7),
        ([0.1, 0.5, 0.4, 0.5, 0.4, 0.9], 7),
        ([epoch / 20 for epoch in range(16)] + [0.1] * 3, 20),
    ],
)
def test_a_run_ends_soon_after_dev_f1_stalls(dev_f1, last_epoch):
    assert pace_after(dev_f1, epochs=20, steps_in_epoch=1000).last == last_epoch * 1000


@pytest.mark.parametrize("seed", range(10))
def test_the_rate_peaks_once_and_falls_to_nothing_wherever_the_run_stalls(seed):
    generator = random.Random(seed)
    dev_f1 = [generator.random() for _ in range(40)]
    found = pace_after(dev_f1, epochs=40, steps_in_epoch=50)
    shares = [found.rate_share(step) for step in range(found.last + 1)]
    peak = shares.index(max(shares))
    assert shares[:peak] == sorted(shares[:peak]) and shares[peak:] == sorted(shares[peak:], reverse=True)
    assert shares[-2] > shares[-1] == 0
    planned = pace_after([], epochs=40, steps_in_epoch=50)
    assert shares[: found.stalled + 1] == [planned.rate_share(step) for step in range(found.stalled + 1)]


def test_few_texts_stop_by_themselves_even_across_a_resume(encoder, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(pace, "PATIENCE_STEPS", 1)
    settings = Settings(encoder=encoder, batch_size=2, learning_rate=3e-3, head_learning_rate=1e-2)
    with caplog.at_level(logging.INFO):
        whole = train(RECORDS * 2, tmp_path / "whole", settings, dev=RECORDS)
    assert whole.finished and whole.best.f1 > 0 and len(whole.epochs) < whole.settings["epochs"] / 2
    assert f"epoch {len(whole.epochs)} is the last" in caplog.text and "rough: 8 dev texts" in caplog.text

    step, stops = Stepper.step, [len(whole.epochs) * 8 - 3]

    def stopping(self, examples, **options):
        if options["step"] in stops:
            stops.clear()
            raise KeyboardInterrupt
        return step(self, examples, **options)

    monkeypatch.setattr(Stepper, "step", stopping)
    monkeypatch.setattr("rgpnre_fast.training.loop.CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(RECORDS * 2, tmp_path / "resumed", settings, dev=RECORDS)
    resumed = train(RECORDS * 2, tmp_path / "resumed", settings, dev=RECORDS, resume=True)
    assert [one.loss for one in resumed.epochs] == [one.loss for one in whole.epochs]


def test_tensorboard_shows_the_figures_of_the_last_run(cli, encoder, tmp_path):
    data, model = write_records(tmp_path / "train.jsonl", RECORDS), tmp_path / "model"
    options = "--encoder", encoder, "--epochs", 2, "--batch-size", 4, "--track", "tensorboard"
    for seed in (0, 1):
        assert (
            cli("train", data, "--dev", data, "--output", model, *options, "--seed", seed, "--overwrite")[0]
            == 0
        )
    events = EventAccumulator(str(model / "logs" / "rgpnre-fast")).Reload()
    epochs = json.loads((model / "training.json").read_bytes())["epochs"]
    assert [one.value for one in events.Scalars("dev/f1")] == pytest.approx([one["f1"] for one in epochs])
    losses = [one.value for one in events.Scalars("loss")]
    assert len(losses) == 4 and sum(losses[2:]) / 2 == pytest.approx(epochs[1]["loss"])


def test_a_tracker_that_cannot_run_is_refused_before_any_work(tmp_path):
    for name, cause in (("tensorbored", "is not one of .*tensorboard"), ("swanlab", "pip install swanlab")):
        with pytest.raises(InputError, match=cause):
            train("no such file", tmp_path / "model", track=[name])
