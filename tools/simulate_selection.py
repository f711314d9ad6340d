"""Train on chosen texts, with held-back labels for the annotator: `python -m tools.simulate_selection`.

Prints one line of JSON. `random` draws by the seed. `varied` is `select` with no model. `doubtful` takes half
of the texts so, trains, and takes the rest with that model.
"""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rgpnre_fast import Extractor, Record, Settings, read_labelled, select, train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", type=Path, help="labelled texts to choose from")
    parser.add_argument("dev", type=Path)
    parser.add_argument("--arm", choices=["random", "varied", "doubtful"], required=True)
    parser.add_argument("--count", type=int, default=700)
    parser.add_argument("--encoder")
    parser.add_argument("--encoder-layers", type=int)
    parser.add_argument("--epochs", type=int, help="for 1,000 texts; fewer texts get as many steps")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    pool, dev = read_labelled(options.pool), read_labelled(options.dev)
    texts = [Record(record.text, fields={"index": index}) for index, record in enumerate(pool)]

    def annotated(
        count: int, labelled: Sequence[Record] = (), model: Extractor | None = None
    ) -> list[Record]:
        return [pool[one.fields["index"]] for one in select(texts, count, model=model, labelled=labelled)]

    def trained_f1(records: Sequence[Record], folder: Path) -> float:
        settings = Settings(
            encoder=options.encoder,
            encoder_layers=options.encoder_layers,
            epochs=options.epochs and round(options.epochs * 1000 / len(records)),
            seed=options.seed,
        )
        return train(records, folder, settings, dev=dev).best.f1

    with tempfile.TemporaryDirectory() as scratch:
        if options.arm == "random":
            chosen = random.Random(options.seed).sample(pool, options.count)
        elif options.arm == "varied":
            chosen = annotated(options.count)
        else:
            chosen, first = annotated(options.count // 2), Path(scratch, "first")
            trained_f1(chosen, first)
            chosen += annotated(options.count - len(chosen), chosen, Extractor.from_pretrained(first))
        f1 = trained_f1(chosen, Path(scratch, "last"))
    result = {
        "pool": str(options.pool),
        "arm": options.arm,
        "seed": options.seed,
        "texts": len(chosen),
        "characters": sum(len(record.text) for record in chosen),
        "triples": sum(len(record.triples) for record in chosen),
        "dev_f1": round(f1, 4),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
