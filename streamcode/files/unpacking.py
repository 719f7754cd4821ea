"""Decodes a compressed input on threads, in bounded memory: all of it, a range of rows, or what is intact."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamcode.codec import columns
from streamcode.codec.blocks import BLOCK_VALUES
from streamcode.codec.decoder import decode_admitted, layout_of, require_same, unpack_metadata
from streamcode.codec.frames import End, Key, Payload
from streamcode.codec.layout import Layout
from streamcode.codec.payload import PayloadCoder
from streamcode.errors import DataError, StreamError, TruncatedError
from streamcode.files.jobs import in_bursts
from streamcode.files.origin import Notes
from streamcode.files.scanning import Intact, scan
from streamcode.files.source import Source

_RUN_BYTES, _RUN_FRAMES = 1 << 24, 4096
_MOST_PROBLEMS = 100
Costs = NDArray[np.float64]  # bytes a column


class BlockDecoder(Protocol):
    """Decodes a keyframe and the frames that build on it."""

    def decode(self, intact: Intact) -> Any: ...
    def costs(self, intact: Intact, rows: Any) -> Costs: ...
    def take(self, rows: Any, start: int, stop: int) -> Any: ...
    def join(self, pieces: list[Any]) -> Any: ...


class _SampleDecoder:
    def __init__(self, key: Key) -> None:
        self._coder = PayloadCoder(*layout_of(key))

    def decode(self, intact: Intact) -> columns.Columns:
        return decode_admitted(self._coder, intact.frame, intact.admitted)

    def costs(self, intact: Intact, rows: columns.Columns) -> Costs:
        costs: Costs = self._coder.bytes_read().astype(float)
        size = len(intact.frame.payload)
        if len(costs) > 1 and size > 256 and not costs.any():
            # A fast frame keeps no count, so it is shared out as its columns compress alone.
            from streamcode.codec.blocks import compress

            costs = np.array([len(compress(column[: 1 << 16], "fast")) for column in rows], float)
        return costs * (size / float(costs.sum())) if costs.any() else costs + size / max(1, len(costs))

    take = staticmethod(columns.take)

    def join(self, pieces: list[columns.Columns]) -> Any:
        return columns.join(
            self._coder.layout, pieces[0] if len(pieces) == 1 else columns.concatenate(pieces)
        )


def block_decoder(key: Key) -> BlockDecoder:
    if key.kind == Payload.SAMPLES:
        return _SampleDecoder(key)
    from streamcode.files.lines import LineDecoder

    return LineDecoder(key)


class Decoded(NamedTuple):
    rows: Any  # as they were given to the encoder, or lines of text as bytes
    spans: range
    costs: list[Costs]
    problem: StreamError | None


class Reader:
    """Opening it reads up to the first intact keyframe. Iterating gives blocks of rows, at least one."""

    def __init__(self, source: Source, salvage: bool = False, threads: int | None = None) -> None:
        self.source, self.salvage, self._threads = source, salvage, threads
        self.wanted = range(1 << 62)
        self.counts_costs = False
        self.on_progress: Callable[[int], object] = lambda size: None
        self.problems: list[str] = []
        self.gaps: list[range] = []
        self.costs = np.zeros(0)
        self.rows = self.frames = self.keyframes = self.streams = 0
        self.tail, self._due, self._stream = b"", 0, -1
        self._events = scan(source)
        self.opening = self._find_opening()
        assert self.opening.frame.key
        self.key = self.opening.frame.key
        self.metadata = unpack_metadata(self.key.metadata)
        self.notes = Notes.of(self.metadata)
        self.layout: Layout | None = layout_of(self.key)[0] if self.key.kind == Payload.SAMPLES else None

    def __iter__(self) -> Iterator[Any]:
        given = False
        for decoded in in_bursts(self._jobs(), self._threads):
            if decoded.spans.start > max(self._due, self.wanted.start):
                self.gaps.append(range(max(self._due, self.wanted.start), decoded.spans.start))
            self._due, self.rows = max(self._due, decoded.spans.stop), self.rows + len(decoded.spans)
            for costs in decoded.costs:
                length = max(len(costs), len(self.costs))
                self.costs = np.pad(self.costs, (0, length - len(self.costs))) + np.pad(
                    costs, (0, length - len(costs))
                )
            if decoded.rows is not None:
                given = True
                yield decoded.rows
            if decoded.problem:
                self._note(decoded.problem)
        if not given:
            raise DataError("none of those rows is in it" if self.wanted.start else "nothing in it is intact")

    def _find_opening(self) -> Intact:
        for event in self._events:
            if isinstance(event, Intact):
                return event
            if isinstance(event, StreamError):
                self._note(event)
        raise DataError("it holds no intact keyframe: it is not streamcode data, or is damaged throughout")

    def _note(self, problem: StreamError) -> None:
        if not (self.salvage or (self.source.interrupted and isinstance(problem, TruncatedError))):
            raise type(problem)(f"{problem}; decompress --salvage recovers what is intact")
        if len(self.problems) < _MOST_PROBLEMS and str(problem) not in self.problems[-1:]:
            self.problems.append(str(problem))

    def _jobs(self) -> Iterator[Callable[[], Decoded] | None]:
        """Gather frames into runs. A run that does not end its block is finished before the next starts."""
        run: list[Intact] = []
        decoder: list[BlockDecoder] = []  # emptied if a frame fails, since the rest build on it
        size = values = 0
        for event in chain([self.opening], self._events):
            frame = event.frame if isinstance(event, Intact) else None
            past = isinstance(event, Intact) and event.first >= self.wanted.stop
            closes = past or isinstance(event, End) or bool(frame and frame.key)
            if run and (
                closes or not frame or size > _RUN_BYTES or values > BLOCK_VALUES or len(run) > _RUN_FRAMES
            ):
                if not closes or run[-1].first + run[-1].admitted.rows >= self.wanted.start:
                    yield partial(self._decode, decoder, run)
                if not closes:
                    yield None
                run, size, values = [], 0, 0
            if past:
                return
            if isinstance(event, Intact):
                if event.frame.key:
                    self._meet(event.frame.key)
                    decoder = [block_decoder(event.frame.key)]
                run.append(event)
                size += event.frame.size
                values += event.admitted.rows * (self.layout.channels if self.layout else 1)
                self.frames += 1
                self.on_progress(event.frame.size)
                if event.first + event.admitted.rows >= self.wanted.stop:
                    break
            elif isinstance(event, End):
                self.metadata |= unpack_metadata(event.metadata)
                self.tail, self._stream = Notes.of(unpack_metadata(event.metadata)).tail, -1
            else:
                yield None
                if event:
                    self._note(event)
        if run:
            yield partial(self._decode, decoder, run)

    def _meet(self, key: Key) -> None:
        if (key.kind == Payload.SAMPLES) != (self.layout is not None):
            raise DataError("it holds both text and samples, which no one file can")
        if self.layout:
            require_same(self.layout, layout_of(key)[0])
        if key.stream != self._stream:
            notes = Notes.of(unpack_metadata(key.metadata))
            if (notes.rate, notes.file.encoding) != (self.notes.rate, self.notes.file.encoding):
                raise DataError("it holds recordings of different rates or encodings, which no one file can")
            self.streams, self._stream = self.streams + 1, key.stream
        self.keyframes += 1

    def _decode(self, holder: list[BlockDecoder], run: list[Intact]) -> Decoded:
        pieces, costs, problem = [], [], None
        start = stop = max(run[0].first, self.wanted.start)
        decoder = holder[0] if holder else None
        for intact in run if decoder else ():
            assert decoder
            try:
                rows = decoder.decode(intact)
            except StreamError as error:
                problem = error
                holder.clear()
                break
            if self.counts_costs:
                costs.append(decoder.costs(intact, rows))
            first, count = intact.first, intact.admitted.rows
            low, high = max(self.wanted.start - first, 0), min(self.wanted.stop - first, count)
            if low < high or count == low == 0:
                pieces.append(rows if high - low == count else decoder.take(rows, low, high))
                stop = first + high
        return Decoded(
            decoder.join(pieces) if decoder and pieces else None, range(start, stop), costs, problem
        )
