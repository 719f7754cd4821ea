"""Follows an input partition, and notices every offset that it will not get to read.

Whenever the leader has changed, it checks by leader epochs that the log is still the one that it was reading.
"""

from dataclasses import dataclass

from aiokafka import errors

from streamcode.codec.records.batch import Batch
from streamcode.service.frame_tail import Origin
from streamcode.service.kafka.failures import TopicGoneError
from streamcode.service.kafka.reader import FETCH_BYTES, UNPACKED_BYTES, Fetched, PartitionReader

MIN_FETCH_BYTES = 512 * 1024  # worth waiting for, since a fetch costs as much as 500 records
_SMALLEST_FETCH = 16 * 1024


@dataclass
class LossError(Exception):
    """The offsets from the position up to `end`, which may be none, cannot be read.

    If the log is `broken`, no more of it can, and only recovery can say what comes next.
    """

    end: int
    cause: str
    broken: bool = False


@dataclass
class InputLog:
    """`position` is the next offset to read, and `end` the last stable offset when last seen."""

    reader: PartitionReader
    position: int
    origin: Origin
    end: int
    _checked_epoch: int | None = None
    _shrinkage: float = 1 / 8  # stored over unpacked bytes

    @property
    def behind(self) -> bool:
        return self.position < self.end

    async def read(self, wait: float, size: int = UNPACKED_BYTES) -> Batch:
        """The next records, about `size` bytes at most, if any come in `wait` seconds. Raises `LossError`."""
        try:
            fetched = await self._fetch(wait, size)
        except TopicGoneError:
            raise LossError(self.end, "the topic was deleted", broken=True) from None
        self.position, self.end = fetched.next_offset, fetched.end
        if fetched.epochs:
            self.origin = self.origin.after(fetched.epochs)
        if fetched.batch.nbytes:
            self._shrinkage = min(1.0, fetched.stored_bytes / fetched.batch.nbytes)
        return fetched.batch

    def skip(self, loss: LossError) -> None:
        self.position = loss.end
        if not loss.broken:  # the log has forgotten the epochs that were read, along with their records
            self.origin = self.origin.before(0)

    async def _fetch(self, wait: float, size: int) -> Fetched:
        most = max(_SMALLEST_FETCH, round(size * self._shrinkage))
        try:
            if self.behind:  # large fetches catch up with fewer round trips
                fetched = await self.reader.fetch(self.position, wait, 1, most)
            else:
                most = min(most, FETCH_BYTES)
                fetched = await self.reader.fetch(self.position, wait, min(most, MIN_FETCH_BYTES), most)
        except errors.OffsetOutOfRangeError:
            await self._check_log()
            start, _ = await self.reader.bounds()
            if start <= self.position:
                raise
            raise LossError(start, "the input no longer held them when they were to be coded") from None
        if self.reader.leader_epoch != self._checked_epoch:
            self._checked_epoch = self.reader.leader_epoch
            await self._check_log()
        return fetched

    async def _check_log(self) -> None:
        if await self.reader.common_end(self.origin.epochs, self.position) < self.position:
            raise LossError(self.end, "the log lost its tail", broken=True)
