"""A hurdle model, for series that are often exactly 0 and never less, such as rain, sales and sunlight.

One regression gives the chance of a sample above 0, and another its *amount*. If the amount does as well
as staying at the last such sample, the series is *intermittent*, and amounts take the place of steps.
A series that is on or off for long spells changes too seldom to teach a regression quickly, so the chance
is blended with that of a two-state Markov chain, as far as the chain has done better.

Features: a constant; whether the last sample was above 0; its size, squashed below 1; that squared; three
running means of these; a spell above 0; then the season's chance and amount, and the inputs.
"""

from streamcode.forecast.online.blend import FAINT, learn_blend, share_of
from streamcode.forecast.online.features import AMOUNT_BINS, CHANCE_BINS, departure, learn_departure
from streamcode.forecast.online.layout import HURDLE, LEVELS, PAST_SIZE, SEASONAL, ModelState, Past, past_in
from streamcode.forecast.online.regression import apply, teach
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import clamp
from streamcode.kernels.structs import Pool

_ONE, _NONZERO, _SIZE, _SQUARE, _RATE, _SIZE_LATELY, _SIZE_LONG, _SPELL = range(HURDLE)
_MEMORY = 2048
_KEPT = 1 - 1 / 4096
_PSEUDOCOUNT = 3.0  # against the Markov chain's share


@inline
def _features(model: ModelState, at: int) -> int:
    return at + PAST_SIZE + 2 * model.steps.solver.order


@noinline
def predict_hurdle(model: ModelState, pool: Pool, at: int) -> None:
    """Set the chance and the amount of the past at `at`."""
    past, features = past_in(pool, at), _features(model, at)
    pool[features + _ONE], rest = 1, features + HURDLE
    if model.seasons:
        pool[rest] = departure(model, pool, CHANCE_BINS, past.time)
        pool[rest + 1] = departure(model, pool, AMOUNT_BINS, past.time)
        rest += 2
    inputs = at + PAST_SIZE + LEVELS + model.order + model.seasons * SEASONAL
    for index in range(2 * model.lags):
        pool[rest + index] = pool[inputs + index]
    share = clamp(model.nonzero_share, 0.02 / model.seen, 1 - 0.02 / model.seen)
    chance = model.first_share + apply(model.chance, pool, features) if model.nonzero_mean else share
    after_zero, after_more = _counted(model, 0), _counted(model, 1)
    past.fitted_chance = clamp(chance, 0, 1)
    past.counted_chance = after_zero + (after_more - after_zero) * pool[features + _NONZERO]
    if model.nonzero_mean:
        chance += (past.counted_chance - past.fitted_chance) * share_of(model.counts_blend, 0.0, _PSEUDOCOUNT)
    margin = min(share, 1 - share) * (0.05 if model.intermittent else 0.005)
    past.nonzero = clamp(chance, margin, 1 - margin)
    past.amount = clamp(1 + apply(model.amounts, pool, features), 0.5, 8)


@inline
def _counted(model: ModelState, before: int) -> float:
    return float((model.nonzero_followers[before] + 0.5) / (model.followers[before] + 1))


@inline
def _count(model: ModelState, past: Past, was_nonzero: float, nonzero: float) -> None:
    fitted = past.fitted_chance
    learn_blend(model.counts_blend, nonzero - fitted, past.counted_chance - fitted, 1.0, _KEPT)
    for before, share in enumerate((1 - was_nonzero, was_nonzero)):
        kept = 1 - share * (1 - _KEPT)
        model.followers[before] = model.followers[before] * kept + share
        model.nonzero_followers[before] = model.nonzero_followers[before] * kept + share * nonzero + FAINT


@noinline
def advance_hurdle(model: ModelState, pool: Pool, at: int, nonzero: float, amount: float) -> None:
    """Make a sample part of the features; `nonzero` is its chance, if it is not known."""
    features, size = _features(model, at), amount / (amount + 1)
    pool[features + _NONZERO], pool[features + _SIZE] = nonzero, nonzero * size
    pool[features + _SQUARE] = nonzero * size * size
    pool[features + _RATE] += (nonzero - pool[features + _RATE]) * (1 / 8) + FAINT
    pool[features + _SIZE_LATELY] += (nonzero * size - pool[features + _SIZE_LATELY]) * (1 / 3) + FAINT
    pool[features + _SIZE_LONG] += (nonzero * size - pool[features + _SIZE_LONG]) * (1 / 64) + FAINT
    # Over several steps a product of chances drifts, unless spells above 0 are as short as showers.
    pool[features + _SPELL] = nonzero * pool[features + _RATE] * model.intermittent


@noinline
def learn_hurdle(model: ModelState, pool: Pool, value: float) -> None:
    """Take in a sample that is not negative, before the past moves on."""
    past, features = past_in(pool, model.past_at), _features(model, model.past_at)
    nonzero = 1.0 * (value > 0)
    if model.zeros:
        weight = 1 / (past.nonzero * (1 - past.nonzero) + 0.15) if model.weighted else 4.0
        teach(model.chance, pool, features, nonzero - model.first_share, nonzero - past.nonzero, weight)
        _count(model, past, pool[features + _NONZERO], nonzero)
        model.due = min(model.due, model.chance.seen // 16 + 1)
        if model.seasons:
            learn_departure(model, pool, CHANCE_BINS, past.time, nonzero - model.nonzero_share)
    else:  # this is the first 0
        model.zeros, model.nonzero_share, model.nonzero_mean = True, 1.0, past.last
        if model.seen:
            pool[features + _RATE] = 1
            pool[features + _SIZE_LATELY] = pool[features + _SIZE_LONG] = 0.5
    model.nonzero_share += (nonzero - model.nonzero_share) / min(model.seen + 1, _MEMORY) + FAINT
    if model.chance.seen < 32:  # later, a moving baseline would look like a trend
        model.first_share = model.nonzero_share
    amount = 0.0
    if value > 0:
        if model.nonzero_mean == 0:
            model.nonzero_mean = value
        amount = min(value / model.nonzero_mean, 64.0)
        _learn_amount(model, pool, past, features, amount)
    advance_hurdle(model, pool, model.past_at, nonzero, amount)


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
        model.step_miss += (abs(amount - min(past.last / model.nonzero_mean, 64.0)) - model.step_miss) * share
        model.amount_miss += (abs(amount - 1) - model.amount_miss) * share
    model.nonzeros += 1
    model.nonzero_mean *= 1 + (amount - 1) / min(model.nonzeros + 1, _MEMORY // 2)


@inline
def is_intermittent(model: ModelState) -> bool:
    """Whether amounts should stand in for steps. It takes clear evidence to change."""
    if not model.zeros or model.nonzero_mean == 0:
        return False
    share, ratio = (0.97, 0.65) if model.intermittent else (0.94, 0.8)
    return model.nonzero_share < share and (not model.runs or model.step_miss > ratio * model.amount_miss)
