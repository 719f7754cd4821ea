"""The format stays readable, and is the same on every CPU."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

import streamcode as sc
from tests.codec.support import exactly
from tests.frozen.recipe_streams import BLOCKS
from tests.frozen.sample_streams import SAMPLES, write

FROZEN = Path(__file__).parent / "v1/samples"


def run(module, *arguments, **variables):
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(
        command, env=os.environ | variables, cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", SAMPLES)
def test_a_frozen_stream_opens(name):
    assert exactly(sc.decompress((FROZEN / f"{name}.sc").read_bytes())) == exactly(SAMPLES[name][0])


@pytest.mark.parametrize("cpu", ["generic", "haswell"] if platform.machine() == "x86_64" else ["generic"])
def test_every_cpu_writes_the_same_bytes(cpu, tmp_path):
    (recipes := tmp_path / "recipes").mkdir()
    run(
        "tests.frozen.sample_streams",
        tmp_path,
        recipes,
        NUMBA_CPU_NAME=cpu,
        NUMBA_CPU_FEATURES="",
        NUMBA_CACHE_DIR=str(tmp_path),
    )
    assert [name for name in SAMPLES if (tmp_path / f"{name}.sc").read_bytes() != write(name)] == []
    assert [n for n, data in BLOCKS.items() if (recipes / f"{n}.sc").read_bytes() != sc.compress(data)] == []


def test_forged_frames_never_take_the_decoder_out_of_bounds(tmp_path):
    assert (
        run("tests.codec.fuzz", NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path))
        == f"{150 * (len(SAMPLES) + len(BLOCKS))} frames\n"
    )
