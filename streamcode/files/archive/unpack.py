"""Decodes a compressed input on threads, in bounded memory: all of it, a range of rows, or what is intact."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from streamcode.codec import columns
from streamcode.codec.blocks import BLOCK_VALUES
from streamcode.codec.decoder import decode_admitted, layout_of, require_same, unpack_metadata
from streamcode.codec.encoder import compress
from streamcode.codec.frames import End, Key, Payload
from streamcode.codec.layout import Layout
from streamcode.codec.payload import PayloadCoder
from streamcode.errors import DataError, StreamError, TruncatedError
from streamcode.files.archive.jobs import in_bursts
from streamcode.files.archive.metadata import Metadata
from streamcode.files.archive.scanning import Intact, scan
from streamcode.files.source import Source

_MOST_PROBLEMS = 100
_RUN_BYTES, _RUN_FRAMES = 1 << 24, 4096  # the most of a block that waits to be decoded


class SampleDecoder:
    """Decodes the frames of one block of arrays or tables."""

    def __init__(self, key: Key) -> None:
        self._coder = PayloadCoder(*layout_of(key))
        self.channels = self._coder.layout.channels

    def decode(self, intact: Intact) -> columns.Columns:
        return decode_admitted(self._coder, intact.frame, intact.admitted)

    def shares(self, intact: Intact, rows: columns.Columns) -> dict[str, float]:
        """The columns' relative sizes in the frame just decoded."""
        sizes = self._coder.bytes_read().tolist()
        if not any(sizes):
            # A fast frame keeps no count, so it is shared out as its columns compress alone.
            alone = len(sizes) > 1 and len(intact.frame.payload) > 256
            sizes = [len(compress(column, "fast", threads=1)) if alone else 1 for column in rows]
        return dict(zip(self._coder.layout.names or map(str, range(self.channels)), sizes, strict=True))

    take = staticmethod(columns.take)

    def join(self, parts: list[columns.Columns]) -> Any:
        rows = parts[0] if len(parts) == 1 else columns.concatenate(parts)
        return columns.join(self._coder.layout, rows)


def decoder_for(key: Key) -> Any:
    """A `SampleDecoder` or a `LineDecoder`. The record codec is slow to import, so only text does so."""
    if key.kind == Payload.SAMPLES:
        return SampleDecoder(key)
    from streamcode.files.archive.lines import LineDecoder

    return LineDecoder(key)


class _Decoded(NamedTuple):
    rows: Any  # as they were given to the encoder, or lines of text as bytes; None if none were wanted
    span: range
    costs: Counter[str]  # bytes by column
    problem: StreamError | None


class _BlockJobs:
    """Gathers frames, and hands them over as jobs that must run in order."""

    def __init__(self, key: Key, wanted: range, counts_costs: bool) -> None:
        self._decoder, self._wanted, self._counts_costs = decoder_for(key), wanted, counts_costs
        self._run: list[Intact] = []
        self._bytes = self._values = 0
        self._failed = False

    @property
    def is_full(self) -> bool:
        return self._bytes > _RUN_BYTES or self._values > BLOCK_VALUES or len(self._run) > _RUN_FRAMES

    def add(self, intact: Intact) -> None:
        self._run.append(intact)
        self._bytes += intact.frame.size
        self._values += intact.admitted.rows * self._decoder.channels

    def job(self) -> Callable[[], _Decoded] | None:
        run, self._run, self._bytes, self._values = self._run, [], 0, 0
        return partial(self._decode, run) if run else None

    def last_job(self) -> Iterator[Callable[[], _Decoded] | None]:
        """Nothing builds on the last frames, so they are passed over if they lie before the wanted rows."""
        start = self._wanted.start
        if self._run and (start == 0 or self._run[-1].first + self._run[-1].admitted.rows > start):
            yield self.job()

    def _decode(self, run: list[Intact]) -> _Decoded:
        parts, costs, problem = [], Counter[str](), None
        start = stop = max(run[0].first, self._wanted.start)
        for intact in () if self._failed else run:
            try:
                rows = self._decoder.decode(intact)
            except StreamError as error:
                problem, self._failed = error, True
                break
            if self._counts_costs:
                shares = self._decoder.shares(intact, rows)
                unit = len(intact.frame.payload) / (sum(shares.values()) or 1)
                costs.update({name: share * unit for name, share in shares.items()})
            first, count = intact.first, intact.admitted.rows
            low, high = max(self._wanted.start - first, 0), min(self._wanted.stop - first, count)
            if low < high or count == low == 0:
                parts.append(rows if high - low == count else self._decoder.take(rows, low, high))
                stop = first + high
        return _Decoded(self._decoder.join(parts) if parts else None, range(start, stop), costs, problem)


