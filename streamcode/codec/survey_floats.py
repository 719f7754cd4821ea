"""The encoder's choice of a grid for floats: it guesses how they were made, and prices each guess."""

from streamcode.codec.floats import MOST_PLACES, bits_of, decade, ordered, rounded, single, value_of
from streamcode.codec.grid import (
    PLAIN,
    PRINTED,
    SIGNIFICANT,
    SINGLE,
    Grid,
    count_at,
    dressed,
    join,
    number_at,
    scale_for,
    split,
)
from streamcode.codec.survey import CHANGE_BITS, Values, adopt, gcd, ordinary
from streamcode.jit import State, inline, outline
from streamcode.scalars import bit_length, exponent, log2, nearest

_NEVER = 99
_SINGLE_PLACE = 29  # a float32's last place is 2**this of a float64's


@outline
def _cost(values: Values, count: int, grid: State) -> tuple[float, int]:
    """Estimate the bits that a grid needs, plus a constant, and say what `corrected` should be."""
    cost, doubles, singles = 0.0, 0, 0
    for index in range(count):
        bits = values[index]
        if ordinary(bits):
            scale = scale_for(grid, value_of(bits) if bits << 1 else 1.0)
            cell, part = split(grid, scale, value_of(bits))
            distance = ordered(bits) - ordered(join(grid, scale, cell, part))
            if bits << 1:
                cost -= log2(number_at(grid, scale, grid.spacing + 1.0))
            if distance:
                length = bit_length(abs(distance))
                doubles += length < 16
                if distance >> _SINGLE_PLACE << _SINGLE_PLACE == distance and length < 16 + _SINGLE_PLACE:
                    length, singles = length - _SINGLE_PLACE, singles + 1
                cost += length + (3 if length < 16 else 12)
    return cost, (0 if doubles + singles == 0 else 1 if doubles >= singles else 1 + _SINGLE_PLACE)


@outline
def _consider(values: Values, count: int, policy: State, least: float, candidate: Grid) -> float:
    """Adopt a grid, with the widest step that fits, if it costs less than `least`. Return the least cost."""
    step, first, used, grid = 0, 0, 0, policy.trial
    adopt(grid, candidate)
    for index in range(0 if grid.digits or grid.gain else count):
        value = value_of(values[index])
        units = nearest(count_at(grid, grid.scale, value))
        if (
            ordinary(values[index])
            and abs(number_at(grid, grid.scale, float(units)) - value) <= abs(value) * 2e-7
        ):
            first = first if used else units
            step, used = gcd(step, units - first), used + 1
    if step < 2 or (used - 1) * log2(float(step)) < 12 or used < 4:
        step = 1
    grid.spacing, grid.origin = step - 1, first % step
    cost, corrected = _cost(values, count, grid)
    if cost + CHANGE_BITS * min(count / 16, 1) >= least:
        return least
    grid.stepping, grid.corrected = policy.wanted.stepping, corrected
    policy.wanted = grid
    return cost + CHANGE_BITS * min(count / 16, 1)


@outline
def _places(value: float, hidden: bool, start: int) -> int:
    """The fewest decimal places that spell a value, or its float32 if `hidden`, to within the last place."""
    first = -decade(value)
    last = min(first + (7 if hidden else 14), MOST_PLACES)
    places = min(max(start, first), last)
    fitted = _spells(value, hidden, places)
    direction = -1 if fitted else 1
    while max(first, -MOST_PLACES) <= places + direction <= last:
        places += direction
        if _spells(value, hidden, places) != fitted:
            return places + fitted
    return places if fitted else _NEVER


@inline
def _spells(value: float, hidden: bool, places: int) -> bool:
    candidate = rounded(value, places)
    return single(candidate) == single(value) if hidden else abs(bits_of(candidate) - bits_of(value)) <= 2


@outline
def _decimals(values: Values, count: int, hidden: bool) -> tuple[int, int, int]:
    """The most places that any value needs, the most if a few may miss, and the most significant digits."""
    most = second = -_NEVER
    digits = places = 0
    for index in range(count):
        if ordinary(values[index]) and values[index] << 1:
            places = _places(value_of(values[index]), hidden, places if places != _NEVER else MOST_PLACES)
            if places != _NEVER:
                digits = max(digits, places + 1 + decade(value_of(values[index])))
                if places > most:
                    most, second = places, most
                elif second < places < most:
                    second = places
    return most, second, digits


@outline
def _binary(values: Values, count: int, hidden: bool) -> tuple[int, int]:
    """The most binary places and significant bits that any value, or its float32 if `hidden`, needs."""
    scale, digits = -1000, 1
    for index in range(count):
        if ordinary(values[index]) and values[index] << 1:
            bits = (bits_of(single(value_of(values[index]))) if hidden else values[index]) | 1 << 52
            needed = 54 - bit_length(bits & -bits)
            scale, digits = max(scale, needed - 1 - exponent(value_of(values[index]))), max(digits, needed)
    return scale, digits


@outline
def _wears(values: Values, count: int, dress: int, places: int) -> bool:
    """Whether nearly all the values look like float32 in this dress."""
    misses = 0
    for index in range(count):
        if ordinary(values[index]):
            misses += abs(bits_of(dressed(dress, places, value_of(values[index]))) - values[index]) > 2
            if misses > count >> 4:
                return False
    return True


@outline
def survey_floats(values: Values, count: int, policy: State) -> None:
    """Improve the grid that a policy wants, for the first `count` values."""
    wanted, gain = policy.wanted, policy.gain
    least, corrected = _cost(values, count, wanted)
    wanted.corrected = corrected
    most, fewer, digits = _decimals(values, count, False)
    widened = _wears(values, count, SINGLE, 0)
    for choice in range(4):
        dress, places = (
            (PLAIN, 0) if choice == 0 else (choice, min(max(most, 0), MOST_PLACES) * (choice == PRINTED))
        )
        hidden = dress != PLAIN
        if hidden and not (
            widened if dress == SINGLE else digits > 6 and _wears(values, count, dress, places)
        ):
            continue
        fine, coarse, figures = _decimals(values, count, True) if hidden else (most, fewer, digits)
        if gain and dress <= SINGLE:
            least = _consider(values, count, policy, least, Grid(0, 0, 0, 0, 0, 0, 0, 0, gain, dress, 0, 0))
        for scale in (fine, coarse, min(coarse, 3) if coarse > 6 else -_NEVER):
            if scale != -_NEVER:
                grid = Grid(0, 0, 0, 0, 0, scale, 0, 0, 0, dress, places, 0)
                least = _consider(values, count, policy, least, grid)
        if figures > 3:
            grid = Grid(0, 0, 0, 0, 0, 0, figures, 0, 0, dress, places, 0)
            least = _consider(values, count, policy, least, grid)
        if not hidden and digits > 7 and coarse < fine - 3:
            for scale in (max(coarse, 0), 2):
                grid = Grid(0, 0, 0, 0, 0, scale, 0, 1, 0, SIGNIFICANT, digits, 0)
                least = _consider(values, count, policy, least, grid)
        scale, bits = _binary(values, count, hidden)
        if scale > -1000 and bits < 48:
            grid = Grid(0, 0, 0, 0, 1, scale, 0, 0, 0, dress, places, 0)
            least = _consider(values, count, policy, least, grid)
        if bits > 7 and (hidden or figures == 0 or figures > 9 or bits < 48):
            bits = bits if count > 8 else 24 if bits <= 24 else 53
            grid = Grid(0, 0, 0, 0, 1, 0, bits, 0, 0, dress, places, 0)
            least = _consider(values, count, policy, least, grid)
        if hidden:
            break
