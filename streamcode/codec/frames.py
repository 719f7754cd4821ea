"""The envelope around every payload: keyframes, the frames that follow them, and the end marker."""

from enum import IntEnum
from typing import NamedTuple

from xxhash import xxh3_64, xxh3_64_intdigest

from streamcode.codec.versions import WRITTEN, FormatVersion
from streamcode.codec.wire import Bytes, Cursor, sized, varint
from streamcode.errors import DamagedError, DataError, TruncatedError

SYNC = b"\x9aSC"
END = 0x9B
MAX_PART_BYTES = 1 << 27  # of a payload, a layout or metadata
MAX_ROWS = 1 << 24
SEQUENCES = 64
_HAS_ROWS = 0x40
_VERSIONS = {int(version): version for version in FormatVersion}


class Payload(IntEnum):
    """What a stream's frames hold."""

    SAMPLES = 0
    RECORDS = 1
    LINES = 2
    PROSE = 3


class Key(NamedTuple):
    """What a keyframe tells a decoder that joins at it."""

    kind: int
    stream: int
    row: int
    layout: bytes
    metadata: bytes
    version: FormatVersion


class Frame(NamedTuple):
    """A frame as parsed, before any check."""

    key: Key | None
    sequence: int
    rows: int | None  # None: as many as in the frame before
    payload: memoryview
    check: int
    residue: int  # the check less the hash of the bytes, which leaves the salt and the values' digest
    size: int


class End(NamedTuple):
    """An end marker as parsed. `row` is the row after the last."""

    stream: int
    row: int
    metadata: bytes
    residue: int
    size: int


def digest(values: object) -> int:
    """Digest a contiguous buffer of decoded values."""
    return xxh3_64_intdigest(values)  # type: ignore[arg-type]


def salt(key_check: int, index: int) -> int:
    """Tie a frame to its keyframe and to its place after it."""
    return (key_check + index) * 0x9E3779B1 & 0xFFFFFFFF


class FrameWriter:
    """Wraps payloads as the frames of one stream. Without a `stream` id, the first keyframe gives one."""

    def __init__(self, kind: Payload, stream: int | None = None, row: int = 0) -> None:
        self.kind, self.stream, self.row = kind, stream, row
        self._key_check = self._index = self._rows = 0

    def keyframe(self, layout: bytes, payload: Bytes, rows: int, values: int, metadata: bytes = b"") -> bytes:
        """Write a frame that needs no earlier one. `values` is a digest of what it decodes to."""
        if self.stream is None:
            self.stream = (digest(layout + metadata) ^ values) & 0xFFFFFFFF
        head = SYNC + bytes((WRITTEN << 3 | self.kind,)) + self.stream.to_bytes(4, "little")
        head += _spell_rows(self.row, rows) + _spell_parts(layout, metadata)
        frame = self._wrap(head, payload, rows, values & 0xFFFF)
        self._key_check, self._index = int.from_bytes(frame[-4:], "little"), 0
        return frame

    def frame(self, payload: Bytes, rows: int, values: int) -> bytes:
        """Write a frame that carries on from the one before."""
        self._index += 1
        sequence = self._index % SEQUENCES
        head = bytes((sequence,)) if rows == self._rows else bytes((sequence | _HAS_ROWS,)) + varint(rows)
        return self._wrap(head, payload, rows, salt(self._key_check, self._index) ^ values & 0xFFFF)

    def end(self, metadata: bytes = b"") -> bytes:
        """Write the end marker, with any metadata that was not known before."""
        body = bytes((END,)) + (self.stream or 0).to_bytes(4, "little") + varint(self.row) + _part(metadata)
        return body + (digest(body) & 0xFFFFFFFF).to_bytes(4, "little")

    def _wrap(self, head: bytes, payload: Bytes, rows: int, residue: int) -> bytes:
        if len(payload) > MAX_PART_BYTES or rows > MAX_ROWS:
            raise DataError(f"a frame holds at most {MAX_ROWS:,} rows and {MAX_PART_BYTES:,} bytes")
        head += varint(len(payload))
        hashed = xxh3_64(head)
        hashed.update(payload)
        self.row, self._rows = self.row + rows, rows
        return b"".join((head, payload, (hashed.intdigest() & 0xFFFFFFFF ^ residue).to_bytes(4, "little")))


