"""Text in, (subject, predicate, object) triples out."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .compression.distillation import distill
    from .compression.exporting import export
    from .compression.quantization import quantize
    from .conversion.run import convert
    from .decoding import decode
    from .errors import InputError
    from .evaluation.inspection import inspect
    from .evaluation.run import evaluate
    from .formats import read_labelled, read_texts, write_records
    from .formats.graph.loading import load_graph
    from .formats.graph.names import node_id
    from .labelling.run import label
    from .labelling.selection import select
    from .predict.extractor import Extractor
    from .records import Entity, Record, Triple
    from .training.run import train
    from .training.settings import Settings

# Names are imported when first used, because torch and transformers take seconds to import.
_MODULES = {
    "Entity": ".records",
    "Extractor": ".predict.extractor",
    "InputError": ".errors",
    "Record": ".records",
    "Settings": ".training.settings",
    "Triple": ".records",
    "convert": ".conversion.run",
    "decode": ".decoding",
    "distill": ".compression.distillation",
    "evaluate": ".evaluation.run",
    "export": ".compression.exporting",
    "inspect": ".evaluation.inspection",
    "label": ".labelling.run",
    "load_graph": ".formats.graph.loading",
    "node_id": ".formats.graph.names",
    "quantize": ".compression.quantization",
    "read_labelled": ".formats",
    "read_texts": ".formats",
    "select": ".labelling.selection",
    "train": ".training.run",
    "write_records": ".formats",
}

__all__ = [
    "Entity",
    "Extractor",
    "InputError",
    "Record",
    "Settings",
    "Triple",
    "convert",
    "decode",
    "distill",
    "evaluate",
    "export",
    "inspect",
    "label",
    "load_graph",
    "node_id",
    "quantize",
    "read_labelled",
    "read_texts",
    "select",
    "train",
    "write_records",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name], __name__), name)
