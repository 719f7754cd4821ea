"""The payload of a frame of samples: modelled, a recipe, fast or stored, with any new text before it."""

from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from itertools import groupby

import numpy as np
from xxhash import xxh3_64

from streamcode.codec import text
from streamcode.codec.channel.hooks import DECODING
from streamcode.codec.channel.plan import Plan
from streamcode.codec.channel.state import BYTES_AT
from streamcode.codec.channel.step import FIRST_MARKER, Block, code_payload, open_rows
from streamcode.codec.columns import Array, Columns, allocate
from streamcode.codec.entropy.rangecoder import PADDING, new_coder
from streamcode.codec.frames import digest
from streamcode.codec.grids.floats import FLOAT16, FLOAT32, FLOAT64, INTEGER
from streamcode.codec.layout import Dtype, Form, Layout, as_integers, is_text
from streamcode.codec.versions import WRITTEN, FormatVersion
from streamcode.codec.wire import Cursor
from streamcode.errors import DamagedError, TruncatedError
from streamcode.kernels.structs import new_pool

MAX_VALUES = 1 << 22  # in a frame
FAST, STORED = FIRST_MARKER, FIRST_MARKER + 1
_MAX_POOL = 1 << 25
UNLIMITED = 1 << 62
_PADDING = bytes(PADDING)
_NO_POOL = np.zeros(0)
_FLOATS = {8: FLOAT64, 4: FLOAT32, 2: FLOAT16}


@lru_cache(64)
def _describe(dtypes: tuple[Dtype, ...], channels: int) -> tuple[list[Dtype], Array, int, list[int]]:
    """Each channel's integer type and kind, the bytes of a row, and which channels are text."""
    integers, dtypes = [as_integers(dtype) for dtype in dtypes], dtypes[:channels]
    kinds = np.array([_FLOATS[d.itemsize] if d.kind == "f" else INTEGER for d in dtypes], np.int64)
    texts = [index for index, dtype in enumerate(dtypes) if is_text(dtype)]
    return integers, kinds, sum(dtype.itemsize for dtype in integers[:channels]), texts


