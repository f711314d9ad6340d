"""The device and the precision that suit this machine."""

from __future__ import annotations

import ctypes
import platform

import torch

from ..errors import InputError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(name: str | torch.device | None = None) -> torch.device:
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if str(name).partition(":")[0] == "cpu":  # Under torchrun, accelerate numbers it.
        return torch.device("cpu")
    if str(name) == "cuda" and torch.cuda.is_available():
        # The current device is each thread's own, and several may share an extractor.
        return torch.device("cuda", torch.cuda.current_device())
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if str(name) not in available:
        raise InputError(f"device {str(name)!r} is not available; this machine has {', '.join(available)}")
    return torch.device(name)


def choose_precision(device: torch.device, name: str | None = None) -> str:
    """Half precision only where the hardware multiplies in it: emulated, it is several times slower."""
    if name is not None:
        if name not in PRECISIONS:
            raise InputError(f"precision {name!r} is not one of {', '.join(PRECISIONS)}")
        return name
    if device.type == "cuda":
        return "bf16" if torch.cuda.get_device_capability(device) >= (8, 0) else "fp16"
    return "bf16" if has_onednn(torch.bfloat16) else "fp32"


def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors' memory, where it would return it and fault it in again each step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 32 << 20)


def has_onednn(dtype: torch.dtype) -> bool:
    """Whether oneDNN has AVX-512 kernels for `dtype`.

    On AMD processors those are twice as fast as MKL's, where its AVX2 kernels are a quarter slower.
    """
    if not (torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"):
        return False
    if dtype == torch.bfloat16:
        return torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return dtype == torch.float32
