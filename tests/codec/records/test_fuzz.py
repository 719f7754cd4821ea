"""A forged frame gets a quick error: no crash, no read out of bounds, no huge allocation."""

import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
import zstandard

from streamcode.codec.frames import Payload
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.span import LAST_PIECE
from streamcode.codec.search.records.plans import choose_settings
from streamcode.codec.wire import sized, varint
from streamcode.errors import DamagedError
from tests.codec.records import soak
from tests.codec.records.fuzz import forge, forge_chunks

ROOT = Path(__file__).parents[3]


def test_kernels_stay_in_bounds(tmp_path):
    # Checked kernels must not land in the shared cache, and compile sooner when they are not optimised.
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "0"}
    command = [sys.executable, "-m", "tests.codec.records.fuzz", "2000"]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | checked, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "2000\n"), result.stderr


def test_forged_chunks_are_refused():
    assert forge_chunks(600) == 600


@pytest.mark.parametrize("seed", range(12))
def test_mutated_streams_come_back_under_any_options(seed):
    soak.check(seed)


@pytest.mark.parametrize(
    ("rows", "tokens", "size", "literals"),
    [(1 << 24, 1, 1, 0), (1, 1 << 40, 1, 0), (1, 1, 1 << 31, 0), (1, 1, 1, 1 << 27)],
)
def test_huge_claims_are_refused_before_any_room_is_made(rows, tokens, size, literals):
    bomb = zstandard.compress(bytes(literals), 1)[4:]
    payload = bytes((LAST_PIECE,)) + varint(tokens) + varint(size) + sized(bomb) + sized(b"")
    frame = forge(choose_settings(RecordOptions(), "").write(), payload, rows, Payload.LINES)
    tracemalloc.start()
    try:
        with pytest.raises(DamagedError):
            RecordDecoder().decode(frame)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
