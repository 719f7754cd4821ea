"""The Kafka side of one partition's live forecasts: its state, others' forecasts, and what it writes.

State is restored from a compacted topic and the frames. Its changes, our forecasts, the scores and notices
to other partitions are written in the transaction that holds the frames, so all of them happen exactly once.
"""

import asyncio
import contextlib
import logging
import math
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from aiokafka.errors import ConcurrentTransactions, OffsetOutOfRangeError, TopicAuthorizationFailedError

from streamcode.codec.records.batch import Record
from streamcode.service.events import Commit
from streamcode.service.kafka.client import Client
from streamcode.service.kafka.failures import TopicGoneError, retrying
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.topics import Config, leaders, topic_config
from streamcode.service.kafka.writer import Writer
from streamcode.service.live import journal
from streamcode.service.live.engine import Live
from streamcode.service.live.journal import Retention, Written
from streamcode.service.live.messages import Offered, Outgoing
from streamcode.service.live.samples import Samples
from streamcode.service.live.state import Notice, Step
from streamcode.service.pipeline import timestamp_now
from streamcode.service.sizes import MARKER_BYTES
from streamcode.service.worker.live_replay import replay
from streamcode.service.worker.settings import Settings

log = logging.getLogger("streamcode")

_MOST_BYTES = 32 << 20  # of the forecast topic in one step
_RECOUNT_SECONDS = 10  # how soon a new partition of the forecast topic is noticed
_IDLE_SECONDS = 10  # without samples, after which a partition goes by the others' clocks
_SHORTEST_RETENTION = 3 * 86_400  # seconds. From a topic that keeps less, forecasts are copied
_NOTICE = b"notice/"  # starts the key of a record that one partition leaves in another's state
_NOTICE_ITEMS = 256  # in a record, which keeps it small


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
            self.live.state.anchor.forecast_topic = self.reader.topic_id or b""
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
class _Inbox:
    """The notices in a partition of the state topic. The step that takes them deletes them."""

    reader: PartitionReader
    position: int
    unread: dict[bytes, bytes]

    async def fetch(self) -> None:
        fetched = await self.reader.fetch(self.position)
        self.position = fetched.next_offset
        self.unread |= _notices({record.key or b"": record.value for record in fetched.batch.records()})


