"""Blocks that between them take every way of coding a column.

As a script, it prints a digest of their payloads, and then decodes as many forged ones as it is told.
"""

import contextlib
import hashlib
import sys
from pathlib import Path

import numpy as np

import streamcode as sc
from streamcode.codec.fast.columns import decode_block
from streamcode.codec.frames import parse
from streamcode.codec.search.fast_columns import encode_block
from streamcode.codec.versions import WRITTEN
from streamcode.codec.wire import Cursor
from streamcode.errors import DamagedError


def walk(rows, size=20, seed=0):
    """A smooth integer signal, made with integers alone."""
    noise = np.random.default_rng(seed).integers(-size, size + 1, rows + 15)
    return np.convolve(noise, np.ones(16, np.int64), "valid")


def tone(rows):
    """A sinusoid by a recurrence in integers, which needs finely given coefficients."""
    values = [0, 90_000]
    while len(values) < rows:
        values.append((values[-1] * 251 + 64 >> 7) - values[-2])
    return np.array(values)


def singles_of(values):
    return np.asarray(values, np.float32)


def released(name):
    """The block of a frozen array of version 1, and its values."""
    stream = (Path(__file__).parents[2] / f"frozen/v1/long/{name}.sc").read_bytes()
    return bytes(Cursor(parse(stream).payload, 1).sized()), sc.decompress(stream)


def blocks():
    random, rows = np.random.default_rng(1), 3001
    a = walk(rows)
    x, y = walk(4 * rows, 500).cumsum(), walk(4 * rows, 500, seed=1).cumsum()
    singles = (walk(rows, 10**5) / 7777).astype(np.float32)
    gaps = np.where(random.random(rows) < 0.02, np.nan, a / 100)
    gains = np.where(np.isnan(gaps), np.inf, a * 0.4882812731)
    wet, spiky = random.random(rows) < 0.2, random.choice([-90, 1, 2, 400], rows)
    outliers = np.where(wet, random.integers(-(2**63), 2**63, rows), spiky)
    columns = {
        "leads": [x, y, x - y, 3 * x + 7],
        "loud": [walk(rows, 2**24), np.where(random.random(rows) < 0.01, 2**29, a)],
        "times": [1767349200_000 + 1000 * np.arange(rows), random.integers(0, 2**40, rows).cumsum()],
        "states": [random.choice([3, 70001, -(2**50), 9], rows), np.full(rows, 5)],
        "decimals": [gaps, a * 0.1, a / 32768],
        "singles": [singles.astype(float), singles.astype(str).astype(float)],
        "printed": [[float(f"{x + 2000:.6f}") for x in singles], [float(f"{x:.5g}") for x in singles]],
        "noise": [random.random(rows) / 3, random.integers(-(2**63), 2**63, rows).view(float)],
        "tones": [tone(13_000), tone(13_000) // 3 + walk(13_000, 40, seed=2)],
        "spells": [wet * random.integers(1, 90, rows), a[np.arange(rows) // 5], (60 + wet * a).cumsum()],
        "rain": [wet * random.integers(1, 90, rows) / 10, (a / 4)[wet.cumsum()], np.full(rows, np.nan)],
        "counts": [random.geometric(0.1, rows), spiky.cumsum(), spiky.cumsum().cumsum(), outliers],
        "cycles": [np.resize(random.integers(0, 99, 37), rows), np.resize(a[:500], rows)],
        "products": [
            np.linspace(3.7, -112.9, rows),
            gains,
            singles_of(a) * singles_of(0.0183),
            singles_of(gains + 3),
        ],
        "bursts": [tone(rows) * 900 + random.integers(2**19, size=rows) + (np.arange(rows) == 999) * 2**27],
    }
    return {name: np.array(lines).T for name, lines in columns.items()}


def forge(payload, random):
    """Most changes fall near the start of a column, where the numbers that steer the decoder are."""
    forged = bytearray(payload)
    for _ in range(random.integers(1, 4)):
        at = random.integers(min(len(forged), 60) if random.random() < 0.5 else len(forged))
        forged[at : at + random.choice([1, 1, 1, 0, 9])] = [random.choice([random.integers(256), *range(7)])]
    return bytes(forged[: random.integers(len(forged))] if random.random() < 0.1 else forged)


if __name__ == "__main__":
    coded = [(encode_block(block.T), block) for block in blocks().values()]
    for payload, block in coded:
        decode_block(payload, (out := np.empty_like(block)).T, WRITTEN)
        assert out.tobytes() == block.tobytes()
    print(hashlib.sha256(b"".join(payload for payload, _ in coded)).hexdigest())
    random = np.random.default_rng(2)
    coded += [(encode_block([line[:600]]), line[:600, None]) for _, block in coded for line in block.T]
    coded += [released("fast-mixes"), released("fast-loud")]
    for trial in range(int(sys.argv[1])):
        payload, block = coded[trial % len(coded)]
        with contextlib.suppress(DamagedError):
            out = np.empty_like(block[: random.choice([len(block)] * 8 + [0, 300])])
            decode_block(forge(payload, random), out.T, WRITTEN)
