"""Turns frames back into records."""

from typing import Any

from streamcode.codec.decoder import as_bytes, unpack_metadata
from streamcode.codec.frames import End, Frame, Key, Payload, parse
from streamcode.codec.records.batch import Batch
from streamcode.codec.records.body import read_body
from streamcode.codec.records.report import Report
from streamcode.codec.records.segment import Epoch
from streamcode.codec.records.settings import Settings
from streamcode.codec.records.span import EARLIER_PIECE, EVICTING, LAST_PIECE, Span
from streamcode.codec.sequence import Admitted, Sequence
from streamcode.codec.wire import Bytes, Cursor
from streamcode.errors import DamagedError, StreamError, TruncatedError


class RecordDecoder:
    """Decodes what a `RecordEncoder` wrote, from any keyframe on.

    Damage, loss and reordering raise a `StreamError`, and the decoder takes up again at the next keyframe.
    If frames were lost just before a keyframe, the error's `rows` is that keyframe's report.
    """

    def __init__(self) -> None:
        self.metadata: dict[str, Any] = {}
        self.topic = ""
        self.sequence = Sequence()
        self._epoch: Epoch | None = None
        self._epochs = 0
        self._pieces: list[bytes] = []

    def decode(self, frame: Bytes | Frame | End) -> Report:
        """Decode one frame, or take note of an end marker."""
        if not isinstance(frame, Frame | End):
            frame = self._parse(as_bytes(frame))
        if isinstance(frame, End):
            self.sequence.end(frame)
            self.metadata = self.metadata | unpack_metadata(frame.metadata)
            return Report(self._nothing(), coded_bytes=frame.size)
        admitted = self.sequence.admit(frame)
        try:
            report = self._decode(frame, admitted)
        except StreamError as error:
            self.sequence.fail(admitted)
            if isinstance(error, TruncatedError):
                raise DamagedError(
                    "a frame is damaged: its payload is too short", admitted.first_row
                ) from None
            raise
        if admitted.gap:
            admitted.gap.rows = report
            raise admitted.gap
        return report

    def _parse(self, data: memoryview) -> Frame | End:
        try:
            frame = parse(data)
            if frame.size != len(data):
                raise DamagedError("a frame is damaged, or has other bytes after it")
        except StreamError as error:
            raise self.sequence.located(error) from None
        return frame

    def _decode(self, frame: Frame, admitted: Admitted) -> Report:
        dropped = self._epoch.sources if self._epoch else 0
        epoch = self._begin(frame.key) if frame.key else self._epoch
        assert epoch
        cursor = Cursor(frame.payload)
        first = cursor.take(1)[0]
        piece, evicting = first & ~EVICTING, bool(first & EVICTING and frame.key)
        if piece not in (LAST_PIECE, EARLIER_PIECE) or (piece == EARLIER_PIECE and admitted.rows):
            raise DamagedError("a frame is damaged: it is no piece of a body")
        if epoch.enveloped:
            Span.read(cursor)
        self._pieces.append(bytes(cursor.rest()))
        parts = []
        if piece == LAST_PIECE:
            pieces, self._pieces = self._pieces, []
            if admitted.rows:
                parts.append(read_body(epoch, b"".join(pieces), admitted.rows, len(pieces)))
                admitted.verify(parts[0].batch.digest())
        batch = parts[0].batch if parts else self._nothing()
        return Report(batch, [], parts, frame.size, int(bool(frame.key)), dropped * evicting)

    def _begin(self, key: Key) -> Epoch:
        if key.kind not in (Payload.RECORDS, Payload.LINES):
            raise StreamError("these frames hold samples, not records: use streamcode decompress")
        settings, self.metadata = Settings.read(key.layout), unpack_metadata(key.metadata)
        self._epoch = Epoch(self._epochs, settings, key.kind == Payload.RECORDS)
        self._epochs, self._pieces, self.topic = self._epochs + 1, [], settings.topic
        return self._epoch

    def _nothing(self) -> Batch:
        return Batch.of_lines(b"") if self._epoch and not self._epoch.enveloped else Batch.of([])
