"""Codes rows as frames: a stream of them as they come, or a whole input as independent blocks."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from streamcode.codec.blocks import BLOCK_VALUES, in_order, positive
from streamcode.codec.bounds import Rounder, at_most_exact, bounds_of, check_bounds, unit_of
from streamcode.codec.channel.plan import Plan
from streamcode.codec.columns import Columns, conform, split, take
from streamcode.codec.frames import FrameWriter, Payload, digest
from streamcode.codec.layout import Layout, is_text, write_layout
from streamcode.codec.payload import MAX_VALUES, PayloadCoder
from streamcode.codec.search.payloads import MIN_FAST_VALUES, encode_payload
from streamcode.codec.search.plans import MaxError, Model, needs_large_prior, plan_for
from streamcode.errors import DataError, OptionError

_BLOCK_TEXT_BYTES = 1 << 26
_SLACK = 24  # bytes a channel that a live frame may lose while its models are young
_KEYFRAME_BYTES, _FRAME_BYTES = 38, 13  # the most that an envelope adds to layout, metadata and payload


class Encoder:
    """Turns rows into frames. Each frame builds on those before it, back to the last keyframe.

    `level`, `criterion`, `max_error`, `metadata` and the theory's options are as for `compress`.
    `keyframe_every` starts a keyframe once that many rows have passed since the last, and no frame is
    longer than `max_frame_bytes`. `stream`, a random id by default, and `row` let several encoders write
    parts of one stream.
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
        self._writer = _writer(stream, row)
        self._coder: PayloadCoder | None = None  # that of the latest keyframe
        self._coders: list[tuple[Model, PayloadCoder]] = []  # the level's own, and then any rival
        self._rounders: list[Rounder] = []
        self._fitted = MAX_VALUES  # the rows of the last frame that `max_frame_bytes` cut short
        self._written, self._last_alone = False, True
        self._key_row: int | None = None  # None while the next frame must be a keyframe

    def encode(self, rows: Any, keyframe: bool = False) -> bytes:
        """Return these rows as a frame, or as several end to end where the limits ask for that."""
        return b"".join(self.frames(rows, keyframe))

    def frames(self, rows: Any, keyframe: bool = False) -> list[bytes]:
        """`encode`, with the frames kept apart. After an error nothing counts as written."""
        layout, columns, count = split(rows)
        if self._coder and self._written and layout != self._coder.layout:
            layout, columns = conform(rows, layout, columns, self._coder.layout)
        if self._coder is None or layout != self._coder.layout:
            self._begin(layout, columns)
        columns = self._rounded(columns)
        first_row, frames, done = self._writer.row, list[bytes](), 0
        # Where every frame is a keyframe, none need leave a model for the next.
        alone = (keyframe and self._last_alone) or count >= (self._keyframe_every or count + 1)
        self._last_alone = keyframe
        if keyframe:
            self._key_row = None
        try:
            while done < count or not frames:
                rest = take(columns, done, count) if done else columns
                frames.append(self._frame(rest, count - done, _SLACK, alone))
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
        if len(marker) > (self._max_frame_bytes or len(marker)):
            raise self._too_small("this metadata")
        self._writer, self._coder, self._written = _writer(None, 0), None, False
        return marker

    def block(self, layout: Layout, columns: Columns, rows: int) -> bytes:
        """Code columns as one keyframe that nothing builds on."""
        self._begin(layout, columns)
        return self._frame(self._rounded(columns), rows, 0, True)

    def _begin(self, layout: Layout, columns: Columns) -> None:
        if self._coder and self._written and layout[:4] != self._coder.layout[:4]:
            raise DataError(f"this stream has {self._coder.layout.describe()}, not {layout.describe()}")
        # Where the extra stages of "max" cost more to learn than they save, the default's bytes stand.
        rivals = [replace(self._model, level="default")] if self._model.level == "max" else []
        coders = [(model, _new_coder(model, layout, columns)) for model in (self._model, *rivals)]
        bounds = bounds_of(self._max_error, layout) if self._max_error else []
        for _, coder in coders:
            coder.units[: len(bounds)] = [unit_of(bound) for bound in bounds]
        self._rounders = [Rounder(bound) for bound in bounds]
        self._coders, self._coder, self._key_row = coders, coders[0][1], None

    def _frame(self, columns: Columns, rows: int, slack: int, alone: bool) -> bytes:
        """Write one frame, of as many of the first rows as the limits allow. `alone` allows a recipe."""
        (model, coder), writer, every = self._coders[0], self._writer, self._keyframe_every
        channels, given = coder.layout.channels, rows
        key = self._key_row is None or (every is not None and writer.row - self._key_row >= every)
        key |= coder is not self._coder  # nothing builds on a rival's keyframe
        if key:
            coder.reset()
            self._coder, self._key_row, layout = coder, writer.row, write_layout(coder.layout, coder.plan)
        rows = min(rows, MAX_VALUES // (channels or 1), every or rows)
        limit = self._max_frame_bytes
        if limit:
            limit -= _KEYFRAME_BYTES + len(layout) + len(self._metadata) if key else _FRAME_BYTES
            # Each try looks at no more than it could use.
            rows = min(rows, max(64 * limit, 1), 2 * self._fitted)
        while True:
            part = take(columns, 0, rows) if rows < given else columns
            fast = model.level == "fast" and rows * channels >= MIN_FAST_VALUES
            searched = model if alone and key and not limit else None
            coded = encode_payload(coder, part, fast, slack * channels, limit, searched)
            if not isinstance(coded, int):
                break
            if rows <= 1:
                raise self._too_small("one of these rows")
            rows = self._fitted = max(coded, 1)
        self._fitted = max(self._fitted, rows)
        for model, rival in self._coders[1:] if searched else ():
            rival.reset()
            other = encode_payload(rival, part, fast, slack * channels, None, model)
            assert not isinstance(other, int)
            if len(its := write_layout(rival.layout, rival.plan)) + len(other[0]) < len(layout) + len(
                coded[0]
            ):
                self._coder, layout, coded = rival, its, other
        if key:
            return writer.keyframe(layout, coded[0], rows, coded[1], self._metadata)
        return writer.frame(coded[0], rows, coded[1])

    def _too_small(self, what: str) -> OptionError:
        return OptionError(f"max_frame_bytes={self._max_frame_bytes} is too small for {what}")

    def _rounded(self, columns: Columns) -> Columns:
        return [r.round(column) for r, column in zip(self._rounders, columns, strict=False)] or columns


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
    values = rows * max(layout.channels, 1)
    blocks = max(-(-values // BLOCK_VALUES), -(-rows * widths // _BLOCK_TEXT_BYTES), 1)
    edges = [rows * index // blocks for index in range(blocks + 1)]
    glimpse = b"".join(column[:: rows // 64 + 1].tobytes() for column in columns if not is_text(column.dtype))
    stream = (digest(glimpse) + rows) & 0xFFFFFFFF

    def code(span: tuple[int, int]) -> bytes:
        options: dict[str, Any] = {"width": width, "hill": hill, "dictionaries": dictionaries}
        options |= {"metadata": metadata, "stream": stream, "row": span[0]}

        def block(part: Columns, rounded: bool) -> bytes:
            encoder = Encoder(level, criterion, max_error if rounded else None, **options)
            return encoder.block(layout, part, len(part[0]) if len(part) else span[1] - span[0])

        part = take(columns, *span)
        return at_most_exact(block, part) if max_error else block(part, True)

    end = FrameWriter(Payload.SAMPLES, stream, rows).end()
    return b"".join([*in_order(code, pairwise(edges), threads), end])


def _new_coder(model: Model, layout: Layout, columns: Columns) -> PayloadCoder:
    plan = plan_for(model, layout)
    if plan.prior == Plan().prior and needs_large_prior(columns):
        plan = plan._replace(prior=12)
    write_layout(layout, plan)  # which refuses unsupported types
    return PayloadCoder(layout, plan)


def _writer(stream: int | None, row: int) -> FrameWriter:
    """A random id tells a restarted encoder from the repeats of an earlier one."""
    stream = secrets.randbits(32) if stream is None else stream
    if not all(isinstance(n, int) for n in (stream, row)) or stream >> 32 or row >> 63:
        raise OptionError(f"stream must be a 32-bit id and row a row's number, not {stream!r} and {row!r}")
    return FrameWriter(Payload.SAMPLES, stream, row)


def pack_metadata(metadata: Mapping[str, Any] | None) -> bytes:
    """Write the user's `metadata` as MessagePack, or as no bytes if there is none."""
    try:
        return msgspec.msgpack.encode(dict(metadata), enc_hook=np.generic.item) if metadata else b""
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise OptionError(
            f"metadata must map names to numbers, text, bytes, lists or mappings: {error}"
        ) from None
