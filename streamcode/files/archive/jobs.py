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
    jobs: Iterator[Callable[[], Result] | None],
    threads: int | None,
    channels: int,
    is_long: Callable[[], bool] = bool,
) -> Iterator[Result]:
    """Yield the jobs' results in order. At a None, all are yielded before the next job is asked for."""
    usual = min(os.cpu_count() or 1, _MOST_THREADS, _MOST_MODELS // (channels + 1) or 1)
    for first in jobs:
        if first:  # a pipe may show only after a pause that its blocks are long
            count = threads or (min(usual, _MOST_FOR_LONG_BLOCKS) if is_long() else usual)
            yield from in_order(call, chain([first], iter(lambda: next(jobs, None), None)), count)
