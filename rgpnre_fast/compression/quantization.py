"""`quantize`: a trained model to an int8 one, checked on dev texts."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from ..backends.int8 import Int8Model
from ..errors import InputError
from ..evaluation.run import warn_of_automatic_labels
from ..extras import require_extra
from ..formats import Labelled, read_labelled
from ..formats.files import paths_in
from ..model.files import GRAPH, save_model_files
from ..model.folder import check_room, claim
from ..model.network import Model
from ..model.storage import load_model, weight_arrays, weight_bytes
from ..records import Record, refuse_partial
from ..training.automatic_labels import worth_learning
from ..training.validation import Validator
from ..type_checks import checked_type
from .calibration import sample_batches
from .report import Report, measure

logger = logging.getLogger(__name__)

_CPU = torch.device("cpu")


@torch.random.fork_rng(devices=[])  # New modules draw their first weights from the host's generator.
def quantize(
    model: str | Path,
    output: str | Path,
    *,
    dev: Labelled,
    tolerance: float = 0.05,
    encoding: str | None = None,
    overwrite: bool = False,
) -> Report:
    """Save `model` in `output` with an int8 encoder, for a CPU. `dev` sets its scales and its threshold.

    If it loses more than the share `tolerance` of the model's dev F1, nothing is saved.
    """
    require_extra("int8", "quantize", "onnx", "onnxruntime")
    from .graph import check_supported

    if not 0 <= checked_type("tolerance", tolerance, float) <= 1:
        raise InputError(f"tolerance {tolerance} is not between 0 and 1")
    folder = Path(output)
    with claim(folder, paths_in(model, dev), overwrite=overwrite):
        records = list(refuse_partial(read_labelled(dev, encoding=encoding)))
        records = worth_learning(records) or records
        if automatic := sum(bool(record.labelled_by) for record in records):
            warn_of_automatic_labels(automatic)
        original = load_model(model)
        check_supported(original.encoder)
        # Word embeddings shrink to a half, and most other weights to a quarter.
        check_room(folder, (weight_bytes(original) + weight_bytes(original.encoder.word_embeddings)) // 4)
        quantized, report = _quantize_and_score(original, str(model), records)
        if report.after.f1 < report.before.f1 * (1 - tolerance):
            raise InputError(
                f"in int8, dev F1 falls from {report.before.f1:.4f} to {report.after.f1:.4f}, so nothing is "
                "saved. Keep the model as it is, try `distill`, or accept the loss with --tolerance."
            )
        tokenizer = quantized.windower.tokenizer
        save_model_files(folder, quantized.config, quantized.encoder.config, tokenizer, quantized.weights)
    return report


def _quantize_and_score(original: Model, name: str, records: Sequence[Record]) -> tuple[Int8Model, Report]:
    logger.info(f"Scoring {name} on {len(records)} dev texts.")
    config = original.config
    validator = Validator(records, _CPU, try_suppression=config.suppression, scorings=[config.scoring])
    # Both are tuned, or what a new threshold gains would hide what int8 loses.
    if not validator.tune(original).f1:
        raise InputError(f"{name}: finds no right triple in the dev texts, so they cannot judge an int8 copy")
    before = measure(original, records, _CPU)
    logger.info("Quantizing, and tuning the threshold.")
    quantized = to_int8(original, records)
    validator.tune(quantized)
    return quantized, Report(before, measure(quantized, records))


def to_int8(model: Model, records: Sequence[Record]) -> Int8Model:
    from .graph import int8_graph

    graph = np.frombuffer(int8_graph(model.encoder, sample_batches(model, records)), np.uint8)
    weights = {GRAPH: graph, **weight_arrays(model.heads, "heads.")}
    return Int8Model(model.config, model.encoder.to_config(), model.windower.tokenizer, weights)
