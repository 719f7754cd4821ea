"""Gathers the fetches that wait for records into a few long polls for each broker.

A long poll occupies its connection, so one for each partition would need as many connections. Here a poll
takes along every partition that is waiting when it starts, and ends when the first of them is due.
"""

import asyncio
import time
from dataclasses import dataclass, field

from streamcode.service.kafka.client import LANE_CONNECTIONS, REQUEST_SECONDS, Client
from streamcode.service.kafka.protocol import Fetch, Place, Slice

_POLL_BYTES = 8 << 20


@dataclass(eq=False)
class _Waiter:
    place: Place
    due: float
    min_bytes: int
    answer: "asyncio.Future[Slice | None]"


@dataclass
class _Polls:
    client: Client
    node: int
    waiting: list[_Waiter] = field(default_factory=list)
    running: set["asyncio.Task[None]"] = field(default_factory=set)
    starting: bool = False

    def start(self) -> None:
        if self.waiting and not self.starting and len(self.running) < LANE_CONNECTIONS:
            self.starting = True
            self.running.add(task := asyncio.create_task(self._poll()))
            task.add_done_callback(self._ended)

    def stop(self) -> None:
        for task in self.running:
            task.cancel()

    def _ended(self, task: "asyncio.Task[None]") -> None:
        self.running.discard(task)
        if not task.cancelled():
            self.start()

    async def _poll(self) -> None:
        # A request names a partition once, so a second reader of it takes the next poll.
        taken = set({(each.place.topic, each.place.partition): each for each in self.waiting[::-1]}.values())
        self.waiting, self.starting = [each for each in self.waiting if each not in taken], False
        self.start()
        if not taken:
            return
        wait = min(each.due for each in taken) - time.monotonic()
        min_bytes = min(each.min_bytes for each in taken)
        request = Fetch([each.place for each in taken], wait, min_bytes, _POLL_BYTES)
        try:
            answers = request.answers(
                await self.client.send(self.node, request, "poll", wait + REQUEST_SECONDS)
            )
        except Exception as error:
            for each in taken:
                if not each.answer.done():
                    each.answer.set_exception(error)
            return
        for each, answer in zip(taken, answers, strict=True):
            if not each.answer.done():
                each.answer.set_result(answer)


async def fetch(client: Client, node: int, place: Place, wait: float, min_bytes: int) -> Slice | None:
    """Read from `place`, waiting at most `wait` seconds for `min_bytes`. None means that it was throttled."""
    if wait > 0:
        polls = client.polls.get(node) or client.polls.setdefault(node, _Polls(client, node))
        waiter = _Waiter(place, time.monotonic() + wait, min_bytes, asyncio.Future())
        polls.waiting.append(waiter)
        polls.start()
        try:
            await asyncio.wait([waiter.answer], timeout=wait)
            if waiter not in polls.waiting:
                return await waiter.answer
        finally:
            waiter.answer.cancel()
            if waiter in polls.waiting:
                polls.waiting.remove(waiter)
    request = Fetch([place], 0, 1, place.max_bytes)
    return request.answers(await client.send(node, request, "read"))[0]
