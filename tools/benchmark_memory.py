"""Peak memory and time of the heaviest cases, each in its own process: `python -m tools.benchmark_memory`."""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from pathlib import Path

from tools.processes import COMMAND, cost_of

_RELATIONS, _TOKENS = 216, 510
_WORDS = ("river", "stone", "garden", "window", "doctor", "letter", "market", "winter", "engine", "forest")


def write_data(path: Path, texts: int, *, repetitive: bool = False) -> None:
    """Texts that fill a window of 512, with triples that between them use every relation.

    Each subject and object occurs once in its text, or if it is `repetitive`, 40 times.
    """
    generator = random.Random(0)
    each = -(-_RELATIONS // texts)
    with path.open("w") as file:
        for text in range(texts):
            if repetitive:
                words = generator.sample(_WORDS * 40 + ("and",) * (_TOKENS - 400), _TOKENS)
                pairs = [(_WORDS[at], _WORDS[at + 1]) for at in range(each)]
            else:
                words = generator.choices(_WORDS, k=_TOKENS)
                for number, place in enumerate(generator.sample(range(_TOKENS), 2 * each)):
                    words[place] = str(number)
                pairs = [(str(2 * at), str(2 * at + 1)) for at in range(each)]
            triples = [
                [subject, f"relation {number % _RELATIONS}", object_]
                for number, (subject, object_) in enumerate(pairs, text * each)
            ]
            print(json.dumps({"text": " ".join(words), "triple_list": triples}), file=file)


def measure(name: str, *arguments: object) -> None:
    cost = cost_of([*COMMAND, *arguments])
    print(f"| {name} | {cost.gigabytes:.2f} | {cost.seconds:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    encoder = parser.parse_args().encoder
    print("| 216 relations, 512 tokens, one layer | Peak memory, GB | Seconds |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data.jsonl")
        write_data(data, texts=32)
        train = ("train", data, "--dev", data, "--encoder", encoder, "--encoder-layers", 1)
        schedule = ("--max-length", 512, "--batch-size", 8, "--epochs", 1)
        for recipe in ("default", "gplinker"):
            model = Path(scratch, recipe)
            measure(
                f"`train`, 4 steps of 8, `{recipe}`", *train, *schedule, "--recipe", recipe, "--output", model
            )
            predict = ("predict", data, "--model", model, "--threshold", 0)
            measure(f"`predict --threshold 0`, 32 texts, `{recipe}`", *predict)
        write_data(data, texts=32, repetitive=True)
        measure(
            "`train`, `default`, 40 mentions of each entity",
            *train,
            *schedule,
            "--output",
            Path(scratch, "many"),
        )


if __name__ == "__main__":
    main()