@dataclass
class LiveTopics:
    """Like its partition, it is dropped after any error and opened again from what the topics hold."""

    _client: Client
    _settings: Settings
    _number: int
    _partitions: int
    _live: Live
    _inbox: _Inbox
    _inputs: list[_ForecastInput] = field(default_factory=list)
    _counted: float = -float("inf")
    _sampled: float = field(default_factory=time.monotonic)  # when samples last came
    _concurred: bool = False  # the last step was an idle one
    _step: Step | None = None
    _read: list[bytes] = field(default_factory=list)  # the keys of the notices that it took

    @classmethod
    async def open(
        cls, client: Client, settings: Settings, number: int, partitions: int, largest: int
    ) -> "LiveTopics":
        """Call it once the partition's former owner has been fenced, so that the state is final."""
        reader = PartitionReader(client, settings.state_topic, number)
        saved: dict[bytes, bytes | None] = {}
        start, end = await retrying(partial(_settled_bounds, reader, await reader.high_watermark()))
        async for batch in reader.read(start, end):
            saved |= {record.key or b"": record.value for record in batch.records()}
        live = await asyncio.to_thread(Live, settings.live, number, partitions, saved, largest)
        frames, source = PartitionReader(client, settings.output, number), settings.live.forecast_input
        first, last = await frames.bounds()
        await replay(live, frames, first, last)
        live.resume(last, frames.topic_id or b"", (await client.describe(source)).id if source else b"")
        live.journal.retention = await _retention(client, settings)
        return cls(client, settings, number, partitions, live, _Inbox(reader, end, _notices(saved)))

    async def has_news(self) -> bool:
        """Whether there is anything to take in or to save, which is worth a commit even without samples."""
        live = self._live
        # The first commit shows the totals that were recovered.
        if self._step is None or live.journal.expiring(live.state):
            return True
        inputs = await self._current_inputs()
        await asyncio.gather(self._fetch_notices(), *(each.fetch() for each in inputs if not each.ahead))
        undecided = bool(live.state.ballots) and self._idle and not self._concurred
        return undecided or bool(self._inbox.unread) or any(each.ahead for each in inputs)

    async def step(self, commit: Commit, behind: bool) -> None:
        """Take in the commit's samples. While the input is `behind`, later forecasts stay in their topic."""
        coded, inputs = commit.coded, await self._current_inputs()
        until = float("inf")
        if behind:
            until = int(coded.batch.timestamps.max()) if coded else -until
        if coded or behind:
            self._sampled = time.monotonic()
        taken = await asyncio.gather(*(each.take(until, _MOST_BYTES // len(inputs)) for each in inputs))
        forecasts = [record for records in taken for record in records]
        await self._fetch_notices()
        unread, self._inbox.unread, self._concurred = self._inbox.unread, {}, self._idle
        self._read, notices = list(unread), [journal.unpack(each, Notice) for each in unread.values()]
        self._step = await asyncio.to_thread(
            lambda: self._live.step(coded and Samples.of_report(coded), forecasts, notices, self._concurred)
        )
        commit.report = self._step.tally

    async def write(self, writer: Writer, commit: Commit) -> None:
        """Call it inside the transaction that commits the step's samples, after their frames."""
        step, settings = self._step, self._settings
        assert step is not None
        if settings.live.forecast_output and step.forecasts:
            await writer.write(settings.live.forecast_output, None, _records(step.forecasts))
        if step.scores:
            await writer.write(settings.live.score_topic, None, _records(step.scores))
        end = writer.end_of(settings.output, self._number) if commit.frames else step.state.anchor.end
        written = Written(end - commit.frames, end, commit.frame_bytes, commit.keyframes > 0)
        saved = await asyncio.to_thread(self._live.save, step, written)
        notices = [(_NOTICE + os.urandom(8), journal.pack(part)) for part in _in_parts(step.notice)]
        for number in range(self._partitions):
            own = saved + [(key, None) for key in self._read] if number == self._number else notices
            if own:
                stored = await writer.write(settings.state_topic, number, _records(own))
                commit.state_bytes += stored + MARKER_BYTES

    @property
    def _idle(self) -> bool:
        return time.monotonic() - self._sampled >= _IDLE_SECONDS

    async def _fetch_notices(self) -> None:
        if self._partitions > 1 and self._settings.live.forecast_input:
            await self._inbox.fetch()

    async def _current_inputs(self) -> list[_ForecastInput]:
        topic = self._settings.live.forecast_input
        if topic and time.monotonic() - self._counted > _RECOUNT_SECONDS:
            for number in range(len(self._inputs), len(await leaders(self._client, topic))):
                reader = PartitionReader(self._client, topic, number)
                self._inputs.append(_ForecastInput(reader, self._live, self._live.positions.get(number, 0)))
            self._counted = time.monotonic()
        return self._inputs


async def _settled_bounds(reader: PartitionReader, watermark: int) -> tuple[int, int]:
    """Another partition's open transaction would hide whatever was committed after its notice."""
    start, end = await reader.bounds()
    if end < watermark:
        raise ConcurrentTransactions(f"another producer has a transaction open in {reader}")
    return start, end


async def _retention(client: Client, settings: Settings) -> Retention:
    """A snapshot comes when half of a retention has passed, which leaves time for an outage."""

    def limit(config: Config, name: str) -> float:
        return int(config[name]) if int(config[name]) >= 0 else math.inf

    frames, kept = await topic_config(client, settings.output), 0.0
    if source := settings.live.forecast_input:
        with contextlib.suppress(TopicAuthorizationFailedError):
            config = await topic_config(client, source)
            if config["cleanup.policy"] == "delete" and limit(config, "retention.bytes") == math.inf:
                kept = limit(config, "retention.ms") / 1000
    if kept < _SHORTEST_RETENTION:
        kept = 0.0
    seconds = min(limit(frames, "retention.ms") / 1000, kept or math.inf)
    return Retention(seconds / 2, limit(frames, "retention.bytes") / 2, kept / 8)


def _notices(records: dict[bytes, bytes | None]) -> dict[bytes, bytes]:
    return {key: value for key, value in records.items() if value and key.startswith(_NOTICE)}


def _in_parts(notice: Notice) -> Iterator[Notice]:
    for at in range(0, len(notice.given_up), _NOTICE_ITEMS):
        yield Notice(notice.sender, given_up=notice.given_up[at : at + _NOTICE_ITEMS])
    for at in range(0, len(notice.claimed), _NOTICE_ITEMS):
        yield Notice(notice.sender, claimed=notice.claimed[at : at + _NOTICE_ITEMS])


def _records(messages: Sequence[Outgoing]) -> list[Record]:
    now = timestamp_now()
    return [Record(key, value, now) for key, value in messages]
