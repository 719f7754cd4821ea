"""`sc.Consumer`: the original records from a frames topic, for a program.

A thread of its own keeps up the membership and decodes ahead, so a slow program is not expelled from its
group. No Python code runs between two records of a chunk: its position is read off a list's iterator.
"""

import asyncio
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from itertools import compress
from operator import length_hint
from typing import Any, Self

from streamcode.codec.records.batch import Batch, Record
from streamcode.errors import KafkaError, OptionError, StreamError
from streamcode.service.archive.background import Background
from streamcode.service.archive.findings import Findings
from streamcode.service.archive.group import Group, joined
from streamcode.service.archive.record_filter import RecordFilter, Selection
from streamcode.service.archive.sources import Delivery, Position, each_partition
from streamcode.service.archive.topic_source import TopicSource
from streamcode.service.kafka.cluster import KAFKA_ERRORS, Cluster, in_words
from streamcode.service.running import unless_stopped

_AHEAD = 2  # deliveries that wait for the program


@dataclass
class _Lease:
    """A partition, for as long as it is assigned here."""

    partition: int
    start: Position
    revoked: bool = False
    chunk: "_Chunk | None" = None  # the last that the program began


@dataclass
class _Chunk:
    """A delivery's records. `starts` has the place in `batch` where each of the `frames` begins."""

    lease: _Lease
    batch: Batch
    frames: list[int]
    starts: list[int]
    next_frame: int
    problem: str | None
    tickets: list[bool] = field(default_factory=list)  # one for each record; clearing them ends the chunk
    unused: Iterator[bool] = field(default_factory=lambda: iter(()))

    @classmethod
    def of(cls, lease: _Lease, delivery: Delivery) -> Self:
        batches = [part.batch for part in delivery.parts]
        frames, starts, count = [-1], [0], 0
        for part, batch in zip(delivery.parts, batches, strict=True):
            if part.frame != frames[-1]:
                frames.append(part.frame)
                starts.append(count - lease.start.records * (part.frame == lease.start.frame))
            count += len(batch)
        return cls(lease, Batch.join(batches), frames[1:], starts[1:], delivery.next_frame, delivery.problem)

    @property
    def position(self) -> Position:
        done = len(self.batch) - length_hint(self.unused)
        if done == len(self.batch):
            return Position(self.next_frame)
        place = bisect_right(self.starts, done) - 1
        return Position(self.frames[place], done - self.starts[place])


