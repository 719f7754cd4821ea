"""What a keyframe's layout says: where the records came from, and the constants of their models."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from streamcode.codec.channel.plan import PLAN_BYTES, Plan, read_plan
from streamcode.codec.channel.step import open_rows
from streamcode.codec.records.coder_state import PLACEMENTS
from streamcode.codec.records.limits import MAX_CHANNELS
from streamcode.codec.wire import Cursor, sized, varint
from streamcode.errors import DamagedError

_MAX_FULL = 1024
_MAX_MISSES = 1000


class Settings(NamedTuple):
    """What a decoder needs of the encoder's choices.

    Attributes:
        topic: Where the records came from.
        columns: Names for the columns of delimited lines.
        keyed: Whether the key is a tag.
        plans: A channel's plan, for each placement of a slot.
        small_prior: The most that a small channel's plan has for `prior`.
        channels: How many channels there may be.
        full: How many of the first get the full plan. The rest are small.
        full_misses: How often a field model must miss to earn a full channel.
        small_misses: The same for a small one.
    """

    topic: str
    columns: Sequence[str]
    keyed: bool
    plans: Sequence[Plan]
    small_prior: int
    channels: int
    full: int
    full_misses: int
    small_misses: int

    @classmethod
    @lru_cache(16)
    def read(cls, layout: bytes) -> Self:
        cursor = Cursor(layout)
        topic, keyed = _read_name(cursor), bool(cursor.varint(1))
        plans, code = [], 0
        for _ in range(PLACEMENTS):
            code ^= int.from_bytes(cursor.sized(PLAN_BYTES), "little")
            plans.append(read_plan(code))
        numbers = [cursor.varint(limit) for limit in (6, MAX_CHANNELS, _MAX_FULL, _MAX_MISSES, _MAX_MISSES)]
        if any(plan.near for plan in plans) or numbers[0] < 3:
            raise DamagedError("a keyframe is damaged: its plan is impossible")
        columns = []
        while cursor.rest():
            columns.append(_read_name(cursor))
        return cls(topic, tuple(columns), keyed, tuple(plans), *numbers)

    def write(self) -> bytes:
        topic, *columns = (sized(name.encode(errors="replace")) for name in (self.topic, *self.columns))
        codes = [plan.code for plan in self.plans]
        changes = (code ^ before for code, before in zip(codes, [0, *codes], strict=False))
        plans = (sized(change.to_bytes(PLAN_BYTES, "little").rstrip(b"\0")) for change in changes)
        numbers = self.small_prior, self.channels, self.full, self.full_misses, self.small_misses
        return b"".join((topic, varint(self.keyed), *plans, *map(varint, numbers), *columns))

    def codes(self) -> list[int]:
        """The plans in the state's order."""
        small = [plan._replace(own=1, prior=min(plan.prior, self.small_prior), long=0) for plan in self.plans]
        return [plan.code for plan in (*small, *self.plans)]

    def channel_sizes(self) -> tuple[int, int]:
        """The most elements that a small channel takes, and a full one."""
        sizes = list(map(_channel_size, self.codes()))
        return max(sizes[:PLACEMENTS]), max(sizes[PLACEMENTS:])

    def pool_size(self) -> int:
        """The elements that the channels could take."""
        small, full = self.channel_sizes()
        return self.channels * small + self.full * full


@lru_cache(64)
def _channel_size(plan: int) -> int:
    none = np.zeros(0, np.int64)
    return open_rows(np.zeros(0), plan, none, none)


def _read_name(cursor: Cursor) -> str:
    return str(cursor.sized(), "utf-8", "replace")
