"""Process-wide settings that only the command makes: logging, threads, the collector and the allocator."""

import ctypes
import errno
import gc
import logging
import os
import platform
import stat
import sys

from ..terminal import printable


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = ("warning: " if record.levelno >= logging.WARNING else "") + printable(record.getMessage())
        # tqdm is slow to import, and until it has been there is no bar.
        if progress := sys.modules.get("tqdm"):
            progress.tqdm.write(line, sys.stderr)
        else:
            print(line, file=sys.stderr)


_HANDLER = _AboveProgressBar()


def is_first_process() -> bool:
    """Whether this is the first of the processes that torchrun or accelerate started, if either did."""
    return os.environ.get("RANK", "0") == "0"


def prepare_process() -> None:
    # Imports and large files make millions of lasting objects, which the collector would keep rescanning.
    gc.set_threshold(200_000)
    logger = logging.getLogger("rgpnre_fast")
    logger.addHandler(_HANDLER)
    logger.setLevel(logging.INFO if is_first_process() else logging.ERROR)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]


def reader_has_gone(error: Exception) -> bool:
    """Whether this error says that the output's reader has had enough, as with `| head`."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return not error.filename and stat.S_ISFIFO(os.fstat(1).st_mode)
    return isinstance(error, BrokenPipeError)


def limit_threads(threads: int | None) -> None:
    if threads is not None:
        # The pools of torch, ONNX Runtime, NumPy and the tokenizer read these when they start.
        for library in ("OMP", "MKL", "OPENBLAS", "RAYON"):
            os.environ[f"{library}_NUM_THREADS"] = str(threads)
        os.environ["MKL_DYNAMIC"] = "FALSE"  # Or torch would take no more threads than physical cores.
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(threads)


def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors' memory, where it would return it and fault it in again each step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 32 << 20)
