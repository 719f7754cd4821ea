"""What a channel remembers, and how it is laid out in the pool."""

from typing import Annotated

import numpy as np

from streamcode.codec.channel.plan import plan_of
from streamcode.codec.entropy.adaptive import NUMBER_CHANCES
from streamcode.codec.grids.grid import Grid
from streamcode.kernels.jit import noinline
from streamcode.kernels.scalars import power_of_two
from streamcode.kernels.simd import splat, store
from streamcode.kernels.structs import Array, Int32, Pool, Struct, viewer
from streamcode.model.centre import Centre
from streamcode.model.hill import Hill, open_hill
from streamcode.model.prior import Prior, open_prior, prior_size
from streamcode.model.rls import open_solver, solver_size
from streamcode.model.stages import open_stages, stages_size
from streamcode.model.width import CONSTANT, Width, open_width

RECENT = 32
OUTLIERS = 4
RUN_CONTEXTS = 20
NOVELTY_CONTEXTS = 32


class Repeats(Struct):
    """The state of the repeat flag: see repeats.py."""

    chances: Annotated[Array, np.int32, 8 * RUN_CONTEXTS + 2]
    key: int  # of the latest sample
    position: float
    merit: float  # how much more often samples repeat than the hill would have it
    mode: int  # the key that repeats most, by a running vote
    votes: Int32
    run: Int32
    history: Int32  # a bit for each of the channel's latest samples, set if it was a repeat
    row: Int32  # the same for the samples coded last, whatever their channel
    flagged: bool


class Novelty(Struct):
    """The state of coding under the prior: see seen.py."""

    chances: Annotated[Array, np.int32, NOVELTY_CONTEXTS + 1]
    merit: float  # bits that the prior has lately saved, or would have
    surcharge: float  # bits that a new value lately cost beyond its cell
    price: float  # bits that a value lately cost under the hill
    spent: float  # the coder's count of bits before the latest new value
    weight: float  # of the window, which is the values from `first` up to `stop`; 0 if it is empty
    first: int
    stop: int
    place: int  # the rank of the encoder's sample, or -1
    reach: Int32  # values in the window on either side of the centre
    pressure: Int32  # how often the window has lately been too short, less how often not
    context: Int32  # of the flag that says "a new value", and its probability
    chance: float
    due: int  # samples until the prior is next judged, or tried again
    backoff: Int32  # reviews in a row that the prior has failed; each doubles its next pause
    was_new: bool
    flagged: bool
    active: bool


class Escapes(Struct):
    """The escape's chances, and the latest outliers: see fresh.py."""

    distances: Annotated[Array, np.int32, NUMBER_CHANCES]
    corrections: Annotated[Array, np.int32, NUMBER_CHANCES]
    chances: Annotated[Array, np.int32, 8]
    outliers: Annotated[Array, np.int64, OUTLIERS]
    next_outlier: Int32
    was_outlier: bool


class Policy(Struct):
    """Only the encoder's: what search/policy.py needs in order to choose grids and outliers."""

    recent: Annotated[Array, np.int64, RECENT]
    wanted: Grid
    trial: Grid
    gain: int  # the bits of a unit that the values may be multiples of
    upcoming: int  # the next sample's bits, where `has_upcoming`
    latest: int
    seen: int
    reviewed: int
    due: int
    patience: int  # samples that must pass after a review before a misfit may bring another
    searched: int  # the review that the latest search for a lag followed
    rises: Int32
    falls: Int32
    has_upcoming: bool
    pending: bool


class Ring(Struct):
    """A ring buffer of `mask + 1` samples that lies at `at` in the pool, and has taken `count` in all."""

    at: int
    mask: int
    count: int


class Channel(Struct):
    """The head of a channel in the pool. Its solver's arrays, prior, history and stages follow it."""

    centre: Centre
    width: Width
    hill: Hill
    prior: Prior
    repeats: Repeats
    novelty: Novelty
    escapes: Escapes
    history: Ring  # its latest samples, for lag matches
    policy: Policy
    grid: Grid
    stages: int  # where its further stages lie, or 0
    before: int
    bytes: int  # that a decoder of rows has read for it
    last: int  # the bits of the latest sample that was no outlier
    predicted: float  # the latest step predicted, and the width it came with
    spread: float
    unit: float  # the size of the latest cell
    recent_error: float  # the size of its latest errors, for the next channel's width
    kind: Int32
    deadband: float
    weighted: bool
    dictionaries: Int32
    started: bool


_HEAD = Channel.dtype.itemsize // 8
BYTES_AT: int = Channel.dtype.fields["bytes"][1] // 8  # type: ignore[index]
channel_at = viewer(Channel.dtype)


@noinline
def channel_size(code: int) -> int:
    """The elements of the pool, a multiple of 8, that a channel with this plan needs."""
    plan = plan_of(code)
    order = 8 * (plan.own + plan.near + plan.row + plan.levels)
    size = _HEAD + solver_size(order) + (prior_size(1 << plan.prior) + (2 << plan.prior) if plan.prior else 0)
    return size + (stages_size(1 << plan.long) if plan.long else 0)


@noinline
def open_channel(pool: Pool, at: int, code: int, kind: int, before: int) -> None:
    """Start a channel afresh at `at`, with the plan of this `code`, for samples of this `kind`.

    `before` is where the channel coded just before it lies, or `at` if it is alone. The solver's freedom, the
    width's rate and the hill's memory were tuned on the benchmark recordings.
    """
    for index in range(at, at + _HEAD, 8):
        store(pool, index, splat(0.0, 8))
    channel, plan = channel_at(pool, at), plan_of(code)
    channel.kind, channel.before = kind, before
    channel.weighted, channel.dictionaries = plan.width != CONSTANT, plan.dictionaries
    channel.deadband = plan.deadband / 8
    centre = channel.centre
    centre.own, centre.near = 8 * plan.own, 8 * plan.near
    centre.row, centre.levels = 8 * plan.row, 8 * plan.levels
    order = centre.own + centre.near + centre.row + centre.levels
    open_solver(centre.solver, pool, at + _HEAD, order, power_of_two(plan.memory), 0.1)
    open_width(channel.width, plan.width, 0.012)
    open_hill(channel.hill, plan.hill, 2048)
    if plan.long:
        channel.stages = at + channel_size(code) - stages_size(1 << plan.long)
        open_stages(pool, channel.stages, 1 << plan.long)
    if plan.prior:
        open_prior(channel.prior, pool, at + _HEAD + solver_size(order), 1 << plan.prior)
        channel.history.at = channel.prior.positions + prior_size(1 << plan.prior)
        channel.history.mask = (2 << plan.prior) - 1
        channel.novelty.active, channel.novelty.reach = True, 16
