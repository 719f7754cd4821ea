"""Whole inputs, as independent blocks that threads share and that can be decoded on their own."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from streamcode.codec.columns import Columns, allocate, concatenate, join, split, take
from streamcode.codec.decoder import as_bytes, decode_admitted, layout_of, require_same
from streamcode.codec.encoder import Encoder, positive
from streamcode.codec.frames import End, Frame, FrameWriter, Key, Payload, digest, parse
from streamcode.codec.layout import is_text
from streamcode.codec.payload import MAX_VALUES, PayloadCoder
from streamcode.codec.search.plans import MaxError
from streamcode.codec.sequence import Admitted, Sequence
from streamcode.codec.wire import Bytes
from streamcode.errors import DamagedError, OptionError, StreamError

BLOCK_VALUES = 1 << 21
_BLOCK_TEXT_BYTES = 1 << 26
Item = TypeVar("Item")
Result = TypeVar("Result")


def compress(
    data: Any,
    level: str = "default",
    criterion: str = "information",
    max_error: MaxError = None,
    *,
    threads: int | None = None,
    metadata: Mapping[str, Any] | None = None,
    width: str = "errors",
    hill: str = "learnt",
    dictionaries: int | None = None,
) -> bytes:
    """Compress a 1-D array, a 2-D array (rows x channels), a mapping of names to columns, or a data frame.

    `level` is "fast", "default" or "max", and `criterion` "information" or "squared-error". With
    `max_error`, one bound or a mapping from columns to bounds, no number comes back further off than that.
    The bytes do not depend on `threads`, which is all cores by default. `hill="gaussian"`, `width="values"`
    and `dictionaries` (widths to the octave) select the theory's own coder.
    """
    layout, columns, rows = split(data)
    widths = sum(column.itemsize for column in columns if column.dtype.kind in "US")
    values = BLOCK_VALUES // (2 if level == "fast" else 1)  # its passes gain from staying in the cache
    blocks = max(-(-rows * max(layout.channels, 1) // values), -(-rows * widths // _BLOCK_TEXT_BYTES), 1)
    edges = [rows * index // blocks for index in range(blocks + 1)]
    glimpse = b"".join(column[:: rows // 64 + 1].tobytes() for column in columns if not is_text(column.dtype))
    stream = (digest(glimpse) + rows) & 0xFFFFFFFF

    def code(span: tuple[int, int]) -> bytes:
        options: dict[str, Any] = {"width": width, "hill": hill, "dictionaries": dictionaries}
        options |= {"metadata": metadata, "stream": stream, "row": span[0]}
        # Where the extra stages of "max" cost more to learn than they save, the default's bytes stand.
        encoders = [
            Encoder(tried, criterion, max_error, **options)
            for tried in [level] + ["default"] * (level == "max")
        ]
        return min(
            (encoder.block(layout, take(columns, *span), span[1] - span[0]) for encoder in encoders), key=len
        )

    return b"".join(
        [*in_order(code, pairwise(edges), threads), FrameWriter(Payload.SAMPLES, stream, rows).end()]
    )


class _Run(NamedTuple):
    """A keyframe and the frames that build on it."""

    key: Key
    start: int  # its first row, counted from the start of the input
    frames: list[tuple[Frame, Admitted]]


def decompress(blob: Bytes, rows: slice | None = None, *, threads: int | None = None) -> Any:
    """Return what was compressed, or only a slice of its `rows`, for which only their blocks are decoded."""
    runs, total = _runs(as_bytes(blob))
    rows = slice(None) if rows is None else rows
    if (
        not isinstance(rows, slice)
        or rows.step not in (None, 1)
        or not all(map(_is_index, (rows.start, rows.stop)))
    ):
        raise OptionError(f"rows must be a slice with no step, such as slice(1000, 2000), not {rows!r}")
    start, stop, _ = rows.indices(total)
    layout = layout_of(runs[-1].key)[0]
    for run in runs:
        require_same(layout_of(run.key)[0], layout)
    ends = [run.start for run in runs[1:]] + [total]
    runs = [run for run, end in zip(runs, ends, strict=True) if run.start < stop and start < end] or runs[:1]
    first = runs[0].start
    length = sum(admitted.rows for run in runs for _, admitted in run.frames)
    out = None if any(map(is_text, layout.dtypes)) else allocate(layout, length)

    def decode(run: _Run) -> list[Columns]:
        coder, at, pieces = PayloadCoder(*layout_of(run.key)), run.start - first, list[Columns]()
        for frame, admitted in run.frames:
            room = None if out is None else take(out, at, at := at + admitted.rows)
            pieces.append(decode_admitted(coder, frame, admitted, room))
        return pieces

    pieces = list(chain.from_iterable(in_order(decode, runs, threads)))
    columns = concatenate(pieces) if out is None else out
    if stop - start < length:
        columns = concatenate([take(columns, max(start - first, 0), max(stop - first, start - first, 0))])
    return join(layout, columns)


def _is_index(end: object) -> bool:
    return end is None or isinstance(end, int | np.integer)


def _runs(data: memoryview) -> tuple[list[_Run], int]:
    """Check every frame's bytes and place before any room is made for rows."""
    sequence, runs, at, total = Sequence(), list[_Run](), 0, 0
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
            runs.append(_Run(frame.key, total, []))
        if admitted.rows * layout_of(runs[-1].key)[0].channels > MAX_VALUES:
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
    threads, items = positive("threads", threads) or os.cpu_count() or 1, iter(items)
    first = list(islice(items, 2))
    if threads == 1 or len(first) < 2:
        yield from map(function, chain(first, items))
        return
    with ThreadPoolExecutor(threads) as pool:
        running = deque[Future[Result]]()
        for item in chain(first, items):
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
