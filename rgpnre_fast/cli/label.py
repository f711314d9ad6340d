"""`rgpnre-fast label`."""

from typing import Any

import click
from click import option

from .options import OVERWRITE_FILE, POSITIVE, READING, examples, files, flag, number, path, paths

_LLM = "--llm http://localhost:8080/v1 --llm-model qwen3"
_EXAMPLES = examples(
    "label notes.txt --schema schema.csv --facts known.xlsx --output labels.jsonl --overwrite",
    "label ward.csv --text-field note --encoding gbk --schema schema.csv --facts known.csv --output -",
    f"label notes.txt --schema schema.csv {_LLM} --output labels.jsonl",
    f"label notes.txt --schema schema.csv {_LLM} --output labels.jsonl "
    "--examples few.jsonl --concurrency 16 --timeout 60 --resume --on-error record",
)


@click.command("label", epilog=_EXAMPLES)
@files("texts", "TEXTS...")
@path("--schema", "FILE", "The predicates, and any types that they join.", required=True)
@path("--output", "FILE", "The labels, as JSON Lines for `train`.", required=True)
@path("--facts", "FILE", "A table of known facts, with the columns subject, predicate and object.")
@option("--llm", metavar="URL", help="Send the texts to this server with OpenAI's chat API.")
@option("--llm-model", metavar="NAME", help="The model to ask there.")
@paths("--examples", "Labelled texts to show the model, of which the first 20 go with each request")
@number("--concurrency", POSITIVE, "Requests at a time (default: 4).", default=4)
@number("--timeout", float, "Seconds to wait for an answer (default: 600).", default=600)
@flag("--resume", "Continue the stopped job for --output, if there is one.")
@option(
    "--on-error",
    type=click.Choice(["stop", "record"]),
    default="stop",
    help="At a text that cannot be read or gets no answer, stop (the default), or write the error and go on.",
)
@OVERWRITE_FILE
@READING
def command(**options: Any) -> None:
    """Label texts by matching known facts, or by asking a language model.

    TEXTS are any that `predict` reads. Give either --facts, or --llm with --llm-model. The server's key, if
    it needs one, is taken from OPENAI_API_KEY.
    """
    from ..labelling.run import label

    if (options["facts"] is None) == (options["llm"] is None):
        raise click.UsageError("Give either --facts or --llm.")
    label(**options)
