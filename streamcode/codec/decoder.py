"""Turns frames, or a stream of their bytes, back into rows."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from streamcode.codec.channel.plan import Plan
from streamcode.codec.columns import Array, Columns, concatenate, join
from streamcode.codec.frames import End, Frame, Key, Payload, parse
from streamcode.codec.layout import Layout, read_layout
from streamcode.codec.payload import PayloadCoder
from streamcode.codec.sequence import Admitted, Sequence
from streamcode.codec.splitter import Splitter
from streamcode.codec.versions import FormatVersion
from streamcode.codec.wire import Bytes
from streamcode.errors import DamagedError, DataError, SequenceError, StreamError


class Decoder:
    """Decodes what an `Encoder` wrote, from any keyframe on.

    Damage, loss and reordering raise a `StreamError` that names the missing rows. The decoder stays
    usable, and takes up again at the next keyframe. With `on_error`, `feed` and `close` pass their
    errors to that function instead, and carry on.
    """

    def __init__(self, on_error: Callable[[StreamError], object] | None = None) -> None:
        self.metadata: dict[str, Any] = {}
        self._on_error = on_error
        self._sequence, self._splitter = Sequence(), Splitter()
        self._coder: PayloadCoder | None = None
        self._ready: list[Any] = []

    @property
    def row(self) -> int:
        """The number, in the whole stream, of the row after the last one decoded."""
        return self._sequence.row

    @property
    def gaps(self) -> list[range]:
        """The runs of rows that were lost, up to the latest 1,000."""
        return self._sequence.gaps

    @property
    def ended(self) -> bool:
        """Whether the end marker has come."""
        return self._sequence.ended

    def bytes_read(self) -> Array:
        """Each column's bytes in modelled frames, since this was last asked or the last keyframe."""
        return self._coder.bytes_read() if self._coder else np.zeros(0, np.int64)

    def decode(self, frame: Bytes | Frame | End) -> Any:
        """Return the rows of a frame, or of several end to end, in the form that they were given in."""
        pieces: list[Columns] = []
        try:
            if isinstance(frame, Frame | End):
                self._decode(frame, pieces)
            else:
                data, at = as_bytes(frame), 0
                while at < len(data) or not at:
                    parsed = self._parse(data, at)
                    self._decode(parsed, pieces)
                    at += parsed.size
        except StreamError as error:
            error.rows = self._join(pieces) if pieces else None
            raise
        return self._join(pieces or [self._nothing()])

    def feed(self, data: Bytes) -> list[Any]:
        """Take the next bytes of a stream, cut anywhere. Return the rows of each frame that they complete.

        An error loses no intact frame: the next call returns those decoded before it, and goes on.
        """
        self._splitter.feed(as_bytes(data))
        return self._drain(final=False)

    def close(self) -> list[Any]:
        """Say that the stream is over, which is an error unless its end marker came. Return any rows left."""
        self._ready = self._drain(final=True)
        if not self.ended and not self._sequence.reported:
            self._report(self._sequence.cut())
        return self._drain(final=True)

    def _drain(self, final: bool) -> list[Any]:
        while True:
            pieces: list[Columns] = []
            frame = problem = None
            try:
                if (frame := self._splitter.take(final)) is None:
                    break
                self._decode(frame, pieces)
            except StreamError as error:
                problem = error if frame else self._sequence.located(error)
                if frame and not pieces:
                    self._splitter.reject(isinstance(error, DamagedError) or not self._sequence.key)
            if pieces:
                self._ready.append(self._join(pieces))
            if problem:
                self._report(problem)
        ready, self._ready = self._ready, []
        return ready

    def _report(self, error: StreamError) -> None:
        if not self._on_error:
            raise error
        self._on_error(error)

    def _parse(self, data: memoryview, at: int) -> Frame | End:
        try:
            return parse(data, at)
        except StreamError as error:
            raise self._sequence.located(error) from None

    def _decode(self, frame: Frame | End, pieces: list[Columns]) -> None:
        if isinstance(frame, End):
            self._sequence.end(frame)
            self.metadata = self.metadata | unpack_metadata(frame.metadata)
            return
        admitted = self._sequence.admit(frame)
        try:
            if frame.key:
                self._begin(frame.key, mid_call=bool(pieces))
            assert self._coder
            pieces.append(decode_admitted(self._coder, frame, admitted))
        except StreamError:
            self._sequence.fail(admitted)
            raise
        if admitted.gap:
            raise admitted.gap

    def _begin(self, key: Key, mid_call: bool) -> None:
        layout, plan, version = said = layout_of(key)
        if self._coder and (self._coder.layout, self._coder.plan, self._coder.version) == said:
            self._coder.reset()
        else:
            if self._coder and mid_call:
                require_same(self._coder.layout, layout)
            self._coder = PayloadCoder(layout, plan, version)
        self.metadata = unpack_metadata(key.metadata)

    def _nothing(self) -> Columns:
        assert self._coder
        layout = self._coder.layout
        return [np.empty(0, dtype) for dtype in layout.dtypes[: layout.channels]]

    def _join(self, pieces: list[Columns]) -> Any:
        assert self._coder
        return join(self._coder.layout, pieces[0] if len(pieces) == 1 else concatenate(pieces))


def decode_admitted(
    coder: PayloadCoder, frame: Frame, admitted: Admitted, out: Columns | None = None
) -> Columns:
    """Decode a `frame` that a `Sequence` has `admitted`, into `out` if given, and check its digest."""
    try:
        columns, values = coder.decode(frame.payload, admitted.rows, out)
    except DamagedError as error:
        raise DamagedError(str(error), admitted.first_row) from None
    admitted.verify(values)
    return columns


def layout_of(key: Key) -> tuple[Layout, Plan, FormatVersion]:
    """What a keyframe of samples says, as the arguments of its `PayloadCoder`."""
    if key.kind != Payload.SAMPLES:
        raise StreamError(
            "these frames hold Kafka records or a text file: use streamcode restore or decompress"
        )
    return *read_layout(key.layout, key.version), key.version


def require_same(first: Layout, second: Layout) -> None:
    """Refuse a `second` layout whose columns differ from those of the `first`."""
    if first[:4] != second[:4]:
        raise SequenceError(f"the stream changes from {first.describe()} to {second.describe()}")


def as_bytes(data: Bytes) -> memoryview:
    """View any buffer as bytes, and refuse what is no buffer."""
    try:
        return memoryview(data).cast("B")
    except TypeError:
        raise DataError(f"expected the bytes that streamcode wrote, not {type(data).__name__}") from None


def unpack_metadata(packed: bytes) -> dict[str, Any]:
    """Undo `pack_metadata`."""
    try:
        return msgspec.msgpack.decode(packed, type=dict) if packed else {}
    except (ValueError, TypeError, msgspec.MsgspecError, RecursionError):
        raise DamagedError("a frame is damaged: its metadata cannot be read") from None
