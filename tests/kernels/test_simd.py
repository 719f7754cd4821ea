import numpy as np
from numba import njit

from streamcode.kernels.simd import convert, count, load, maximum, pushed, store, total, where


def test_vectors_compute_what_numpy_does():
    @njit
    def compute(x, out):
        v = load(x, 1, 16)
        v *= 2
        store(out, 0, convert(where(v < 0, 1 - v, maximum(pushed(v, 7), 0.5)), np.float32))
        return total(v), count(v >= 3)

    x, out = np.arange(-8.0, 10), np.zeros(16, np.float32)
    v = x[1:17] * 2
    assert compute(x, out) == (v.sum(), (v >= 3).sum())
    assert np.array_equal(out, np.where(v < 0, 1 - v, np.maximum(np.append(7, v[:-1]), 0.5)))
