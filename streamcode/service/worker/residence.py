"""Holds the models of all a process's partitions to one budget of memory.

Past the budget, partitions are parked between commits, which changes no frame. Those that commit least often
go first, and of equals the one that has just committed, as it is the last to be needed again. If even parked
models would not fit, the largest start afresh with fewer or smaller channels, towards a max-min fair share.
"""

import asyncio
import logging
import math
import time
from dataclasses import dataclass

from streamcode.errors import OptionError
from streamcode.service.pipeline import Pipeline
from streamcode.service.worker.allocator import trim_heap

log = logging.getLogger("streamcode")

MODEL_MEGABYTES = 200
SINGLE_MEGABYTES = 1000  # holds seven partitions with every channel. Parking busy ones can triple their CPU
_PARKED_SHARE = 0.95  # of the budget. The rest lets the busiest partitions stay as they are
_STEP = 0.75  # a limit leaves room for others to grow, since each new one costs a keyframe
_LEAST_STEP = 0.9
_TRIM_SECONDS = 0.25
_PARKED = "some are parked between commits, which takes CPU"
_CUT_DOWN = "the largest are cut down. No record is lost, but frames take more bytes"


@dataclass
class _Resident:
    pipeline: Pipeline
    committed: float = -math.inf
    rest: float = math.inf  # between its last two commits
    allowance: float = math.inf  # for its channels, when parked


def fair_level(sizes: list[int], total: float) -> float:
    """The most that each may keep, for all `sizes` to come within `total`."""
    for place, size in enumerate(sorted(sizes)):
        if size > (level := total / (len(sizes) - place)):
            return level
        total -= size
    return math.inf


class Residence:
    """One for a process, whose partitions' channels and sparse tables it keeps within `megabytes`.

    The default is higher for a process that serves a `single` topic.
    """

    def __init__(self, megabytes: int | None = None, single: bool = False) -> None:
        if megabytes is None:
            megabytes = SINGLE_MEGABYTES if single else MODEL_MEGABYTES
        if megabytes < 1:
            raise OptionError("--model-memory is a number of megabytes above 0")
        self._megabytes, self._budget = megabytes, megabytes * 1e6
        self._residents: dict[object, _Resident] = {}
        self._settling, self._told = asyncio.Lock(), set[str]()
        self._trimmed = -math.inf

    @property
    def crowded(self) -> bool:
        """Whether any partition has had to be parked."""
        return any(each.pipeline.footprint.parked for each in self._residents.values())

    def admit(self, partition: object, pipeline: Pipeline) -> None:
        self._residents[partition] = _Resident(pipeline)

    def release(self, partition: object) -> None:
        self._residents.pop(partition, None)

    async def settle(self, partition: object) -> None:
        """Come back within the budget, after this partition has coded records."""
        if not (own := self._residents.get(partition)):
            return
        now = time.monotonic()
        own.committed, own.rest = now, now - own.committed
        async with self._settling:
            await self._limit(own)
            awake = [each for each in self._residents.values() if not each.pipeline.footprint.parked]
            awake.sort(key=lambda each: (2 if each is own else 1) * max(each.rest, now - each.committed))
            while awake and self._held() > self._budget:
                self._tell(logging.INFO, _PARKED)
                await asyncio.to_thread(awake.pop().pipeline.park)
                if now - self._trimmed >= _TRIM_SECONDS:
                    self._trimmed = now
                    await asyncio.to_thread(trim_heap)

    def _tell(self, level: int, outcome: str) -> None:
        if outcome not in self._told:
            self._told.add(outcome)
            log.log(level, "The models outgrow --model-memory (%d MB), so %s.", self._megabytes, outcome)

    def _held(self) -> int:
        return sum(each.pipeline.footprint.held for each in self._residents.values())

    async def _limit(self, own: _Resident) -> None:
        """Cut down the largest while there is no room. If there is some, let `own` have a share of it."""
        total = _PARKED_SHARE * self._budget
        while True:
            residents = list(self._residents.values())
            sizes = [each.pipeline.footprint.least for each in residents]
            if sum(sizes) <= total:
                break
            self._tell(logging.WARNING, _CUT_DOWN)
            largest = residents[sizes.index(max(sizes))]
            share = max(total / len(sizes), _STEP * fair_level(sizes, total))
            allowance = min(share, _LEAST_STEP * min(max(sizes), largest.allowance))
            if not await asyncio.to_thread(largest.pipeline.limit, int(allowance), True):
                return  # it is coding, and settles when it has committed
            largest.allowance = allowance
        if own.allowance < math.inf:
            limited = sum(each.allowance < math.inf for each in residents)
            offer = own.pipeline.footprint.least + (total - sum(sizes)) / max(limited, 1)
            if _STEP * offer > own.allowance:
                own.allowance = _STEP * offer
                await asyncio.to_thread(own.pipeline.limit, int(own.allowance), False)
