"""What small calls and starting up cost.

python benchmarks/calls.py
"""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from recordings import print_table, timed

import streamcode as sc

FRAMES = 2000
SIGNAL = np.random.default_rng(0).integers(-50, 51, 64 * FRAMES).cumsum()
FIRST_CALL = """
import numpy as np, streamcode as sc
values = np.random.default_rng(0).integers(-50, 51, 10_000).cumsum() / 100
sc.decompress(sc.compress(values, level={level!r}))
"""


def frame_costs(length):
    def encode():
        encoder = sc.Encoder()
        return [encoder.encode(rows) for rows in pieces]

    pieces = list(SIGNAL[: length * FRAMES].reshape(FRAMES, length))
    frames, encoding = timed(encode, 5)
    return encoding / FRAMES, timed(lambda: list(map(sc.Decoder().decode, frames)), 5)[1] / FRAMES


def whole_costs(level, length):
    blob, encoding = timed(lambda: sc.compress(SIGNAL[:length], level=level), 50)
    return encoding, timed(lambda: sc.decompress(blob), 50)[1]


def process(*arguments, runs=3, **settings):
    run = partial(subprocess.run, check=True, capture_output=True, env=os.environ | settings)
    return f"{timed(lambda: run([sys.executable, *arguments]), runs)[1]:.2f}"


if __name__ == "__main__":
    costs = {
        "A frame of 1 value": frame_costs(1),
        "A frame of 64 values": frame_costs(64),
        "1,000 values, whole": whole_costs("default", 1000),
        "10,000 values, whole, `fast`": whole_costs("fast", 10_000),
    }
    rows = [[label, *(f"{seconds * 1e6:.0f}" for seconds in pair)] for label, pair in costs.items()]
    print_table("Small calls", ["CPU microseconds", "Encoding", "Decoding"], rows)

    rows = [["`streamcode --help`", "", process("-m", "streamcode", "--help")]]
    for level in ("fast", "default"):
        with tempfile.TemporaryDirectory() as cache:
            run = partial(process, "-c", FIRST_CALL.format(level=level), NUMBA_CACHE_DIR=cache)
            rows.append([f"Python, round trip of 10,000 decimals, `{level}`", run(runs=1), run()])
    print_table("Start-up", ["CPU seconds", "First run", "Later runs"], rows)
