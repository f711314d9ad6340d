"""CPU time and peak memory of `label --facts`, at two sizes: `python -m tools.benchmark_label`."""

import argparse
import random
import resource
import tempfile
from pathlib import Path

from .processes import COMMAND, cost_of

_HAN = [chr(code) for code in range(0x4E00, 0x4E00 + 3000)]
_PREDICATES = [f"predicate {number}" for number in range(50)]


def write_inputs(folder: Path, count: int) -> None:
    """`count` facts, and a tenth as many texts. One name is in every tenth fact, and in every text."""
    chance = random.Random(0)

    def word(length: int) -> str:
        return "".join(chance.choices(_HAN, k=length))

    names = [word(chance.randint(3, 8)) for _ in range(count // 2)]
    with (
        (folder / "facts.csv").open("w", encoding="utf-8") as facts,
        (folder / "texts.txt").open("w", encoding="utf-8") as texts,
    ):
        print("subject,predicate,object", file=facts)
        for number in range(count):
            subject, object_ = chance.choice(names) if number % 10 else names[0], chance.choice(names)
            print(subject, chance.choice(_PREDICATES), object_, sep=",", file=facts)
            if number % 10 == 1:
                print(names[0], word(40), subject, word(40), object_, sep="，", file=texts)
    rows = "".join(f"disease,{predicate},sign\n" for predicate in _PREDICATES)
    (folder / "schema.csv").write_text(f"subject_type,predicate,object_type\n{rows}", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=1_000_000, help="the larger size (default: %(default)s)")
    largest = parser.parse_args().facts
    print("| Facts | Texts | CPU seconds | Peak GB |\n|---|---|---|---|")
    for count in largest // 10, largest:
        with tempfile.TemporaryDirectory() as scratch:
            write_inputs(folder := Path(scratch), count)
            options = [f"--{name}={folder / name}.csv" for name in ("facts", "schema")]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            cost = cost_of([*COMMAND, "label", folder / "texts.txt", *options, "--output", folder / "labels"])
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"| {count:,} | {count // 10:,} | {seconds:.1f} | {cost.gigabytes:.2f} |", flush=True)


if __name__ == "__main__":
    main()
