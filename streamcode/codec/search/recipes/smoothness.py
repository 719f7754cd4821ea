"""Tells tones and smooth curves from other lines, by Burg's method on a few short windows.

The channel's own predictor leaves next to nothing of such a line, but needs longer than a trial to show that.
A trial would favour any transform over it, and lose several times the bytes.
"""

import numpy as np

from streamcode.codec.recipes.lines import Line
from streamcode.codec.recipes.polynomials import Floats, real_value
from streamcode.codec.recipes.rows import Integers
from streamcode.kernels.jit import bare_kernel

_WINDOWS, _WINDOW, _STAGES = 8, 24, 6
_STEPS = _WINDOWS * _WINDOW
SMOOTH, PURE = 2.0**-8, 2.0**-16  # shares of the steps' variance


@bare_kernel
def _share_left(samples: Integers, kind: int, forward: Floats, backward: Floats) -> float:
    """The share of the steps' variance that a linear predictor leaves, or 1 if most repeat the one before."""
    stride, mean, repeats = (len(samples) - _WINDOW - 1) // _WINDOWS, 0.0, 0
    for index in range(_STEPS):
        window = index // _WINDOW
        # An even stride could meet a period at one phase only.
        at = window * stride + (window * window * 40503 & 0xFFFF) * stride // 0x10000 + index % _WINDOW
        forward[index] = real_value(samples[at + 1], kind) - real_value(samples[at], kind)
        mean, repeats = (
            mean + forward[index] / _STEPS,
            repeats + (forward[index] == forward[max(index - 1, 0)]),
        )
    for index in range(_STEPS):
        forward[index] = backward[index] = forward[index] - mean
    left = 1.0
    for stage in range(1, _STAGES + 1):
        across, energy = 0.0, 1e-300
        for index in range(_STEPS):
            if index % _WINDOW >= stage:
                ahead, behind = forward[index], backward[index - stage]
                across, energy = across + 2 * ahead * behind, energy + ahead * ahead + behind * behind
        reflection = across / energy
        left *= 1 - reflection * reflection
        for index in range(_STEPS):
            if index % _WINDOW >= stage:
                ahead, behind = forward[index], backward[index - stage]
                forward[index], backward[index - stage] = (
                    ahead - reflection * behind,
                    behind - reflection * ahead,
                )
    return 1.0 if 4 * repeats > 3 * _STEPS else left


def is_foretold(line: Line, share: float = SMOOTH) -> bool:
    """Whether a line's latest steps leave less than this `share` of its next in doubt."""
    if len(line.samples) < 2 * _STEPS:
        return False
    return _share_left(line.samples, line.kind, np.empty(_STEPS), np.empty(_STEPS)) < share
