"""Lines of text as frames. Logs and CSV suit the templates of the record codec, and prose a general
compressor, so each block is coded both ways and the smaller is kept. A long table is tried as columns too.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise, starmap
from typing import Any

import numpy as np

from streamcode.codec.encoder import pack_metadata
from streamcode.codec.frames import MAX_PART_BYTES, FrameWriter, Key, Payload, digest
from streamcode.codec.payload import MAX_VALUES
from streamcode.codec.records.batch import Batch
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import RecordOptions
from streamcode.errors import DataError
from streamcode.files.archive import contents, text_fallback
from streamcode.files.archive.contents import Slab
from streamcode.files.archive.long_tables.glimpse import glimpse
from streamcode.files.archive.scanning import Intact

_FRAME_TEXT_BYTES = 1 << 16  # a cut file loses only its last frame
_LEAST_KEYFRAME_BYTES, _LEARNING_SHARE = 1 << 15, 0.01
_CLOSE = 0.9
# Columns are one frame, which damage costs whole. So they must clearly beat what the first frames promise.
# The level "max" takes whatever is smallest.
_TRIAL_FRAMES, _WORTH_ONE_FRAME = 16, 0.95


class LineEncoder:
    """Codes one block: a whole slab, or early slabs one after another."""

    def __init__(self, level: str, criterion: str, metadata: dict[str, Any], stream: int, row: int) -> None:
        options = RecordOptions(level, criterion, max_frame_bytes=MAX_PART_BYTES, keyframe_samples=0)
        self._templates = RecordEncoder(options, metadata=metadata, stream=stream, row=row)
        self._fallback: FrameWriter | None = FrameWriter(Payload.PROSE, stream, row)
        self._metadata, self._level = pack_metadata(metadata), level
        self._from_row, self._row = partial(LineEncoder, level, criterion, metadata, stream), row

    def encode(self, slab: Slab) -> bytes:
        lines: Batch = slab.rows
        spans = _spans(lines, _FRAME_TEXT_BYTES)
        rest, writer, self._fallback = self._frames(starmap(lines.cut, spans)), self._fallback, None
        if not writer or slab.early:
            return b"".join(rest)
        columns = self._as_columns(lines) if slab.long else None
        text, frames = lines.text(), list(islice(rest, _TRIAL_FRAMES))
        expected = sum(map(len, frames)) * len(spans) / max(len(frames), 1)
        if columns and self._level != "max" and len(columns) < _WORTH_ONE_FRAME * expected:
            coded, payloads = b"", [columns]
        else:
            payloads = [columns] if columns and self._level == "max" else []
            if slab.long and slab.size > contents.TEXT_BLOCK_BYTES:
                coded = self._in_short_blocks(lines)
                if not payloads:
                    return coded
            else:
                coded = b"".join([*frames, *rest])
            expected = len(coded)
        least = len(payloads[0] if payloads else coded)
        payloads.append(text_fallback.as_zstd(text))
        # The thorough methods take ten times as long as templates, so they run only if they have a chance.
        if self._level != "fast" and frames:
            repeats, opening = _CLOSE * len(payloads[-1]) < least, lines.cut(*spans[0]).text()
            if repeats or _CLOSE * len(text_fallback.as_xz(opening)) < len(frames[0]) * least / expected:
                payloads += [text_fallback.as_xz(text), text_fallback.as_bzip2(text)]
        whole = writer.keyframe(b"", min(payloads, key=len), len(lines), digest(text), self._metadata)
        return min(coded or whole, whole, key=len)

    def _in_short_blocks(self, lines: Batch) -> bytes:
        """Only columns gain by a long block, and under any other method damage would cost all of it."""
        return b"".join(
            self._from_row(self._row + start).encode(Slab(lines.cut(start, stop), stop - start, 0))
            for start, stop in _spans(lines, contents.TEXT_BLOCK_BYTES)
        )

    def _as_columns(self, lines: Batch) -> bytes | None:
        if not (shape := glimpse(lines)) or len(lines) * shape.columns > MAX_VALUES:
            return None
        from streamcode.files.archive.long_tables.table import Table

        return Table(lines, shape).write(self._level, self._templates.options.criterion)

    def _frames(self, batches: Iterator[Batch]) -> Iterator[bytes]:
        """Start afresh whenever that is cheap, since damage costs all up to the next keyframe."""
        sizes: list[int] = []  # of the frames since the last keyframe
        for batch in batches:
            learning = sizes[0] - min(sizes) if len(sizes) > 1 else math.inf
            if fresh := sum(sizes) > max(_LEAST_KEYFRAME_BYTES, learning / _LEARNING_SHARE):
                sizes = []
            frame = b"".join(self._templates.encode(batch, keyframe=fresh).frames)
            sizes.append(len(frame))
            yield frame


def _spans(lines: Batch, size: int) -> list[tuple[int, int]]:
    """Cut lines into runs of about `size` bytes."""
    bounds = lines.values.bounds()
    starts = np.searchsorted(bounds[:-1], range(0, bounds[-1] + 1, size))
    return list(pairwise(dict.fromkeys([*starts.tolist(), len(lines)])))


class LineDecoder:
    """Decodes the frames of one block, with the methods of `unpack.SampleDecoder`."""

    channels = 1

    def __init__(self, key: Key) -> None:
        if key.kind == Payload.RECORDS:
            raise DataError("it holds Kafka records, which streamcode restore reads")
        if key.kind not in (Payload.LINES, Payload.PROSE):
            raise DataError("it holds a kind of frame that needs a later streamcode")
        self._templates = RecordDecoder() if key.kind == Payload.LINES else None
        self._version = key.version

    def decode(self, intact: Intact) -> Batch:
        if self._templates:
            self._report = self._templates.decode(intact.frame)
            return self._report.batch
        payload = intact.frame.payload
        if payload[:1] == text_fallback.COLUMNS and self._version.has_columns_of_text:
            from streamcode.files.archive.long_tables.printer import read_columns

            text = read_columns(payload)
        else:
            text = text_fallback.expand(payload)
        intact.admitted.verify(digest(text))
        return Batch.of_lines(text)

    def shares(self, intact: Intact, rows: Batch) -> dict[str, float]:
        """A general compressor knows no columns, so they get the shares that they would under templates."""
        return (self._report if self._templates else RecordEncoder().encode(rows.cut(0, 2000))).by_field

    take = staticmethod(Batch.cut)

    def join(self, parts: list[Batch]) -> bytes:
        return b"".join(part.text() for part in parts)
