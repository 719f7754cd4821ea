"""The scales on which a series is modelled: its own, the logarithm, or for intermittent demand a hurdle.

Errors that grow with the level call for the logarithm, and trends that are straight for the plain scale.
Both are tried. The logarithm is undone along a straight line above the largest sample, so nothing blows up.
"""

import math

import numpy as np

from streamcode.forecast.direct.counters import open_counter
from streamcode.forecast.direct.layout import HURDLE, LOGARITHM, PLAIN, Counter, Member, Structs
from streamcode.inputs.arrays import Floats
from streamcode.kernels.jit import bare_kernel, inline, noinline

_SAMPLED = 64  # values from which the range is judged
_SPARSE = 0.3  # the share of zeros above which a series may be intermittent
_RARE = 0.005  # and below which they are taken for small amounts
_LIFT = 0.1  # of the mean: added before the logarithm of a series that is often 0
_NARROW = 1.3  # within this ratio of the largest value to the least, the logarithm is as good as straight
_RISES, _SETBACK = 48, 0.02  # a running total has risen so often, and fallen by less than this share of that
_SURGE = 4.0  # a total surges if its rise in one quarter of its history is so many times that in another
_WILD = 4.0  # times the usual range
_HEADROOM = 0.1  # above the largest sample, before the logarithm is undone along a line


@inline
def to_scale(member: Member, value: float) -> float:
    scaled = (value + member.shift) / member.unit
    if member.kind == LOGARITHM:
        return math.log(max(scaled, 1e-6)) if not np.isnan(scaled) else np.nan
    return min(max(scaled, -1e100), 1e100) if not np.isnan(scaled) else np.nan


@inline
def from_scale(member: Member, scaled: float) -> float:
    if member.kind == LOGARITHM:
        knee = min(scaled, member.top + _HEADROOM)
        scaled = math.exp(knee) * (1 + scaled - knee)
    return scaled * member.unit - member.shift


@noinline
def choose_scales(values: Floats, members: Structs, spare: Floats) -> None:
    """Set up the members for a series that has a known value."""
    known, zeros, least, most, floor, size = 0, 0, np.inf, -np.inf, np.inf, 0.0
    for value in values:
        if not np.isnan(value):
            known, zeros = known + 1, zeros + (value == 0)
            least, most = min(least, value), max(most, value)
            floor = min(floor, value) if value > 0 else floor
            size += (abs(value) - size) / known
    intermittent = least == 0 and zeros > _SPARSE * known and _is_erratic(values, size * known, known - zeros)
    count, stride = 0, max(known / _SAMPLED, 1.0)
    known = 0
    for value in values:
        if not np.isnan(value):
            known += 1
            if known > count * stride:
                count = _insert(spare, count, value)
    low, middle, high = spare[count // 20], spare[count // 2], spare[count - 1 - count // 20]
    if low == high:
        low, high = least, most
    members[0].setback = _setback(values)
    surges = members[0].setback < np.inf and _surges(values)
    for index in range(2):
        member = members[index]
        member.surges = surges
        member.kind = LOGARITHM if index else HURDLE if intermittent else PLAIN
        member.used = not index or (0 <= _NARROW * least < most and not (intermittent or surges))
        member.least, member.unit = least, max(abs(low), abs(high), 1e-300)
        member.floor = floor if zeros < _RARE * known else 0.0
        member.shift = 0.0 if intermittent else -middle
        if index:
            member.shift = 0.0 if least > 0 else member.floor or _LIFT * min(size, high)
        member.mean = size / member.unit
        member.clump = member.mean / -math.log(max(zeros, 0.5) / (known + 0.01))
        member.top = to_scale(member, most)
        member.wild = _WILD * (to_scale(member, high) - to_scale(member, low))
        if count <= 8 or least == most:
            member.wild = np.inf
        member.reach = 2 * member.wild + max(
            to_scale(member, _third(values, 1)) - to_scale(member, -_third(values, -1)), 0.0
        )


def on_scales(values: Floats, periods: tuple[float, ...]) -> Floats:
    """A series on both members' scales, as columns. The first stands in for a second that is not used."""
    samples = np.empty((len(values), 2))
    members, counters = np.zeros(2, Member.dtype), np.zeros(1, Counter.dtype)
    spare = np.empty(max(2 * _SAMPLED, len(values)))
    _on_scales(np.array(values), np.array(periods, np.float64), members, counters, spare, samples)
    return samples


@bare_kernel
def _on_scales(
    values: Floats, periods: Floats, members: Structs, counters: Structs, spare: Floats, samples: Floats
) -> None:
    open_counter(counters[0], values, periods, spare)
    for time in range(len(values) if counters[0].used else 0):
        values[time] = spare[time]
    choose_scales(values, members, spare)
    for time in range(len(values)):
        for index in range(2):
            samples[time, index] = to_scale(members[index * members[index].used], values[time])


@inline
def _setback(values: Floats) -> float:
    before, rises, risen, fallen = np.nan, 0, 0.0, 0.0
    for value in values:
        if value > before:
            rises, risen = rises + 1, risen + (value - before)
        elif value < before:
            fallen += before - value
        before = before if np.isnan(value) else value
    return fallen if rises >= _RISES and fallen < _SETBACK * risen else np.inf


@noinline
def _surges(values: Floats) -> bool:
    """Whether a running total rises unevenly in amount, unlike a meter, and in proportion, unlike prices."""
    least = least_share = np.inf
    most = most_share = 0.0
    for quarter in range(4):
        first = last = np.nan
        for value in values[quarter * len(values) // 4 : (quarter + 1) * len(values) // 4 + 1]:
            if not np.isnan(value):
                first, last = value if np.isnan(first) else first, value
        if not np.isnan(first):
            rise = last - first
            share = rise / (abs(first) + abs(last) + 1e-300)
            least, most = min(least, rise), max(most, rise)
            least_share, most_share = min(least_share, share), max(most_share, share)
    return most > _SURGE * least and most_share > _SURGE * least_share


@noinline
def _third(values: Floats, sign: int) -> float:
    """The third largest of the values times `sign`, which a glitch or two do not move."""
    first = second = third = -1e300
    for value in values:
        if sign * value > third:
            third, second, first = (
                min(second, sign * value),
                min(first, max(second, sign * value)),
                max(first, sign * value),
            )
    return third


@inline
def _insert(ordered: Floats, count: int, value: float) -> int:
    place = count
    while place and ordered[place - 1] > value:
        ordered[place], place = ordered[place - 1], place - 1
    ordered[place] = value
    return count + 1


@inline
def _is_erratic(values: Floats, total: float, count: int) -> bool:
    """Whether the size of a sample above 0 says little of the next, unlike that of sunlight."""
    steps, misses, pairs = 0.0, 0.0, 0
    for time in range(1, len(values)):
        if values[time] > 0 and values[time - 1] > 0:
            steps += abs(values[time] - values[time - 1])
            misses += abs(values[time] - total / count)
            pairs += 1
    return count > 0 and (pairs < max(0.6 * count, 16) or steps > 0.7 * misses)
