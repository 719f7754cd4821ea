"""Runs jobs on threads, but never holds a result back while a live input is silent."""

import os
from collections.abc import Callable, Iterator
from itertools import chain
from operator import call
from typing import TypeVar

from streamcode.codec.blocks import in_order

Result = TypeVar("Result")
# Each thread holds a block and a model a channel, and memory must not grow with the machine.
_MOST_THREADS, _MOST_FOR_LONG_BLOCKS, _MOST_MODELS = 8, 3, 4096


def in_bursts(
    jobs: Iterator[Callable[[], Result] | None], threads: int | None, channels: int, long: bool = False
) -> Iterator[Result]:
    """Yield the jobs' results in order. At a None, all are yielded before the next job is asked for."""
    most = _MOST_FOR_LONG_BLOCKS if long else _MOST_THREADS
    threads = threads or min(os.cpu_count() or 1, most, _MOST_MODELS // (channels + 1) or 1)
    for first in jobs:
        if first:
            yield from in_order(call, chain([first], iter(lambda: next(jobs, None), None)), threads)
