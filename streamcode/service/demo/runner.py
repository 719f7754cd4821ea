"""The pipeline with no broker: each feed is a partition, and every frame is decoded and checked."""

import asyncio
import math
import time
from dataclasses import dataclass
from itertools import islice

from streamcode.codec.records.batch import Batch
from streamcode.errors import DamagedError
from streamcode.service import pipeline
from streamcode.service.archive.decoding import PartitionDecoder
from streamcode.service.archive.findings import Findings
from streamcode.service.demo.feeds import Feed
from streamcode.service.events import Commit, Status
from streamcode.service.live import engine
from streamcode.service.live.options import LiveOptions
from streamcode.service.live.rivals import LiveWithRivals
from streamcode.service.live.samples import Samples
from streamcode.service.pipeline import Pipeline, PipelineOptions
from streamcode.service.running import monitored, pause


@dataclass
class FeedTotals:
    """The totals of one feed, in bytes as a broker would store them."""

    name: str
    records: int = 0
    samples: int = 0
    input_bytes: int = 0
    zstd_bytes: int = 0
    frame_bytes: int = 0


class _Player:
    def __init__(self, feed: Feed, options: PipelineOptions, number: int) -> None:
        self.totals, self._feed = FeedTotals(feed.name), feed
        self.ended = False
        self._pipeline = Pipeline(options, "demo", number, sampling=1)
        self._decoder = PartitionDecoder(number, Findings("demo"))
        self._live = LiveWithRivals(LiveOptions(criterion=options.records.criterion))

    def step(self, began: float, seconds: float) -> Commit:
        """Code what the feed has sent in the `seconds` since the demo `began`."""
        totals, rate = self.totals, self._feed.rate
        due = min(math.ceil(seconds * rate) - totals.records, pipeline.FULL_RECORDS)
        records = [
            record._replace(timestamp=round(1000 * (began + offset / rate)), offset=offset)
            for offset, record in enumerate(islice(self._feed.records, due), totals.records)
        ]
        self.ended = len(records) < due
        self._pipeline.add(Batch.of(records))
        frames, commit = self._pipeline.flush()
        restored = [part.batch for frame in frames for part in self._decoder.decode(frame)]
        if [record for batch in restored for record in batch.records()] != records:
            raise DamagedError(f"{totals.name} did not come back exactly, from record {totals.records} on")
        if commit.coded is not None:
            commit.report = self._live.step(Samples.of_report(commit.coded)).tally
        commit.add_to(totals)
        return commit


def _warm_up() -> None:
    pipeline.warm_up()
    engine.warm_up(LiveOptions())


async def run_demo(
    feeds: list[Feed], title: str, options: PipelineOptions, http: tuple[str, int], duration: float | None
) -> list[FeedTotals]:
    """Play `feeds` for `duration` seconds or until a signal, with a page called `title` at `http`."""
    status = Status(title, lag=dict.fromkeys(range(len(feeds)), 0))
    async with monitored(status, http, _warm_up) as (monitor, stopping):
        players = [_Player(feed, options, number) for number, feed in enumerate(feeds)]
        began, start, seconds, end = time.time(), time.monotonic(), 0.0, duration or math.inf
        while seconds < end and not stopping.is_set():
            oldest = start + seconds
            await pause(start + min(seconds + options.flush_interval, end) - time.monotonic(), stopping)
            seconds = min(time.monotonic() - start, end)
            for player in (each for each in players if not each.ended):
                commit = await asyncio.to_thread(player.step, began, seconds)
                commit.latency = time.monotonic() - oldest
                monitor.committed(commit)
                if player.ended:
                    status.ended.add(commit.partition)
    return [player.totals for player in players]
