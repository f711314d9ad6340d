"""Sending a run's settings and figures, and never a text, to the trackers that the user names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from accelerate import PartialState, tracking

from ..errors import InputError

LOGS = "logs"
"""The model's subfolder for the trackers that write files."""

Track = Callable[[dict[str, float], int], None]
"""Takes figures by name, and the step."""


def check_trackers(names: Sequence[str]) -> None:
    for name in names:
        if name not in tracking.LOGGER_TYPE_TO_CLASS:
            raise InputError(f"tracker {name!r} is not one of {', '.join(tracking.LOGGER_TYPE_TO_CLASS)}")
        if name not in map(str, tracking.get_available_trackers()):
            raise InputError(f"tracker {name!r} is not installed: run pip install {name}")


@contextmanager
def tracked(
    names: Sequence[str], folder: Path, settings: Mapping[str, Any], steps_done: int
) -> Iterator[Track]:
    trackers: list[Any] = []

    def track(figures: dict[str, float], step: int) -> None:
        for tracker in trackers:
            tracker.log(figures, step=step)

    with ExitStack() as stack:
        for name in dict.fromkeys(names):
            PartialState()  # The trackers refuse to log without it.
            kind = tracking.LOGGER_TYPE_TO_CLASS[name]
            # TensorBoard then hides the later steps of a run that was overwritten or killed.
            options = {"purge_step": steps_done + 1} if name == "tensorboard" else {}
            tracker = kind("rgpnre-fast", *[str(folder / LOGS)] * kind.requires_logging_directory, **options)
            tracker.start()
            stack.callback(tracker.finish)
            tracker.store_init_configuration(
                {key: one if isinstance(one, int | float) else str(one) for key, one in settings.items()}
            )
            trackers.append(tracker)
        yield track
