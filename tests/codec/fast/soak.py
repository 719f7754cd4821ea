"""Round-trips random arrays at the fast level: mixed habits in every dtype, shape and order.

python -m tests.codec.fast.soak [ARRAYS [FIRST_SEED]]
"""

import sys

import numpy as np

import streamcode as sc
from tests.support.soaking import soak

DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "f8", "f8", ">i2", ">f8"]
ROWS = [1, 7, 8, 127, 128, 255, 256, 257, 2047, 2049, 5000, 30_001]


def any_column(rng, rows, dtype):
    noise = rng.standard_normal(rows)
    shapes = [noise, noise.cumsum(), np.sin(np.arange(rows) * rng.random()), np.arange(rows), noise**9]
    values = shapes[rng.integers(5)] * 10.0 ** rng.choice([0, 1, 3, 9, 18, -6, rng.integers(-320, 300)])
    if dtype.kind != "f":
        values = values.astype(np.int64) * rng.choice([1, 1, 3, 256, 10**9, 2**62, -(2**63)])
        values += rng.choice([0, 0, 2**31, 2**63 - 1])
    elif (habit := rng.integers(6)) < 2:
        values = values.astype([np.float64, np.float32][habit]).astype(np.float64).round(rng.integers(12))
    elif habit < 4 and rows <= 5000:
        spec = f"%.{rng.integers(1, 17)}g"
        values = np.array([float(spec % v if habit == 2 else str(np.float32(v))) for v in values])
    column, junk = values.astype(dtype), np.frombuffer(rng.bytes(rows * dtype.itemsize), dtype)
    if rng.random() < 0.3:
        column = rng.choice([column, junk]).astype(dtype)[
            rng.integers(0, min(rows, rng.choice([1, 2, 40])), rows)
        ]
    if rng.random() < 0.2:
        column[rng.integers(rows) :] = column[0]
    odd = rng.random(rows) < rng.choice([0, 0, 0.001, 0.05, 1])
    column[odd] = junk[odd]
    return column


def check(seed):
    rng = np.random.default_rng(seed)
    dtype, rows = np.dtype(rng.choice(DTYPES)), rng.choice(ROWS)
    channels = rng.choice([1, 2, 3, 20] if rows > 300 else [9, 20, 70, 300])
    with np.errstate(all="ignore"):
        columns = [any_column(rng, rows, dtype) for _ in range(min(channels, 6))]
        array = np.array([columns[n] for n in rng.integers(len(columns), size=channels)], dtype).T
    array = [array, array.copy("C"), array[::-1]][rng.integers(3)]
    back = sc.decompress(sc.compress(array, level="fast"))
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())


if __name__ == "__main__":
    soak(check, *map(int, sys.argv[1:]))
