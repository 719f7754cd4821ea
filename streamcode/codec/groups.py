"""Hands the fast level its blocks: runs of neighbouring channels of one type."""

from itertools import groupby

import numpy as np

from streamcode.codec.columns import Array, Columns, allocate
from streamcode.codec.frames import digest
from streamcode.codec.layout import Dtype, Form, Layout, as_integers, is_text
from streamcode.codec.wire import Cursor, varint


def encode_groups(layout: Layout, columns: Columns, marker: bytes) -> tuple[bytes, int]:
    """Return the payload, and the digest of its values."""
    from streamcode.codec import fast

    parts, values = [marker], 0
    for dtype, run in _groups(layout):
        lines = columns[run]
        block = (
            lines.view(dtype) if isinstance(lines, np.ndarray) else np.array([c.view(dtype) for c in lines])
        )
        block = block.astype(dtype.newbyteorder("="), copy=False)
        coded = fast.encode(block.T)
        parts += [varint(len(coded)), coded]
        values = 3 * values + _digest(layout, block)
    return b"".join(parts), values


def decode_groups(layout: Layout, cursor: Cursor, rows: int, out: Columns | None) -> tuple[Columns, int]:
    from streamcode.codec import fast

    if out is None:
        ids = tuple(as_integers(dtype) if is_text(dtype) else dtype for dtype in layout.dtypes)
        out = allocate(layout._replace(dtypes=ids), rows)
    values = 0
    for dtype, run in _groups(layout):
        lines = out[run]
        direct = isinstance(lines, np.ndarray) and dtype.isnative
        block = (
            np.asarray(lines).view(dtype) if direct else np.empty((len(lines), rows), dtype.newbyteorder("="))
        )
        fast.decode(cursor.sized(), block.T)
        values = 3 * values + _digest(layout, block)
        for line, column in zip(block, () if direct else lines, strict=False):
            column.view(dtype)[:] = line
    return out, values


def _groups(layout: Layout) -> list[tuple[Dtype, slice]]:
    dtypes = [
        dtype if dtype.kind == "f" else as_integers(dtype) for dtype in layout.dtypes[: layout.channels]
    ]
    groups, start = [], 0
    for dtype, run in groupby(dtypes):
        groups.append((dtype, slice(start, start := start + len(list(run)))))
    return groups


def _digest(layout: Layout, block: Array) -> int:
    """Digest values in their usual order in memory: by row in arrays, and otherwise by channel."""
    return digest(np.ascontiguousarray(block.T if layout.form < Form.MAPPING else block))