class Consumer:
    """Reads the original records from a frames topic, under `with` and `for` or their async forms.

    Each partition's records come in order. Those after the last commit come again after a restart, or at
    the member that a rebalance gives the partition to.

    Args:
        topic: The topic of frames.
        kafka: The brokers, as HOST:PORT with commas between.
        group: A consumer group, whose members share the partitions. Without one, it reads them all from
            their start.
        until_end: Stop at the topic's present end, instead of waiting for more.
        allow_gaps: Only log a gap or a damaged frame. Otherwise it raises a `StreamError` in its place among
            the records, and iterating again goes on after it.
        security: `tls`, `ca_file`, `cert_file`, `key_file`, `sasl`, `username`, `password`, `oauth_url`,
            `oauth_scope`, `oauth_extensions` and `aws_region`.

    Attributes:
        partition: That of the last record yielded.
    """

    def __init__(
        self,
        topic: str,
        kafka: str,
        group: str | None = None,
        until_end: bool = False,
        *,
        allow_gaps: bool = False,
        **security: Any,
    ) -> None:
        self._cluster, self._topic, self._group_name = Cluster(kafka, **security), topic, group
        self._follow, self._allow_gaps = not until_end, allow_gaps
        self.partition: int | None = None
        self._background: Background[None] | None = None
        self._group: Group | None = None
        self._leases: dict[int, _Lease] = {}
        self._rest: Iterator[Record] = iter(())
        self._commits: list[Future[None]] = []
        self._room = asyncio.Semaphore(_AHEAD)
        self._lock = threading.Lock()  # for the next three
        self._chunks: deque[_Chunk] = deque()
        self._arrival: Future[None] | None = None
        self._ended = False

    def __enter__(self) -> Self:
        self._started()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def __iter__(self) -> Iterator[Record]:
        while True:
            yield from self._rest
            if (arrival := self._advance()) is None:
                return
            arrival.result()

    def __next__(self) -> Record:
        return next(self._rest, None) or next(iter(self))

    def __aiter__(self) -> AsyncIterator[Record]:
        return self

    async def __anext__(self) -> Record:
        while (record := next(self._rest, None)) is None:
            if (arrival := self._advance()) is None:
                raise StopAsyncIteration
            await asyncio.wrap_future(arrival)
        return record

    def commit(self) -> "_Commit":
        """Make the group go on after the last record yielded. Under an event loop, `await` the result."""
        if self._group_name is None:
            raise OptionError("only a consumer with a group can commit")
        background, leases = self._started(), list(self._leases.values())
        if background.done.done():
            background.done.result()
            raise OptionError("this consumer is closed, and so cannot commit")
        positions = [(lease, lease.chunk.position) for lease in leases if lease.chunk]
        commit = _Commit()
        if positions and background.loop:
            commit.done = asyncio.run_coroutine_threadsafe(self._commit(positions), background.loop)
            try:
                asyncio.get_running_loop()
            except RuntimeError:
                commit.done.result()
            else:  # `close` waits for it, and raises what nobody awaited
                self._commits = [each for each in self._commits if not each.done() or each.exception()]
                self._commits.append(commit.done)
        return commit

    def close(self) -> None:
        """Leave the group. It commits nothing by itself."""
        commits, self._commits = self._commits, []
        if self._background:
            wait([each for each in commits if not self._background.done.done()])
            self._background.stop()
            wait([self._background.done])
        for commit in commits:
            commit.result(0)

    def _started(self) -> Background[None]:
        if self._background is None:
            self._background = Background(self._cluster, self._run)
            self._background.done.add_done_callback(lambda _: self._announce(None))
        return self._background

    def _advance(self) -> Future[None] | None:
        """Begin any next chunk. Return what to wait for before going on, or None at the end."""
        background, arrival = self._started(), Future[None]()
        arrival.set_running_or_notify_cancel()
        with self._lock:
            if not self._chunks:
                if self._ended:
                    return background.done.result() if background.done.done() else None
                self._arrival = arrival
                return arrival
            chunk = self._chunks[0]
            if chunk.problem and not (self._allow_gaps or chunk.lease.revoked):
                problem, chunk.problem = chunk.problem, None
                raise StreamError(problem)
            self._chunks.popleft()
        background.call(self._room.release)
        chunk.tickets = [True] * len(chunk.batch)
        chunk.unused = iter(chunk.tickets)
        self._rest = compress(chunk.batch.each(), chunk.unused)
        chunk.lease.chunk, self.partition = chunk, chunk.lease.partition
        if chunk.lease.revoked:
            chunk.tickets.clear()
        arrival.set_result(None)
        return arrival

    def _announce(self, chunk: _Chunk | None) -> None:
        """Hand the program a chunk, or the end."""
        with self._lock:
            self._chunks += [chunk] if chunk else []
            self._ended |= chunk is None
            arrival, self._arrival = self._arrival, None
        if arrival:
            arrival.set_result(None)

    async def _run(self, stopping: asyncio.Event) -> None:
        source = TopicSource(self._cluster, self._topic, stopping, self._follow, all_gaps=False)
        self._committing = asyncio.Lock()

        async def read(number: int) -> None:
            start = await self._group.position(number) if self._group else Position()
            lease = self._leases[number] = _Lease(number, start)
            selection = Selection(RecordFilter(), Findings(self._topic))
            try:
                async with aclosing(source.deliveries(number, selection, start)) as deliveries:  # type: ignore[type-var]
                    async for delivery in deliveries:
                        selection.findings.require_frames()
                        await self._room.acquire()
                        self._announce(_Chunk.of(lease, delivery))
            except asyncio.CancelledError:
                lease.revoked = True
                if lease.chunk:
                    lease.chunk.tickets.clear()
                raise

        async with AsyncExitStack() as stack:
            if self._group_name is not None:
                self._group = await stack.enter_async_context(joined(source, self._group_name))
            work = self._group.each_partition(read) if self._group else each_partition(source, read, stopping)
            await unless_stopped(work, stopping)
            self._announce(None)
            await stopping.wait()  # the program may yet commit

    async def _commit(self, positions: list[tuple[_Lease, Position]]) -> None:
        assert self._group
        try:
            async with self._committing:  # in order
                await self._group.commit({each.partition: at for each, at in positions if not each.revoked})
        except KAFKA_ERRORS as error:
            raise KafkaError(f"the commit failed: {in_words(error)}") from error


class _Commit:
    """A commit under way, which may be awaited."""

    done: Future[None] | None = None

    def __await__(self) -> Any:
        if self.done:
            yield from asyncio.shield(asyncio.wrap_future(self.done)).__await__()
