"""`label`: a job like `predict`'s, whose triples come from known facts or from a language model."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from ..errors import InputError
from ..extras import require_extra
from ..formats import Labelled, read_labelled, read_schema
from ..formats.files import Files, Paths, files_in, paths_in
from ..formats.replacing.destination import output_path
from ..formats.replacing.receipts import file_fingerprint
from ..formats.stream import FilePath
from ..formats.writers import choose_format
from ..jobs.engine import Engine
from ..jobs.job import Job
from ..jobs.source import Source
from ..records import OnError, Record, check_policy, checked_records, in_thousands
from ..schema import Relation
from .matching import FactMatcher, read_facts


def label(
    texts: Paths | Sequence[Record],
    output: FilePath,
    *,
    schema: FilePath,
    facts: FilePath | None = None,
    llm: str | None = None,
    llm_model: str | None = None,
    examples: Labelled = (),
    concurrency: int = 4,
    timeout: float = 600,
    resume: bool = False,
    overwrite: bool = False,
    on_error: OnError = "stop",
    encoding: str | None = None,
    text_field: str | None = None,
) -> None:
    """Label `texts`, which are records or files that `predict` reads, and write JSON Lines for `train`.

    Give either `facts`, a table with the columns subject, predicate and object, or `llm`, the address of a
    server with OpenAI's chat API, to which the texts and `examples` are sent. The other arguments are the
    command's options. Each record's `labelled_by` is "matching" or "model".
    """
    if (facts is None) == (llm is None):
        raise InputError("give either --facts or --llm")
    if (llm is None) != (llm_model is None) or (examples and llm is None):
        raise InputError("--llm needs --llm-model, and both that and --examples are only for --llm")
    if concurrency < 1 or not timeout > 0:
        raise InputError("--concurrency and --timeout must be above 0")
    check_policy(on_error)
    if choose_format(None, output_path(os.fspath(output))) != "jsonl":
        raise InputError(
            f"{output}: labels are JSON Lines, so end the name in .jsonl; `reformat` converts them"
        )
    relations = read_schema(schema, encoding=encoding)
    shown = read_labelled(examples, encoding=encoding, text_field=text_field)
    files = files_in(texts, text_field)
    records = None if files else tuple(checked_records(texts))  # type: ignore[arg-type]
    job = Job(
        Source(files or Files(()), encoding=encoding, records=records),
        os.fspath(output),
        options={
            "llm-model": llm_model,
            "facts": file_fingerprint(Path(facts)) if facts and Path(facts).is_file() else None,
            "schema": xxh3_64_hexdigest(repr(relations).encode()),
            "examples": xxh3_64_hexdigest(repr(shown).encode()),
        },
        other_inputs=paths_in(schema, facts, examples),
        overwrite=overwrite,
        resume=resume,
        on_error=on_error,
    )
    if facts is not None:
        job.run(_by_matching(facts, relations, encoding))
    elif llm is not None and llm_model is not None:
        require_extra("llm", "--llm", "openai")
        from .asking import by_asking
        from .chat import ChatServer
        from .prompt import Prompt

        job.run(by_asking(job, ChatServer(llm, llm_model, timeout), Prompt(relations, shown), concurrency))


@contextmanager
def _by_matching(facts: FilePath, schema: Sequence[Relation], encoding: str | None) -> Iterator[Engine]:
    matcher = FactMatcher(read_facts(facts, encoding=encoding), schema)

    def match(records: Iterator[Record], done: int) -> Iterator[list[Record]]:
        return in_thousands(record if record.error else matcher.label(record) for record in records)

    yield Engine(schema, match)
