"""Bounds a process's memory: its partitions take turns at holding much of it.

A turn includes waiting for brokers, so a topic that they keep waiting could take every turn from the others.
A turn that lasts long is therefore replaced by a spare one, and no topic holds more than a few.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from streamcode.service.worker.residence import Residence

TURNS = 3
CODING = 2  # of them at once. Each may take 100 MB while it codes, and a fraction of that while it waits
SPARES = 12
LONG_SECONDS = 2.0


class Turns:
    """One for a process. `coding` is for the work itself, which never waits for a broker.

    `residence` bounds what partitions hold between their turns.
    """

    def __init__(self, residence: Residence | None = None) -> None:
        self.residence = residence or Residence()
        self.coding = asyncio.Semaphore(CODING)
        self._shared, self._spares = asyncio.Semaphore(TURNS), SPARES
        self._own = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(TURNS))

    def wanted(self, topic: str) -> bool:
        """Whether another partition of this topic would have to wait for a turn."""
        return self._shared.locked() or self._own[topic].locked()

    @asynccontextmanager
    async def take(self, topic: str) -> AsyncIterator[None]:
        loop, replaced = asyncio.get_running_loop(), False
        timer: asyncio.TimerHandle

        def replace() -> None:
            nonlocal replaced, timer
            if self._spares:
                self._spares, replaced = self._spares - 1, True
                self._shared.release()
            else:
                timer = loop.call_later(LONG_SECONDS, replace)

        async with self._own[topic]:
            await self._shared.acquire()
            timer = loop.call_later(LONG_SECONDS, replace)
            try:
                yield
            finally:
                timer.cancel()
                if replaced:
                    self._spares += 1
                else:
                    self._shared.release()
