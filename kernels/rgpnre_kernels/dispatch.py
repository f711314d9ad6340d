"""Chooses the backend that runs an op."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
from types import ModuleType

import torch
from torch import Tensor
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from . import blockwise


@functools.cache
def _has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


def is_traced() -> bool:
    """Whether tensors may lack values, so that only the registered operators will do."""
    return torch.compiler.is_compiling() or is_in_torch_dispatch_mode()


def backend(tensor: Tensor) -> ModuleType:
    """Triton for CUDA tensors, and for any tensor under its interpreter. Otherwise PyTorch blocks.

    The kernels accumulate in fp32, so fp64 always takes the blocks.
    """
    wants_triton = tensor.is_cuda or os.environ.get("TRITON_INTERPRET") == "1"
    if wants_triton and tensor.element_size() <= 4 and _has_triton():
        return importlib.import_module(".gpu", __package__)
    return blockwise
