"""`train`: from labelled data to a model folder."""

import dataclasses
import logging
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from accelerate import Accelerator

from ..evaluation.run import warn_of_automatic_labels
from ..formats import Labelled
from ..formats.files import paths_in
from ..model.folder import CHECKPOINT, RECORD, check_room, claim
from ..model.hardware import choose_precision, seeded
from ..model.hub import CONFIG
from ..model.storage import load_model, weight_bytes
from .checkpoint import Progress, save_checkpoint
from .corpus import Corpus, load_corpus
from .defaults import choose_schedule
from .history import TrainingResult
from .loop import Loop
from .methods import build_methods
from .processes import accelerator_for, on_first_process
from .resuming import EarlierRun, earlier_run, resumed_settings
from .settings import RECIPES, Settings
from .start import Start, new_model, trained_model
from .stepper import Stepper
from .tracking import check_trackers, tracked
from .validation import Validator

logger = logging.getLogger(__name__)

_SAMPLE_WINDOWS = 512
"""How many windows a method may study before training."""
_FEW_DEV_TEXTS = 100


def train(
    data: Labelled,
    output: str | Path,
    settings: Settings | None = None,
    *,
    dev: Labelled | None = None,
    schema: str | Path | None = None,
    start_from: str | Path | None = None,
    encoding: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    track: Sequence[str] = (),
) -> TrainingResult:
    """Train on `data`, labelled files or records, and keep the model with the best dev F1 in `output`.

    Without `dev`, a tenth of the data is set aside. `start_from` is a trained model to continue from.
    `resume` continues a run that was stopped, if there is one; otherwise `output` may hold a model only
    with `overwrite`. `track` names trackers that accelerate knows, such as `["tensorboard"]`.
    """
    settings = settings or Settings()
    check_trackers(track)
    inputs = paths_in(data, dev, schema, start_from, settings.encoder)
    with open_run(Path(output), inputs, settings, resume=resume, overwrite=overwrite) as run:
        settings = resumed_settings(settings, run.earlier, is_new_model=start_from is None)
        old = None if start_from is None else load_model(start_from)
        known = old.config.schema if old else ()
        corpus = load_corpus(data, dev, schema, known=known, encoding=encoding, seed=settings.seed)
        if run.earlier and "entity_fingerprint" not in run.earlier.progress.result.settings:
            corpus = corpus.without_entities()  # A stored checkpoint has no groups for them.
        with seeded(settings.seed, run.accelerator.device):
            if old is None:
                start = new_model(corpus, settings)
            else:
                start = trained_model(old, str(start_from), corpus, settings, run.accelerator.device)
        return fit(run, start, corpus, settings, track)


class Run(NamedTuple):
    folder: Path
    accelerator: Accelerator
    precision: str
    earlier: EarlierRun | None
    """The run in the folder, if it is to be resumed."""


@contextmanager
def open_run(
    folder: Path, inputs: Iterable[object], settings: Settings, *, resume: bool, overwrite: bool
) -> Iterator[Run]:
    """Choose the hardware, and claim `folder` for all of a run's processes."""
    accelerator = accelerator_for(settings.device)
    precision = choose_precision(accelerator.device, settings.precision)
    with ExitStack() as stack:
        claiming = claim(folder, inputs, overwrite=overwrite, resume=resume)
        on_first_process(accelerator, lambda: stack.enter_context(claiming))
        yield Run(folder, accelerator, precision, earlier_run(folder) if resume else None)


