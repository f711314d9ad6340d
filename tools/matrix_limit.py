"""How fast a model could be if its encoder's linear layers were all the work, at this machine's best rate."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import torch

from rgpnre_fast.backends import AnyModel, OnnxModel
from rgpnre_fast.backends.onnx import start_session
from rgpnre_fast.backends.prepared import prepared_linear
from rgpnre_fast.model.hardware import PRECISIONS, has_onednn
from tools.timing import median_seconds

_ROWS, _INPUTS, _OUTPUTS = {"cpu": 1024, "cuda": 32768}, 768, 3072


def limit_rate(model: AnyModel, texts: Sequence[str], precision: str, device: torch.device) -> float:
    """The rate in texts a second, if the linear layers were all the work."""
    config = model.encoder.config if isinstance(model, OnnxModel) else model.encoder.to_config()
    windower, hidden = model.windower, model.encoder.hidden_size
    layers = config.get("num_hidden_layers") or config["n_layers"]
    weights = layers * hidden * (4 * hidden + 2 * (config.get("intermediate_size") or config["hidden_dim"]))
    specials = len(windower.prefix) + len(windower.suffix)
    tokens = sum(len(window.ids) + specials for text in windower.cut(texts) for window in text)
    return len(texts) * _products_a_second(precision, device) / (weights * tokens)


@functools.cache
@torch.inference_mode()
def _products_a_second(precision: str, device: torch.device) -> float:
    rows, runs = _ROWS[device.type], []
    if precision == "int8":
        runs.append(_int8_product(rows))
    else:
        dtype = PRECISIONS[precision]
        linear = torch.nn.Linear(_INPUTS, _OUTPUTS, device=device, dtype=dtype)
        inputs = torch.randn(rows, _INPUTS, device=device, dtype=dtype)
        runs.append(functools.partial(linear, inputs))
        if device.type == "cpu" and has_onednn(dtype):
            runs.append(functools.partial(prepared_linear(linear.weight, linear.bias), inputs))
    seconds = min(median_seconds(run, device, repeats=15, warmups=3) for run in runs)
    return rows * _INPUTS * _OUTPUTS / seconds


def _int8_product(rows: int) -> Callable[[], object]:
    from onnx import TensorProto, helper, numpy_helper

    weight = torch.randint(-63, 64, (_INPUTS, _OUTPUTS), dtype=torch.int8).numpy()
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [rows, _INPUTS])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, [rows, _OUTPUTS])],
        [numpy_helper.from_array(weight, "w")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    session = start_session(model.SerializeToString())
    inputs = {"x": torch.randint(256, (rows, _INPUTS), dtype=torch.uint8).numpy()}
    return lambda: session.run(None, inputs)
