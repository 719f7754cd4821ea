"""Lines of text as frames: through the templates of records or, for prose, a general compressor."""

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
from streamcode.files import prose
from streamcode.files.contents import Piece
from streamcode.files.scanning import Intact

_FRAME_TEXT_BYTES = 1 << 16  # a cut file loses only its last frame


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
        spans = pairwise(dict.fromkeys([*starts.tolist(), len(lines)]))
        coded = b"".join(frame for span in spans for frame in self._templates.encode(lines.cut(*span)).frames)
        writer, self._prose = self._prose, None
        if writer and not piece.hurried:
            text = lines.text()
            payload = prose.squeeze(text, len(coded), self._thorough)
            whole = writer.keyframe(b"", payload, len(lines), digest(text), self._metadata)
            return min(coded or whole, whole, key=len)
        return coded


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
        text = prose.expand(intact.frame.payload)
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
