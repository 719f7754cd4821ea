"""Decodes whole inputs. They are independent blocks, which threads share and which can be read alone."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from streamcode.codec.channel.plan import Plan
from streamcode.codec.columns import Columns, allocate, concatenate, join, take
from streamcode.codec.decoder import as_bytes, decode_admitted, layout_of, require_same
from streamcode.codec.frames import End, Frame, parse
from streamcode.codec.layout import Layout, is_text
from streamcode.codec.payload import MAX_VALUES, PayloadCoder
from streamcode.codec.sequence import Admitted, Sequence
from streamcode.codec.versions import FormatVersion
from streamcode.codec.wire import Bytes
from streamcode.errors import DamagedError, OptionError, StreamError

BLOCK_VALUES = 1 << 21
Item = TypeVar("Item")
Result = TypeVar("Result")


class _Run(NamedTuple):
    """A keyframe and the frames that build on it."""

    said: tuple[Layout, Plan, FormatVersion]  # by the keyframe
    start: int  # its first row, counted from the start of the input
    frames: list[tuple[Frame, Admitted]]


def decompress(blob: Bytes, rows: slice | None = None, *, threads: int | None = None) -> Any:
    """Return what `compress` or an `Encoder` made into `blob`, in the form that it was given in.

    `rows` is a slice with no step, for which only its blocks are decoded. `threads` is all cores by default.
    """
    runs, total = _runs(as_bytes(blob))
    layout, start, stop, length = runs[-1].said[0], 0, total, total
    for run in runs[:-1]:
        require_same(run.said[0], layout)
    if rows is not None:
        start, stop = _bounds(rows, total)
        ends = [run.start for run in runs[1:]] + [total]
        runs = [run for run, end in zip(runs, ends, strict=True) if run.start < stop and start < end] or runs[
            :1
        ]
        length = sum(admitted.rows for run in runs for _, admitted in run.frames)
    first = runs[0].start
    out = None if any(map(is_text, layout.dtypes)) else allocate(layout, length)
    if len(runs) == 1 and threads is None:
        pieces = _decode(out, first, length, runs[0])
    else:
        pieces = list(chain.from_iterable(in_order(partial(_decode, out, first, length), runs, threads)))
    columns = concatenate(pieces) if out is None else out
    if stop - start < length:
        columns = concatenate([take(columns, max(start - first, 0), max(stop - first, start - first, 0))])
    return join(layout, columns)


def _decode(out: Columns | None, first: int, length: int, run: _Run) -> list[Columns]:
    """Decode a `run`, into any `out`, which has room for `length` rows from the `first` on."""
    coder, at, pieces = PayloadCoder(*run.said), run.start - first, []
    for frame, admitted in run.frames:
        room = out if out is None or admitted.rows == length else take(out, at, at + admitted.rows)
        at += admitted.rows
        pieces.append(decode_admitted(coder, frame, admitted, room))
    return pieces


def _bounds(rows: slice, total: int) -> tuple[int, int]:
    unstepped = isinstance(rows, slice) and rows.step in (None, 1)
    if not unstepped or not all(isinstance(end, int | np.integer | None) for end in (rows.start, rows.stop)):
        raise OptionError(f"rows must be a slice with no step, such as slice(1000, 2000), not {rows!r}")
    return rows.indices(total)[:2]


def _runs(data: memoryview) -> tuple[list[_Run], int]:
    """Check every frame's bytes and place before any room is made for rows."""
    runs: list[_Run] = []
    sequence, at, total = Sequence(), 0, 0
    while at < len(data):
        try:
            frame = parse(data, at)
        except StreamError as error:
            raise sequence.located(error) from None
        at += frame.size
        if isinstance(frame, End):
            sequence.end(frame)
            continue
        if frame.key and not frame.residue >> 16:
            sequence.require_continuation(frame.key)
        admitted = sequence.admit(frame)
        if admitted.gap:
            raise admitted.gap
        if frame.key:
            runs.append(_Run(layout_of(frame.key), total, []))
        if admitted.rows * runs[-1].said[0].channels > MAX_VALUES:
            raise DamagedError("a frame is damaged: it claims more values than a frame can hold")
        runs[-1].frames.append((frame, admitted))
        total += admitted.rows
    if not sequence.ended:
        raise sequence.cut()
    return runs, total


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None
) -> Iterator[Result]:
    """Map on threads, taking no more items ahead than keeps them busy."""
    threads, items = positive("threads", threads), iter(items)
    first = list(islice(items, 2))
    threads = 1 if len(first) < 2 else threads or os.cpu_count() or 1  # counting cores is a system call
    if threads == 1:
        yield from map(function, chain(first, items))
        return
    with ThreadPoolExecutor(threads) as pool:
        running = deque[Future[Result]]()
        for item in chain(first, items):
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def positive(name: str, value: int | None) -> int | None:
    """Check that the `value` of the option `name` is None or a count, and return it."""
    if value is not None and not (isinstance(value, int | np.integer) and value > 0):
        raise OptionError(f"{name} must be a whole number, 1 or more, not {value!r}")
    return value and int(value)
