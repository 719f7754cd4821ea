"""What the long-running commands share: stopping on a signal, and serving metrics and the page."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

from streamcode.service.events import Status

if TYPE_CHECKING:
    from streamcode.service.metrics import Monitor

Result = TypeVar("Result")
log = logging.getLogger("streamcode")


def stop_on_signals() -> asyncio.Event:
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        try:
            loop.add_signal_handler(number, stopping.set)
        except NotImplementedError:  # on Windows
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
    return stopping


async def pause(seconds: float, stopping: asyncio.Event) -> None:
    """Sleep, but no longer than until `stopping` is set."""
    with suppress(TimeoutError):
        await asyncio.wait_for(stopping.wait(), max(seconds, 1e-6))


async def unless_stopped(work: Awaitable[Result], stopping: asyncio.Event) -> Result | None:
    """The result of `work`, or None as soon as `stopping` is set."""
    task, stopped = asyncio.ensure_future(work), asyncio.create_task(stopping.wait())
    try:
        await asyncio.wait([task, stopped], return_when=asyncio.FIRST_COMPLETED)
        return None if stopping.is_set() else task.result()
    finally:
        task.cancel()
        stopped.cancel()


@asynccontextmanager
async def monitored(
    status: Status, http: tuple[str, int], warm_up: Callable[[], object]
) -> AsyncIterator[tuple["Monitor", asyncio.Event]]:
    """Serve the pages, compile, and give the monitor with an event that a signal sets."""
    from streamcode.service.metrics import Monitor
    from streamcode.service.web import serving

    monitor = Monitor(status)
    status.problem = "compiling kernels"
    async with serving(monitor, *http) as url:
        log.info("The page is at %s, with /metrics and /healthz.", url)
        # Compiling cannot be interrupted, and nothing is at stake yet.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        await asyncio.to_thread(warm_up)
        await asyncio.to_thread(monitor.warm_up)
        status.problem = None
        yield monitor, stop_on_signals()
