"""Series that are often exactly 0 and never less, such as rain, sales and sunlight.

A sample above 0 is *wet*. One regression gives the chance of that, and another how large a wet sample
will be. The second takes the place of the steps if it does as well as staying at the last wet sample.
A series that is on or off for long spells changes too seldom to teach a regression quickly, so the chance
leans on plain counts of what has followed a dry and a wet sample, as far as those have done better.

Features: a constant; whether the last sample was wet; its size, squashed below 1; that squared; three
running means of these; a wet spell; then the season's chance and amount, and the inputs.
"""

from streamcode.forecast.online.blend import FAINT, learn_blend, share_of
from streamcode.forecast.online.features import AMOUNT_BINS, CHANCE_BINS, departure, learn_departure
from streamcode.forecast.online.layout import LEVELS, PAST_SIZE, SEASONAL, WETNESS, ModelState, Past, past_in
from streamcode.forecast.online.regression import apply, teach
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.structs import Pool

_ONE, _WET, _SIZE, _SQUARE, _WET_LATELY, _SIZE_LATELY, _SIZE_LONG, _SPELL = range(WETNESS)
_MEMORY = 2048
_KEPT = 1 - 1 / 4096
_COUNTS_DOUBT = 3.0


@inline
def _features(model: ModelState, at: int) -> int:
    return int(at + PAST_SIZE + 2 * model.steps.solver.order)


@noinline
def foresee_wetness(model: ModelState, pool: Pool, at: int) -> None:
    """Set the chance and the amount of the past at `at`."""
    past, features = past_in(pool, at), _features(model, at)
    pool[features + _ONE], rest = 1, features + WETNESS
    if model.seasons:
        pool[rest] = departure(model, pool, CHANCE_BINS, past.time)
        pool[rest + 1] = departure(model, pool, AMOUNT_BINS, past.time)
        rest += 2
    inputs = at + PAST_SIZE + LEVELS + model.order + model.seasons * SEASONAL
    for index in range(2 * model.lags):
        pool[rest + index] = pool[inputs + index]
    share = clamp(model.wet_share, 0.02 / model.seen, 1 - 0.02 / model.seen)
    chance = model.first_share + apply(model.chance, pool, features) if model.wet_mean else share
    after_dry, after_wet = _counted(model, 0), _counted(model, 1)
    past.fitted_wet = clamp(chance, 0, 1)
    past.counted_wet = after_dry + (after_wet - after_dry) * pool[features + _WET]
    if model.wet_mean:
        chance += (past.counted_wet - past.fitted_wet) * share_of(model.wet_blend, 0.0, _COUNTS_DOUBT)
    margin = min(share, 1 - share) * (0.05 if model.bursty else 0.005)
    past.wet = clamp(chance, margin, 1 - margin)
    past.amount = clamp(1 + apply(model.amounts, pool, features), 0.5, 8)


@inline
def _counted(model: ModelState, before: int) -> float:
    return float((model.wet_followers[before] + 0.5) / (model.followers[before] + 1))


@inline
def _count(model: ModelState, past: Past, was_wet: float, wet: float) -> None:
    learn_blend(model.wet_blend, wet - past.fitted_wet, past.counted_wet - past.fitted_wet, 1.0, _KEPT)
    for before, share in enumerate((1 - was_wet, was_wet)):
        kept = 1 - share * (1 - _KEPT)
        model.followers[before] = model.followers[before] * kept + share
        model.wet_followers[before] = model.wet_followers[before] * kept + share * wet + FAINT


@noinline
def move_wetness(model: ModelState, pool: Pool, at: int, wet: float, amount: float) -> None:
    """Make a sample part of the features; `wet` is its chance, if it is not known."""
    features, size = _features(model, at), amount / (amount + 1)
    pool[features + _WET], pool[features + _SIZE] = wet, wet * size
    pool[features + _SQUARE] = wet * size * size
    pool[features + _WET_LATELY] += (wet - pool[features + _WET_LATELY]) * (1 / 8) + FAINT
    pool[features + _SIZE_LATELY] += (wet * size - pool[features + _SIZE_LATELY]) * (1 / 3) + FAINT
    pool[features + _SIZE_LONG] += (wet * size - pool[features + _SIZE_LONG]) * (1 / 64) + FAINT
    # Over several steps a product of chances drifts, unless wet spells are as short as showers.
    pool[features + _SPELL] = wet * pool[features + _WET_LATELY] * model.bursty


@noinline
def learn_wetness(model: ModelState, pool: Pool, value: float) -> None:
    """Take in a sample that is not negative, before the past moves on."""
    past, features, wet = past_in(pool, model.past_at), _features(model, model.past_at), 1.0 * (value > 0)
    if model.zeros:
        weight = 1 / (past.wet * (1 - past.wet) + 0.15) if model.weighted else 4.0
        teach(model.chance, pool, features, wet - model.first_share, wet - past.wet, weight)
        _count(model, past, pool[features + _WET], wet)
        model.due = min(model.due, model.chance.seen // 16 + 1)
        if model.seasons:
            learn_departure(model, pool, CHANCE_BINS, past.time, wet - model.wet_share)
    else:  # this is the first 0
        model.zeros, model.wet_share, model.wet_mean = True, 1.0, past.last
        if model.seen:
            pool[features + _WET_LATELY], pool[features + _SIZE_LATELY], pool[features + _SIZE_LONG] = (
                1,
                0.5,
                0.5,
            )
    model.wet_share += (wet - model.wet_share) / min(model.seen + 1, _MEMORY) + FAINT
    if model.chance.seen < 32:  # later, a moving baseline would look like a trend
        model.first_share = model.wet_share
    amount = 0.0
    if value > 0:
        if model.wet_mean == 0:
            model.wet_mean = value
        amount = min(value / model.wet_mean, 64.0)
        _learn_amount(model, pool, past, features, amount)
    move_wetness(model, pool, model.past_at, wet, amount)


@inline
def _learn_amount(model: ModelState, pool: Pool, past: Past, features: int, amount: float) -> None:
    tamed = min(amount, 4 * past.amount)
    weight = 1 / (past.amount * past.amount) if model.weighted else 1.0
    teach(model.amounts, pool, features, tamed - 1, tamed - past.amount, weight)
    if model.seasons:
        learn_departure(model, pool, AMOUNT_BINS, past.time, min(amount, 4.0) - 1)
    if past.last > 0 and not past.gap:
        model.runs += 1
        share = 1 / min(model.runs + 4, 256)
        model.step_miss += (abs(amount - min(past.last / model.wet_mean, 64.0)) - model.step_miss) * share
        model.amount_miss += (abs(amount - 1) - model.amount_miss) * share
    model.wets += 1
    model.wet_mean *= 1 + (amount - 1) / min(model.wets + 1, _MEMORY // 2)


@inline
def is_bursty(model: ModelState) -> bool:
    """Whether amounts should stand in for steps. It takes clear evidence to change."""
    if not model.zeros or model.wet_mean == 0:
        return False
    if model.bursty:
        return bool(model.wet_share < 0.97 and (not model.runs or model.step_miss > 0.65 * model.amount_miss))
    return bool(model.wet_share < 0.94 and (not model.runs or model.step_miss > 0.8 * model.amount_miss))
