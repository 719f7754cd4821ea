"""Lines of text as frames: through the templates of records or, for prose, a general compressor."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from streamcode.codec.encoder import pack_metadata
from streamcode.codec.frames import MAX_PART_BYTES, FrameWriter, Key, Payload, digest
from streamcode.codec.records.batch import Batch
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import RecordOptions
from streamcode.errors import DataError
from streamcode.files.archive import text_fallback
from streamcode.files.archive.contents import Piece
from streamcode.files.archive.scanning import Intact

_FRAME_TEXT_BYTES = 1 << 16  # a cut file loses only its last frame
_LEAST_KEYFRAME_BYTES, _LEARNING_SHARE = 1 << 15, 0.01
_CLOSE = 0.9


class LineEncoder:
    """Codes one block: a whole piece, or hurried pieces one after another."""

    def __init__(self, level: str, criterion: str, metadata: dict[str, Any], stream: int, row: int) -> None:
        options = RecordOptions(level, criterion, max_frame_bytes=MAX_PART_BYTES, keyframe_samples=0)
        self._templates = RecordEncoder(options, metadata=metadata, stream=stream, row=row)
        self._prose: FrameWriter | None = FrameWriter(Payload.PROSE, stream, row)
        self._metadata, self._thorough = pack_metadata(metadata), level != "fast"

    def encode(self, piece: Piece) -> bytes:
        lines: Batch = piece.rows
        starts = np.searchsorted(lines.values.bounds()[:-1], range(0, piece.size, _FRAME_TEXT_BYTES))
        batches = [lines.cut(*span) for span in pairwise(dict.fromkeys([*starts.tolist(), len(lines)]))]
        frames = list(self._frames(batches))
        coded, writer, self._prose = b"".join(frames), self._prose, None
        if not writer or piece.hurried:
            return coded
        text = lines.text()
        payloads = [text_fallback.quick(text)]
        # The thorough methods take ten times as long as templates, so they run only if they have a chance.
        if self._thorough and frames:
            repeats = _CLOSE * len(payloads[0]) < len(coded)
            if repeats or _CLOSE * len(text_fallback.as_xz(batches[0].text())) < len(frames[0]):
                payloads += [text_fallback.as_xz(text), text_fallback.as_bzip2(text)]
        whole = writer.keyframe(b"", min(payloads, key=len), len(lines), digest(text), self._metadata)
        return min(coded or whole, whole, key=len)

    def _frames(self, batches: list[Batch]) -> Iterator[bytes]:
        """Start afresh whenever that is cheap, since damage costs all up to the next keyframe."""
        sizes: list[int] = []  # of the frames since the last keyframe
        for batch in batches:
            learning = sizes[0] - min(sizes) if len(sizes) > 1 else math.inf
            if fresh := sum(sizes) > max(_LEAST_KEYFRAME_BYTES, learning / _LEARNING_SHARE):
                sizes = []
            frame = b"".join(self._templates.encode(batch, keyframe=fresh).frames)
            sizes.append(len(frame))
            yield frame


class _TextDecoder:
    channels = 1

    def take(self, rows: Batch, start: int, stop: int) -> Batch:
        return rows.cut(start, stop)

    def join(self, pieces: list[Batch]) -> bytes:
        return b"".join(piece.text() for piece in pieces)


class _TemplateDecoder(_TextDecoder):
    def __init__(self) -> None:
        self._decoder = RecordDecoder()

    def decode(self, intact: Intact) -> Batch:
        self._report = self._decoder.decode(intact.frame)
        return self._report.batch

    def shares(self, intact: Intact, rows: Batch) -> dict[str, float]:
        return self._report.by_field


class _ProseDecoder(_TextDecoder):
    def decode(self, intact: Intact) -> Batch:
        text = text_fallback.expand(intact.frame.payload)
        intact.admitted.verify(digest(text))
        return Batch.of_lines(text)

    def shares(self, intact: Intact, rows: Batch) -> dict[str, float]:
        """A general compressor knows no columns, so they get the shares that they would under templates."""
        return RecordEncoder().encode(rows.cut(0, 2000)).by_field


def line_decoder(key: Key) -> _TemplateDecoder | _ProseDecoder:
    if key.kind == Payload.RECORDS:
        raise DataError("it holds Kafka records, which streamcode restore reads")
    if key.kind not in (Payload.LINES, Payload.PROSE):
        raise DataError("it holds a kind of frame that needs a later streamcode")
    return _TemplateDecoder() if key.kind == Payload.LINES else _ProseDecoder()
