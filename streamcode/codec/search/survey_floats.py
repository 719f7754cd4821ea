"""Chooses a grid for floats by minimum description length: it guesses how they were made, and prices each.

The prices of corrections and of announcing a grid are estimates, tuned on the benchmark recordings.
"""

from streamcode.codec.channel.state import Policy
from streamcode.codec.grids.floats import (
    MOST_PLACES,
    bits_of,
    decade,
    ordered,
    ordinary,
    rounded,
    single,
    value_of,
)
from streamcode.codec.grids.grid import (
    PLAIN,
    PRINTED,
    SIGNIFICANT,
    SINGLE,
    Grid,
    apply_rounding,
    count_at,
    join,
    number_at,
    scale_for,
    split,
)
from streamcode.codec.search.survey import CHANGE_BITS, Values, clear, find_gain, gcd
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length, exponent, log2, nearest

_GAIN_BITS = 32  # that a gain adds to the cost of announcing a grid
_SINGLE_PLACE = 29  # a float32's last place is 2**this of a float64's
_MISPRINTED = 14  # the last bits that printing or parsing may have changed
NEVER = 99  # places, for a value that no number of them gives


@noinline
def _cost(values: Values, count: int, grid: Grid, most: float) -> tuple[float, int]:
    """Estimate the bits that a grid needs, plus a constant, up to `most`. Say what `corrected` should be."""
    cost, doubles, singles = 0.0, 0, 0
    for index in range(count):
        bits = values[index]
        if ordinary(bits):
            scale = scale_for(grid, value_of(bits) if bits << 1 else 1.0)
            cell, part = split(grid, scale, value_of(bits))
            distance = ordered(bits) - ordered(join(grid, scale, cell, part))
            cost += log2(1 + abs(value_of(bits)) / number_at(grid, scale, grid.spacing + 1.0))
            if distance:
                length = bit_length(abs(distance))
                doubles += length < 16
                if distance >> _SINGLE_PLACE << _SINGLE_PLACE == distance and length < 16 + _SINGLE_PLACE:
                    length, singles = length - _SINGLE_PLACE, singles + 1
                cost += length + (3 if length < 16 else 12)
            if cost >= most:
                break
    return cost, (0 if doubles + singles == 0 else 1 if doubles >= singles else 1 + _SINGLE_PLACE)


@noinline
def _consider(values: Values, count: int, policy: Policy, least: float) -> float:
    """Adopt the trial grid, at its widest step, if it costs less than `least`. Return the least cost."""
    step, first, used, grid = 0, 0, 0, policy.trial
    for index in range(0 if grid.digits or grid.gain else count):
        value = value_of(values[index])
        units = nearest(count_at(grid, grid.scale, value))
        if (
            ordinary(values[index])
            and abs(number_at(grid, grid.scale, float(units)) - value) <= abs(value) * 2e-7
        ):
            first = first if used else units
            step, used = gcd(step, units - first), used + 1
            if step == 1:
                break
    if step < 2 or (used - 1) * log2(float(step)) < 12 or used < 4:
        step = 1
    grid.spacing, grid.origin = step - 1, first % step
    cost, corrected = _cost(values, count, grid, least)
    if cost + CHANGE_BITS * min(count / 16, 1) >= least:
        return least
    grid.stepping, grid.lag, grid.corrected = policy.wanted.stepping, policy.wanted.lag, corrected
    policy.wanted = grid
    return cost + CHANGE_BITS * min(count / 16, 1)


@noinline
def _trial(policy: Policy, rounding: int, places: int) -> None:
    """Clear the trial grid, and set its rounding."""
    clear(policy.trial)
    policy.trial.rounding, policy.trial.places = rounding, places


@noinline
def _consider_gains(values: Values, count: int, policy: Policy, least: float, rounding: int) -> float:
    """Try the unit that `max_error` gave. Try any that the values share: as a whole divisor, as it is, and a
    last place either way."""
    trial = policy.trial
    if policy.gain:
        _trial(policy, rounding, 0)
        trial.gain = policy.gain
        least = _consider(values, count, policy, least)
    unit = find_gain(values, count, 2.0**-52 if rounding == PLAIN else 2.0**-24) if count >= 8 else 0.0
    divisor = float(nearest(1 / unit))
    for nudge in range(-2, 2 if unit else -2):
        _trial(policy, rounding, 0)
        trial.divided = nudge == -2
        trial.gain = bits_of(divisor) if trial.divided else bits_of(unit) + nudge
        if not trial.divided or abs(divisor * unit - 1) < 1e-6:
            least = _consider(values, count, policy, least - _GAIN_BITS) + _GAIN_BITS
            if policy.wanted.gain == trial.gain and not policy.wanted.corrected:
                break
    return least


