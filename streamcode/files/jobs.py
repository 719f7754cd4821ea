"""Runs jobs on threads, but never holds a result back while a live input is silent."""

import os
from collections.abc import Callable, Iterator
from itertools import chain
from operator import call
from typing import TypeVar

from streamcode.codec.blocks import in_order

Result = TypeVar("Result")
_MOST_THREADS = 8  # each holds a block, and memory must not grow with the machine


def in_bursts(jobs: Iterator[Callable[[], Result] | None], threads: int | None) -> Iterator[Result]:
    """Yield the jobs' results in order. At a None, all are yielded before the next job is asked for."""
    threads = threads or min(os.cpu_count() or 1, _MOST_THREADS)
    for first in jobs:
        if first:
            yield from in_order(call, chain([first], iter(lambda: next(jobs, None), None)), threads)
