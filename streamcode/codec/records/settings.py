"""What a keyframe's layout says: where the records came from, and the constants of their models."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from streamcode.codec.options import Model
from streamcode.codec.plan import PLAN_BYTES, Plan, read_plan
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.wire import Cursor, sized, varint
from streamcode.errors import DamagedError

_MAX_MISSES = 1000


class Settings(NamedTuple):
    """A cell earns a channel after `roomy_misses` while channels take under `roomy_size` times 64 KB, and
    from then on after `small_misses`, with a prior of at most 2**`small_prior` values.
    """

    topic: str
    columns: Sequence[str]
    keyed: bool  # the key is a tag
    plan: Plan
    small_prior: int
    roomy_size: int
    roomy_misses: int
    small_misses: int

    @classmethod
    def choose(cls, options: RecordOptions, topic: str) -> Self:
        plan = Model(options.level, options.criterion).plan(1, signal=False)
        misses = (0, 0) if options.level == "fast" else (4, 64)
        return cls(topic, options.columns, not options.series_fields, plan, 5, 64, *misses)

    @classmethod
    def read(cls, layout: bytes) -> Self:
        cursor = Cursor(layout)
        topic, keyed = _read_name(cursor), bool(cursor.varint(1))
        plan = read_plan(int.from_bytes(cursor.take(PLAN_BYTES), "little"))
        numbers = [cursor.varint(limit) for limit in (12, 4096, _MAX_MISSES, _MAX_MISSES)]
        if plan.near or numbers[0] < 3:
            raise DamagedError("a keyframe is damaged: its plan is impossible")
        columns = []
        while cursor.rest():
            columns.append(_read_name(cursor))
        return cls(topic, tuple(columns), keyed, plan, *numbers)

    def write(self) -> bytes:
        topic, *columns = (sized(name.encode(errors="replace")) for name in (self.topic, *self.columns))
        numbers = map(varint, (self.small_prior, self.roomy_size, self.roomy_misses, self.small_misses))
        return b"".join(
            (topic, varint(self.keyed), self.plan.code.to_bytes(PLAN_BYTES, "little"), *numbers, *columns)
        )

    def plans(self) -> list[int]:
        """The codes of the plans in the order of the book's. A wide one sees the values before it."""
        small = self.plan._replace(prior=min(self.plan.prior, self.small_prior), long=0)
        return [plan._replace(row=wide).code for plan in (small, self.plan) for wide in (0, 1)]


def _read_name(cursor: Cursor) -> str:
    return str(cursor.sized(), "utf-8", "replace")
