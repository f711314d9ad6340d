"""`rgpnre-fast select`."""

import functools
from typing import Any

import click

from ..errors import InputError
from . import options as shared
from .options import POSITIVE, examples, flag, number, path, paths

_EXAMPLES = examples(
    "select notes.txt --count 300 --schema schema.json --format label-studio --output tasks.json",
    "select ward.csv --text-field note --encoding gbk --count 300 --output labels.xlsx --overwrite",
    "select notes.txt --count 300 --labelled labels.xlsx --model model --entities --format doccano",
    "select notes.txt --count 50 --model model --aliases aliases.csv --verdicts old.xlsx --format facts",
    "select notes.txt --count 50 --model model --device cpu --precision fp32 --threads 2",
)


@click.command("select", epilog=_EXAMPLES)
@shared.files("texts", "TEXTS...")
@number("--count", POSITIVE, "How many texts to choose.", required=True)
@paths("--labelled", "Texts that are labelled already, in any format that `train` reads")
@path("--model", "DIR", "Prefer the texts that this model doubts, and give its predictions to correct.")
@flag("--entities", "Also give every entity that the model finds, in a triple or not.")
@path("--schema", "FILE", "Relations for Label Studio's config to offer, beside the model's.")
@shared.RESULTS
@shared.READING
@shared.HARDWARE
def command(**options: Any) -> None:
    """Choose the texts most worth labelling next, and write them best first.

    TEXTS are as for `predict`. The chosen ones are varied. Those that a person has labelled are skipped, and
    so are near-duplicates. An .xlsx output has the columns of the csv format.
    """
    from ..labelling.selection_file import write_selection

    for_model = {name: options.pop(name) for name in ("device", "precision", "threads")}
    for_model["entities"] = options["entities"]
    if options["model"] is None and (given := [name for name, value in for_model.items() if value]):
        raise InputError(f"--{given[0]} needs --model")
    load = functools.partial(shared.load_extractor, output_format=options["output_format"], **for_model)
    write_selection(load=load, **shared.with_files(options, "texts", "labelled"))
