"""`rgpnre-fast predict`."""

import functools
from typing import Any

import click
from click import option

from ..errors import InputError
from . import options as shared
from .options import POSITIVE, examples, flag, number, path

_EXAMPLES = examples(
    'predict --model model --text "肺炎伴咳嗽" --threshold 0.4 --entities',
    "predict --model model notes.txt --encoding gbk --output triples.csv --overwrite",
    "predict --model model ward.xlsx clinic.jsonl --text-field note --output facts.xlsx",
    "predict --model model papers --aliases aliases.csv --verdicts facts.xlsx --output graph.graphml",
    "predict --model model papers --format neo4j --output graph --titles --no-passages",
    "predict --model model notes.jsonl --output triples.jsonl --resume --on-error record",
    "predict --model model shards --ray auto --workers 8 --device cpu --precision fp32 --threads 2",
)


@click.command("predict", epilog=_EXAMPLES)
@shared.files("inputs", "[INPUT]...", required=False)
@path("--model", "DIR", "A folder that `train` wrote, or its name on the hub.", required=True)
@option("--text", multiple=True, help="A text to read instead of INPUT; may be repeated.")
@shared.RESULTS
@flag("--entities", "Also give every entity, in a triple or not.")
@flag("--resume", "Continue the stopped job for --output, if there is one.")
@option(
    "--on-error",
    type=click.Choice(["stop", "record"]),
    default="stop",
    help="At a bad record, stop (the default), or write the error as its result and go on.",
)
@shared.READING
@shared.EXTRACTOR
@option("--ray", metavar="ADDRESS", help="Predict on this running Ray cluster: HOST:PORT, or auto.")
@number(
    "--workers",
    POSITIVE,
    "Models on the cluster, each with a GPU or with --threads CPUs (default: as many as fit).",
)
def command(
    inputs: tuple[str, ...], model: str, text: tuple[str, ...], ray: str | None, **options: Any
) -> None:
    """Extract triples from texts, as JSON, a spreadsheet, a page, a graph or tasks to correct.

    Each INPUT is plain text (one text a line); JSON, CSV, .xlsx or Parquet; one document (.md, .docx, .html,
    .pdf); or a folder of documents or of shards. The default is standard input.
    """
    from ..formats.files import Files
    from ..jobs.engine import on_this_machine
    from ..jobs.job import Job
    from ..jobs.source import Source
    from ..model.hub import model_folder

    def named(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names}

    shared.refuse_together("inputs", "text")
    if options["workers"] and ray is None:
        raise InputError("--workers needs --ray; on one machine, give --threads")
    source = Source(Files(inputs or ("-",), options["text_field"]), text, options["encoding"])
    folder = model_folder(model)
    settings = named("threshold", "titles", "passages", "precision", "entities")
    load = functools.partial(shared.load_extractor, **settings, **named("device", "threads", "output_format"))
    job = Job(
        source,
        model=folder,
        options=settings,
        **named("output", "output_format", "aliases", "verdicts", "overwrite", "resume", "on_error"),
    )
    if ray is None:
        job.run(on_this_machine(source, folder, load))
    else:
        from ..jobs.cluster import on_cluster

        job.run(on_cluster(source, folder, load, address=ray, **named("workers", "threads", "device")))
