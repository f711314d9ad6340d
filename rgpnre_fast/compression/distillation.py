"""`distill`: a teacher, its labelled file and unlabelled text, to a small student."""

import logging
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import torch

from ..errors import InputError
from ..formats import Labelled, read_texts
from ..formats.files import Files, Paths, files_in, paths_in
from ..model.storage import load_model
from ..records import records_of
from ..schema import entity_types_of
from ..text.alignment import Example
from ..training.corpus import Corpus, fingerprint_of, load_corpus
from ..training.history import read_record
from ..training.resuming import resumed_settings
from ..training.run import fit, open_run
from ..training.settings import Settings
from ..training.start import Start, labelled_examples
from ..training.transfer import with_old_labels
from ..type_checks import checked_type
from .report import Report, measure
from .student import cut_student
from .teaching import Imitation, Teacher

logger = logging.getLogger(__name__)

_SET_BY_TEACHER = ("encoder", "encoder_layers", "max_length", "titles", "capitals", "passages")


def distill(
    teacher: str | Path,
    data: Labelled,
    output: str | Path,
    settings: Settings | None = None,
    *,
    unlabelled: Paths | Iterable[str] | None = None,
    dev: Labelled | None = None,
    layers: int | None = None,
    feed_forward: int | None = None,
    encoding: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Report:
    """Train the teacher's first `layers` (a third by default) to do as it does, and save them in `output`.

    `unlabelled` is texts, or any file that `predict` reads, or a list of `Path`s. `feed_forward` narrows each
    layer to so many units. `settings` gives the schedule; the rest is as in `train`.
    """
    settings, folder = settings or Settings(), Path(output)
    is_set = (getattr(settings, name) != getattr(Settings, name) for name in _SET_BY_TEACHER)
    if any(is_set) or "gate" in settings.methods:
        raise InputError("a student has its teacher's encoder, windows and gate; `layers` sets its depth")
    layers = checked_type("layers", layers, int | None)
    feed_forward = checked_type("feed_forward", feed_forward, int | None)
    # The teacher's states are kept for each window as it is.
    settings = settings.without("joins")
    # A list of strings is texts.
    is_texts = isinstance(unlabelled, list | tuple) and all(isinstance(one, str) for one in unlabelled)
    files = None if is_texts else files_in(unlabelled)
    inputs = paths_in(teacher, data, dev, files)
    with open_run(folder, inputs, settings, resume=resume, overwrite=overwrite) as run:
        model, device = load_model(teacher), run.accelerator.device
        if resumed_settings(settings, run.earlier, is_new_model=False).passages is False:
            model.set_reading(None, model.config.denying)
        teachers_run = _recorded_run(teacher)
        # From the teacher's own file, its seed sets aside the texts that it did not learn.
        splitter = run.earlier.progress.result.settings if run.earlier else teachers_run
        dev_seed = splitter.get("dev_seed", splitter.get("seed", settings.seed))
        corpus = load_corpus(data, dev, known=model.config.schema, encoding=encoding, seed=dev_seed)
        if unknown := corpus.schema[len(model.config.schema) :]:
            raise InputError(
                f"{teacher}: does not know the data's relation {tuple(unknown[0])}; "
                "teach it with `train --from`"
            )
        if new := [one for one in entity_types_of(corpus.train) if one not in model.config.entity_types]:
            logger.warning(
                f"{teacher} has not learned entities of the type {new[0]!r} outside triples, so its student "
                "does not either. Teach it with `train --from`."
            )
        texts = _new_texts(
            files or cast(Iterable[str], () if unlabelled is None else unlabelled), corpus, encoding
        )
        depth = max(model.encoder.layers // 3, 1) if layers is None else layers
        student = cut_student(model, depth, feed_forward, corpus.train)

        labelled = labelled_examples(with_old_labels(corpus.train, model, device), student)
        others = [Example(window) for text in student.windower.cut(texts) for window in text]
        heads = (weight.detach().numpy().tobytes() for weight in model.heads.parameters())
        recorded = {
            "teacher_fingerprint": fingerprint_of(heads),
            "unlabelled_fingerprint": fingerprint_of(repr(text).encode() for text in texts),
            "feed_forward": feed_forward,
            "dev_seed": dev_seed,
        }
        examples = labelled + others
        tokens = sum(map(len, {one.window.ids.tobytes(): one.window.ids for one in examples}.values()))
        folder.mkdir(parents=True, exist_ok=True)  # A process on another machine has none yet.
        # Not in the system's temporary folder, which is often small or in memory.
        with tempfile.TemporaryFile(dir=folder) as states:
            guide = Teacher(model, states, device)

            def prepare() -> None:
                logger.info(f"The teacher reads {len(corpus.train)} labelled and {len(texts)} other texts.")
                guide.read(example.window for example in examples)
                guide.label(others)

            start = Start(
                student,
                "a student",
                examples,
                methods=[Imitation(student, guide)],
                recorded=recorded,
                prepare=prepare,
                scratch_bytes=tokens * model.encoder.hidden_size * torch.float16.itemsize,
            )
            fit(run, start, corpus, settings)
        before, after = (measure(one, corpus.dev, device) for one in (model, load_model(folder)))
        is_unseen = dev is not None or teachers_run.get("data_fingerprint") == corpus.fingerprint()
        return Report(before, after, dev_may_be_learned=not is_unseen)


def _recorded_run(teacher: str | Path) -> dict[str, Any]:
    """The settings of the teacher's run, if it has a record and that run is all that it learned from."""
    try:
        record = read_record(Path(teacher))
    except (OSError, InputError):
        return {}
    is_first_run = record.f1_before is None and "teacher_fingerprint" not in record.settings
    return record.settings if is_first_run else {}


def _new_texts(unlabelled: Files | Iterable[str], corpus: Corpus, encoding: str | None) -> Sequence[str]:
    """The distinct unlabelled texts, less any labelled one: a dev text would flatter the student."""
    if isinstance(unlabelled, Files):
        records = read_texts(unlabelled, encoding=encoding)
    else:
        records = records_of(unlabelled)
    labelled = {record.text for record in (*corpus.train, *corpus.dev)}
    return [text for text in dict.fromkeys(record.text for record in records) if text not in labelled]
