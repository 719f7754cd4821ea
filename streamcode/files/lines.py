"""Lines of text as frames: through the templates of records or, for prose, a general compressor."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.encoder import pack_metadata
from streamcode.codec.frames import FrameWriter, Key, Payload, digest
from streamcode.codec.records.batch import Batch
from streamcode.files import prose
from streamcode.files.contents import Piece
from streamcode.files.scanning import Intact

PROSE = cast(Payload, 3)


class LineEncoder:
    def __init__(self, level: str, criterion: str, metadata: dict[str, Any], stream: int, row: int) -> None:
        self._writer = FrameWriter(PROSE, stream, row)
        self._level, self._metadata = level, pack_metadata(metadata)

    def encode(self, piece: Piece) -> bytes:
        text = piece.rows.text()
        payload = prose.squeeze(text, thorough=self._level != "fast")
        return self._writer.keyframe(b"", payload, piece.length, digest(text), self._metadata)


def line_decoder(key: Key) -> "LineDecoder":
    return LineDecoder(key)


class LineDecoder:
    channels = 1

    def __init__(self, key: Key) -> None:
        pass

    def decode(self, intact: Intact) -> Batch:
        text = prose.expand(intact.frame.payload)
        intact.admitted.verify(digest(text))
        return Batch.of_lines(text)

    def costs(self, intact: Intact, rows: Batch) -> NDArray[np.float64]:
        return np.zeros(0)

    def take(self, rows: Batch, start: int, stop: int) -> Batch:
        return rows.cut(start, stop)

    def join(self, pieces: list[Batch]) -> bytes:
        return b"".join(piece.text() for piece in pieces)
