"""Signals and checks that the codec's tests share."""

import numpy as np

import streamcode as sc


def exactly(data):
    """All that must survive a round trip, in a form that compares with ==."""
    if isinstance(data, dict):
        return [(name, exactly(column)) for name, column in data.items()]
    return data.dtype, data.shape, data.tolist() if data.dtype.kind in "OT" else data.tobytes()


def size(data, **options):
    """Compress, check the round trip, and return the length."""
    blob = sc.compress(data, **options)
    assert exactly(sc.decompress(blob)) == exactly(data)
    return len(blob)


def bits(data, **options):
    """Bits a row."""
    return 8 * size(data, **options) / len(next(iter(data.values())) if isinstance(data, dict) else data)


def noise(rows, seed=0):
    """About normal, from integer steps alone, so that every machine and numpy make the same numbers."""
    state = (np.arange(4 * rows, dtype=np.uint64) + np.uint64(seed * 2**32 + 1)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    for shift in (30, 27):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(0xBF58476D1CE4E5B9)
    return ((state >> np.uint64(44)).reshape(rows, 4).sum(1) / 2**20 - 2) * 1.75


def walk(rows, step=20, seed=0):
    return np.cumsum(np.rint(noise(rows, seed) * step)).astype(np.int64)


def ringing(rows, level=30, seed=0):
    """A resonance driven by noise."""
    values = [0.0, 0.0]
    for push in (noise(rows, seed) * level).tolist():
        values.append(1.8 * values[-1] - 0.9 * values[-2] + push)
    return np.rint(values[2:]).astype(np.int16)
