"""The training loop: epochs, dev scores, the best model, checkpoints and stopping."""

import functools
import logging
import math
import random
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ..errors import InputError
from ..model.folder import CHECKPOINT
from ..model.hub import CONFIG
from ..model.storage import save_model
from ..text.alignment import Example
from .checkpoint import Progress, save_checkpoint
from .history import EpochResult, record_bytes, write_plot, write_record
from .interrupts import deferred_interrupts
from .joins import join_examples
from .pace import Pace, pace_after
from .stepper import Stepper
from .tracking import Track
from .validation import Validator

logger = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 120


@functools.lru_cache(maxsize=1)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


class Loop:
    def __init__(
        self,
        stepper: Stepper,
        examples: Sequence[Example],
        validator: Validator,
        folder: Path,
        progress: Progress,
        *,
        seed: int,
        joins: bool,
        track: Track,
    ) -> None:
        self.stepper, self.examples, self.validator, self.folder = stepper, examples, validator, folder
        self.progress, self.seed, self.joins = progress, seed, joins
        self.steps_in_epoch = math.ceil(len(examples) / stepper.windows_in_step)
        self.track, self.pace = track, self._pace()
        self.is_main = stepper.accelerator.is_main_process
        self._clocks = time.monotonic(), time.process_time()
        self._checkpointed = time.monotonic()

    @property
    def steps(self) -> int:
        return self.pace.last

    def _pace(self) -> Pace:
        result = self.progress.result
        dev_f1 = [epoch.f1 for epoch in result.epochs] if result.settings.get("stops_early") else []
        return pace_after(dev_f1, epochs=self.stepper.schedule.epochs, steps_in_epoch=self.steps_in_epoch)

    def run(self) -> None:
        progress = self.progress
        hidden = None if self.is_main else True  # None: shown on a terminal
        with (
            deferred_interrupts() as interrupted,
            tqdm(total=self.steps, initial=progress.step, unit="step", leave=False, disable=hidden) as bar,
        ):
            while progress.step < self.steps:
                loss = self._step()
                bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
                bar.update()
                ends_epoch = progress.step % self.steps_in_epoch == 0
                if ends_epoch:
                    self._end_epoch()
                    bar.total = self.steps
                if progress.step < self.steps and self._on_any_device(interrupted.is_set()):
                    self._stop()
                # A checkpoint is three times the model's size, so a short epoch is not worth one.
                waited = time.monotonic() - self._checkpointed
                if progress.step < self.steps and waited > CHECKPOINT_SECONDS / (4 if ends_epoch else 1):
                    self._checkpoint()
            progress.result.finished = True
            if self.is_main:
                write_plot(progress.result, self.folder)
                write_record(progress.result, self.folder)
                (self.folder / CHECKPOINT).unlink(missing_ok=True)
        self.stepper.accelerator.wait_for_everyone()

    def _step(self) -> float:
        progress, size = self.progress, self.stepper.windows_in_step
        epoch, place = divmod(progress.step, self.steps_in_epoch)
        order = _shuffled(len(self.examples), self.seed, epoch)
        examples = [self.examples[index] for index in order[place * size : (place + 1) * size]]
        if self.joins:
            generator = random.Random(f"{self.seed} {progress.step}")
            examples = join_examples(examples, self.stepper.model.windower.size, generator)
        rate_share = self.pace.rate_share(progress.step)
        try:
            loss = self.stepper.step(examples, step=progress.step, rate_share=rate_share, seed=self.seed)
        except torch.OutOfMemoryError as error:
            raise InputError(
                "the GPU is out of memory; halve --batch-size and double --accumulate for the same steps"
            ) from error
        if not math.isfinite(loss):
            kept = f"The best model so far stays in {self.folder}." if progress.result.epochs else ""
            raise InputError(
                f"training diverged: the loss is not finite at step {progress.step + 1}, in epoch "
                f"{epoch + 1}. The usual cause is too high a learning rate (it is "
                f"{self.stepper.schedule.learning_rate:.2g}); otherwise try --precision fp32. {kept}"
            )
        progress.step += 1
        progress.epoch_loss += loss
        self.track(
            {"loss": loss, "learning_rate": rate_share * self.stepper.schedule.learning_rate}, progress.step
        )
        return loss

    def _end_epoch(self) -> None:
        result, model = self.progress.result, self.stepper.model
        with self.stepper.for_evaluation():
            scores = self.validator.tune(model)
            self._count_time()
            epoch = EpochResult(
                epoch=self.progress.step // self.steps_in_epoch,
                loss=self.progress.epoch_loss / self.steps_in_epoch,
                precision=scores.precision,
                recall=scores.recall,
                f1=scores.f1,
                threshold=model.config.threshold,
                seconds=self.progress.seconds,
                processor_seconds=self.progress.processor_seconds,
                entity_f1=scores.entities.f1 if scores.entities else None,
            )
            result.epochs.append(epoch)
            self.progress.epoch_loss = 0.0
            if self.is_main and result.best is epoch:
                save_model(model, self.folder, record=record_bytes(result), keep_checkpoint=True)
            elif self.is_main:
                write_record(result, self.folder)
        entities = "" if epoch.entity_f1 is None else f"entities {epoch.entity_f1:.4f}, "
        scoring = " for the product" if model.config.scoring == "product" else ""
        logger.info(
            f"Epoch {epoch.epoch}/{self.stepper.schedule.epochs}: loss {epoch.loss:.3f}, "
            f"dev F1 {epoch.f1:.4f} (precision {epoch.precision:.4f}, recall {epoch.recall:.4f}, "
            f"threshold {epoch.threshold:.3f}{scoring}), {entities}{epoch.seconds:.0f} s"
        )
        figures = {
            name: getattr(epoch, name) for name in ("precision", "recall", "f1", "threshold", "entity_f1")
        }
        self.track(
            {f"dev/{name}": one for name, one in figures.items() if one is not None}, self.progress.step
        )
        self.pace = self._pace()
        if self.progress.step == self.pace.stalled and self.steps < self.pace.planned:
            last = self.steps // self.steps_in_epoch
            logger.info(
                f"Dev F1 has stopped rising, so the rate now falls to 0, and epoch {last} is the last."
            )

    def _count_time(self) -> None:
        (wall, processor), self._clocks = self._clocks, (time.monotonic(), time.process_time())
        self.progress.seconds += self._clocks[0] - wall
        self.progress.processor_seconds += self._clocks[1] - processor

    def _checkpoint(self) -> None:
        self._count_time()
        if self.is_main:
            save_checkpoint(self.folder, self.stepper, self.progress)
        self._checkpointed = time.monotonic()

    def _stop(self) -> None:
        self._checkpoint()
        kept = "holds the best model so far"
        if not self.progress.result.epochs and (self.folder / CONFIG).exists():
            kept = "keeps the model that it had, as no epoch is scored yet"
        elif self.is_main and not self.progress.result.epochs:
            with self.stepper.for_evaluation():
                self.validator.tune(self.stepper.model)
                save_model(self.stepper.model, self.folder, keep_checkpoint=True)
        logger.warning(
            f"Stopped. {self.folder} {kept}. To go on, repeat the command without --overwrite "
            "(`train` and `distill` need --resume)."
        )
        raise KeyboardInterrupt

    def _on_any_device(self, flag: bool) -> bool:
        accelerator = self.stepper.accelerator
        if accelerator.num_processes == 1:
            return flag
        return bool(accelerator.reduce(torch.tensor(int(flag), device=accelerator.device), "sum"))
