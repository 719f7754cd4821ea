"""The flag that says "same as last", for channels that repeat more often than their hill expects.

It is a context-modelled binary decision, and costs almost nothing in a long run. The thresholds that turn it
on and off were tuned on the benchmark recordings.
"""

from streamcode.codec.channel.state import RUN_CONTEXTS, Repeats
from streamcode.codec.entropy.adaptive import code_bit, inherit, learn_bit
from streamcode.codec.entropy.rangecoder import Data, RangeCoder
from streamcode.kernels.jit import inline
from streamcode.kernels.scalars import bit_length

_PARENTS = 8 * RUN_CONTEXTS


@inline
def code_repeat(coder: RangeCoder, data: Data, repeats: Repeats, row: int, repeated: bool) -> bool:
    """Code the flag, in the context of this channel's latest repeats and those of the two before it."""
    own = repeats.history & 15 if repeats.run < 4 else 15 + min(bit_length(repeats.run - 4) + 1 >> 1, 4)
    at_mode = repeats.key == repeats.mode
    context, parent = 8 * own + 2 * (row & 3) + at_mode, _PARENTS + at_mode
    inherit(repeats.chances, context, parent)
    repeated = code_bit(coder, data, repeats.chances, context, repeated)
    learn_bit(repeats.chances, parent, repeated)
    return repeated


@inline
def note_repeat(repeats: Repeats, row: int, repeated: bool, adjacent: bool) -> None:
    """Under a smooth hill, a repeat is about half as common as a move to an `adjacent` cell."""
    if repeated:
        if repeats.votes == 0:
            repeats.mode = repeats.key
        repeats.votes = min(repeats.votes + (1 if repeats.key == repeats.mode else -1), 64)
    repeats.history = (repeats.history << 1 | repeated) & 15
    repeats.row = (row << 1 | repeated) & 3
    repeats.run = min(repeats.run + 1, 255) * repeated
    repeats.merit += ((1.0 if repeated else -1.0 if adjacent else -0.03) - repeats.merit) * (1 / 64) + 1e-30
    repeats.flagged = repeats.merit > (-0.02 if repeats.flagged else 0.06 if repeats.run < 2 else 0.0)
