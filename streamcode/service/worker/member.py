"""A member of the consumer group, which runs a task for each partition that it is assigned.

A partition that stays here through a rebalance goes on undisturbed, with its models. A task that meets an
error drops its `Partition` and opens another. All share the cluster's connections, and take turns at what
needs much memory.
"""

import asyncio
import logging

from aiokafka import errors

from streamcode.service import pipeline
from streamcode.service.events import Event, Observer, Status
from streamcode.service.kafka import log_format
from streamcode.service.kafka.failures import ACL_ERRORS, KAFKA_ERRORS, in_words
from streamcode.service.kafka.group import Member
from streamcode.service.kafka.topics import leaders, partition_count
from streamcode.service.live.options import LiveOptions
from streamcode.service.running import pause, unless_stopped
from streamcode.service.worker.partition import Partition, Surroundings
from streamcode.service.worker.settings import Settings
from streamcode.service.worker.topics import Outputs
from streamcode.service.worker.turns import Turns

log = logging.getLogger("streamcode")

RETRY_SECONDS = 1.5
STOP_SECONDS = 5
LEAVE_SECONDS = 2


async def check_topics(settings: Settings) -> None:
    async with settings.cluster.connect() as client:
        outputs = Outputs(client, settings)
        await outputs.prepare(await partition_count(client, settings.input))
        await outputs.refuse_weaker()


def warm_up(live: LiveOptions | None = None) -> None:
    """Compile every kernel that a worker with these `live` forecasts needs."""
    if live and live.enabled:
        from streamcode.service.live import engine

        engine.warm_up(live)
    pipeline.warm_up()
    log_format.warm_up()


class Worker:
    """Codes its share of one topic's partitions. Workers bound a process's memory by sharing `turns`."""

    _around: Surroundings
    _member: Member
    _outputs: Outputs

    def __init__(
        self,
        settings: Settings,
        observer: Observer,
        status: Status,
        stopping: asyncio.Event,
        turns: Turns | None = None,
    ) -> None:
        self._settings, self._observer, self._status = settings, observer, status
        self._told_to_stop, self._stopping = stopping, asyncio.Event()
        self._turns = turns or Turns()
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._problems: dict[object, str] = {}
        self._failure: BaseException | None = None

    async def run(self) -> None:
        """Work until `stopping` is set, or until an error that recovery cannot mend. Commit, and leave."""
        settings = self._settings
        self._note("group", "joining the consumer group", logging.INFO)
        async with settings.cluster.connect() as client:
            self._around = Surroundings(settings, client, self._turns, self._observer, self._status)
            self._outputs = Outputs(client, settings)
            self._member = Member(
                client, settings.group, settings.input, settings.session_timeout, self._take
            )
            chores = [asyncio.create_task(chore) for chore in (self._member.run(), self._watch())]
            for chore in chores:
                chore.add_done_callback(self._ended)
            try:
                await unless_stopped(self._told_to_stop.wait(), self._stopping)
                self._stopping.set()
                if self._tasks:
                    await asyncio.wait(self._tasks.values(), timeout=STOP_SECONDS)
            finally:
                tasks = [*chores, *self._tasks.values()]
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks, timeout=LEAVE_SECONDS)
                await asyncio.wait(
                    [leaving := asyncio.create_task(self._member.leave())], timeout=LEAVE_SECONDS
                )
                leaving.cancel()
        if self._failure:
            raise self._failure

    def _take(self, numbers: set[int]) -> None:
        for number in self._tasks.keys() - numbers:
            self._tasks.pop(number).cancel()  # its new owner codes again what was not committed
        for number in numbers - self._tasks.keys() if not self._stopping.is_set() else ():
            self._tasks[number] = asyncio.create_task(self._own(number))
            self._tasks[number].add_done_callback(self._ended)
        self._note("group", None)
        self._observer.happened(Event.REBALANCE)

    async def _watch(self) -> None:
        """Keep the client's view of both topics fresh, and tell when no broker answers."""
        while True:
            try:
                for topic in (self._settings.input, self._settings.output):
                    await leaders(self._around.client, topic)
                self._note("brokers", None)
            except ACL_ERRORS:
                raise
            except KAFKA_ERRORS as error:
                self._note("brokers", f"the brokers are out of reach: {in_words(error)}")
            await asyncio.sleep(1)

    async def _own(self, number: int) -> None:
        try:
            while not self._stopping.is_set():
                await self._work_until_error(number)
                await pause(RETRY_SECONDS, self._stopping)
                # A worker that was replaced must not fence its successor.
                await unless_stopped(self._member.confirm(), self._stopping)
        finally:
            self._note(number, None)
            self._status.lag.pop(number, None)
            self._status.waiting_since.pop(number, None)

    async def _work_until_error(self, number: int) -> None:
        try:
            partitions = len(await leaders(self._around.client, self._settings.input))
            if not partitions:
                raise errors.KafkaError(f"there is no topic {self._settings.input!r}")
            if number >= partitions:  # the topic was made anew, with fewer
                self._note(number, None)
                return
            partition = Partition(self._around, number)
            await partition.open(await self._outputs.prepare(partitions))
            self._note(number, None)
            await partition.run(self._stopping)
        except ACL_ERRORS:
            raise
        except KAFKA_ERRORS as error:
            self._note(number, f"partition {number} will be recovered after: {in_words(error)}")
        finally:
            self._observer.released(number)
            self._turns.residence.release((self._settings.input, number))

    def _note(self, subject: object, problem: str | None, level: int = logging.WARNING) -> None:
        if problem is None:
            self._problems.pop(subject, None)
        elif self._problems.get(subject) != problem:
            self._problems[subject] = problem
            log.log(level, "%s%s.", problem[0].upper(), problem[1:])
        self._status.problem = self._problems.get("brokers") or next(iter(self._problems.values()), None)

    def _ended(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._failure = self._failure or error
            self._stopping.set()
