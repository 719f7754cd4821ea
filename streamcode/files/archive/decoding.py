"""Decodes one block of a compressed input: a keyframe and the frames that build on it."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol

from streamcode.codec import columns
from streamcode.codec.blocks import BLOCK_VALUES, compress
from streamcode.codec.decoder import decode_admitted, layout_of
from streamcode.codec.frames import Key, Payload
from streamcode.codec.payload import PayloadCoder
from streamcode.errors import StreamError
from streamcode.files.archive.scanning import Intact

_RUN_BYTES, _RUN_FRAMES = 1 << 24, 4096


class FrameDecoder(Protocol):
    channels: int

    def decode(self, intact: Intact) -> Any: ...
    def shares(self, intact: Intact, rows: Any) -> dict[str, float]: ...  # of the last frame, by column
    def take(self, rows: Any, start: int, stop: int) -> Any: ...
    def join(self, pieces: list[Any]) -> Any: ...


class _SampleDecoder:
    def __init__(self, key: Key) -> None:
        self._coder = PayloadCoder(*layout_of(key))
        self.channels = self._coder.layout.channels

    def decode(self, intact: Intact) -> columns.Columns:
        return decode_admitted(self._coder, intact.frame, intact.admitted)

    def shares(self, intact: Intact, rows: columns.Columns) -> dict[str, float]:
        sizes = self._coder.bytes_read().tolist()
        if not any(sizes):
            # A fast frame keeps no count, so it is shared out as its columns compress alone.
            alone = len(sizes) > 1 and len(intact.frame.payload) > 256
            sizes = [len(compress(column, "fast", threads=1)) if alone else 1 for column in rows]
        return dict(zip(self._coder.layout.names or map(str, range(self.channels)), sizes, strict=True))

    def take(self, rows: columns.Columns, start: int, stop: int) -> columns.Columns:
        return columns.take(rows, start, stop)

    def join(self, pieces: list[columns.Columns]) -> Any:
        return columns.join(
            self._coder.layout, pieces[0] if len(pieces) == 1 else columns.concatenate(pieces)
        )


def decoder_for(key: Key) -> FrameDecoder:
    if key.kind == Payload.SAMPLES:
        return _SampleDecoder(key)
    from streamcode.files.archive.lines import line_decoder

    return line_decoder(key)


class Decoded(NamedTuple):
    rows: Any  # as they were given to the encoder, or lines of text as bytes; None if none were wanted
    span: range
    costs: Counter[str]  # bytes by column
    problem: StreamError | None


class Block:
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

    def job(self) -> Callable[[], Decoded] | None:
        run, self._run, self._bytes, self._values = self._run, [], 0, 0
        return partial(self._decode, run) if run else None

    def last_job(self) -> Iterator[Callable[[], Decoded] | None]:
        """Nothing builds on the last frames, so they are passed over if they lie before the wanted rows."""
        start = self._wanted.start
        if self._run and (start == 0 or self._run[-1].first + self._run[-1].admitted.rows > start):
            yield self.job()

    def _decode(self, run: list[Intact]) -> Decoded:
        pieces, costs, problem = [], Counter[str](), None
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
                pieces.append(rows if high - low == count else self._decoder.take(rows, low, high))
                stop = first + high
        return Decoded(self._decoder.join(pieces) if pieces else None, range(start, stop), costs, problem)
