"""The state of a direct forecast, and the sizes of its parts.

A series is modelled on up to two scales, each a `Member`. A member's *experts* each pair a *base* (a seasonal
profile plus a level) with a trend. What is learnt of them is kept in a `Node` for each of a few horizons.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.inputs.arrays import Floats, Rows
from streamcode.kernels.structs import Array, Struct

Structs = NDArray[Any]

HORIZONS = np.array([1, 2, 4, 9, 20, 48, 120, 300, 750, 1900, 4800, 12_000, 35_000, 100_000])  # of the nodes
KNOTS = np.array([0.001, 0.005, 0.01, 0.025, *(np.arange(1, 20) / 20), 0.975, 0.99, 0.995, 0.999])
RATES = np.array([1, 0.55, 0.25, 0.08, 0.02, 0.002])  # of the exponentially weighted levels
MOST_PERIODS = 3
MOST_ORDER = 32
MOST_TRIALS = 768  # origins from which a node learns
RECORD_STRIDE = 5  # steps between the origins that add to a record; few periods are multiples of it
AR_REACH = 256  # steps for which the autoregression is worked out
PROFILES = 4  # for each period: a long mean, a short mean, the last cycle, and the median of a few
LONG_MEAN, SHORT_MEAN, LAST_CYCLE, MEDIAN = range(PROFILES)
LEVELS = len(RATES)
QUICK, SLOW = 1, 4  # two of them
LANES = 8  # of a vector
# After those of the profiles comes the autoregression's, and then a 0 that fills the last vector.
BASES = (1 + PROFILES * MOST_PERIODS) * LEVELS + 2
TRENDS = 9
WIDTH_TERMS = 12
BINS = 128  # of a hill's histogram

PLAIN, LOGARITHM, HURDLE = KINDS = range(3)

# The columns of `Work.tracks`: the sample, it less its season, and the running sum of each.
SAMPLE, SAMPLE_SUM, ADJUSTED, ADJUSTED_SUM, FIRST_SEASONAL = range(5)
# Those of each period: three profiles, the mean miss at this phase, and running sums for smoothing.
LONG, LONG_SUM, SHORT, MIDDLE, MISS, MISS_SUM, SEASONAL = range(7)


class State(Struct):
    """What the experts know after the sample at `time`, besides the tracks."""

    levels: Annotated[Array, np.float64, BASES]
    ages: Annotated[Array, np.float64, LEVELS]  # the mean age of the samples in each level
    errors: Annotated[Array, np.float64, 4]  # running means of recent errors' sizes
    time: int
    gap: int  # steps since a known sample
    still: int  # steps since the series moved
    stillest: int  # the longest such spell that has ended
    latest: float  # the latest known sample, even if it was taken for a glitch
    doubted: int  # how many in a row were
    offset: float  # what changes of level have added
    shift: float  # the last of them
    shifted: int  # and the earliest that it may have begun
    believed: int  # the time of the latest sample that was not doubted
    bridge: float  # a running total's step across the present gap, or NaN
    worst: float  # the largest error one step ahead, such changes and glitches aside
    lowest: float  # sample
    highest: float
    mean: float  # these three give the least-squares line
    square: float
    product: float


class Member(Struct):
    """One scale of one series: (value + shift) / unit, or the logarithm of that."""

    state: State
    first_means: Annotated[Array, np.float64, MOST_PERIODS]  # of each period's first cycle
    first_slopes: Annotated[Array, np.float64, MOST_PERIODS]
    surprises: Annotated[Array, np.float64, MOST_PERIODS]  # the usual departure from each long mean
    kind: int
    used: bool
    nodes: int  # how many have been learnt
    shift: float
    unit: float
    least: float  # value seen
    floor: float  # the least above 0, unless 0 is common
    setback: float  # for a running total, all that it has ever fallen; else infinite
    surges: bool  # whether it is one whose rate comes in waves, as in an epidemic
    fitted: int  # samples
    reach: float  # errors in trials are cut to this
    top: float  # the largest sample, on this scale
    wild: float  # a jump that is taken for a glitch until the next sample bears it out
    mean: float  # for a hurdle: the mean sample, and a first guess at `Node.clump`
    clump: float
    usual: float  # size of a step
    order: int  # of the autoregression


class Counter(Struct):
    """What a series has shown of being a counter, in its own units."""

    used: bool  # whether the members see `Work.totals` in place of its values
    time: int  # rows followed
    seen: int  # the row of the latest sample
    latest: float
    lift: float  # what turns a value into the total
    former_lift: float  # that before the last reset
    peak: float  # and the sample before it
    rises: int
    usual: float  # size of one
    pace: float  # the mean of the last few steps
    risen: float
    fallen: float  # other than by resets
    resets: int
    reset_at: int
    spell: int  # rows between the last two
    scheduled: int  # how many came a period after the one before, or after as long a spell as that did


class Node(Struct):
    """What one member has learnt of one horizon."""

    evidence: Annotated[Array, np.float64, TRENDS, BASES]  # each expert's code length, in nats
    shares: Annotated[Array, np.float64, BASES]  # the weight of each base
    trend_shares: Annotated[Array, np.float64, TRENDS, BASES]
    widths: Annotated[Array, np.float64, 2, WIDTH_TERMS]  # coefficients below and above the centre
    hill: Annotated[Array, np.float64, len(KNOTS)]
    size: float  # of the mean error
    growth: float  # the power of the horizon with which that grows
    clump: float  # for a hurdle: the chance of 0 is exp(-centre / clump)
    loss: float  # the logarithm of the pinball loss, in the series' own units
    trials: float  # about how many independent ones taught it
    record_trust: float  # the weight of its recent record, which is the rest
    recorded: int  # the origin of the last entry
    reviewed: int  # how many of `Work.later` have been looked at
    entries: float  # this and the next four are exponentially weighted sums
    own_errors: float
    naive_errors: float
    distances: float  # between the two
    surprises: float  # errors over widths
    usual_surprise: float  # their mean in all trials


class Lesson(Struct):
    """What many series have taught of one horizon on one scale: sums, or once averaged, a prior."""

    evidence: Annotated[Array, np.float64, TRENDS, BASES]
    histogram: Annotated[Array, np.float64, BINS]
    growth: float
    trials: float
    series: float


class Plan(Struct):
    """The options that a group of series shares."""

    periods: Annotated[Array, np.float64, MOST_PERIODS]
    seasons: int
    order: int
    weighted: bool  # the information criterion
    features: int  # of the correction


class Panel(NamedTuple):
    """Series end to end."""

    values: Floats
    starts: Rows
    fitted: Rows  # how many of each series' samples to learn the weights from
    effects: Floats  # rows by members: what inputs known in advance add. No rows if there are none
    effect_starts: Rows  # effects go on to each series' last target
    inputs: Floats  # rows by lags, standardized
    backs: Rows  # how many rows back each lag reads


class Series(NamedTuple):
    """A panel from the start of one series on."""

    values: Floats
    effects: Floats
    inputs: Floats
    backs: Rows


class Requests(NamedTuple):
    """The forecasts that are wanted: those of series i are entries `starts[i]` to `starts[i + 1]`."""

    starts: Rows
    origins: Rows
    horizons: Rows


class Work(NamedTuple):
    """One series' model, and room for the trials from which it learns."""

    members: Structs
    counters: Structs  # one
    totals: Floats  # a counter's values, had it never been reset
    tracks: Floats  # members by time by columns
    nodes: Structs  # members by horizons
    corrections: Floats  # members by horizons by features
    responses: Floats  # members by steps ahead by lags: the autoregression's forecast coefficients
    samples: Floats  # on the scale of the member that is learning
    origins: Structs  # the state at each trial's origin
    emphases: Floats  # of each origin
    later: Structs  # members by the states at every few samples after those fitted
    bases: Floats  # trials by bases
    reaches: Floats  # trials by bases: the steps of trend that each needs
    slopes: Floats  # trials by trends
    features: Floats  # trials by features
    weighted: Floats  # the same and the error, times the root of the trial's weight, in whole vectors
    terms: Floats  # trials by the width's terms
    trials: Structs
    sided_rows: Rows  # the trials whose errors lie on one side
    sided: Floats  # four numbers for each of them
    gram: Floats
    spare: Floats


