"""Speed and F1 of a BERT model in each int8 runtime: `python -m tools.compare_runtimes MODEL DEV`.

Beside the int8 extra, it needs `pip install ctranslate2 openvino nncf torchao`. Every runtime gets the same
batches, heads and threshold.
"""

from __future__ import annotations

import argparse
import copy
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from rgpnre_fast import Extractor, Record
from rgpnre_fast.compression.calibration import sample_batches
from rgpnre_fast.compression.quantization import to_int8
from rgpnre_fast.evaluation.metrics import score_records
from rgpnre_fast.formats import read_labelled
from rgpnre_fast.model.attention import Padding
from rgpnre_fast.model.batches import Batch
from rgpnre_fast.model.network import Model
from rgpnre_fast.model.storage import load_model
from tools.dense_baseline import DenseBaseline
from tools.timing import describe_hardware, median_seconds

Encode = Callable[[Batch], Tensor]
_TOO_SLOW = 1.0
"""A runtime that takes more seconds than this for one text is not scored."""


def _rows(batch: Batch) -> dict[str, Tensor]:
    padding = Padding(batch.encoder_packing)
    return {"input_ids": padding.pad(batch.token_ids), "attention_mask": padding.mask.long()}


def _unpad(batch: Batch, hidden: Any) -> Tensor:
    return Padding(batch.encoder_packing).unpad(torch.from_numpy(np.array(hidden)))[batch.content]


def onnx_runtime(model: Model, dev: Sequence[Record]) -> Encode:
    encoder = to_int8(model, dev).encoder

    def encode(batch: Batch) -> Tensor:
        hidden = encoder(batch.token_ids.numpy(), batch.encoder_packing.lengths.numpy())
        return torch.from_numpy(hidden)[batch.content]

    return encode


def ctranslate2(model: Model, dev: Sequence[Record]) -> Encode:
    import ctranslate2

    stock = transformers.BertModel(copy.deepcopy(model.encoder.transformer.config))
    stock.load_state_dict(model.encoder.transformer.state_dict(), strict=False)
    with tempfile.TemporaryDirectory() as folder:
        stock.save_pretrained(folder)
        transformers.BertTokenizer(vocab=model.windower.tokenizer.get_vocab()).save_pretrained(folder)
        converted = str(Path(folder, "int8"))
        ctranslate2.converters.TransformersConverter(folder).convert(converted, quantization="int8")
        encoder = ctranslate2.Encoder(converted, compute_type="int8", intra_threads=torch.get_num_threads())

    def encode(batch: Batch) -> Tensor:
        ids = [one.tolist() for one in batch.token_ids.split(batch.encoder_packing.lengths.tolist())]
        return _unpad(batch, encoder.forward_batch(ids).last_hidden_state)

    return encode


def openvino(model: Model, dev: Sequence[Record]) -> Encode:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Or both report to Intel.
    import nncf
    import openvino

    sample = [_rows(batch) for batch in sample_batches(model, dev)]
    graph = openvino.convert_model(DenseBaseline(model).transformer, example_input=sample[0])
    graph = nncf.quantize(graph, nncf.Dataset(sample), model_type=nncf.ModelType.TRANSFORMER)
    compiled = openvino.compile_model(graph, "CPU", {"INFERENCE_NUM_THREADS": torch.get_num_threads()})
    return lambda batch: _unpad(batch, compiled(_rows(batch))[0])


def torchao(model: Model, dev: Sequence[Record]) -> Encode:
    from torchao.quantization import Int8DynamicActivationInt8WeightConfig, quantize_

    encoder = copy.deepcopy(model.encoder)
    quantize_(encoder, Int8DynamicActivationInt8WeightConfig())
    return encoder


def measure(build: Callable[[Model, Sequence[Record]], Encode], model: Model, dev: Sequence[Record]) -> str:
    extractor = Extractor(model, device="cpu", precision="fp32")
    extractor._backend._encoder = build(model, dev)  # type: ignore[attr-defined]
    if (seconds := median_seconds(lambda: extractor.predict([dev[0].text]), repeats=1)) > _TOO_SLOW:
        return f"| {build.__name__} | {1 / seconds:.2f}, on one text | |"
    found: list[Record] = []
    seconds = median_seconds(lambda: found.extend(extractor.stream(dev)), repeats=1, warmups=0)
    return f"| {build.__name__} | {len(dev) / seconds:.1f} | {100 * score_records(dev, found).f1:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("dev", help="labelled texts")
    options = parser.parse_args()
    model, dev = load_model(options.model), read_labelled(options.dev)
    if model.encoder.reads_capitals:
        raise SystemExit("the other runtimes take a stock encoder: give a model trained with --no-capitals")
    print(f"{describe_hardware()}\n| Runtime | Texts a second | F1 |\n|---|---|---|")
    for build in (onnx_runtime, ctranslate2, openvino, torchao):
        print(measure(build, model, dev), flush=True)


if __name__ == "__main__":
    main()
