"""What a keyframe's layout says: where the records came from, and the constants of their models."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from streamcode.codec.options import Model
from streamcode.codec.plan import PLAN_BYTES, Plan, read_plan
from streamcode.codec.records.book import SETTINGS
from streamcode.codec.records.options import MAX_CHANNEL_BYTES, RecordOptions
from streamcode.codec.wire import Cursor, sized, varint
from streamcode.errors import DamagedError

PAGE = 1 << 13  # elements of the pool: 64 KB
_MAX_PAGES = MAX_CHANNEL_BYTES // (8 * PAGE)
_MAX_MISSES = 1000


class Settings(NamedTuple):
    """Channels may take `pool_size` pages. While they take under `roomy_size`, a cell earns one after
    `roomy_misses`. From then on it takes `small_misses`, and the plan is cut down.
    """

    topic: str
    columns: Sequence[str]
    keyed: bool  # the key is a tag
    plans: Sequence[Plan]  # for each setting of a slot
    small_prior: int
    pool_size: int
    roomy_size: int
    roomy_misses: int
    small_misses: int

    @classmethod
    def choose(cls, options: RecordOptions, topic: str) -> Self:
        model = Model(options.level, options.criterion)
        plans = [model.plan(*use)._replace(near=0) for use in ((1, False), (3, False), (1, True))]
        misses, pages = (
            (0, 0) if options.level == "fast" else (4, 64),
            options.max_channel_bytes // (8 * PAGE),
        )
        return cls(
            topic, options.columns, not options.series_fields, plans, 5, pages, min(pages, 64), *misses
        )

    @classmethod
    def read(cls, layout: bytes) -> Self:
        cursor = Cursor(layout)
        topic, keyed = _read_name(cursor), bool(cursor.varint(1))
        plans, code = [], 0
        for _ in range(SETTINGS):
            code ^= int.from_bytes(cursor.sized(PLAN_BYTES), "little")
            plans.append(read_plan(code))
        numbers = [cursor.varint(limit) for limit in (12, _MAX_PAGES, _MAX_PAGES, _MAX_MISSES, _MAX_MISSES)]
        if any(plan.near for plan in plans) or numbers[0] < 3:
            raise DamagedError("a keyframe is damaged: its plan is impossible")
        columns = []
        while cursor.rest():
            columns.append(_read_name(cursor))
        return cls(topic, tuple(columns), keyed, plans, *numbers)

    def write(self) -> bytes:
        topic, *columns = (sized(name.encode(errors="replace")) for name in (self.topic, *self.columns))
        codes = [plan.code for plan in self.plans]
        changes = (code ^ before for code, before in zip(codes, [0, *codes], strict=False))
        plans = (sized(change.to_bytes(PLAN_BYTES, "little").rstrip(b"\0")) for change in changes)
        numbers = self.small_prior, self.pool_size, self.roomy_size, self.roomy_misses, self.small_misses
        return b"".join((topic, varint(self.keyed), *plans, *map(varint, numbers), *columns))

    def codes(self) -> list[int]:
        """The plans in the book's order."""
        small = [plan._replace(own=1, prior=min(plan.prior, self.small_prior), long=0) for plan in self.plans]
        return [plan.code for plan in (*small, *self.plans)]


def _read_name(cursor: Cursor) -> str:
    return str(cursor.sized(), "utf-8", "replace")
