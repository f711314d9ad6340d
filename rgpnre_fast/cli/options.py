"""Options that several commands share."""

from __future__ import annotations

import dataclasses
import functools
import gc
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import argument, option

from ..training.settings import Settings
from .process import keep_freed_memory, limit_threads

if TYPE_CHECKING:
    from ..predict.extractor import Extractor

Decorator = Callable[[Any], Any]

PATH = click.Path(readable=False)
"""Completed by the shell, but checked by the library, which also takes names on the Hugging Face hub."""
POSITIVE = click.IntRange(min=1)


def examples(*lines: str) -> str:
    """The end of a command's help. click does not wrap a paragraph that starts with a backspace."""
    return "\b\nExamples:\n" + "\n".join(f"  rgpnre-fast {line}" for line in lines)


def path(name: str, metavar: str, help: str, *, required: bool = False) -> Decorator:
    return option(name, type=PATH, metavar=metavar, help=help, required=required)


def paths(name: str, help: str, *, required: bool = False) -> Decorator:
    help = f"{help}; may be repeated."
    return option(name, type=PATH, metavar="FILE", help=help, multiple=True, required=required)


def files(name: str, metavar: str, *, required: bool = True) -> Decorator:
    return argument(name, type=PATH, metavar=metavar, nargs=-1, required=required)


def number(name: str, kind: Any, help: str, **details: Any) -> Decorator:
    return option(name, type=kind, metavar="X" if kind is float else "N", help=help, **details)


def flag(name: str, help: str) -> Decorator:
    return option(name, is_flag=True, help=help)


def switch(name: str, help: str) -> Decorator:
    """`--name` and `--no-name`, which give None if both are left out."""
    return option(f"--{name}/--no-{name}", default=None, help=help)


def refuse_together(first: str, second: str) -> None:
    context = click.get_current_context()
    named = [one for one in context.command.params if one.name in (first, second)]
    if all(context.params[name] not in (None, False, ()) for name in (first, second)):
        raise click.UsageError(" is not allowed with ".join(one.get_error_hint(context) for one in named))


def _together(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda inner, outer: outer(inner), reversed(options), command)


class _OutputFormat(click.Choice):
    """A choice among the writers, which are imported only when it is shown or made."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @functools.cached_property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        from ..formats.writers import WRITERS

        return tuple(WRITERS)


_TITLES = "Read what precedes a text's first @ or line break with every window of it"
_PASSAGES = "Read paragraphs apart, each with its headings, and not in plain windows"

ENCODING = option("--encoding", metavar="NAME", help="The files' encoding (default: recognised).")
READING = _together(
    option("--text-field", metavar="NAME", help="The field or column with the text (default: recognised)."),
    ENCODING,
)
MODEL_OUTPUT = _together(
    path("--output", "DIR", "The folder for the model.", required=True),
    flag("--overwrite", "Replace the model in that folder."),
)
OVERWRITE_FILE = flag("--overwrite", "Replace FILE even if it is not an unchanged output of rgpnre-fast.")
RESULTS = _together(
    path("--output", "FILE", "For neo4j, a folder (default: standard output)."),
    option(
        "--format", "output_format", type=_OutputFormat(), help="Default: by the name of --output, or jsonl."
    ),
    path("--aliases", "FILE", "A table of names to merge, with the columns alias and name."),
    paths("--verdicts", "A checked table of facts, whose struck ones are left out"),
    OVERWRITE_FILE,
)
THREADS = number("--threads", POSITIVE, "Compute threads (default: every core).")
HARDWARE = _together(
    option("--device", metavar="D", help="cpu, cuda or cuda:N (default: a GPU if there is one)."),
    option(
        "--precision", type=click.Choice(["fp32", "bf16", "fp16"]), help="Default: what the device suits."
    ),
    THREADS,
)
WINDOWS = _together(
    number("--max-length", int, "Tokens in a window; a longer text gets several (default: 256)."),
    flag("--titles", f"{_TITLES}."),
    switch("passages", f"{_PASSAGES} (default: unless the labels cross them)."),
)
EXTRACTOR = _together(
    number("--threshold", float, "Keep scores above this, 0 to 1 (default: as tuned)."),
    switch("titles", f"{_TITLES} (default: as in training)."),
    switch("passages", f"{_PASSAGES} (default: as in training)."),
    HARDWARE,
)
RUN = _together(
    files("data", "TRAIN..."),
    MODEL_OUTPUT,
    flag("--resume", "Continue the stopped run in that folder, if there is one."),
    paths("--dev", "Labelled texts that choose the epoch and threshold (default: 10% of TRAIN)"),
    READING,
)
SCHEDULE = _together(
    number("--epochs", int, "Passes over the data (default: by its size)."),
    number("--batch-size", int, "Windows in a forward pass (default: 8)."),
    number("--accumulate", int, "Forward passes in a step (default: 1).", default=1),
    number("--learning-rate", float, "The encoder's peak rate (default: by its size)."),
    number("--head-learning-rate", float, "The heads' peak rate (default: 0.001)."),
    number("--seed", int, "Seeds every random choice (default: 0).", default=0),
    HARDWARE,
)


def with_files(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """The options, with the paths of each of `names` as the library takes them, along with --text-field."""
    from ..formats.files import files_in

    rest = dict(options)
    text_field = rest.pop("text_field")
    return rest | {name: files_in(options[name], text_field) for name in names}


def training_arguments(threads: int | None, **options: Any) -> dict[str, Any]:
    """The arguments of `train` or `distill`, for which this also tunes the process."""
    refuse_together("resume", "overwrite")
    limit_threads(threads)
    keep_freed_memory()
    names = [field.name for field in dataclasses.fields(Settings) if field.name in options]
    return {"settings": Settings(**{name: options.pop(name) for name in names}), **options}


def load_extractor(
    model: str | Path, threads: int | None, output_format: str | None = None, **options: Any
) -> Extractor:
    limit_threads(threads)
    from ..predict.extractor import Extractor

    extractor = Extractor.from_pretrained(model, **options)
    if output_format in ("doccano", "label-studio") and extractor.entity_types:
        extractor.entities = True  # Training reads a task's spans as all of its entities.
    gc.freeze()  # All that was imported and loaded stays, so the collector need not scan it.
    return extractor