class PayloadCoder:
    """The models of a stream's channels. It decodes, and search/payloads.py encodes with it."""

    def __init__(self, layout: Layout, plan: Plan, version: FormatVersion = WRITTEN) -> None:
        self.layout, self.plan, self.version = layout, plan, version
        self.integers, self.kinds, self.row_bytes, self._texts = _describe(layout.dtypes, layout.channels)
        self._whole = layout.form < Form.MAPPING and not self._texts
        self._pool = _NO_POOL
        self.reset()

    @cached_property
    def units(self) -> Array:
        """For each channel, what the encoder may find its floats to be multiples of."""
        return np.zeros(self.layout.channels)

    @cached_property
    def range_coder(self) -> Array:
        """Made when first needed, which at the fast level is seldom."""
        return new_coder()

    def reset(self) -> None:
        """Forget everything, as at a keyframe."""
        self.vocabularies = {index: text.Vocabulary(self.layout.dtypes[index]) for index in self._texts}
        self.is_open = False

    def decode(self, payload: memoryview, rows: int, out: Columns | None = None) -> tuple[Columns, int]:
        """Return the columns, which are `out` if that is given, and the digest of their values."""
        if rows * self.layout.channels > MAX_VALUES:
            raise DamagedError("a frame is damaged: it claims more values than a frame can hold")
        try:
            if self._texts:
                payload = self._learn_text(Cursor(payload))
            marker = payload[0] if payload else 0
            if marker == FAST:
                columns, values = _decode_groups(self, Cursor(payload, 1), rows, out)
            else:
                block = self._unstore(payload, rows) if marker == STORED else self._model(payload, rows)
                columns, values = self._columns(block, out), digest(block)
        except TruncatedError:
            raise DamagedError("a frame is damaged: its payload is too short") from None
        self.is_open &= marker < FIRST_MARKER
        if self._texts:
            columns = list(columns)
            for index, vocabulary in self.vocabularies.items():
                columns[index] = vocabulary.spell(columns[index])
                vocabulary.trim()
            columns = np.array(columns, columns[0].dtype) if self.layout.form < Form.MAPPING else columns
        return columns, values

    def bytes_read(self) -> Array:
        """The modelled bytes that each channel has taken since this was last asked."""
        if not self.is_open:
            return np.zeros(self.layout.channels, np.int64)
        counts = self._pool.view(np.int64).reshape(self.layout.channels, -1)[:, BYTES_AT]
        read, counts[:] = counts.copy(), 0
        return read

    def models(self) -> Array:
        """The pool, with its channels open. Streams that never model a frame never compile the model."""
        if not self.is_open:
            arguments = self.plan.code, self.kinds, self.units.view(np.int64)
            size = open_rows(self._pool, *arguments) * self.layout.channels
            if size > _MAX_POOL:
                raise DamagedError("a keyframe is damaged: its models would take too much memory")
            if size > len(self._pool):
                self._pool = new_pool(size)
                open_rows(self._pool, *arguments)
            self.is_open = True
        return self._pool

    def _columns(self, block: Block, out: Columns | None) -> Columns:
        if out is not None:
            for line, column, dtype in zip(block, out, self.integers, strict=False):
                column.view(dtype)[:] = line
            return out
        if self._whole:
            return block.T.astype(self.integers[0], "C").view(self.layout.dtypes[0]).T
        columns = [line.astype(dtype) for line, dtype in zip(block, self.integers, strict=False)]
        return [c if is_text(d) else c.view(d) for c, d in zip(columns, self.layout.dtypes, strict=False)]

    def _model(self, payload: memoryview, rows: int) -> Block:
        block = np.empty((self.layout.channels, rows), np.int64)
        if block.size:
            data = np.frombuffer(bytearray().join((payload, _PADDING)), np.uint8)
            code_payload(self.range_coder, data, self.models(), block, rows, UNLIMITED, DECODING)
        return block

    def _unstore(self, payload: memoryview, rows: int) -> Block:
        if len(payload) <= rows * self.row_bytes and self.version.has_recipes:
            from streamcode.codec.recipes.lines import RecipeCursor
            from streamcode.codec.recipes.tables import read_table

            return np.array(read_table(RecipeCursor(payload, 1), self.kinds.tolist(), rows))
        cursor, block = Cursor(payload, 1), np.empty((self.layout.channels, rows), np.int64)
        for line, dtype in zip(block, self.integers, strict=False):
            line[:] = np.frombuffer(cursor.take(rows * dtype.itemsize), dtype.newbyteorder("<"))
        return block

    def _learn_text(self, cursor: Cursor) -> memoryview:
        if packed := cursor.sized():
            news = text.unpack(packed, len(self._texts))
            for vocabulary, new in zip(self.vocabularies.values(), news, strict=True):
                vocabulary.learn(*new)
        return cursor.rest()


@cache
def _fast_decoder() -> Callable[..., None]:
    """Only streams that have fast frames pay to import it."""
    from streamcode.codec.fast.columns import decode_block

    return decode_block


def _decode_groups(
    coder: PayloadCoder, cursor: Cursor, rows: int, out: Columns | None
) -> tuple[Columns, int]:
    layout, values, decode_block = coder.layout, 0, _fast_decoder()
    if out is None:
        ids = tuple(as_integers(dtype) if is_text(dtype) else dtype for dtype in layout.dtypes)
        out = allocate(layout._replace(dtypes=ids), rows)
    for dtype, run in groups(layout.dtypes[: layout.channels]):
        lines = view_group(out[run], dtype if dtype.isnative else dtype.newbyteorder("="))
        decode_block(cursor.sized(), lines, coder.version)
        values = 3 * values + digest_group(layout, lines)
        for line in () if dtype.isnative else lines:
            line.byteswap(inplace=True)
    return out, values


@lru_cache(64)
def groups(dtypes: tuple[Dtype, ...]) -> list[tuple[Dtype, slice]]:
    """The fast level's blocks: runs of neighbouring channels of one type."""
    groups, start = [], 0
    for dtype, run in groupby(d if d.kind == "f" else as_integers(d) for d in dtypes):
        groups.append((dtype, slice(start, start := start + len(list(run)))))
    return groups


def view_group(lines: Columns, dtype: Dtype) -> Columns:
    """See a group's channels as another `dtype` of the same size."""
    return lines.view(dtype) if isinstance(lines, np.ndarray) else [line.view(dtype) for line in lines]


def digest_group(layout: Layout, lines: Columns) -> int:
    """Digest values in their usual order in memory: by row in arrays, and otherwise by channel."""
    if layout.form < Form.MAPPING:
        return digest(np.ascontiguousarray(np.asarray(lines).T))
    hashed = xxh3_64()
    for line in lines:
        hashed.update(np.ascontiguousarray(line))  # type: ignore[arg-type]
    return hashed.intdigest()