class Unpacker:
    """Opening it reads up to the first intact keyframe. Iterating gives blocks of rows, at least one.

    Args:
        source: The compressed input.
        salvage: Go on past damage, listing it in `problems` and the lost rows in `gaps`, instead of raising.
        threads: How many decode; by default all cores, up to 8.
    """

    def __init__(self, source: Source, salvage: bool = False, threads: int | None = None) -> None:
        self.source, self.salvage, self._threads = source, salvage, threads
        self.wanted = range(1 << 62)
        self.counts_costs = False
        self.on_progress: Callable[[int], object] = lambda size: None
        self.problems: list[str] = []
        self.gaps: list[range] = []
        self.costs: Counter[str] = Counter()  # bytes by column
        self.rows = self.frames = self.keyframes = self.streams = 0
        self.tail, self._stream = b"", -1
        self._events = scan(source)
        self.opening = self._find_opening()
        assert self.opening.frame.key
        self.key = self.opening.frame.key
        self.metadata = unpack_metadata(self.key.metadata)
        self.notes = Metadata.of(self.metadata)
        self.layout: Layout | None = layout_of(self.key)[0] if self.key.kind == Payload.SAMPLES else None

    @property
    def format(self) -> str:
        """The format that it came from or, for what Python wrote, the nearest."""
        return self.notes.file.format or (
            "text" if not self.layout else "csv" if self.layout.names else "npy"
        )

    def opening_lines(self) -> bytes:
        """The text in the first frame, if the input starts there."""
        decoder = decoder_for(self.key)
        return b"" if self.opening.first else bytes(decoder.join([decoder.decode(self.opening)]))

    def __iter__(self) -> Iterator[Any]:
        given, due = False, self.wanted.start
        for decoded in in_bursts(self._jobs(), self._threads, self.layout.channels if self.layout else 1):
            if decoded.rows is not None:
                if decoded.span.start > due:
                    self.gaps.append(range(due, decoded.span.start))
                given, due, self.rows = True, decoded.span.stop, self.rows + len(decoded.span)
                self.costs.update(decoded.costs)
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

    def _jobs(self) -> Iterator[Callable[[], _Decoded] | None]:
        """Give a job for each block. One that is long or still arriving takes several, one after another."""
        block = _BlockJobs(self.key, self.wanted, self.counts_costs)
        for event in chain([self.opening], self._events):
            if isinstance(event, Intact):
                if event.frame.key:
                    yield from block.last_job()
                    self._check_compatible(event.frame.key)
                    block = _BlockJobs(event.frame.key, self.wanted, self.counts_costs)
                elif block.is_full:
                    yield from (block.job(), None)
                block.add(event)
                self.frames += 1
                self.on_progress(event.frame.size)
                if event.first + event.admitted.rows >= self.wanted.stop:
                    break
                continue
            yield from (block.job(), None)
            if isinstance(event, End):
                closing = unpack_metadata(event.metadata)
                self.metadata, self.tail, self._stream = (
                    self.metadata | closing,
                    Metadata.of(closing).tail,
                    -1,
                )
            elif event:
                self._note(event)
        yield from block.last_job()

    def _check_compatible(self, key: Key) -> None:
        if (key.kind == Payload.SAMPLES) != (self.layout is not None):
            raise DataError("it holds both text and samples, which no one file can")
        if self.layout:
            require_same(self.layout, layout_of(key)[0])
        if key.stream != self._stream:
            notes = Metadata.of(unpack_metadata(key.metadata))
            if (notes.rate, notes.file.encoding) != (self.notes.rate, self.notes.file.encoding):
                raise DataError("it holds recordings of different rates or encodings, which no one file can")
            self.streams, self._stream = self.streams + 1, key.stream
        self.keyframes += 1
