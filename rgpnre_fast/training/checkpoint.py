"""The whole state of an unfinished run, in one file that is replaced atomically."""

from __future__ import annotations

import dataclasses
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..atomic import replacing
from ..errors import InputError
from .history import RECORD, TrainingResult, read_record
from .stepper import Stepper

CHECKPOINT = "checkpoint.pt"
FORMAT_VERSION = 1


@dataclass
class Progress:
    result: TrainingResult
    step: int = 0
    epoch_loss: float = 0.0
    """The sum over this epoch's steps so far."""
    seconds: float = 0.0
    processor_seconds: float = 0.0


def save_checkpoint(folder: Path, stepper: Stepper, progress: Progress) -> None:
    state = {
        "format_version": FORMAT_VERSION,
        "progress": dataclasses.asdict(progress),
        **stepper.state_dict(),
    }
    with replacing(folder / CHECKPOINT) as path, path.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:
            # A write that fails, as on a full disk, ends in a second error as torch closes its archive.
            raise error.__context__ or error from None


def _read(path: Path) -> dict[str, Any]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path}: is damaged; train again with --overwrite") from error
    if state["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {state['format_version']}; upgrade rgpnre-fast to read it"
        )
    return state


def saved_settings(folder: Path) -> dict[str, Any] | None:
    """Those of the run in `folder`, finished or not."""
    if (folder / CHECKPOINT).exists():
        return _read(folder / CHECKPOINT)["progress"]["result"]["settings"]
    return read_record(folder).settings if (folder / RECORD).exists() else None


def load_checkpoint(folder: Path, stepper: Stepper, settings: dict[str, Any]) -> Progress:
    """Restore `stepper`, if the checkpoint is of a run with these settings."""
    state = _read(folder / CHECKPOINT)
    progress = Progress(
        **state["progress"] | {"result": TrainingResult.from_dict(state["progress"]["result"])}
    )
    check_same_run(progress.result, settings, folder)
    stepper.load_state_dict(state)
    return progress


def check_same_run(saved: TrainingResult, settings: dict[str, Any], folder: Path) -> None:
    for name, value in saved.settings.items():
        # A run may move to other hardware.
        if name not in ("device", "precision") and settings.get(name) != value:
            raise InputError(
                f"{folder}: cannot resume: {name} was {value!r}, and is now {settings.get(name)!r}"
            )
