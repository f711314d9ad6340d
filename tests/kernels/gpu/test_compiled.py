"""The interpreter accepts code that the compiler rejects, and knows nothing of registers or shared memory."""

import itertools
import json
import os
import subprocess
import sys

import pytest

from tests.kernels.cases import HEADS

pytest.importorskip("triton")

TENSOR_CORES = {80: "mma.sync", 90: "wgmma"}
TABLE_KERNELS = {"scores_kernel", "loss_kernel", "consistency_kernel", "hits_kernel", "gradient_kernel"}
OTHER_KERNELS = {
    "stage_kernel",
    "link_kernel",
    "mark_kernel",
    "multilabel_kernel",
    "multilabel_gradient_kernel",
}
SHARED_MEMORY = 99 * 1024  # The most that a block gets on sm_86 and sm_89.

DTYPES = ["bfloat16", "float16", "float32"]
REPRESENTATIVE = [
    "loss:shared:bfloat16:64",
    "loss:rgpnre:float32:64",
    "scores:gplinker:float16:64",
    "consistency:gplinker:float32:64",
    "hits:shared:bfloat16:64",
    "multilabel:shared:bfloat16:64",
]
EVERY = [
    *map(":".join, itertools.product(["loss", "scores", "consistency", "hits"], HEADS, DTYPES, ["64"])),
    *(f"multilabel:shared:{dtype}:64" for dtype in DTYPES),
]


@pytest.fixture(scope="module", params=TENSOR_CORES)
def architecture(request):
    return request.param


@pytest.fixture(scope="module")
def binaries(architecture, pytestconfig):
    jobs = EVERY if pytestconfig.getoption("--every-kernel", False) else REPRESENTATIVE
    output = subprocess.check_output(
        [sys.executable, "-m", "tests.kernels.gpu.compile_kernels", str(architecture), *jobs],
        env={**os.environ, "TRITON_INTERPRET": "0"},
        cwd=pytestconfig.rootpath,
    )
    return [json.loads(line) for line in output.splitlines()]


def test_every_kernel_compiles(binaries):
    assert {binary["kernel"] for binary in binaries} == TABLE_KERNELS | OTHER_KERNELS


def test_tables_are_scored_on_tensor_cores(binaries, architecture):
    scoring = [binary for binary in binaries if binary["kernel"] in TABLE_KERNELS]
    assert [binary for binary in scoring if TENSOR_CORES[architecture] not in binary["tensor_cores"]] == []


def test_no_product_is_split_into_the_eight_columns_that_go_wrong_on_an_h100(binaries):
    assert [binary for binary in binaries if binary["narrow_wgmma"]] == []


def test_no_registers_spill(binaries):
    # The library's sine declares a 32-byte array for reducing huge angles, which some compilers keep.
    assert [
        binary for binary in binaries if binary["stack"] > 32 * (binary["kernel"] == "stage_kernel")
    ] == []


def test_shared_memory_fits_consumer_cards(binaries):
    assert [binary for binary in binaries if binary["shared"] > SHARED_MEMORY] == []


def test_other_lengths_and_counts_reuse_the_binaries(binaries):
    assert [binary for binary in binaries if binary["recompiled"]] == []