class Trial(Struct):
    """One forecast from the past."""

    origin: int
    horizon: int
    target: int
    outcome: float
    emphasis: float
    stretch: float  # its width over that at the node's own horizon
    centre: float
    error: float
    width: float


class Pool(NamedTuple):
    """Lessons by kinds by horizons, and the normal equations of the corrections, or their solutions."""

    lessons: Structs
    grams: Floats


def feature_count(seasons: int, lags: int) -> int:
    return LEVELS + 7 + 3 * PROFILES * seasons + 3 * lags


def new_work(plan: np.void, length: int, unfitted: int) -> Work:
    """Room for series of up to `length` samples, of which up to `unfitted` come after those fitted."""
    trials, features = min(length, MOST_TRIALS) + 2, int(plan["features"])
    bases = (1 + PROFILES * int(plan["seasons"])) * LEVELS + 2
    padded = (features // LANES + 1) * LANES
    return Work(
        np.zeros(2, Member.dtype),
        np.zeros(1, Counter.dtype),
        np.empty(length + 1),
        np.empty((2, length + 1, FIRST_SEASONAL + SEASONAL * int(plan["seasons"]))),
        np.empty((2, len(HORIZONS)), Node.dtype),
        np.empty((2, len(HORIZONS), features)),
        np.empty((2, AR_REACH + 1, int(plan["order"]))),
        np.empty(length),
        np.empty(trials, State.dtype),
        np.empty(trials),
        np.empty((2, unfitted // RECORD_STRIDE + 1), State.dtype),
        np.zeros((trials, bases)),
        np.zeros((trials, bases)),
        np.empty((trials, TRENDS)),
        np.empty((trials, features)),
        np.zeros((trials, padded)),
        np.empty((trials, WIDTH_TERMS)),
        np.empty(trials, Trial.dtype),
        np.empty(trials, np.intp),
        np.empty((4, trials)),
        np.empty((padded, padded)),
        np.empty((2, max(min(length, 2048), TRENDS * BASES, trials))),
    )


def new_pool(features: int) -> Pool:
    """Room for lessons. With no `features`, one place stands for all, and is never read."""
    shape = (len(KINDS), len(HORIZONS)) if features else (1, 1)
    return Pool(np.zeros(shape, Lesson.dtype), np.zeros((*shape, features + 1, features + 1)))