@noinline
def _consider_rounding(
    values: Values, count: int, policy: Policy, least: float, rounding: int, places: int
) -> tuple[float, int, int]:
    """Try the decimal and binary grids, fixed and floating, that could lie under a rounding.

    Return the least cost, and the most decimal places and figures of what lies under it.
    """
    trial, hidden = policy.trial, rounding != PLAIN
    fine, coarse, figures = _decimal_precision(values, count, hidden)
    for scale in (fine, coarse, 3 if coarse > 6 else -NEVER):
        if scale != -NEVER:
            _trial(policy, rounding, places)
            trial.scale = scale
            least = _consider(values, count, policy, least)
    if figures > 3:
        _trial(policy, rounding, places)
        trial.digits = figures
        least = _consider(values, count, policy, least)
    if not hidden and figures > 7 and coarse < fine - 3:  # means of three readings, perhaps
        for scale in (max(coarse, 0), 2):
            _trial(policy, SIGNIFICANT, figures)
            trial.scale, trial.divided = scale, 1
            least = _consider(values, count, policy, least)
    scale, bits = _binary_precision(values, count, _SINGLE_PLACE * hidden)
    if scale > -1000 and bits < 48:
        _trial(policy, rounding, places)
        trial.binary, trial.scale = 1, scale
        least = _consider(values, count, policy, least)
    if bits > 7 and (hidden or figures == 0 or figures > 9 or bits < 48):
        _trial(policy, rounding, places)
        trial.binary, trial.digits = 1, bits if count > 8 else 24 if bits <= 24 else 53
        least = _consider(values, count, policy, least)
    if rounding <= SINGLE:
        least = _consider_gains(values, count, policy, least, rounding)
    return least, fine, figures


@noinline
def _consider_misprints(values: Values, count: int, policy: Policy, least: float, figures: int) -> None:
    """Try grids whose values lost their last digits: R prints 15 `figures`, and pandas reads 16 places."""
    unit = find_gain(values, count, 2.0**-47) if count >= 8 and figures > 13 else 0.0
    if unit and abs(value_of(values[3]) - value_of(values[1])) > 2.5 * unit:  # or else it is an axis
        _trial(policy, PLAIN, 0)
        policy.trial.gain = bits_of(unit)
        least = _consider(values, count, policy, least - _GAIN_BITS) + _GAIN_BITS
    if _fits_rounding(values, count, SINGLE, 0, 1 << _MISPRINTED):
        least = _consider_rounding(values, count, policy, least, SINGLE, 0)[0]
    scale, bits = _binary_precision(values, count, _MISPRINTED)
    for way in range(4 if bits < 50 - _MISPRINTED else 0):
        _trial(policy, SIGNIFICANT if way & 1 else PLAIN, figures if way & 1 else 0)
        trial = policy.trial
        trial.binary, trial.scale, trial.digits = 1, scale if way & 2 else 0, 0 if way & 2 else bits
        least = _consider(values, count, policy, least)


@noinline
def survey_floats(values: Values, count: int, policy: Policy) -> None:
    """Improve the grid that a policy wants, for the first `count` values."""
    least, policy.wanted.corrected = _cost(values, count, policy.wanted, 1e300)
    least, most, digits = _consider_rounding(values, count, policy, least, PLAIN, 0)
    for rounding in range(SINGLE, (PRINTED if digits > 6 else SINGLE) + 1):
        places = min(max(most, 0), MOST_PLACES) if rounding == PRINTED else 0
        if _fits_rounding(values, count, rounding, places, 2):
            _consider_rounding(values, count, policy, least, rounding, places)
            return
    if digits > 9:
        _consider_misprints(values, count, policy, least, digits)


@noinline
def _places(value: float, hidden: bool, start: int) -> int:
    """The fewest decimal places that give a value, or its float32 if `hidden`, to within the last place."""
    first = -decade(value)
    last = min(first + (7 if hidden else 14), MOST_PLACES)
    places = min(max(start, first), last)
    fitted = _fits_places(value, hidden, places)
    direction = -1 if fitted else 1
    while max(first, -MOST_PLACES) <= places + direction <= last:
        places += direction
        if _fits_places(value, hidden, places) != fitted:
            return places + fitted
    return places if fitted else NEVER


@inline
def _fits_places(value: float, hidden: bool, places: int) -> bool:
    candidate = rounded(value, places)
    return single(candidate) == single(value) if hidden else abs(bits_of(candidate) - bits_of(value)) <= 2


@noinline
def _decimal_precision(values: Values, count: int, hidden: bool) -> tuple[int, int, int]:
    """The most places that any value needs, the most if a few may miss, and the most significant digits."""
    most = second = -NEVER
    digits = places = 0
    for index in range(count):
        if ordinary(values[index]) and values[index] << 1:
            places = _places(value_of(values[index]), hidden, places if places != NEVER else MOST_PLACES)
            if places != NEVER:
                digits = max(digits, places + 1 + decade(value_of(values[index])))
                if places > most:
                    most, second = places, most
                elif second < places < most:
                    second = places
    return most, second, digits


@noinline
def _binary_precision(values: Values, count: int, dropped: int) -> tuple[int, int]:
    """The most binary places and significant bits that any value needs, less its last `dropped` bits."""
    scale, digits = -1000, 1
    for index in range(count):
        if ordinary(values[index]) and values[index] << 1:
            bits = values[index] + (1 << dropped >> 1) >> dropped << dropped
            needed = 54 - bit_length((bits | 1 << 52) & -(bits | 1 << 52))
            scale, digits = max(scale, needed - 1 - exponent(value_of(bits))), max(digits, needed)
    return scale, digits


@noinline
def _fits_rounding(values: Values, count: int, rounding: int, places: int, slack: int) -> bool:
    """Whether nearly all the values look like float32 with this rounding, but for `slack` last places."""
    misses = 0
    for index in range(count):
        if ordinary(values[index]):
            fitted = apply_rounding(rounding, places, value_of(values[index]))
            misses += abs(bits_of(fitted) - values[index]) > slack
            if misses > count >> 4:
                return False
    return True
