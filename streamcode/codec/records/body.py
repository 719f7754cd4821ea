"""A body: the records that are coded in one go, and that mostly travel as one frame."""

import numpy as np

from streamcode.codec.entropy.rangecoder import PADDING
from streamcode.codec.records.batch import Batch, Column
from streamcode.codec.records.code_records import walk
from streamcode.codec.records.coder_state import MAX_FIXED_BYTES
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.report import Part
from streamcode.codec.records.segment import Epoch
from streamcode.codec.records.syntaxes.printer import TIMESTAMPS, VALUES, print_rows
from streamcode.codec.records.syntaxes.scanned import Scanned
from streamcode.codec.records.tokens import CHUNK, MAX_TEXT, MAX_TOKENS, SLACK, Row, Rows, Text, Token, Tokens
from streamcode.codec.wire import Bytes, Cursor, sized, varint
from streamcode.errors import DamagedError

MAX_RECORD_BYTES = (1 << 31) - 1  # as in Kafka
_BODY_BYTES = 40  # about what a body adds to its records
_TOKEN_BYTES = 256  # far more than the range coder spends on a token, even of noise
_SPARE_BYTES = 4096


def write_body(
    epoch: Epoch, scanned: Scanned, rows: Rows, tokens: Tokens, room: int, options: RecordOptions
) -> tuple[Part, bytes] | None:
    """Code as many rows as may fit in `room` bytes, and at least one. Return None if the book is full."""
    definitions = epoch.templates.write_new()
    rows = rows[: 64 * room]  # so that a small frame looks at no more than it could use
    room -= _BODY_BYTES + min(len(definitions), room // 2)
    if epoch.templates.has_chunks:  # the walk does not see what they take
        raw = np.where(epoch.templates.wholes(rows["template"]) == CHUNK, rows["size"], 0)
        rows = rows[: max(1, int(np.searchsorted(raw.cumsum(), room, "right")))]
    counts = rows["end"] - rows["token"]
    bounds = _TOKEN_BYTES * (counts + 1)  # a record's head costs as much as a token
    most = min(int(bounds.sum()), room + int(bounds.max()))
    data = np.empty(most + _SPARE_BYTES, np.uint8)
    literals = np.empty(int(rows["size"].sum()) + len(tokens) + SLACK, np.uint8)
    count, length = walk(epoch.books, epoch.pool, data, rows, tokens, scanned.text, literals, room, False)
    if not count:
        return None
    assert length >= 0

    part = Part(epoch, scanned.take(count), rows[:count], tokens)
    content = definitions + literals[: epoch.book["literal_at"]].tobytes()
    packed = b"" if content == varint(0) else epoch.literals.pack(content, options.level)
    chunks = [
        epoch.chunks.encode(series, pcm, part.batch.values.take(places).data, options)
        for series, pcm, places in part.chunks
    ]
    part.chunk_bytes, part.literal_ratio = list(map(len, chunks)), len(packed) / len(content)
    sizes = varint(int(counts[:count].sum())) + varint(part.batch.nbytes)
    return part, b"".join((sizes, sized(packed), varint(length), data[:length].data, *chunks))


def read_body(epoch: Epoch, body: bytes, count: int, pieces: int) -> Part:
    """Decode `count` records that came in so many frames."""
    if count > MAX_TOKENS:
        raise DamagedError("a frame is damaged: it claims more records than a frame can hold")
    cursor = Cursor(body)
    tokens = np.zeros(cursor.varint(MAX_TOKENS), Token.dtype)
    size = cursor.varint(min(MAX_TEXT * (pieces if count == 1 else 1), MAX_RECORD_BYTES))
    packed = cursor.sized()
    content = Cursor(epoch.literals.unpack(packed, size + len(tokens) + 2 * MAX_FIXED_BYTES) or varint(0))
    epoch.templates.read_new(content, epoch.settings.columns)
    literals, data = _padded(content.rest(), SLACK), _padded(cursor.sized(), PADDING)

    rows = np.zeros(count, Row.dtype)
    done, _ = walk(epoch.books, epoch.pool, data, rows, tokens, literals, literals, 0, True)
    out, numbers = np.empty((3, size + SLACK), np.uint8), np.empty((4, count), np.int64)
    if done < count or not print_rows(epoch.books, rows, tokens, literals, out.reshape(-1), numbers):
        raise DamagedError("a frame is damaged: its records make no sense")
    chunk_bytes = _fill_chunks(epoch, cursor, rows, out[VALUES])

    def column(index: int) -> Column:
        return Column(out[index, : np.maximum(numbers[index], 0).sum()].tobytes(), numbers[index])

    if epoch.enveloped:
        batch = Batch(column(0), column(1), column(2), numbers[TIMESTAMPS], rows["offset"].copy())
    else:
        batch = Batch.of_values(column(VALUES))
    rows["size"] = sum(np.maximum(each.lengths, 0) for each in batch.columns)
    part = Part(epoch, batch, rows, tokens)
    part.chunk_bytes, part.literal_ratio = chunk_bytes, len(packed) / len(content.data)
    return part


def _fill_chunks(epoch: Epoch, cursor: Cursor, rows: Rows, values: Text) -> list[int]:
    """Decode the PCM series into the gaps that the printer left. Return the coded bytes of each."""
    sizes = []
    for series, pcm, places in epoch.chunk_series(rows):
        starts, lengths, before = rows["start"][places], rows["length"][places], cursor.at
        if lengths.min() <= 0 or (lengths % pcm.row_bytes).any():
            raise DamagedError("a frame is damaged: a chunk is not whole rows")
        raw, at = epoch.chunks.decode(series, pcm, int(lengths.sum()), cursor), 0
        for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
            values[start : start + length] = raw[at : (at := at + length)]
        sizes.append(cursor.at - before)
    return sizes


def _padded(content: Bytes, padding: int) -> Text:
    return np.frombuffer(bytearray().join((content, bytes(padding))), np.uint8)
