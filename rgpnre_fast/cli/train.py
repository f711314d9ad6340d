"""Train a model on a labelled file."""

from __future__ import annotations

import argparse

from ..training.settings import METHODS, RECIPES
from .options import add_run, add_schedule, add_windows, limit_threads, run_options, settings_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_run(parser)
    add("--schema", metavar="FILE", help="the relations (default: those in TRAIN)")
    add(
        "--from",
        dest="start_from",
        metavar="MODEL",
        help="continue from a trained model, adding new relations",
    )
    add_windows(parser)

    add = parser.add_argument_group("model and methods").add_argument
    add(
        "--encoder", metavar="NAME", help="a Hugging Face name or a folder (default: a BERT for the language)"
    )
    add("--encoder-layers", type=int, metavar="N", help="keep only the first N layers: faster, less accurate")
    add(
        "--capitals",
        action=argparse.BooleanOptionalAction,
        help="tell an uncased encoder which tokens had capitals (the default recipe does, unless the data's "
        "script has none)",
    )
    add("--recipe", default="default", metavar="NAME", help=", ".join(RECIPES))
    add("--enable", action="append", default=[], metavar="METHOD", help=f"add one of {', '.join(METHODS)}")
    add(
        "--disable",
        action="append",
        default=[],
        metavar="METHOD",
        help="leave out one of the recipe's methods",
    )
    add_schedule(parser)


def run(options: argparse.Namespace) -> None:
    settings = settings_of(options)
    limit_threads(options.threads)
    from ..training.run import train

    train(
        options.data,
        options.output,
        settings,
        schema=options.schema,
        start_from=options.start_from,
        **run_options(options),
    )
