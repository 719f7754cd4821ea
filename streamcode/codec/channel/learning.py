"""A channel's use of the model: the centre and width before a sample, and what they learn from it.

Samples weigh one over the squared width, which makes the centre's least squares minimise code length. Errors
within the deadband are skipped, as in set-membership filtering. The constants were tuned on the benchmark
recordings.
"""

import numpy as np

from streamcode.codec.channel.keys import value_at
from streamcode.codec.channel.state import Channel
from streamcode.codec.grids.floats import INTEGER, value_of
from streamcode.codec.grids.grid import wrapped
from streamcode.kernels.jit import inline
from streamcode.kernels.scalars import at_least, clamp
from streamcode.kernels.simd import reinterpret
from streamcode.kernels.structs import Pool
from streamcode.model.centre import advance, gather
from streamcode.model.hill import cumulative, teach_hill
from streamcode.model.rls import learn, predict
from streamcode.model.stages import learn_stages, refine, stages_at
from streamcode.model.width import learn_width, predict_width

_EAGER = 256  # until a channel has had this many samples, its centre learns from every one


@inline
def predict_sample(pool: Pool, channel: Channel, before: Channel, neighbour: float) -> None:
    """Set the next step and its width. `neighbour` is the recent error of the channel `before`."""
    gather(channel.centre, before.centre, pool)
    channel.predicted = clamp(predict(channel.centre.solver, pool), -1e100, 1e100)
    if channel.stages:
        stages = stages_at(pool, channel.stages), stages_at(pool, before.stages)
        channel.predicted = refine(stages[0], stages[1], pool, channel.centre, channel.predicted)
    spread = max(predict_width(channel.width, neighbour), channel.unit * 0.0625)
    if channel.dictionaries:
        spare = 53 - channel.dictionaries
        spread = reinterpret(reinterpret(spread, np.int64) >> spare << spare | 1 << spare - 1, np.float64)
    channel.spread = spread


@inline
def observe_hill(channel: Channel, error: float, unit: float) -> float:
    """Teach the hill a sample that it did not code. Return the probability that it gave the sample's cell."""
    inverse = 1 / channel.spread
    low = cumulative(channel.hill, (error - unit * 0.5) * inverse)
    high = cumulative(channel.hill, (error + unit * 0.5) * inverse)
    teach_hill(channel.hill, low, high)
    return high - low


@inline
def learn_sample(pool: Pool, channel: Channel, bits: int, neighbour: float, unit: float) -> float:
    """Update the centre and the width. Return the sample's step."""
    predicted, spread, width = channel.predicted, channel.spread, channel.width
    if channel.kind == INTEGER:
        step = float(wrapped(channel.grid, bits - channel.last))
    else:
        step = clamp(value_of(bits) - value_of(channel.last), -1e100, 1e100)
    error = step - predicted
    learn_width(
        width,
        spread,
        error if width.seen < 16 else clamp(error, -64 * spread, 64 * spread),
        neighbour,
        step,
        value_at(channel, bits),
    )
    if abs(error) >= channel.deadband * spread or width.seen < _EAGER or width.turn & 31 == 0:
        size = at_least(width.long, unit * 0.25)
        if channel.weighted and width.seen > 4:
            size = at_least(spread, unit * 0.25) + abs(error) * 0.25
        weight = 1 / (size * size + 1e-250)
        if channel.stages:
            stages = stages_at(pool, channel.stages)
            learn_stages(stages, pool, step, weight, at_least(width.long, unit * 0.25))
            error = step - stages.first
        learn(channel.centre.solver, pool, step, error, weight)
    advance(channel.centre, pool, step)
    channel.recent_error = width.means[0]
    return step
