"""A sample stream for each feature and level of the format.

`python -m tests.frozen.sample_streams FOLDER` writes them. Those in `v1/samples/` and `v2/samples/` must open
in every later release.
"""

import sys
from pathlib import Path

import numpy as np

import streamcode as sc
from tests.codec.support import noise, ringing, walk
from tests.frozen import recipe_streams


def _samples():
    beneath, sound = 50_000 + walk(600), ringing(3000)
    single = (beneath / 1000).astype(np.float32)
    stereo = np.column_stack([sound, sound // 2 + ringing(3000, 3, 1)])
    many = np.column_stack([sound[:400] * (1 + index % 3) + ringing(400, 2, index) for index in range(6)])
    specials = (beneath / 10).copy()
    specials[50:400:50] = [np.nan, np.inf, -0.0, 5e-324, np.nan, -9999, -9999]
    floats = {
        "decimal": beneath / 100,
        "widened": single.astype(float),
        "printed": np.array([float(f"{value:.6f}") for value in single.tolist()]),
        "shortest": np.array([float(str(value)) for value in noise(600).astype(np.float32)]),
        "digits": np.array([float(f"{value:.5g}") for value in noise(600)]),
        "thirds": np.array([float(f"{value / 30:.15g}") for value in beneath]),
        "nudged": ((beneath / 1000).view(np.int64) + np.rint(noise(600) * 0.4).astype(int)).view(float),
        "gain": beneath * (9.80665 / 16384),
        "divisor": beneath / 44100,
        "copy": beneath / 44100,
        "period": np.tile(noise(30), 20),
        "clock": np.cumsum(10 + np.rint(noise(600) * 0.4)) / 1000,
        "nudged in float32": (single.view(np.int32) + np.rint(noise(600) * 0.4).astype(np.int32)).view("f4"),
        "specials": specials,
        "f4": single,
        "f2": noise(600).astype(np.float16),
    }
    table = {
        "time": np.cumsum(60 + np.rint(noise(3000) * 0.3).astype(int)).astype("M8[s]"),
        "rain": np.maximum(np.rint(noise(3000, 1) * 20 - 15), 0) / 10,
        "uneven": np.cumsum(1 + np.abs(noise(1400, 2))).round(3)[
            np.rint(noise(3000, 3) * 200).astype(int) + 700
        ],
        "wrapped": ((walk(3000) + 512) % 1024 - 512).astype(">i2"),
        "coarse": (walk(3000, 3) * 48 + 100_005).astype(np.uint32),
        "flag": sound > 0,
    }
    words = np.array(["north", "süd", "東"])[sound[:200] % 3]
    text = {"fixed": words, "objects": np.array([None, b"raw", *words[2:].tolist()], object)}
    long = np.tile(stereo, (12, 1))
    return {
        "empty": (np.zeros((0, 3), np.uint8), {}),
        "mono": (sound, {"metadata": {"rate": 8000}}),
        "stereo": (stereo, {}),
        "channels": (many, {}),
        "floats": (floats, {}),
        "table": (table, {}),
        "crowded": (np.cumsum(1 + np.abs(noise(9000))).round(1)[walk(6000, 9) % 9000], {}),
        "scattered": (noise(1200).round(9)[np.abs(walk(2500, 5000)) % 1200], {}),
        "upheaval": (
            np.concatenate([np.arange(700) * 1e-30, noise(50) * 1e30, np.zeros(300), noise(50)]),
            {},
        ),
        "text": (text, {}),
        "stored": ((noise(1000) * 3001).astype(np.int64).astype(np.uint8), {}),
        "bounded": (np.rint(noise(600) * 40) * 199 / 10_000 + 0.0, {"max_error": 0.01}),
        "squared-error": (stereo, {"criterion": "squared-error"}),
        "theory": (sound + 2000, {"hill": "gaussian", "width": "values", "dictionaries": 4}),
        "max": (stereo, {"level": "max"}),
        "max-table": ({name: column[:800] for name, column in table.items()}, {"level": "max"}),
        "fast": (long // 16, {"level": "fast"}),
        "fast-table": (
            {name: np.tile(table[name], 4) for name in ("time", "rain", "flag")},
            {"level": "fast"},
        ),
        "live": (table, {"keyframe_every": 2000, "max_frame_bytes": 200}),
    }


SAMPLES = _samples()


def write(name):
    data, options = SAMPLES[name]
    encoder = sc.Encoder(stream=1, **options)
    return encoder.encode(data) + encoder.finish()


if __name__ == "__main__":
    for name in SAMPLES:
        Path(sys.argv[1], f"{name}.sc").write_bytes(write(name))
    for folder in sys.argv[2:]:  # in the same process, so that the channel is compiled once
        recipe_streams.write_all(folder)
