"""Plans: the orders, rates and stages of a channel's model. They travel in the keyframe, as data."""

from typing import NamedTuple

from streamcode.errors import DamagedError
from streamcode.kernels.jit import inline


class Plan(NamedTuple):
    """Each field is a number from 0 to 15."""

    own: int = 1  # features of the centre, in eights: see model/centre.py
    near: int = 0
    row: int = 0
    levels: int = 0
    memory: int = 8  # the centre first remembers 2**memory samples
    deadband: int = 0  # the centre does not learn from errors under this many eighths of the width
    width: int = 0  # ERRORS, VALUES or CONSTANT
    hill: int = 0  # LEARNT or GAUSSIAN
    dictionaries: int = 0  # if not 0, the width is rounded to 2**(dictionaries - 1) levels an octave
    prior: int = 10  # if not 0, the prior holds 2**prior values, and repeats get their own flag
    long: int = 0  # if not 0, further stages follow the centre, the longest with 2**long taps

    @property
    def code(self) -> int:
        """The plan as the one integer that kernels take and keyframes hold."""
        return sum(field << 4 * index for index, field in enumerate(self))


PLAN_BYTES = 6


@inline
def plan_of(code: int) -> Plan:
    """Undo `Plan.code`, in a kernel."""
    features = code & 15, code >> 4 & 15, code >> 8 & 15, code >> 12 & 15
    learning = code >> 16 & 15, code >> 20 & 15, code >> 24 & 15, code >> 28 & 15
    stages = code >> 32 & 15, code >> 36 & 15, code >> 40 & 15
    return Plan(*(features + learning + stages))


def read_plan(code: int) -> Plan:
    """Check a plan from a keyframe. Channels that are linked must share their `own` and `near`."""
    plan = Plan(*(code >> 4 * index & 15 for index in range(len(Plan._fields))))
    least = Plan(1, 0, 0, 0, 5, 0, 0, 0, 0, 0, 0)
    most = Plan(4, min(plan.own, 2), 2, 1, 15, 15, 2, 1, 6, 12, 12)
    fits = all(low <= field <= high for low, field, high in zip(least, plan, most, strict=True))
    fits &= not plan.long or (plan.long >= 6 and plan.own + plan.near + plan.row + plan.levels >= 2)
    if not fits or plan.code != code or 0 < plan.prior < 3:
        raise DamagedError("a keyframe is damaged: its plan is impossible")
    return plan
