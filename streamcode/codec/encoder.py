"""Codes rows as frames, at once."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from streamcode.codec.bounds import bounds_of, check_bounds, coarsen, unit_of
from streamcode.codec.columns import Columns, split, take
from streamcode.codec.frames import FrameWriter, Payload
from streamcode.codec.layout import Form, Layout, write_layout
from streamcode.codec.options import MaxError, Model, plan_for
from streamcode.codec.payload import MAX_VALUES, PayloadCoder
from streamcode.codec.plan import ROOMY
from streamcode.errors import DataError, OptionError

_SLACK = 24  # bytes a channel that a live frame may lose while its models are young
_KEYFRAME_BYTES, _FRAME_BYTES = 38, 13  # the most that an envelope adds to layout, metadata and payload
_TRIAL_ROWS = 2048


class Encoder:
    """Turns rows into frames. Each frame builds on those before it, back to the last keyframe.

    `level`, `criterion`, `max_error`, `metadata` and the theory's options are as for `compress`.
    `keyframe_every` starts a keyframe once that many rows have passed since the last, and no frame is
    longer than `max_frame_bytes`. `stream` and `row` let several encoders write parts of one stream.
    """

    def __init__(
        self,
        level: str = "default",
        criterion: str = "information",
        max_error: MaxError = None,
        *,
        keyframe_every: int | None = None,
        max_frame_bytes: int | None = None,
        metadata: Mapping[str, Any] | None = None,
        width: str = "errors",
        hill: str = "learnt",
        dictionaries: int | None = None,
        stream: int | None = None,
        row: int = 0,
    ) -> None:
        self._model = Model(level, criterion, width, hill, dictionaries)
        check_bounds(max_error)
        self._max_error, self._metadata = max_error, pack_metadata(metadata)
        self._keyframe_every = positive("keyframe_every", keyframe_every)
        self._max_frame_bytes = positive("max_frame_bytes", max_frame_bytes)
        self._writer = FrameWriter(Payload.SAMPLES, stream, row)
        self._coder: PayloadCoder | None = None
        self._bounds: list[float] = []
        self._written = False
        self._key_row: int | None = None  # None while the next frame must be a keyframe

    def encode(self, rows: Any, keyframe: bool = False) -> bytes:
        """Return these rows as a frame, or as several end to end where the limits ask for that."""
        return b"".join(self.frames(rows, keyframe))

    def frames(self, rows: Any, keyframe: bool = False) -> list[bytes]:
        """`encode`, with the frames kept apart. After an error nothing counts as written."""
        layout, columns, count = split(rows)
        if self._coder is None or layout != self._coder.layout:
            self._begin(layout)
        first_row, frames, done = self._writer.row, list[bytes](), 0
        if keyframe:
            self._key_row = None
        try:
            while done < count or not frames:
                frames.append(
                    self._frame(take(columns, done, count) if done else columns, count - done, _SLACK)
                )
                done = self._writer.row - first_row
        except BaseException:
            self._writer.row, self._key_row = first_row, None
            raise
        self._written = True
        return frames

    def finish(self, metadata: Mapping[str, Any] | None = None) -> bytes:
        """Return the end marker, which tells a whole stream from a cut one. Later rows start a new stream."""
        if self._coder is None:
            return self.encode(np.empty(0)) + self.finish(metadata)
        marker = self._writer.end(pack_metadata(metadata))
        self._writer, self._coder, self._written = FrameWriter(Payload.SAMPLES), None, False
        return marker

    def block(self, layout: Layout, columns: Columns, rows: int) -> bytes:
        """Code columns as one keyframe that nothing builds on."""
        self._begin(layout)
        return self._frame(columns, rows, 0)

    def _begin(self, layout: Layout) -> None:
        if self._coder and self._written and layout[:4] != self._coder.layout[:4]:
            raise DataError(f"this stream has {self._coder.layout.describe()}, not {layout.describe()}")
        plan = plan_for(self._model, layout)
        write_layout(layout, plan)  # which refuses unsupported types
        self._bounds = bounds_of(self._max_error, layout) if self._max_error else []
        self._coder, self._key_row = PayloadCoder(layout, plan), None

    def _frame(self, columns: Columns, rows: int, slack: int) -> bytes:
        """Write one frame, of as many of the first rows as the limits allow."""
        coder, writer, every = self._coder, self._writer, self._keyframe_every
        assert coder
        channels, given = coder.layout.channels, rows
        key = self._key_row is None or (every is not None and writer.row - self._key_row >= every)
        if key:
            coder.reset()
            self._key_row, layout = writer.row, write_layout(coder.layout, coder.plan)
            self._choose_units(coder, columns)
        rows = min(rows, MAX_VALUES // (channels or 1), every or rows)
        limit = self._max_frame_bytes
        if limit:
            limit -= _KEYFRAME_BYTES + len(layout) + len(self._metadata) if key else _FRAME_BYTES
            rows = min(rows, max(64 * limit, 1))  # so that each try looks at no more than it could use
        while True:
            part = self._coarsened(coder, take(columns, 0, rows) if rows < given else columns)
            coded = coder.encode(part, self._is_fast(rows * channels), slack * channels, limit)
            if not isinstance(coded, int):
                break
            if rows <= 1:
                raise OptionError(
                    f"max_frame_bytes={self._max_frame_bytes} is too small for one of these rows"
                )
            rows = max(coded, 1)
        if key:
            return writer.keyframe(layout, coded[0], rows, coded[1], self._metadata)
        return writer.frame(coded[0], rows, coded[1])

    def _is_fast(self, values: int) -> bool:
        if self._model.level != "fast":
            return False
        from streamcode.codec import fast

        return bool(values >= fast.MIN_VALUES)

    def _choose_units(self, coder: PayloadCoder, columns: Columns) -> None:
        """Keep a column exact if its own grid is so coarse that rounding would only cost bits."""
        for index, bound in enumerate(self._bounds):
            coder.units[index] = unit_of(bound)
            if bound and coder.layout.dtypes[index].kind == "f" and len(columns[index]) >= 64:
                exact = columns[index][:_TRIAL_ROWS]
                if _trial(exact, 0) <= _trial(coarsen(exact, bound), unit_of(bound)) < len(exact) * 8:
                    coder.units[index] = unit_of(bound) * (len(np.unique(exact)) < 8)

    def _coarsened(self, coder: PayloadCoder, columns: Columns) -> Columns:
        if not self._bounds:
            return columns
        moved = zip(columns, self._bounds, coder.units, strict=True)
        return [coarsen(column, bound) if unit else column for column, bound, unit in moved]


def _trial(column: Any, unit: float) -> int:
    coder = PayloadCoder(Layout(Form.VECTOR, (), (column.dtype,), 1), ROOMY)
    coder.units[0] = unit
    coded = coder.encode([column], False, 0, None)
    return coded if isinstance(coded, int) else len(coded[0])


def positive(name: str, value: int | None) -> int | None:
    if value is not None and not (isinstance(value, int | np.integer) and value > 0):
        raise OptionError(f"{name} must be a whole number, 1 or more, not {value!r}")
    return value and int(value)


def pack_metadata(metadata: Mapping[str, Any] | None) -> bytes:
    try:
        return msgspec.msgpack.encode(dict(metadata), enc_hook=np.generic.item) if metadata else b""
    except (TypeError, ValueError, OverflowError) as error:
        raise OptionError(
            f"metadata must map names to numbers, text, bytes, lists or mappings: {error}"
        ) from None
