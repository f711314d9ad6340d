"""The time and peak memory of a whole process."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

COMMAND = (sys.executable, "-m", "rgpnre_fast")


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of the process's resident memory."""


def cost_of(arguments: Sequence[object]) -> Cost:
    began = time.monotonic()
    process = subprocess.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {list(arguments)}")
    return Cost(time.monotonic() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)
