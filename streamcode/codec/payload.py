"""The payload of a frame of samples: modelled, fast, or stored as it is, with any new text before it."""

import numpy as np

from streamcode.codec import text
from streamcode.codec.channel.plan import Plan
from streamcode.codec.channel.rows import FIRST_MARKER, Block, code_payload, open_rows
from streamcode.codec.channel.state import BYTES_AT
from streamcode.codec.columns import Array, Columns
from streamcode.codec.entropy.rangecoder import PADDING, new_coder
from streamcode.codec.frames import digest
from streamcode.codec.grids.floats import FLOAT16, FLOAT32, FLOAT64, INTEGER
from streamcode.codec.groups import decode_groups, encode_groups
from streamcode.codec.layout import Form, Layout, as_integers, is_text
from streamcode.codec.wire import Bytes, Cursor, sized
from streamcode.errors import DamagedError, TruncatedError
from streamcode.kernels.structs import new_pool

MAX_VALUES = 1 << 22  # in a frame
FAST, STORED = FIRST_MARKER, FIRST_MARKER + 1
_MAX_POOL = 1 << 25
_UNLIMITED = 1 << 62
_PADDING = bytes(PADDING)
_FLOATS = {8: FLOAT64, 4: FLOAT32, 2: FLOAT16}


class PayloadCoder:
    """The models of a stream's channels, for either direction."""

    def __init__(self, layout: Layout, plan: Plan) -> None:
        self.layout, self.plan = layout, plan
        dtypes = layout.dtypes[: layout.channels]
        self._integers = [as_integers(dtype) for dtype in layout.dtypes]
        self._kinds = np.array([_FLOATS[d.itemsize] if d.kind == "f" else INTEGER for d in dtypes], np.int64)
        self.units = np.zeros(
            layout.channels
        )  # that the encoder may find a channel's floats to be multiples of
        self.row_bytes = sum(dtype.itemsize for dtype in self._integers[: layout.channels])
        self._texts = [index for index, dtype in enumerate(dtypes) if is_text(dtype)]
        self._whole = layout.form < Form.MAPPING and not self._texts
        self._coder, self._pool = new_coder(), np.zeros(0)
        self.reset()

    def reset(self) -> None:
        """Forget everything, as at a keyframe."""
        self._vocabularies = {index: text.Vocabulary(self.layout.dtypes[index]) for index in self._texts}
        self._open = False

    def encode(self, columns: Columns, fast: bool, slack: int, limit: int | None) -> tuple[Bytes, int] | int:
        """Return a payload and its values' digest or, if it would pass `limit` bytes, fewer rows to try.

        Samples are stored as they are if coding them takes over `slack` bytes more than that.
        """
        rows, head, news = len(columns[0]) if len(columns) else 0, b"", []
        if self._texts:
            columns = list(columns)
            for index, vocabulary in self._vocabularies.items():
                columns[index], new = vocabulary.number(columns[index])
                news.append(new)
            same: text.News = [(vocabulary.width, []) for vocabulary in self._vocabularies.values()]
            head = sized(b"" if news == same else text.pack(news))
        most, room = rows * self.row_bytes + slack, _UNLIMITED if limit is None else limit - len(head)
        if room < 1:
            return rows // 2
        payload: Bytes
        if fast:
            payload, values = encode_groups(self.layout, columns, bytes((FAST,)))
            if room < len(payload) and room <= rows * self.row_bytes:
                return rows * room // len(payload) * 15 // 16
        elif rows:
            block, data = self._block(columns), np.empty(min(most, room) + 2 * PADDING, np.uint8)
            saved = self._models().copy() if room <= most else None
            done, length = code_payload(
                self._coder, data, self._models(), block, rows, min(most, room), False
            )
            if done < rows and saved is not None:
                self._pool[:] = saved
                if rows * self.row_bytes >= room:
                    return max(done, (room - 1) // self.row_bytes)
            payload, values = data[:length].tobytes() if done == rows else b"", digest(block)
            most = most if done == rows else -1
        else:
            payload, values = b"", digest(b"")
        if len(payload) > min(most, room):
            block = self._block(columns)
            stored = [
                line.astype(dtype.newbyteorder("<"))
                for line, dtype in zip(block, self._integers, strict=True)
            ]
            payload, values, self._open = b"".join([bytes((STORED,)), *stored]), digest(block), False
        self._open &= not fast
        for vocabulary, new in zip(self._vocabularies.values(), news, strict=True):
            vocabulary.learn(*new)
            vocabulary.trim()
        return head + payload if head else payload, values

    def decode(self, payload: memoryview, rows: int, out: Columns | None = None) -> tuple[Columns, int]:
        """Return the columns, which are `out` if that is given, and the digest of their values."""
        if rows * self.layout.channels > MAX_VALUES:
            raise DamagedError("a frame is damaged: it claims more values than a frame can hold")
        try:
            if self._texts:
                payload = self._learn_text(Cursor(payload))
            marker = payload[0] if payload else 0
            if marker == FAST:
                columns, values = decode_groups(self.layout, Cursor(payload, 1), rows, out)
            else:
                block = (
                    self._unstore(Cursor(payload, 1), rows)
                    if marker == STORED
                    else self._model(payload, rows)
                )
                columns, values = self._columns(block, out), digest(block)
        except TruncatedError:
            raise DamagedError("a frame is damaged: its payload is too short") from None
        self._open &= marker < FIRST_MARKER
        if self._texts:
            columns = list(columns)
            for index, vocabulary in self._vocabularies.items():
                columns[index] = vocabulary.spell(columns[index])
                vocabulary.trim()
            columns = np.array(columns, columns[0].dtype) if self.layout.form < Form.MAPPING else columns
        return columns, values

    def bytes_read(self) -> Array:
        """The modelled bytes that each channel has taken since this was last asked."""
        if not self._open:
            return np.zeros(self.layout.channels, np.int64)
        counts = self._pool.view(np.int64).reshape(self.layout.channels, -1)[:, BYTES_AT]
        read, counts[:] = counts.copy(), 0
        return read

    def _models(self) -> Array:
        """The pool, with its channels open. Streams that never model a frame never compile the model."""
        if not self._open:
            arguments = self.plan.code, self._kinds, self.units.view(np.int64)
            size = open_rows(self._pool, *arguments) * self.layout.channels
            if size > _MAX_POOL:
                raise DamagedError("a keyframe is damaged: its models would take too much memory")
            if size > len(self._pool):
                self._pool = new_pool(size)
                open_rows(self._pool, *arguments)
            self._open = True
        return self._pool

    def _block(self, columns: Columns) -> Block:
        if isinstance(columns, np.ndarray):
            return columns.view(self._integers[0]).astype(np.int64, "C")
        block = np.empty((len(columns), len(columns[0])), np.int64)
        for index, dtype in enumerate(self._integers):
            block[index] = columns[index].view(dtype)
        return block

    def _columns(self, block: Block, out: Columns | None) -> Columns:
        if out is not None:
            for line, column, dtype in zip(block, out, self._integers, strict=False):
                column.view(dtype)[:] = line
            return out
        if self._whole:
            return block.T.astype(self._integers[0], "C").view(self.layout.dtypes[0]).T
        columns = [line.astype(dtype) for line, dtype in zip(block, self._integers, strict=False)]
        return [c if is_text(d) else c.view(d) for c, d in zip(columns, self.layout.dtypes, strict=False)]

    def _model(self, payload: memoryview, rows: int) -> Block:
        block = np.empty((self.layout.channels, rows), np.int64)
        if block.size:
            data = np.frombuffer(bytearray().join((payload, _PADDING)), np.uint8)
            code_payload(self._coder, data, self._models(), block, rows, _UNLIMITED, True)
        return block

    def _unstore(self, cursor: Cursor, rows: int) -> Block:
        block = np.empty((self.layout.channels, rows), np.int64)
        for line, dtype in zip(block, self._integers, strict=False):
            line[:] = np.frombuffer(cursor.take(rows * dtype.itemsize), dtype.newbyteorder("<"))
        return block

    def _learn_text(self, cursor: Cursor) -> memoryview:
        if packed := cursor.sized():
            for vocabulary, new in zip(
                self._vocabularies.values(), text.unpack(packed, len(self._texts)), strict=True
            ):
                vocabulary.learn(*new)
        return cursor.rest()
