"""Runs a worker for each topic of a subscription, and starts again, with backoff, any that fails.

The workers share the process's connections, kernels and turns, and nothing else: each has its own consumer
group and transactional ids, so a topic can move between processes that serve different sets of topics.
"""

import asyncio
import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from streamcode.errors import KafkaError, OptionError, StreamcodeError
from streamcode.service import logs
from streamcode.service.events import Status
from streamcode.service.kafka.client import Client
from streamcode.service.kafka.failures import KAFKA_ERRORS, in_words
from streamcode.service.kafka.topics import leaders
from streamcode.service.running import monitored, pause, unless_stopped
from streamcode.service.worker.allocator import avoid_huge_pages
from streamcode.service.worker.member import Worker, check_topics, warm_up
from streamcode.service.worker.residence import Residence
from streamcode.service.worker.settings import Settings
from streamcode.service.worker.subscription import Subscription
from streamcode.service.worker.turns import Turns

if TYPE_CHECKING:
    from streamcode.service.metrics import Monitor

log = logging.getLogger("streamcode")

LISTING_SECONDS = 5.0
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 2.0, 60.0
_FORESEEN = (StreamcodeError, *KAFKA_ERRORS)


class Supervisor:
    """Serves `subscription` until `stopping` is set. `status` is for problems that are no one topic's."""

    def __init__(
        self,
        subscription: Subscription,
        monitor: "Monitor",
        status: Status,
        stopping: asyncio.Event,
        residence: Residence | None = None,
    ) -> None:
        self._subscription, self._monitor = subscription, monitor
        self._status, self._stopping = status, stopping
        self._turns = Turns(residence)
        self._served: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._failures: dict[str, Exception] = {}
        self._missing: set[str] = set()  # matched once, and absent from the last listing
        self._passed_over: set[str] = set()
        self._hopeless: Exception | None = None

    async def run(self) -> None:
        """Raises a topic's error only when every topic has failed, and no pattern can bring another."""
        async with self._subscription.every[0].cluster.connect() as client:
            try:
                for settings in self._subscription.listed.values():
                    self._start(settings)
                if self._subscription.patterns:
                    await unless_stopped(self._follow_patterns(client), self._stopping)
                await self._stopping.wait()
            finally:
                for _, ending in self._served.values():
                    ending.set()
                await asyncio.gather(*(task for task, _ in self._served.values()))
        if self._hopeless:
            raise self._hopeless

    def _start(self, settings: Settings) -> None:
        ending = asyncio.Event()
        self._served[settings.input] = asyncio.create_task(self._keep_serving(settings, ending)), ending

    async def _keep_serving(self, settings: Settings, ending: asyncio.Event) -> None:
        name, delay = settings.input, FIRST_RETRY_SECONDS
        logs.topic.set(name)
        observer = self._monitor.topic(name, settings.title)
        observer.status.problem = "starting"
        while not ending.is_set():
            began = time.monotonic()
            try:
                await unless_stopped(check_topics(settings), ending)
                if not ending.is_set():
                    self._failures.pop(name, None)
                    await Worker(settings, observer, observer.status, ending, self._turns).run()
            except Exception as error:
                self._failures[name] = error
                if not self._subscription.patterns and len(self._failures) == len(self._served):
                    self._hopeless = error
                    self._stopping.set()
                    return
                if time.monotonic() - began > LAST_RETRY_SECONDS:
                    delay = FIRST_RETRY_SECONDS
                observer.status.problem = problem = _in_words(error)
                trace = not isinstance(error, _FORESEEN)
                log.error("Not served: %s. The next try is in %.0f s.", problem, delay, exc_info=trace)
                await pause(delay, ending)
                delay = min(2 * delay, LAST_RETRY_SECONDS)
        observer.status.problem = None

    async def _follow_patterns(self, client: Client) -> None:
        first = True
        while True:
            try:
                names = set(await client.list_topics())
                self._take_up(names)
                await self._let_go(client, names)
                if first and not self._served:
                    log.warning("No topic matches %s yet.", self._subscription)
                first, self._status.problem = False, None
            except KAFKA_ERRORS as error:
                if not self._status.problem:
                    log.warning("New topics cannot be listed: %s.", in_words(error))
                self._status.problem = f"new topics cannot be listed: {in_words(error)}"
            await asyncio.sleep(LISTING_SECONDS)

    def _take_up(self, names: set[str]) -> None:
        for name in sorted(names - self._served.keys() - self._passed_over):
            if not (settings := self._subscription.matching(name)):
                continue
            try:
                if not self._subscription.is_output(name):
                    self._start(settings.of(name))
                    continue
                if not any(name.startswith(f"{each}.") for each in self._served):
                    log.info("Topic %s is named like an output, so only --input would serve it.", name)
            except OptionError as error:
                self._monitor.topic(name).status.problem = str(error)
                log.error("Topic %s is not served: %s.", name, error)
            self._passed_over.add(name)

    async def _let_go(self, client: Client, names: set[str]) -> None:
        """Stop serving matched topics that were deleted, once all of theirs is in the frames or in a gap."""
        missing = self._served.keys() - names - self._subscription.listed.keys()
        twice, self._missing = missing & self._missing, missing
        for name in twice:
            with suppress(*KAFKA_ERRORS):  # as when an ACL hides it, which its worker reports
                if not any(self._monitor.topic(name).status.lag.values()) and not await leaders(client, name):
                    task, ending = self._served[name]
                    ending.set()
                    await asyncio.wait([task])
                    del self._served[name]
                    log.info("Topic %s has been deleted. Its frames stay.", name)


def _in_words(error: Exception) -> str:
    if isinstance(error, StreamcodeError):
        return str(error)
    return in_words(error) if isinstance(error, KAFKA_ERRORS) else f"{type(error).__name__}: {error}"


async def _refuse_hopeless(subscription: Subscription) -> None:
    """Raise the first topic's error if none can be served, without waiting for kernels to compile."""
    failures = []
    for settings in subscription.listed.values():
        try:
            return await check_topics(settings)
        except _FORESEEN as error:
            failures.append(error)
    if len(failures) == 1:
        raise failures[0]
    raise KafkaError(f"none of the {len(failures)} topics can be served; for one, {_in_words(failures[0])}")


async def serve(subscription: Subscription, http: tuple[str, int], residence: Residence) -> None:
    """Run the workers and the pages until a signal comes. Kernels are compiled before a group is joined."""

    def compile_kernels() -> None:
        for live in {each.live for each in subscription.every}:
            warm_up(live)

    avoid_huge_pages()
    if not subscription.patterns:
        await _refuse_hopeless(subscription)
    status = Status(str(subscription))
    async with monitored(status, http, compile_kernels) as (monitor, stopping):
        await Supervisor(subscription, monitor, status, stopping, residence).run()
