from pathlib import Path

import pytest

import streamcode as sc
from streamcode.codec.fast.columns import Arrangement
from streamcode.codec.frames import parse
from streamcode.codec.wire import Cursor
from tests.codec.support import exactly
from tests.frozen.fast_streams import SAMPLES

FOLDER = Path(__file__).parent / "v2/fast"


@pytest.mark.parametrize("name", SAMPLES)
def test_a_frozen_stream_opens(name):
    assert exactly(sc.decompress((FOLDER / f"{name}.sc").read_bytes())) == exactly(SAMPLES[name])


def test_they_have_every_arrangement():
    payloads = [parse(path.read_bytes()).payload for path in FOLDER.iterdir()]
    assert {Cursor(payload, 1).sized()[0] for payload in payloads} == set(Arrangement)
