"""Streams of format version 2 with each usual plan and name, and each way for a keyframe to give its rows.

`python -m tests.frozen.header_streams FOLDER` writes them. Those in `v2/headers/` must open in every later
release: add to them, and never replace one.
"""

import sys
from pathlib import Path

import numpy as np

import streamcode as sc
from tests.frozen.sample_streams import SAMPLES as OLDER

FOLDER = Path(__file__).parent / "v2/headers"
USUAL = ["time", "timestamp", "date", "datetime", "value", "id", "name", "ch0", "(index)", "(nulls)"]
COUNTED = ["s08", "s09", "s10", "9", "10", "k1999999999", "k11000000000"]
SPELLED = ["abcdefghijklmnopqrstuvwxyz0123456789_ .-", "-" * 71, "-" * 72, "Süd", ""]


def _samples():
    stereo, channels, table = (OLDER[name][0] for name in ("stereo", "channels", "table"))
    table = {name: column[:448] for name, column in table.items()}
    return {
        "names": ({name: np.arange(2) + at for at, name in enumerate(USUAL + COUNTED + SPELLED)}, {}),
        "stereo": (stereo[:1500], {}),
        "channels": (channels, {"metadata": {"rate": 500}}),
        "max-mono": (stereo[:1500, 0], {"level": "max"}),
        "max-stereo": (stereo[:1500], {"level": "max"}),
        "max-channels": (channels, {"level": "max"}),
        "even-keyframes": (table, {"keyframe_every": 128}),
        "uneven-keyframes": (table, {"keyframe_every": 150, "max_frame_bytes": 200}),
    }


SAMPLES = _samples()


def write(name):
    data, options = SAMPLES[name]
    encoder = sc.Encoder(stream=1, **options)
    return encoder.encode(data) + encoder.finish()


if __name__ == "__main__":
    for name in SAMPLES:
        Path(sys.argv[1], f"{name}.sc").write_bytes(write(name))
