"""`restore`: reads a frames topic or an archive, and hands the records to a file, a topic or a function."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack, nullcontext
from dataclasses import dataclass

from streamcode.errors import OptionError
from streamcode.service.archive.decoding import Restored
from streamcode.service.archive.findings import Findings
from streamcode.service.archive.group import Group, joined
from streamcode.service.archive.offloaded.archive_source import ArchiveSource
from streamcode.service.archive.outputs import OutputFile
from streamcode.service.archive.record_filter import RecordFilter, Selection
from streamcode.service.archive.sources import Position, Source, each_partition
from streamcode.service.archive.to_topic import TopicCopy
from streamcode.service.archive.topic_source import TopicSource
from streamcode.service.kafka.cluster import Cluster

Take = Callable[[Restored], None]


@dataclass(frozen=True)
class Restoration:
    """One run of `restore`.

    Attributes:
        cluster: The brokers, if any are needed.
        source: The frames topic or, if `offloaded`, the folder or URL of an archive.
        destination: A topic's name, a file, or a function that takes the records.
        record_filter: Which records are wanted.
        follow: Wait for more at the topic's end.
        force: Add to a topic that holds other records.
        group: A consumer group, which says where to start and is told how far the records were written.
        tabular: The destination shows every record's series and time.
    """

    cluster: Cluster | None
    source: str
    destination: str | OutputFile | Take
    record_filter: RecordFilter = RecordFilter()  # noqa: RUF009 (it is frozen)
    follow: bool = False
    force: bool = False
    group: str | None = None
    offloaded: bool = False
    tabular: bool = False

    async def run(self, stopping: asyncio.Event) -> None:
        """Give all that can be given, and then raise an `IncompleteError` if more was asked for."""
        async with self.cluster.connect() if self.cluster else nullcontext():  # for all partitions to share
            await self._run(stopping)

    async def _run(self, stopping: asyncio.Event) -> None:
        source: Source
        if self.offloaded:
            source = archive = await asyncio.to_thread(ArchiveSource.open, self.source, stopping)
            frames_topic, copied = archive.manifest.topic, f"archive-{archive.manifest.id}"
        else:
            assert self.cluster
            source = TopicSource(self.cluster, self.source, stopping, self.follow)
            frames_topic = copied = self.source
        selection = Selection(self.record_filter, Findings(source.name), self.tabular)
        if isinstance(self.destination, str):
            assert self.cluster
            if self.destination == frames_topic:
                raise OptionError(f"--to-topic cannot be {frames_topic!r}, which is the topic of the frames")
            copy = TopicCopy(self.cluster, source, copied, selection, self.destination, self.force)
            await each_partition(source, copy.copy, stopping, self.record_filter.partitions)
            self._require_whole(selection, stopping)
        else:
            await self._hand_on(source, selection, self.destination, stopping)
        selection.findings.conclude()

    async def _hand_on(
        self, source: Source, selection: Selection, destination: OutputFile | Take, stopping: asyncio.Event
    ) -> None:
        """A group's position moves only once the records before it are where a crash cannot lose them."""
        group: Group | None = None
        reached: dict[int, Position] = {}
        turn = asyncio.Lock()
        lasts = not isinstance(destination, OutputFile) or destination.streams

        async def read(number: int) -> None:
            position = await group.position(number) if group else Position()
            async for delivery in source.deliveries(number, selection, position):
                async with turn:
                    await _uninterrupted(lambda: [take(part) for part in delivery.parts])  # noqa: B023
                reached[number] = Position(delivery.next_frame)
                if group and lasts:
                    await group.commit({number: reached.pop(number)})

        async with AsyncExitStack() as membership:
            with ExitStack() as files:
                take = (
                    files.enter_context(destination.open())
                    if isinstance(destination, OutputFile)
                    else destination
                )
                if self.group is None:
                    await each_partition(source, read, stopping, self.record_filter.partitions)
                else:
                    assert isinstance(source, TopicSource)
                    group = await membership.enter_async_context(joined(source, self.group))
                    await group.each_partition(read)
                self._require_whole(selection, stopping)
            if group:
                await group.commit(reached)

    def _require_whole(self, selection: Selection, stopping: asyncio.Event) -> None:
        selection.findings.require_frames()
        if stopping.is_set() and not self.follow:
            raise OptionError(f"stopped before the end of {self.source!r}")


async def _uninterrupted(write: Callable[[], object]) -> None:
    """Write on a thread, so that a slow pipe holds up no heartbeat. Nothing else writes until it is done."""
    writing = asyncio.ensure_future(asyncio.to_thread(write))
    try:
        await asyncio.shield(writing)
    finally:
        await asyncio.wait([writing])
