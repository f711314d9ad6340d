"""Starting a kernel."""

import functools
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


@functools.cache
def _options(device: torch.device, short_of_registers: bool) -> dict[str, int]:
    if triton.knobs.runtime.interpret or triton.runtime.driver.active.get_current_target().arch >= 90:
        # With 8 warps, Triton 3.6's code for our narrow fp32 tiles is wrong on an H100.
        return {"num_warps": 4}
    # Left to itself before Hopper, the assembler spills a few registers to fit one more block.
    return {"num_warps": 8 if short_of_registers else 4, "maxnreg": 255}


def launch(
    kernel: Any,
    grid: tuple[int, ...],
    near: Tensor,
    *arguments: object,
    short_of_registers: bool = False,
    stages: int = 2,
) -> None:
    """Run `kernel` on the device that holds `near`.

    Only the grid's first axis may exceed 65,535. Triton compiles anew when an integer becomes 1 or a
    multiple of 16, even inside a tuple, so an integer that varies with the batch must be an argument of its
    own, named in the kernel's `do_not_specialize`.
    """
    if all(grid):
        # Triton launches on the current device, wherever the tensors are.
        with torch.cuda.device_of(near):
            options = _options(near.device, short_of_registers)
            kernel[grid](*arguments, num_stages=stages, enable_fp_fusion=True, **options)


@functools.lru_cache(maxsize=None, typed=True)
def constant(value: int) -> tl.constexpr:
    """One object for each value. Every launch compares its constants, in Python unless they are identical."""
    return tl.constexpr(value)


def blocks(count: int, size: int) -> int:
    """`triton.cdiv`, without the microseconds that its wrapper costs on the host."""
    return -(-count // size)