def _part(content: bytes) -> bytes:
    if len(content) > MAX_PART_BYTES:
        raise DataError(f"metadata holds at most {MAX_PART_BYTES:,} bytes")
    return sized(content)


def _spell_rows(row: int, rows: int) -> bytes:
    """Keyframes tend to hold a power of two of rows, and to start at a multiple of that."""
    count = 2 * rows.bit_length() - 1 if rows.bit_count() == 1 else 2 * rows
    return varint(count) + varint(2 * (row // rows) + 1 if rows and row % rows == 0 else 2 * row)


def _spell_parts(layout: bytes, metadata: bytes) -> bytes:
    if len(layout) >= MAX_PART_BYTES:
        raise DataError(f"a layout holds fewer than {MAX_PART_BYTES:,} bytes")
    return varint(2 * len(layout) + bool(metadata)) + layout + (_part(metadata) if metadata else b"")


def parse(data: Bytes, at: int = 0) -> Frame | End:
    """Parse the frame that starts at `at`, without copying its payload."""
    cursor = Cursor(data, at)
    first = cursor.take(1)[0]
    if first == END:
        stream, row = int.from_bytes(cursor.take(4), "little"), cursor.varint()
        metadata = bytes(cursor.sized(MAX_PART_BYTES))
        return End(stream, row, metadata, _check(cursor, at)[1], cursor.at - at)
    rows: int | None
    if first >= 0x80:
        key, rows = _parse_key(cursor, first)
    else:
        key, rows = None, cursor.varint(MAX_ROWS) if first & _HAS_ROWS else None
    payload = cursor.sized(MAX_PART_BYTES)
    return Frame(key, 0 if key else first % SEQUENCES, rows, payload, *_check(cursor, at), cursor.at - at)


def measure(buffer: bytearray) -> int | None:
    """Return the size of the frame that starts a buffer, or None while it is incomplete."""
    try:
        return parse(buffer).size
    except TruncatedError:
        return None
    except DamagedError as error:
        problem = str(error)  # its traceback holds a view of the buffer, which could then not be resized
    raise DamagedError(problem)


def _parse_key(cursor: Cursor, first: int) -> tuple[Key, int]:
    """Parse a keyframe up to its payload. Also return its rows."""
    if first != SYNC[0] or cursor.take(2) != SYNC[1:]:
        raise DamagedError("a frame is damaged, or this is not streamcode data")
    number, kind = divmod(cursor.take(1)[0], 8)
    if not (version := _VERSIONS.get(number)):
        raise DamagedError(f"a keyframe is damaged, or in format {number}, which needs a later streamcode")
    stream = int.from_bytes(cursor.take(4), "little")
    if version.has_short_keyframes:
        row, rows = _parse_rows(cursor)
        size = cursor.varint(2 * MAX_PART_BYTES - 1)
        layout, metadata = cursor.take(size >> 1), cursor.sized(MAX_PART_BYTES) if size & 1 else b""
    else:
        row, layout, metadata = cursor.varint(), cursor.sized(MAX_PART_BYTES), cursor.sized(MAX_PART_BYTES)
        rows = cursor.varint(MAX_ROWS)
    return Key(kind, stream, row, bytes(layout), bytes(metadata), version), rows


def _parse_rows(cursor: Cursor) -> tuple[int, int]:
    """Undo `_spell_rows`."""
    count, start = cursor.varint(2 * MAX_ROWS), cursor.varint(2**65 - 1)
    rows = 1 << min(count >> 1, 63) if count & 1 else count >> 1
    row = (start >> 1) * (rows if start & 1 else 1)
    if rows > MAX_ROWS or row >> 64:
        raise DamagedError("a frame is damaged: a number in its header is out of range")
    return row, rows


def _check(cursor: Cursor, start: int) -> tuple[int, int]:
    hashed = xxh3_64_intdigest(cursor.data[start : cursor.at])
    check = int.from_bytes(cursor.take(4), "little")
    return check, check ^ hashed & 0xFFFFFFFF
