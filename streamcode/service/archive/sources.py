"""What a frames topic and an offloaded archive have in common: partitions of frames, read from a position."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from streamcode.errors import OptionError
from streamcode.service.archive.decoding import PartitionDecoder, Restored, Stored
from streamcode.service.archive.record_filter import Selection
from streamcode.service.kafka.cluster import KAFKA_ERRORS
from streamcode.service.running import pause

NEW_PARTITION_SECONDS = 10
HELD_RECORDS = 32_000  # decoded and not yet handed on; 256 bytes count as one more

Work = Callable[[int], Coroutine[Any, Any, None]]  # on the partition of this number


class Position(NamedTuple):
    """A place between two records: after so many `records` of the frame at the offset `frame`."""

    frame: int = 0
    records: int = 0


class Delivery(NamedTuple):
    """Some frames' chosen records, the offset of the frame after them, and a `problem` just before them."""

    parts: list[Restored]
    next_frame: int
    problem: str | None = None


class Source(Protocol):
    """`follow` says whether it waits for more at the end."""

    @property
    def name(self) -> str: ...

    @property
    def follow(self) -> bool: ...

    async def partitions(self) -> int: ...

    def deliveries(self, partition: int, selection: Selection, position: Position) -> AsyncIterator[Delivery]:
        """The wanted records after `position`. It reads no more frames than it must."""


@cache
def _keep_freed_memory() -> None:
    """glibc keeps twice the largest block ever freed, up to 64 MiB, and faults the rest in anew."""
    np.empty(30 << 20, np.uint8)


def deliver(
    decoder: PartitionDecoder, frames: Iterable[Stored], selection: Selection, position: Position
) -> Iterator[Delivery]:
    """Decode a partition's next `frames`. Those before `position` only prepare the `decoder`."""
    _keep_freed_memory()
    parts: list[Restored] = []
    held, next_frame, problem, told = 0, 0, None, selection.findings.told
    for frame in frames:
        if frame.offset < position.frame:
            decoder.catch_up(frame)
            continue
        if held >= HELD_RECORDS and frame.offset >= next_frame:  # rewritten frames may share an offset
            yield Delivery(parts, next_frame, problem)
            parts, held, problem = [], 0, None
        before = len(told)
        decoded = list(decoder.decode(frame))
        if len(told) > before:
            if next_frame and frame.offset >= next_frame:
                yield Delivery(parts, next_frame, problem)
                parts, held = [], 0
            problem = told[-1]
        done = position.records * (frame.offset == position.frame)
        for part in decoded:
            if done:
                places = part.chosen.nonzero()[0][:done]
                part.chosen[places], done = False, done - len(places)
            selection.narrow(part)
            if part.chosen.any():
                parts.append(part)
                held += part.report.records + part.report.raw_bytes // 256
        next_frame = frame.offset + 1
    if next_frame:
        yield Delivery(parts, next_frame, problem)


async def each_partition(
    source: Source, work: Work, stopping: asyncio.Event, only: tuple[int, ...] = ()
) -> None:
    """Run `work` on every partition, or `only` on these.

    They come one after another, so that the order is always the same. But a source that is followed has them
    all run at once, new ones too, until `stopping` is set.
    """
    count = await source.partitions()
    if missing := [number for number in only if not 0 <= number < count]:
        raise OptionError(f"{source.name!r} has partitions 0 to {count - 1}, and no {missing[0]}")
    if not source.follow:
        for number in sorted(set(only)) or range(count):
            await work(number)
        return
    started = 0
    try:
        async with asyncio.TaskGroup() as tasks:
            while not stopping.is_set():
                for number in range(started, count):
                    if number in only or not only:
                        tasks.create_task(work(number))
                started = max(started, count)
                await pause(NEW_PARTITION_SECONDS, stopping)
                try:
                    count = count if stopping.is_set() else await source.partitions()
                except KAFKA_ERRORS:
                    continue
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
