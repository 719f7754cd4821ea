"""`verify`: decodes every frame, and compares the records with those that the topics still hold."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from streamcode.codec.records.batch import Batch
from streamcode.errors import OptionError
from streamcode.service.archive.comparison import Compared, Comparison, FramesComparison
from streamcode.service.archive.decoding import PartitionDecoder, Stored
from streamcode.service.archive.findings import Findings
from streamcode.service.archive.offloaded.archive_source import ArchiveSource, frames_of, runs_of
from streamcode.service.archive.offloaded.layout import Erasure
from streamcode.service.archive.sources import Source
from streamcode.service.archive.topic_source import RETRY_SECONDS, TopicSource
from streamcode.service.frame_keys import Gap, NewGeneration
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import partition_count

_HELD_BYTES = 4 << 20


@dataclass
class Verdict:
    partition: int
    records: int = 0  # that were decoded
    gaps: list[Gap] = field(default_factory=list)
    generations: list[NewGeneration] = field(default_factory=list)
    erasures: Sequence[Erasure] = ()
    compared: list[Compared] = field(default_factory=list)


@dataclass
class Verification:
    """Checks the `archive` if there is one, or else the `frames` topic, and compares it with the topics.

    A worker gets `wait` seconds to commit what the `input` held at the start.
    """

    cluster: Cluster | None
    input: str | None
    frames: str | None
    archive: str | None
    wait: float = 0

    async def run(self, stopping: asyncio.Event) -> tuple[list[Verdict], Findings]:
        source: Source
        if self.archive is not None:
            source = await asyncio.to_thread(ArchiveSource.open, self.archive, stopping)
        else:
            assert self.cluster and self.frames
            source = TopicSource(self.cluster, self.frames, stopping)
        findings, count = Findings(source.name), await source.partitions()
        topics = [(self.input, Comparison), (self.archive and self.frames, FramesComparison)]
        comparisons: dict[int, list[Comparison]] = {number: [] for number in range(count)}
        async with AsyncExitStack() as stack:
            for topic, kind in topics:
                if topic and self.cluster:
                    client = await stack.enter_async_context(self.cluster.connect())
                    for number in range(await partition_count(client, topic)):
                        reader = PartitionReader(client, topic, number, RETRY_SECONDS)
                        comparisons.setdefault(number, []).append(kind(reader, *await reader.bounds()))
            deadline, verdicts = time.monotonic() + self.wait, []
            for number, some in comparisons.items():
                verdicts.append(verdict := Verdict(number))
                if number < count:
                    await _Check(source, verdict, some, findings).run(deadline)
                    findings.require_frames()
                if stopping.is_set():
                    raise OptionError(f"stopped before the end of {source.name!r}")
                verdict.compared = [await each.finish() for each in some]
                verdict.gaps = [gap for partition, gap in findings.gaps if partition == number]
                verdict.generations = [note for at, note in findings.generations if at == number]
        return verdicts, findings


class _Check:
    """Decodes one partition, and feeds its `comparisons`."""

    def __init__(
        self, source: Source, verdict: Verdict, comparisons: list[Comparison], findings: Findings
    ) -> None:
        self._source, self._verdict, self._findings = source, verdict, findings
        self._input = next((each for each in comparisons if not isinstance(each, FramesComparison)), None)
        self._frames = next((each for each in comparisons if isinstance(each, FramesComparison)), None)

    async def run(self, deadline: float) -> None:
        if isinstance(self._source, ArchiveSource):
            await self._archive(self._source)
        else:
            assert isinstance(self._source, TopicSource)
            await self._topic(self._source, deadline)

    async def _archive(self, source: ArchiveSource) -> None:
        files = await asyncio.to_thread(source.partition, self._verdict.partition, self._findings)
        self._verdict.erasures = files.index.erasures
        for run in runs_of(files.index.segments):
            decoder = PartitionDecoder(files.number, self._findings)
            for segment in run if not source.stopping.is_set() else ():
                frames = await asyncio.to_thread(frames_of, files, segment, self._findings)
                await self._decode(decoder, frames)
                if self._frames:
                    await self._frames.take_segment(frames, segment.rewritten)

    async def _topic(self, source: TopicSource, deadline: float) -> None:
        decoder = PartitionDecoder(self._verdict.partition, self._findings)
        async with source.reader(self._verdict.partition) as reader:
            position, end = await reader.bounds()
            while True:
                async for frames, _ in source.fetches(reader, position, end):
                    await self._decode(decoder, frames)
                waits = time.monotonic() < deadline and not source.stopping.is_set()
                if not (waits and self._input and await self._input.is_ahead()):
                    return
                await asyncio.sleep(0.2)
                position, (_, end) = end, await reader.bounds()

    async def _decode(self, decoder: PartitionDecoder, frames: list[Stored]) -> None:
        """Small frames are compared together, for as long as their offsets go on rising."""
        held: list[Batch] = []
        erased: list[int] = []
        size, last = 0, -1
        for frame in frames:
            parts = list(decoder.decode(frame))
            self._verdict.records += sum(int(part.chosen.sum()) for part in parts)
            batch = parts[-1].report.batch if parts else Batch.of([])
            offsets = [*batch.offsets[:1].tolist(), *batch.offsets[-1:].tolist(), *(frame.erased or ())]
            if not (self._input and offsets):
                continue
            if size > _HELD_BYTES or min(offsets) <= last:
                await self._input.take(Batch.join(held), erased)
                held, erased, size = [], [], 0
            held.append(batch)
            erased += frame.erased or ()
            size, last = size + batch.nbytes + 64 * len(batch), max(offsets)
        if self._input and held:
            await self._input.take(Batch.join(held), erased)
