from pathlib import Path

import pytest

import streamcode as sc
from tests.codec.support import exactly
from tests.frozen.fast_streams import SAMPLES


@pytest.mark.parametrize("name", SAMPLES)
def test_a_frozen_stream_opens(name):
    stream = (Path(__file__).parent / f"v2/fast/{name}.sc").read_bytes()
    assert exactly(sc.decompress(stream)) == exactly(SAMPLES[name])