def fit(
    run: Run, start: Start, corpus: Corpus, settings: Settings, trackers: Sequence[str] = ()
) -> TrainingResult:
    """Train the model of `start`, from the earlier run's checkpoint if there is one."""
    folder, accelerator, precision, earlier = run
    model, examples = start.model, start.examples
    schedule = choose_schedule(settings, model.encoder, len(examples), covered=start.covered)
    model_bytes = weight_bytes(model)  # Before the methods cut its vocabulary.
    methods = [*build_methods(settings.methods, model, examples), *start.methods]
    stepper = Stepper(model, methods, schedule, accelerator, precision)
    chosen = {
        "recipe": settings.recipe,
        "methods": list(settings.methods),
        "encoder": start.name,
        "encoder_layers": model.encoder.layers,
        "start_fingerprint": start.fingerprint,
        "max_length": model.config.max_length,
        "titles": model.config.titles,
        "passages": model.config.reach is not None,
        **dataclasses.asdict(schedule),
        "stops_early": settings.epochs is None,
        "processes": accelerator.num_processes,
        "seed": settings.seed,
        "device": accelerator.device.type,
        "precision": precision,
        "data_fingerprint": corpus.fingerprint(),
        "entity_fingerprint": corpus.entity_fingerprint(),
        **start.recorded,
    }
    if earlier:
        earlier.check_same(chosen)
        if earlier.progress.result.finished:
            logger.info(f"{folder} is already trained, to dev F1 {earlier.progress.result.best.f1:.4f}.")
            return earlier.progress.result
    if earlier and earlier.progress.step:
        progress = earlier.progress
        stepper.load_state_dict(earlier.state)
        earlier.state.clear()  # The model has copied these tensors.
    else:
        progress = Progress(TrainingResult(chosen, f1_before=start.f1_before))

    def prepare_folder() -> None:
        # The weights, AdamW's two moments and the average.
        checkpoint_bytes = weight_bytes(model) * (3 + ("averaging" in settings.methods))
        sizes = [] if progress.step else [model_bytes, checkpoint_bytes]
        # A file is written in full before the one that it replaces goes.
        sizes.append(max(model_bytes, checkpoint_bytes))
        check_room(folder, *sizes, *[start.scratch_bytes] * accelerator.num_processes)
        if not progress.step and any((folder / name).exists() for name in (CONFIG, RECORD, CHECKPOINT)):
            # The older model stays until an epoch is scored, and `--resume` must not take it for this run's.
            save_checkpoint(folder, stepper, progress)

    on_first_process(accelerator, prepare_folder)
    logger.info(
        f"Training {chosen['encoder']} ({model.encoder.layers} layers) with the {settings.recipe} recipe on "
        f"{accelerator.device.type} in {precision}: {schedule.epochs} epochs, "
        f"batches of {schedule.batch_size}, learning rate {schedule.learning_rate:.2g}."
    )
    if progress.step:
        logger.info(f"Resuming after step {progress.step}.")
    if start.prepare:
        start.prepare()
    if not progress.step:
        stepper.start(random.Random(settings.seed).sample(examples, min(len(examples), _SAMPLE_WINDOWS)))
    # Dev texts that lack most of the model's relations cannot say what threshold suits those.
    validator = Validator(
        corpus.dev,
        accelerator.device,
        keep_threshold=start.covered < 0.5,
        try_suppression="suppression" in settings.methods,
        scorings=RECIPES[settings.recipe].scorings,
    )
    with tracked(trackers if accelerator.is_main_process else (), folder, chosen, progress.step) as track:
        joins = "joins" in settings.methods
        Loop(
            stepper, examples, validator, folder, progress, seed=settings.seed, joins=joins, track=track
        ).run()
    _log_outcome(progress.result, folder, corpus)
    return progress.result


def _log_outcome(result: TrainingResult, folder: Path, corpus: Corpus) -> None:
    texts, dev_texts = len(corpus.train), len(corpus.dev)
    before = "" if result.f1_before is None else f", from {result.f1_before:.4f} before"
    logger.info(f"Kept epoch {result.best.epoch} in {folder}: dev F1 {result.best.f1:.4f}{before}.")
    if automatic := sum(bool(record.labelled_by) for record in corpus.dev):
        warn_of_automatic_labels(automatic)
    elif result.best.f1 and dev_texts < _FEW_DEV_TEXTS:
        # The widest that a 95% interval for a share of so many gets.
        logger.warning(
            f"That F1 is rough: {dev_texts} dev texts leave it uncertain by up to {dev_texts**-0.5:.2f}, and "
            "they also chose the epoch and the threshold. For a figure to trust, evaluate on other texts."
        )
    if result.best.f1 == 0:
        if result.epochs[-1].loss > 1:
            cause = "it is not trained enough, as the loss is still high: give it more --epochs"
        else:
            cause = f"it learned its {texts} training texts, but they are too few or unlike the dev texts"
        logger.warning(f"The model finds no right triple in the dev texts. Most likely {cause}.")
