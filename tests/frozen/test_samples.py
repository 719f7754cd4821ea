"""The format stays readable, and is the same on every CPU."""

from pathlib import Path

import pytest

import streamcode as sc
from tests.codec.support import exactly
from tests.frozen.recipe_streams import BLOCKS
from tests.frozen.sample_streams import SAMPLES, write
from tests.support.processors import AVX2, run_on

FROZEN = Path(__file__).parent


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_frozen_stream_opens(name, version):
    stream = (FROZEN / version / f"samples/{name}.sc").read_bytes()
    assert exactly(sc.decompress(stream)) == exactly(SAMPLES[name][0])


@pytest.mark.parametrize("cpu", sorted({"generic", AVX2}))
def test_every_cpu_writes_the_same_bytes(cpu, tmp_path, tmp_path_factory):
    (recipes := tmp_path / "recipes").mkdir()
    run_on(tmp_path_factory, cpu, "tests.frozen.sample_streams", tmp_path, recipes)
    assert [name for name in SAMPLES if (tmp_path / f"{name}.sc").read_bytes() != write(name)] == []
    assert [n for n, data in BLOCKS.items() if (recipes / f"{n}.sc").read_bytes() != sc.compress(data)] == []


def test_forged_frames_never_take_the_decoder_out_of_bounds(tmp_path_factory):
    printed = run_on(tmp_path_factory, AVX2, "tests.codec.fuzz", checked=True)
    assert printed == f"{150 * (len(SAMPLES) + len(BLOCKS))} frames\n"
