"""Turns batches of records into frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamcode.codec.encoder import pack_metadata
from streamcode.codec.frames import FrameWriter, Payload
from streamcode.codec.records.batch import Batch, Integers, Record
from streamcode.codec.records.code_records import code_records
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.limits import MAX_TEXT
from streamcode.codec.records.options import PCM_HEADER, RecordOptions
from streamcode.codec.records.part import Part
from streamcode.codec.records.report import Report
from streamcode.codec.records.schemas.table import SchemaSource, SchemaTable, SchemaText, compile_schema
from streamcode.codec.records.segment import Segment
from streamcode.codec.records.span import EARLIER_PIECE, EVICTING, LAST_PIECE, MAX_SPAN_BYTES, Span
from streamcode.codec.records.syntaxes import roles
from streamcode.codec.records.tokens import SLACK, Rows, Tokens
from streamcode.codec.search.policy import policy_hooks
from streamcode.codec.search.records.audit import Audit
from streamcode.codec.search.records.chunks import encode_chunks, find_chunks
from streamcode.codec.search.records.parking import CAN_PARK, Footprint, Parked
from streamcode.codec.search.records.plans import choose_settings, fit_settings
from streamcode.codec.search.records.reader import Reader
from streamcode.codec.search.records.scanner import Scanned
from streamcode.codec.search.records.survey import Survey
from streamcode.codec.wire import sized, varint
from streamcode.errors import DataError, OptionError
from streamcode.inputs.pcm import Pcm

_ENVELOPE_BYTES = 48 + MAX_SPAN_BYTES  # the most that a frame adds to its piece, layout and metadata
_MAX_PIECE_BYTES = 1 << 26
_BODY_BYTES = 40  # about what a body adds to its records
_TOKEN_BYTES = 256  # far more than the range coder spends on a token, even of noise
_SPARE_BYTES = 4096

_Body = tuple[Part, bytes]


class RecordEncoder:
    """Codes the records of one partition, or the lines of one file. Not for several threads at once.

    Each frame builds on those before it, back to the last keyframe.

    Args:
        options: How to encode.
        topic: The topic that the records came from, which each keyframe names.
        partition: Their partition, which each frame names.
        metadata: Anything else for keyframes to carry.
        stream: The stream's id. With `row`, it lets several encoders write parts of one stream.
        row: The place in the stream of this encoder's first record.
        schemas: Avro schemas or `.proto` files, by the ids of Confluent's framing. The id None is for values
            that no other covers, framed or not. Decoders never need them.
    """

    def __init__(
        self,
        options: RecordOptions | None = None,
        topic: str = "",
        partition: int = 0,
        metadata: Mapping[str, Any] | None = None,
        *,
        stream: int | None = None,
        row: int = 0,
        schemas: Mapping[Any, SchemaText] | SchemaSource | None = None,
    ) -> None:
        self.options = options = options or RecordOptions()
        self._settings, self._partition = choose_settings(options, topic), partition
        self._layout, self._metadata = self._settings.write(), pack_metadata(metadata)
        self._allowed = self._settings  # what the next keyframe will say
        self._fields = 0  # of all series, as far as `limit` has seen
        self._room = min(options.max_frame_bytes, _MAX_PIECE_BYTES) - _ENVELOPE_BYTES
        if self._room - len(self._layout) - len(self._metadata) < 1:
            raise OptionError(
                f"{options.max_frame_bytes} bytes a frame leave no room beside names and metadata"
            )
        self._writer = FrameWriter(Payload.RECORDS, stream, row)
        schemas = options.schemas if schemas is None else schemas
        for schema in schemas.values() if isinstance(schemas, Mapping) else ():
            compile_schema(schema)  # refuses a bad one now, rather than among the records
        self._schemas = SchemaTable(schemas)
        self._survey = Survey(options, self._settings, self._schemas)
        self._audit = Audit()
        self._unmatched = {*options.series_fields, options.time_field or ""} - {""}
        self._segment: Segment | None = None
        self._parked = Parked()
        self._segments = self._evicted = 0
        self._stretch = 1 << 30  # the most records to scan at once

    @property
    def live_series(self) -> int:
        """The keys, or sets of tags, that have had a record since the last keyframe, and were not evicted."""
        return segment.sources if (segment := self._segment) else 0

    @property
    def memory(self) -> int:
        """Estimate the bytes that the models take."""
        return self._segment.memory if self._segment else 0

    @property
    def footprint(self) -> Footprint:
        """What `park` and `limit` can act on."""
        return self._parked.footprint(self._segment)

    @property
    def unmatched(self) -> list[str]:
        """The series fields and time field that no record has had so far, and so may be misspelt."""
        return sorted(self._unmatched)

    def park(self) -> None:
        """Keep the models compressed until the next `encode`. The frames are the same either way."""
        if CAN_PARK and self._segment and not self._parked:
            self._parked.park(self._segment)

    def limit(self, allowance: int, at_once: bool) -> None:
        """Keep the channels to about `allowance` bytes when parked, from the next keyframe on.

        `at_once` drops the models, so that the next frame is one.
        """
        if self._segment:
            self._fields = max(self._fields, int(self._segment.state["model_index"]["count"]))
        self._allowed = fit_settings(self._settings, allowance, self._fields)
        if at_once and self._segment:
            self._segment, self._parked = None, Parked()
            del self._reader

    def encode(self, batch: Batch, keyframe: bool = False) -> Report:
        """Code every record, and return a report that holds the frames.

        Args:
            batch: Kafka records or lines: the same kind in every call. An empty one gives no frame.
            keyframe: Start the next frame afresh, so that it can be read without those before.
        """
        if not self._segments:
            self._writer.kind = Payload.LINES if batch.lines else Payload.RECORDS
        elif len(batch) and batch.lines != (self._writer.kind == Payload.LINES):
            raise DataError("one encoder codes either Kafka records or lines, not both")
        self._parked.wake()
        if keyframe:
            self._segment = None
        report, chunks = Report(batch), find_chunks(batch, self.options.pcm)
        scanned = Scanned(batch, list(chunks.values()))
        self._schemas.fetch(batch.values)
        self._survey.watch(batch)
        try:
            while scanned.done < len(batch):
                self._encode_stretch(scanned, chunks, report)
        except BaseException:
            self._segment = None  # its models have seen records that no decoder will
            raise
        if report.parts and not self._segment:
            del self._reader  # which holds the models
        report.coded_bytes = sum(map(len, report.frames))
        return report

    def finish(self, metadata: Mapping[str, Any] | None = None) -> bytes:
        """Return the end marker, with any last `metadata`. It tells a whole file from one that was cut."""
        report = Report(Batch.of([]))
        if not self._segments:
            segment = self._begin(self._writer.kind == Payload.RECORDS)
            self._write(segment, b"", Span(self._partition, 0, 0, 0, 0, 0), report.batch, report)
        self._segment = None
        return b"".join(report.frames) + self._writer.end(pack_metadata(metadata))

    def _begin(self, enveloped: bool) -> Segment:
        settings = self._allowed if self._audit.channels else self._allowed._replace(channels=0)
        self._segment, self._layout = Segment(self._segments, settings, enveloped), settings.write()
        self._reader = Reader(self.options, self._segment, self._schemas)
        self._segments += 1
        return self._segment

    def _encode_stretch(self, scanned: Scanned, chunks: dict[Pcm, Integers], report: Report) -> None:
        segment, spacing = self._segment, self.options.keyframe_samples
        if not segment or 0 < spacing * segment.sources <= segment.records:
            segment = self._begin(not scanned.batch.lines)
        reader = self._reader
        rows, tokens, taken = reader.read(scanned, self._stretch, self._survey.findings, chunks)
        self._survey.note_fields(segment.templates.field_count)
        self._unmatched -= reader.matched
        done, channels = 0, self._audit.channels
        if (
            spacing and self.options.level == "default"
        ):  # or else no keyframe, or no byte, is to be spent on speed
            self._audit.prepare(segment)
        while done < taken and (coded := self._code_body(segment, scanned, rows[done:taken], tokens)):
            part, body = coded
            span = Span.of(self._partition, part.batch.offsets, part.all_times)
            self._write(segment, body, span, part.batch, report)
            report.parts.append(part)
            done += len(part.rows)
        stopped = done < len(rows) or reader.full
        self._audit.follow(segment, rows[:done])
        if channels != self._audit.channels:
            self._segment = None
        elif stopped:
            self._make_room(segment, report)
        # What was scanned past an eviction is scanned again, which must not make the work quadratic.
        self._stretch = min(2 * (done if stopped else self._stretch) + 16, 1 << 30)

    def _make_room(self, segment: Segment, report: Report) -> None:
        """Evict the idlest series or, if that cannot help, start afresh."""
        if self._reader.full or segment.state["record"] == segment.state["evicted_at"]:
            self._segment, self._evicted = None, segment.sources
            return
        self._segment = self._reader.evict(self._segments)
        self._segments += 1
        report.evictions += segment.sources - self._segment.sources

    def _code_body(self, segment: Segment, scanned: Scanned, rows: Rows, tokens: Tokens) -> _Body | None:
        """Code as many rows as may fit in a frame, and at least one. Return None if the state is full."""
        definitions, room = self._reader.define(), self._piece_bytes(segment)
        rows = rows[: 64 * room]  # so that a small frame looks at no more than it could use
        room -= _BODY_BYTES + min(len(definitions), room // 2)
        if segment.templates.has_chunks:  # the kernel does not see what they take
            raw = np.where(segment.templates.wholes(rows["template"]) == roles.CHUNK, rows["size"], 0)
            rows = rows[: max(1, int(np.searchsorted(raw.cumsum(), room, "right")))]
        counts = rows["end"] - rows["token"]
        # A record's head costs as much as a token.
        most = min(_TOKEN_BYTES * (len(tokens) + len(rows)), room + _TOKEN_BYTES * (int(counts.max()) + 1))
        data = np.empty(most + _SPARE_BYTES, np.uint8)
        literals = np.empty(len(scanned.text) + len(tokens) + SLACK, np.uint8)
        count, length = code_records(
            segment.states, segment.pool, data, rows, tokens, scanned.text, literals, room, policy_hooks()
        )
        if not count:
            return None
        assert length >= 0 and not segment.state["failed"]

        part = Part(segment, scanned.take(count), rows[:count], tokens)
        content = definitions + literals[: segment.state["literal_at"]].tobytes()
        packed = b"" if content == varint(0) else segment.literals.pack(content, self.options.level)
        chunks = [
            encode_chunks(segment.chunks, series, pcm, part.batch.values.take(places).data, self.options)
            for series, pcm, places in part.chunks
        ]
        part.chunk_bytes, part.literal_ratio = list(map(len, chunks)), len(packed) / len(content)
        part.literals = scanned.text
        self._reader.sent()
        sizes = varint(int(counts[:count].sum())) + varint(part.batch.nbytes)
        return part, b"".join((sizes, sized(packed), varint(length), data[:length].data, *chunks))

    def _piece_bytes(self, segment: Segment) -> int:
        return self._room - (0 if segment.records else len(self._layout) + len(self._metadata))

    def _write(self, segment: Segment, body: bytes, span: Span, batch: Batch, report: Report) -> None:
        """Write a body in as few frames as the limits on their bytes and on their text allow."""
        size, values = self._piece_bytes(segment), batch.digest()
        count = max(-(-len(body) // size), -(-batch.nbytes // MAX_TEXT), 1)
        for index in range(count):
            last, key = index == count - 1, index == 0 and not segment.records
            records = span.records * last
            head = bytes(((LAST_PIECE if last else EARLIER_PIECE) | EVICTING * (self._evicted > 0),))
            payload = head + (b"" if batch.lines else span._replace(records=records).write())
            payload += body[index * size : (index + 1) * size]
            if key:
                frame = self._writer.keyframe(self._layout, payload, records, values, self._metadata)
                report.keyframes, report.evictions = report.keyframes + 1, report.evictions + self._evicted
            else:
                frame = self._writer.frame(payload, records, values)
            report.frames.append(frame)
            self._evicted = 0
        segment.records += span.records


def warm_up(options: RecordOptions | None = None) -> None:
    """Compile every kernel that encoding and decoding with these options can need."""
    options = options or RecordOptions()
    chunk = Record(None, np.arange(1 << 15, dtype="<i2").tobytes(), headers=[(PCM_HEADER, b"int16")])
    encoder, decoder = RecordEncoder(RecordOptions(options.level, options.criterion)), RecordDecoder()
    for frame in encoder.encode(Batch.of([Record(None, b"1"), chunk])).frames:
        decoder.decode(frame).samples  # noqa: B018
    RecordEncoder(RecordOptions(max_series=1)).encode(Batch.of([Record(b"a", b"1"), Record(b"b", b"1")]))
