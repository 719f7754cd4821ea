"""Turns frames back into records."""

from typing import Any

import numpy as np

from streamcode.codec.channel.hooks import DECODING
from streamcode.codec.decoder import as_bytes, unpack_metadata
from streamcode.codec.entropy.rangecoder import PADDING
from streamcode.codec.frames import End, Frame, Key, Payload, parse
from streamcode.codec.records.batch import Batch, Column
from streamcode.codec.records.code_records import code_records
from streamcode.codec.records.limits import (
    MAX_FIXED_BYTES,
    MAX_PATTERN_BYTES,
    MAX_RECORD_BYTES,
    MAX_SCOPES,
    MAX_TEXT,
    MAX_TOKENS,
)
from streamcode.codec.records.part import Part
from streamcode.codec.records.report import Report
from streamcode.codec.records.segment import Segment
from streamcode.codec.records.settings import Settings
from streamcode.codec.records.span import EARLIER_PIECE, EVICTING, LAST_PIECE, Span
from streamcode.codec.records.syntaxes.printer import TIMESTAMPS, VALUES, print_chains, print_templates
from streamcode.codec.records.templates.chains import Chains, Definitions
from streamcode.codec.records.tokens import SLACK, Row, Rows, Text, Token, Tokens
from streamcode.codec.sequence import Admitted, Sequence
from streamcode.codec.wire import Bytes, Cursor, varint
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
        self._segment: Segment | None = None
        self._segments = self._dropped = 0
        self._pieces: list[bytes] = []

    def decode(self, frame: Bytes | Frame | End) -> Report:
        """Decode one `frame`, given as its bytes or parsed, or take note of an end marker."""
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
                problem = "a frame is damaged: its payload is too short"
                raise DamagedError(problem, admitted.first_row) from None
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
        self._dropped = self._segment.sources if self._segment else 0
        segment = self._begin(frame.key) if frame.key else self._segment
        assert segment
        cursor = Cursor(frame.payload)
        first = cursor.take(1)[0]
        piece, evicting = first & ~EVICTING, bool(first & EVICTING and frame.key)
        if piece not in (LAST_PIECE, EARLIER_PIECE) or (piece == EARLIER_PIECE and admitted.rows):
            raise DamagedError("a frame is damaged: it is no piece of a body")
        self._dropped *= evicting
        if segment.enveloped:
            Span.read(cursor)
        self._pieces.append(bytes(cursor.rest()))
        parts = []
        if piece == LAST_PIECE:
            pieces, self._pieces = self._pieces, []
            if admitted.rows:
                parts.append(self._read_body(segment, b"".join(pieces), admitted.rows, len(pieces)))
                admitted.verify(parts[0].batch.digest())
        batch = parts[0].batch if parts else self._nothing()
        return Report(batch, [], parts, frame.size, int(bool(frame.key)), self._dropped)

    def _begin(self, key: Key) -> Segment:
        if key.kind not in (Payload.RECORDS, Payload.LINES):
            raise StreamError("these frames hold samples, not records: use streamcode decompress")
        settings, self.metadata = Settings.read(key.layout), unpack_metadata(key.metadata)
        self._segment = Segment(self._segments, settings, key.kind == Payload.RECORDS, key.version)
        self._segments, self._pieces, self.topic = self._segments + 1, [], settings.topic
        return self._segment

    def _nothing(self) -> Batch:
        return Batch.of_lines(b"") if self._segment and not self._segment.enveloped else Batch.of([])

    def _read_body(self, segment: Segment, body: bytes, count: int, pieces: int) -> Part:
        """Decode `count` records that came in so many frames."""
        if count > MAX_TOKENS:
            raise DamagedError("a frame is damaged: it claims more records than a frame can hold")
        cursor = Cursor(body)
        tokens = np.empty(cursor.varint(MAX_TOKENS), Token.dtype)
        size = cursor.varint(min(MAX_TEXT * (pieces if count == 1 else 1), MAX_RECORD_BYTES))
        packed = cursor.sized()
        content = Cursor(
            segment.literals.unpack(packed, size + len(tokens) + 4 * MAX_FIXED_BYTES) or varint(0)
        )
        if isinstance(templates := segment.templates, Chains):
            new = Definitions.read(content)
            if new.idle and segment.state["record"]:
                before, (segment, _) = segment.sources, segment.without_idle(self._segments, new.idle)
                self._segment, self._segments = segment, self._segments + 1
                self._dropped += before - segment.sources
            templates.define(new)
        else:
            templates.read_new(content, segment.settings.columns)
        part = _read_records(segment, cursor, content.rest(), tokens, count, size)
        part.literal_ratio = len(packed) / len(content.data)
        return part


def _read_records(
    segment: Segment, cursor: Cursor, text: Bytes, tokens: Tokens, count: int, size: int
) -> Part:
    """Decode so many records of `size` bytes in all, whose literals are `text`."""
    chained, data = segment.version.chains_slots, _padded(cursor.sized(), PADDING)
    spelt = min(size, MAX_PATTERN_BYTES * len(tokens)) + MAX_PATTERN_BYTES if chained else 0
    literals = np.empty(len(text) + spelt + SLACK, np.uint8)
    literals[: len(text)] = np.frombuffer(text, np.uint8)
    segment.state["literal_end"] = segment.state["spelt_at"] = len(text)

    rows = np.zeros(count, Row.dtype)
    done, _ = code_records(segment.states, segment.pool, data, rows, tokens, literals, literals, 0, DECODING)
    out, numbers = np.empty((3, size + SLACK), np.uint8), np.empty((4, count), np.int64)
    given = segment.states, rows, tokens, literals, out.reshape(-1), numbers
    scopes = np.zeros((MAX_SCOPES + 1, 3), np.int64)
    if done < count or not (print_chains(*given, scopes) if chained else print_templates(*given)):
        raise DamagedError("a frame is damaged: its records make no sense")
    chunk_bytes = _fill_chunks(segment, cursor, rows, out[VALUES])

    def column(index: int) -> Column:
        return Column(out[index, : np.maximum(numbers[index], 0).sum()].tobytes(), numbers[index])

    if segment.enveloped:
        batch = Batch(column(0), column(1), column(2), numbers[TIMESTAMPS], rows["offset"].copy())
    else:
        batch = Batch.of_values(column(VALUES))
    rows["size"] = sum(np.maximum(each.lengths, 0) for each in batch.columns)
    part = Part(segment, batch, rows, tokens[: rows["end"][-1]])
    part.chunk_bytes, part.literals = chunk_bytes, literals
    return part


def _fill_chunks(segment: Segment, cursor: Cursor, rows: Rows, values: Text) -> list[int]:
    """Decode the PCM series into the gaps that the printer left. Return the coded bytes of each."""
    sizes = []
    for series, pcm, places in segment.chunk_series(rows):
        starts, lengths, before = rows["start"][places], rows["length"][places], cursor.at
        if lengths.min() <= 0 or (lengths % pcm.row_bytes).any():
            raise DamagedError("a frame is damaged: a chunk is not whole rows")
        raw, at = segment.chunks.decode(series, pcm, int(lengths.sum()), cursor), 0
        for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
            values[start : start + length] = raw[at : (at := at + length)]
        sizes.append(cursor.at - before)
    return sizes


def _padded(content: Bytes, padding: int) -> Text:
    return np.frombuffer(bytearray().join((content, bytes(padding))), np.uint8)
