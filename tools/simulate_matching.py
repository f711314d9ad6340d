"""Train from half of a labelled file's facts and none of its labels: `python -m tools.simulate_matching`.

Prints one line of JSON, with the F1 on the labelled dev file, which training never sees. `plain` trains on
the same matches as if they were complete labels. `supervised` trains on the file's own labels.
"""

from __future__ import annotations

import argparse
import csv
import json
import random
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rgpnre_fast import Record, Settings, evaluate, label, read_labelled, train
from rgpnre_fast.schema import schema_of


def write_table(path: Path, header: str, rows: Iterable[Sequence[str | None]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])
    return path


def matched_records(labelled: Sequence[Record], folder: Path, seed: int) -> list[Record]:
    facts = sorted({triple.key for record in labelled for triple in record.triples})
    half = random.Random(seed).sample(facts, len(facts) // 2)
    label(
        [Record(record.text) for record in labelled],
        folder / "labels.jsonl",
        schema=write_table(folder / "schema.csv", "subject_type predicate object_type", schema_of(labelled)),
        facts=write_table(folder / "facts.csv", "subject predicate object", half),
    )
    return read_labelled(folder / "labels.jsonl")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("--arm", choices=["matched", "plain", "supervised"], default="matched")
    parser.add_argument("--encoder")
    parser.add_argument("--encoder-layers", type=int)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    settings = Settings(
        encoder=options.encoder,
        encoder_layers=options.encoder_layers,
        epochs=options.epochs,
        seed=options.seed,
    )
    records = read_labelled(options.train)
    with tempfile.TemporaryDirectory() as scratch:
        if options.arm != "supervised":
            records = matched_records(records, Path(scratch), options.seed)
        if options.arm == "plain":
            records = [replace(record, labelled_by=None) for record in records if record.triples]
        train(records, Path(scratch, "model"), settings)
        scores = evaluate(options.dev, model=Path(scratch, "model"))
    figures = {name: round(getattr(scores, name), 4) for name in ("precision", "recall", "f1")}
    print(json.dumps({"train": str(options.train), "arm": options.arm, "seed": options.seed, **figures}))


if __name__ == "__main__":
    main()
