"""What a channel remembers, and how it is laid out in the pool."""

import numpy as np

from streamcode.codec.channel.plan import plan_of
from streamcode.codec.entropy.adaptive import NUMBER_CHANCES
from streamcode.codec.grids.grid import GRID
from streamcode.jit import outline
from streamcode.model.centre import CENTRE
from streamcode.model.hill import HILL, open_hill
from streamcode.model.prior import PRIOR, open_prior, prior_size
from streamcode.model.solver import open_solver, solver_size
from streamcode.model.stages import open_stages, stages_size
from streamcode.model.width import CONSTANT, WIDTH, open_width
from streamcode.scalars import power_of_two
from streamcode.state import Pool, record, viewer
from streamcode.vectors import splat, store

RECENT = 32
ASIDES = 4
RUN_CONTEXTS = 20
NOVELTY_CONTEXTS = 32

REPEATS = record(
    chances=(np.int32, 8 * RUN_CONTEXTS + 2),
    key=np.int64,  # of the latest sample
    position=np.float64,
    merit=np.float64,  # how much more often samples repeat than the hill would have it
    favourite=np.int64,  # the key that repeats most, by a running vote
    votes=np.int32,
    run=np.int32,
    history=np.int32,  # a bit for each of the channel's latest samples, set if it was a repeat
    row=np.int32,  # the same for the samples coded last, whatever their channel
    flagged=np.bool_,
)

NOVELTY = record(
    chances=(np.int32, NOVELTY_CONTEXTS + 1),
    merit=np.float64,  # bits that the prior has lately saved, or would have
    surcharge=np.float64,  # bits that a new value lately cost beyond its cell
    price=np.float64,  # bits that a value lately cost under the hill
    spent=np.float64,  # the coder's count of bits before the latest new value
    weight=np.float64,  # of the window, which is the values from `first` up to `stop`; 0 if it is empty
    first=np.int64,
    stop=np.int64,
    place=np.int64,  # the rank of the encoder's sample, or -1
    reach=np.int32,  # values in the window on either side of the centre
    pressure=np.int32,  # how often the window has lately been too short, less how often not
    context=np.int32,  # of the flag that says "a new value", and its probability
    chance=np.float64,
    due=np.int64,  # samples until the prior is next judged, or woken
    naps=np.int32,
    was_new=np.bool_,
    flagged=np.bool_,
    awake=np.bool_,
)

ESCAPES = record(
    distances=(np.int32, NUMBER_CHANCES),
    corrections=(np.int32, NUMBER_CHANCES),
    chances=(np.int32, 8),
    asides=(np.int64, ASIDES),
    next_aside=np.int32,
    was_aside=np.bool_,
)

# Only the encoder's: what it needs in order to choose grids and asides.
POLICY = record(
    recent=(np.int64, RECENT),
    wanted=GRID,
    trial=GRID,
    gain=np.int64,  # the bits of a unit that the values may be multiples of
    upcoming=np.int64,  # the next sample's bits, where `foresees`
    latest=np.int64,
    seen=np.int64,
    reviewed=np.int64,
    due=np.int64,
    patience=np.int64,  # samples that must pass after a review before a misfit may bring another
    searched=np.int64,  # the review that the latest search for an echo followed
    rises=np.int32,
    falls=np.int32,
    foresees=np.bool_,
    pending=np.bool_,
)

CHANNEL = record(
    centre=CENTRE,
    width=WIDTH,
    hill=HILL,
    prior=PRIOR,
    repeats=REPEATS,
    novelty=NOVELTY,
    escapes=ESCAPES,
    echoes=record(at=np.int64, mask=np.int64, count=np.int64),  # a ring of its latest samples
    policy=POLICY,
    grid=GRID,
    stages=np.int64,  # where its further stages lie, or 0
    before=np.int64,
    bytes=np.int64,  # that a decoder of rows has read for it
    last=np.int64,  # the bits of the latest sample that was not set aside
    predicted=np.float64,  # the latest step foreseen, and the width it came with
    spread=np.float64,
    unit=np.float64,  # the size of the latest cell
    unrest=np.float64,  # the size of its latest errors, for the next channel's width
    kind=np.int32,
    deadband=np.float64,
    weighted=np.bool_,
    dictionaries=np.int32,
    started=np.bool_,
)
_HEAD = CHANNEL.itemsize // 8
BYTES_AT: int = CHANNEL.fields["bytes"][1] // 8  # type: ignore[index]
channel_at = viewer(CHANNEL)


@outline
def channel_size(code: int) -> int:
    """The elements of the pool, a multiple of 8, that a channel with this plan needs."""
    plan = plan_of(code)
    order = 8 * (plan.own + plan.near + plan.row + plan.levels)
    size = _HEAD + solver_size(order) + (prior_size(1 << plan.prior) + (2 << plan.prior) if plan.prior else 0)
    return size + (stages_size(1 << plan.long) if plan.long else 0)


@outline
def open_channel(pool: Pool, at: int, code: int, kind: int, before: int) -> None:
    """Start a channel afresh. `before` is where the channel coded just before it lies, or `at` if alone."""
    for index in range(at, at + _HEAD, 8):
        store(pool, index, splat(0.0, 8))
    channel, plan = channel_at(pool, at), plan_of(code)
    channel.kind, channel.before = kind, before
    channel.weighted, channel.dictionaries = plan.width != CONSTANT, plan.dictionaries
    channel.deadband = plan.deadband / 8
    centre = channel.centre
    centre.own, centre.near, centre.row, centre.levels = (
        8 * plan.own,
        8 * plan.near,
        8 * plan.row,
        8 * plan.levels,
    )
    order = centre.own + centre.near + centre.row + centre.levels
    open_solver(centre.solver, pool, at + _HEAD, order, power_of_two(plan.memory), 0.1)
    open_width(channel.width, plan.width, 0.012)
    open_hill(channel.hill, plan.hill, 2048)
    if plan.long:
        channel.stages = at + channel_size(code) - stages_size(1 << plan.long)
        open_stages(pool, channel.stages, 1 << plan.long)
    if plan.prior:
        open_prior(channel.prior, pool, at + _HEAD + solver_size(order), 1 << plan.prior)
        channel.echoes.at = channel.prior.positions + prior_size(1 << plan.prior)
        channel.echoes.mask = (2 << plan.prior) - 1
        channel.novelty.awake, channel.novelty.reach = True, 16
