"""A member of the consumer group, which runs a task for each partition that it is assigned.

The group's consumer only heartbeats and takes assignments: its partitions are paused. Each task has
connections of its own, so a partition that stays here through a rebalance goes on undisturbed, with its
models. A task that meets an error drops its `Partition` and opens another.
"""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import AsyncExitStack

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors
from aiokafka.coordinator.assignors.range import RangePartitionAssignor

from streamcode.service import pipeline
from streamcode.service.events import Event, Observer, Status
from streamcode.service.kafka.cluster import ACL_ERRORS, KAFKA_ERRORS, PROBE_SECONDS, Client, in_words
from streamcode.service.kafka.log_format import unpack
from streamcode.service.kafka.topics import leaders, partition_count
from streamcode.service.live.options import LiveOptions
from streamcode.service.running import monitored, pause
from streamcode.service.worker.partition import Partition
from streamcode.service.worker.settings import Settings
from streamcode.service.worker.topics import prepare_topics

log = logging.getLogger("streamcode")

HEARTBEAT_SECONDS = 0.5
# Longer than a heartbeat, so that a worker that was fenced learns that it has been replaced.
RETRY_SECONDS = 1.5
STOP_SECONDS = 5
LEAVE_SECONDS = 2
_FATAL = (*ACL_ERRORS, errors.InvalidSessionTimeoutError, errors.InconsistentGroupProtocolError)


async def check_topics(settings: Settings) -> None:
    async with settings.cluster.connect() as client:
        await prepare_topics(client, settings, await partition_count(client, settings.input))


def warm_up(live: LiveOptions | None = None) -> None:
    """Compile every kernel that a worker with these `live` forecasts needs."""
    if live and live.enabled:
        from streamcode.service.live import engine

        engine.warm_up(live)
    pipeline.warm_up()
    unpack(b"", 0)


class Worker(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, settings: Settings, observer: Observer, status: Status, stopping: asyncio.Event
    ) -> None:
        self._settings, self._observer, self._status, self._stopping = settings, observer, status, stopping
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._problems: dict[object, str] = {}
        self._settled = asyncio.Event()  # clear during a rebalance
        self._failure: BaseException | None = None
        self._consumer = AIOKafkaConsumer(
            **settings.cluster.client_options(),
            group_id=settings.group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            partition_assignment_strategy=[RangePartitionAssignor],
            session_timeout_ms=round(settings.session_timeout * 1000),
            heartbeat_interval_ms=round(HEARTBEAT_SECONDS * 1000),
            metadata_max_age_ms=10_000,  # how soon a new partition is noticed
        )

    async def run(self) -> None:
        """Work until `stopping` is set, then commit and leave."""
        self._note("group", "joining the consumer group")
        membership = asyncio.create_task(self._belong())
        membership.add_done_callback(self._ended)
        try:
            await self._stopping.wait()
            if self._tasks:
                await asyncio.wait(self._tasks.values(), timeout=STOP_SECONDS)
        finally:
            tasks = [membership, *self._tasks.values()]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=LEAVE_SECONDS)
            await asyncio.wait([asyncio.create_task(self._consumer.stop())], timeout=LEAVE_SECONDS)
        if self._failure:
            raise self._failure

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self._settled.clear()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        """Only starts and stops tasks: aiokafka sends no heartbeat meanwhile, and swallows errors."""
        self._consumer.pause(*assigned)
        numbers = {partition.partition for partition in assigned}
        for number in self._tasks.keys() - numbers:
            self._tasks.pop(number).cancel()  # its new owner codes again what was not committed
        for number in numbers - self._tasks.keys() if not self._stopping.is_set() else ():
            self._tasks[number] = asyncio.create_task(self._own(number))
            self._tasks[number].add_done_callback(self._ended)
        self._settled.set()
        self._note("group", None)
        self._observer.happened(Event.REBALANCE)

    async def _belong(self) -> None:
        self._consumer.subscribe([self._settings.input], listener=self)
        async with self._settings.cluster.connect() as client:
            await self._consumer.start()
            await asyncio.gather(self._poll(), self._watch(client))

    async def _poll(self) -> None:
        """Errors of the group surface here. A member that stopped polling would be expelled."""
        while True:
            try:
                await self._consumer.getmany(timeout_ms=10_000)
            except _FATAL:
                raise
            except KAFKA_ERRORS as error:
                log.warning("Consumer group: %s.", in_words(error))
                await asyncio.sleep(RETRY_SECONDS)

    async def _watch(self, client: Client) -> None:
        while True:
            try:
                async with asyncio.timeout(PROBE_SECONDS):
                    await leaders(client, self._settings.input)
                self._note("brokers", None)
            except KAFKA_ERRORS as error:
                self._note("brokers", f"the brokers are out of reach: {in_words(error)}")
            await asyncio.sleep(1)

    async def _own(self, number: int) -> None:
        try:
            while not self._stopping.is_set():
                await self._settled.wait()
                await self._work_until_error(number)
                await pause(RETRY_SECONDS, self._stopping)
        finally:
            self._note(number, None)
            self._status.lag.pop(number, None)

    async def _work_until_error(self, number: int) -> None:
        try:
            async with AsyncExitStack() as stack:
                partition = Partition(self._settings, number, self._observer, self._status)
                await partition.open(stack)
                self._note(number, None)
                await partition.run(self._stopping)
        except _FATAL:
            raise
        except KAFKA_ERRORS as error:
            self._note(number, f"partition {number} will be recovered after: {in_words(error)}")
        finally:
            self._observer.released(number)

    def _note(self, subject: object, problem: str | None) -> None:
        if problem is None:
            self._problems.pop(subject, None)
        elif self._problems.get(subject) != problem:
            self._problems[subject] = problem
            log.warning("%s%s.", problem[0].upper(), problem[1:])
        self._status.problem = self._problems.get("brokers") or next(iter(self._problems.values()), None)

    def _ended(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._failure = self._failure or error
            self._stopping.set()


async def serve(settings: Settings, http: tuple[str, int]) -> None:
    """Run a worker and its pages until a signal comes. Kernels are compiled before it joins the group."""
    await check_topics(settings)
    status = Status(f"{settings.input} -> {settings.output}")
    async with monitored(status, http, lambda: warm_up(settings.live)) as (monitor, stopping):
        await Worker(settings, monitor, status, stopping).run()
