"""Runs asyncio work on a thread of its own, for callers that have no event loop or must not block theirs."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, Generic, TypeVar

from streamcode.service.kafka.cluster import Cluster

Result = TypeVar("Result")


def run(cluster: Cluster | None, work: Coroutine[Any, Any, Result]) -> Result:
    """Run `work` on this thread. Only work with a `cluster` needs the brokers."""
    return cluster.run(work) if cluster else asyncio.run(work)


class Background(Generic[Result]):
    """Starts `work`, which takes an event that tells it to stop. Its outcome comes in `done`."""

    def __init__(
        self, cluster: Cluster | None, work: Callable[[asyncio.Event], Coroutine[Any, Any, Result]]
    ) -> None:
        self.done: Future[Result] = Future()
        self.done.set_running_or_notify_cancel()
        self._stopping, self._stopped = asyncio.Event(), False
        self.loop: asyncio.AbstractEventLoop | None = None

        async def started() -> Result:
            self.loop = asyncio.get_running_loop()
            if self._stopped:
                self._stopping.set()
            return await work(self._stopping)

        def main() -> None:
            try:
                self.done.set_result(run(cluster, started()))
            except BaseException as error:
                self.done.set_exception(error)

        threading.Thread(target=main, name="streamcode", daemon=True).start()

    def call(self, function: Callable[[], object]) -> None:
        """Call a `function` on the loop, if that still runs."""
        with suppress(RuntimeError):
            if self.loop:
                self.loop.call_soon_threadsafe(function)

    def stop(self) -> None:
        self._stopped = True
        self.call(self._stopping.set)

    def result(self) -> Result:
        """Wait for the outcome. Ctrl-C stops the work."""
        try:
            return self.done.result()
        finally:
            self.stop()
            wait([self.done])
