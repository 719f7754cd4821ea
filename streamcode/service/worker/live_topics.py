"""The Kafka side of one partition's live forecasts: its state, others' forecasts, and what it writes.

State is restored from a compacted changelog topic, as in Kafka Streams. Its changes, our forecasts and the
scores are written in the transaction that holds the frames, so all of them happen exactly once.
"""

import asyncio
import logging
import time
from dataclasses import dataclass, field, replace

from aiokafka.errors import OffsetOutOfRangeError

from streamcode.codec.records.batch import Record
from streamcode.service.events import Commit
from streamcode.service.kafka.client import Client
from streamcode.service.kafka.failures import TopicGoneError
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import leaders
from streamcode.service.kafka.writer import Writer
from streamcode.service.live.engine import Live
from streamcode.service.live.messages import Offered, Outgoing
from streamcode.service.live.samples import Samples
from streamcode.service.live.state import Step
from streamcode.service.pipeline import timestamp_now
from streamcode.service.sizes import MARKER_BYTES
from streamcode.service.worker.settings import Settings

log = logging.getLogger("streamcode")

_MOST_BYTES = 32 << 20  # of the forecast topic in one step
_RECOUNT_SECONDS = 10  # how soon a new partition of the forecast topic is noticed


@dataclass
class _ForecastInput:
    """One partition of the forecast topic, and the records fetched from it that no step has had."""

    reader: PartitionReader
    live: Live
    position: int
    ahead: list[Offered] = field(default_factory=list)

    async def fetch(self) -> int:
        """Fetch until there are records or the partition ends, and give their size."""
        while True:
            try:
                fetched = await self.reader.fetch(self.position)
            except TopicGoneError:  # others' forecasts must never hold up the frames
                self._rewind()
                self.reader, self.position = replace(self.reader, topic_id=None), 0
                if self.reader.partition not in await leaders(self.reader.client, self.reader.topic):
                    raise
                continue
            except OffsetOutOfRangeError:
                start, _ = await self.reader.bounds()
                if start <= self.position:
                    self._rewind()
                elif self.position:
                    lost = self.reader, self.position, start - 1
                    log.error("GAP: %s lost forecasts %d to %d before they were read.", *lost)
                self.position = start
                continue
            stalled, self.position = fetched.next_offset == self.position, fetched.next_offset
            number = self.reader.partition
            self.ahead += [
                Offered(each.value, each.timestamp, number, each.offset) for each in fetched.batch.records()
            ]
            if len(fetched.batch) or stalled or self.position >= fetched.end:
                return fetched.batch.nbytes

    def _rewind(self) -> None:
        log.warning("%s has been deleted and made anew; reading it from its start.", self.reader)
        self.live.rewind(self.reader.partition)

    async def take(self, until: float, most_bytes: int) -> list[Offered]:
        """The records up to the last one stamped `until` or earlier, as far as they have been fetched."""
        while not (self.ahead and self.ahead[-1].timestamp > until) and most_bytes > 0:
            count = len(self.ahead)
            most_bytes -= await self.fetch()
            if len(self.ahead) == count:
                break
        count = max((place for place, each in enumerate(self.ahead, 1) if each.timestamp <= until), default=0)
        taken, self.ahead = self.ahead[:count], self.ahead[count:]
        return taken


@dataclass
class LiveTopics:
    """Like its partition, it is dropped after any error and opened again from what the topics hold."""

    _client: Client
    _settings: Settings
    _number: int
    _live: Live
    _inputs: list[_ForecastInput] = field(default_factory=list)
    _counted: float = -float("inf")
    _step: Step | None = None

    @classmethod
    async def open(
        cls, client: Client, settings: Settings, number: int, partitions: int, largest: int
    ) -> "LiveTopics":
        """Call it once the partition's former owner has been fenced, so that the state is final."""
        reader = PartitionReader(client, settings.state_topic, number)
        saved: dict[bytes, bytes | None] = {}
        async for batch in reader.read(*await reader.bounds()):
            saved |= {record.key or b"": record.value for record in batch.records()}
        live = await asyncio.to_thread(Live, settings.live, number, partitions, saved, largest)
        return cls(client, settings, number, live)

    async def has_news(self) -> bool:
        """Whether there are forecasts to take in, which is worth a commit even without samples."""
        if self._step is None:  # the first commit shows the totals that were recovered
            return True
        inputs = await self._current_inputs()
        await asyncio.gather(*(each.fetch() for each in inputs if not each.ahead))
        return any(each.ahead for each in inputs)

    async def step(self, commit: Commit, behind: bool) -> None:
        """Take in the commit's samples. While the input is `behind`, later forecasts stay in their topic."""
        coded, inputs = commit.coded, await self._current_inputs()
        until = float("inf")
        if behind:
            until = int(coded.batch.timestamps.max()) if coded else -until
        taken = await asyncio.gather(*(each.take(until, _MOST_BYTES // len(inputs)) for each in inputs))
        forecasts = [record for records in taken for record in records]
        self._step = await asyncio.to_thread(
            lambda: self._live.step(coded and Samples.of_report(coded), forecasts)
        )
        commit.report = self._step.tally

    async def write(self, writer: Writer, commit: Commit) -> None:
        """Call it inside the transaction that commits the step's samples."""
        step = self._step
        assert step is not None
        if self._settings.live.forecast_output and step.forecasts:
            await writer.write(self._settings.live.forecast_output, None, _records(step.forecasts))
        if step.scores:
            await writer.write(self._settings.live.score_topic, None, _records(step.scores))
        stored = await writer.write(self._settings.state_topic, self._number, _records(step.saved))
        commit.state_bytes = stored + MARKER_BYTES

    async def _current_inputs(self) -> list[_ForecastInput]:
        topic = self._settings.live.forecast_input
        if topic and time.monotonic() - self._counted > _RECOUNT_SECONDS:
            for number in range(len(self._inputs), len(await leaders(self._client, topic))):
                reader = PartitionReader(self._client, topic, number)
                self._inputs.append(_ForecastInput(reader, self._live, self._live.positions.get(number, 0)))
            self._counted = time.monotonic()
        return self._inputs


def _records(messages: list[Outgoing]) -> list[Record]:
    now = timestamp_now()
    return [Record(key, value, now) for key, value in messages]
