"""Decodes a compressed input on threads, in bounded memory: all of it, a range of rows, or what is intact."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from streamcode.codec.decoder import layout_of, require_same, unpack_metadata
from streamcode.codec.frames import End, Key, Payload
from streamcode.codec.layout import Layout
from streamcode.errors import DataError, StreamError, TruncatedError
from streamcode.files.archive.decoding import Block, Decoded
from streamcode.files.archive.jobs import in_bursts
from streamcode.files.archive.origin import Notes
from streamcode.files.archive.scanning import Intact, scan
from streamcode.files.source import Source

_MOST_PROBLEMS = 100


class Reader:
    """Opening it reads up to the first intact keyframe. Iterating gives blocks of rows, at least one."""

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
        self.notes = Notes.of(self.metadata)
        self.layout: Layout | None = layout_of(self.key)[0] if self.key.kind == Payload.SAMPLES else None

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

    def _jobs(self) -> Iterator[Callable[[], Decoded] | None]:
        """Give a job for each block. One that is long or still arriving takes several, one after another."""
        block = Block(self.key, self.wanted, self.counts_costs)
        for event in chain([self.opening], self._events):
            if isinstance(event, Intact):
                if event.frame.key:
                    yield from block.last_job()
                    self._meet(event.frame.key)
                    block = Block(event.frame.key, self.wanted, self.counts_costs)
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
                self.metadata, self.tail, self._stream = self.metadata | closing, Notes.of(closing).tail, -1
            elif event:
                self._note(event)
        yield from block.last_job()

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
