"""Burg's method, for the expert that follows cycles of no fixed period. Its models are always stable."""

import math

from streamcode.forecast.direct.layout import ADJUSTED, AR_REACH, RATES, SLOW, Member
from streamcode.inputs.arrays import Floats
from streamcode.kernels.jit import noinline

_SAMPLES_A_LAG = 16


@noinline
def fit_autoregression(member: Member, tracks: Floats, responses: Floats, reach: int, spare: Floats) -> None:
    """Fit the adjusted series' distance from a slow level, with the order of least code length.

    Row h of `responses` gets the coefficients of the forecast h steps ahead, for h up to `reach`.
    """
    stop = member.state.time + 1
    count = min(stop, spare.shape[1], 2048)
    forward, backward, trying, best = spare[0], spare[1], responses[0], responses[1]
    member.order, level = 0, 0.0
    if count < 3 * _SAMPLES_A_LAG:
        return
    for index in range(count):
        value = tracks[stop - count + index, ADJUSTED]
        level += (value - level) * max(RATES[SLOW], 1 / (index + 1))
        forward[index] = backward[index] = value - level
    length = shortest = 0.0
    for order in range(min(len(best), count // _SAMPLES_A_LAG)):
        count -= 1
        product, square = 0.0, 1e-300
        for index in range(count):
            product += forward[index + 1] * backward[index]
            square += forward[index + 1] ** 2 + backward[index] ** 2
        reflection = 2 * product / square
        for index in range(count):
            ahead, behind = forward[index + 1], backward[index]
            forward[index], backward[index] = ahead - reflection * behind, behind - reflection * ahead
        for lag in range((order + 1) // 2):
            low, high = trying[lag], trying[order - 1 - lag]
            trying[lag], trying[order - 1 - lag] = low - reflection * high, high - reflection * low
        trying[order] = reflection
        length += count * math.log(max(1 - reflection**2, 1e-12)) + math.log(count)
        if length < shortest:
            shortest, member.order = length, order + 1
            for lag in range(order + 1):
                best[lag] = trying[lag]
    for step in range(2, min(reach, AR_REACH) + 1):
        before = responses[step - 1]
        for lag in range(member.order):
            response = before[0] * best[lag] + (before[lag + 1] if lag + 1 < member.order else 0.0)
            responses[step, lag] = response if abs(response) > 1e-30 else 0.0
