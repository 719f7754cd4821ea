"""The bytes of a plan. The usual plans take one, which matters in short keyframes."""

from streamcode.codec.channel.plan import PLAN_BYTES, Plan, read_plan
from streamcode.codec.wire import Cursor
from streamcode.errors import DamagedError

_USUAL = (
    Plan(own=3, deadband=9),
    Plan(own=2, near=1, memory=7, deadband=15),
    Plan(own=2, row=1, deadband=9),
    Plan(own=2, row=1, levels=1, deadband=9),
    Plan(own=3, deadband=10),
    Plan(row=1, deadband=10),
    Plan(deadband=10),
    Plan(prior=5),
    Plan(own=3, deadband=15, prior=8),
    Plan(own=2, near=1, deadband=15, prior=8),
    Plan(row=1, deadband=15, prior=8),
    Plan(own=4, memory=9, long=10),
    Plan(own=2, near=2, memory=9, long=10),
    Plan(own=2, row=2, levels=1, memory=9, long=10),
)


def write_plan(plan: Plan) -> bytes:
    """Spell a plan in full or, with a 0 where `own` would be, by its number among the usual ones."""
    return bytes((_USUAL.index(plan) << 4,)) if plan in _USUAL else plan.code.to_bytes(PLAN_BYTES, "little")


def take_plan(cursor: Cursor) -> Plan:
    """Undo `write_plan`."""
    first = cursor.take(1)[0]
    if first & 15:
        return read_plan(first | int.from_bytes(cursor.take(PLAN_BYTES - 1), "little") << 8)
    if first >> 4 >= len(_USUAL):
        raise DamagedError("a keyframe is damaged: its plan is impossible")
    return _USUAL[first >> 4]
