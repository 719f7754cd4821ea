"""Writes the payload of a frame of samples: modelled, a recipe or fast, or stored if that is no larger."""

import numpy as np

from streamcode.codec import text
from streamcode.codec.channel.step import Block, code_payload
from streamcode.codec.columns import Columns
from streamcode.codec.entropy.rangecoder import PADDING
from streamcode.codec.frames import digest
from streamcode.codec.layout import Layout
from streamcode.codec.payload import FAST, STORED, UNLIMITED, PayloadCoder, digest_group, groups, view_group
from streamcode.codec.search.plans import Model, is_signal
from streamcode.codec.search.policy import policy_hooks
from streamcode.codec.wire import Bytes, sized, varint

MIN_FAST_VALUES = 2048  # below this, the default level is about as quick, and much smaller
_MIN_RECIPE_VALUES, _SURE_RECIPE_VALUES = 128, 2048  # between these, the plain model gets its chance too
_MIN_DEAR_ROWS, _DEAR_BITS = 256, 12  # from which a short block is worth a try of the fast level's ways


def encode_payload(
    coder: PayloadCoder,
    columns: Columns,
    fast: bool,
    slack: int,
    limit: int | None,
    searched: Model | None = None,
) -> tuple[Bytes, int] | int:
    """Return a payload and its values' digest or, if it would pass `limit` bytes, fewer rows to try.

    `fast` selects the fast level. Samples are stored as they are if coding them takes `slack` bytes more.
    With a `searched` model, and no `limit`, it may be a recipe, or fast however short, after which the
    models start afresh.
    """
    rows, head, news = len(columns[0]) if len(columns) else 0, b"", []
    if coder.vocabularies:
        columns = list(columns)
        for index, vocabulary in coder.vocabularies.items():
            columns[index], new = vocabulary.number(columns[index])
            news.append(new)
        same: text.News = [(vocabulary.width, []) for vocabulary in coder.vocabularies.values()]
        head = sized(b"" if news == same else text.pack(news))
    most, room = rows * coder.row_bytes + slack, UNLIMITED if limit is None else limit - len(head)
    if room < 1:
        return rows // 2
    payload: Bytes
    sure = rows * len(columns) >= _SURE_RECIPE_VALUES
    if fast:
        payload, values = _encode_groups(coder.layout, columns)
        if room < len(payload) and room <= rows * coder.row_bytes:
            return rows * room // len(payload) * 15 // 16
    elif not rows:
        payload, values = b"", digest(b"")
    elif (recipe := _recipe(coder, block := _block(coder, columns), searched)) and sure:
        payload, values, coder.is_open = recipe, digest(block), False
    else:
        data = np.empty(min(most, room) + 2 * PADDING, np.uint8)
        saved = coder.models().copy() if room <= most else None
        pool, hooks = coder.models(), policy_hooks()
        done, length = code_payload(coder.range_coder, data, pool, block, rows, min(most, room), hooks)
        if done < rows and saved is not None:
            pool[:] = saved
            if rows * coder.row_bytes >= room:
                return max(done, (room - 1) // coder.row_bytes)
        payload, values = data[:length].tobytes() if done == rows else b"", digest(block)
        dear = rows >= _MIN_DEAR_ROWS and 8 * length > _DEAR_BITS * block.size
        rival = (recipe, values) if recipe else None
        if dear and searched and searched.level == "fast":
            rival = _encode_groups(coder.layout, columns)
        if rival and (done < rows or len(rival[0]) < length):
            (payload, values), coder.is_open = rival, False
        elif done < rows:
            most = -1
    if len(payload) > min(most, room):
        block = _block(coder, columns)
        stored = [line.astype(d.newbyteorder("<")) for line, d in zip(block, coder.integers, strict=True)]
        payload, values, coder.is_open = b"".join([bytes((STORED,)), *stored]), digest(block), False
    coder.is_open &= not fast
    for vocabulary, new in zip(coder.vocabularies.values(), news, strict=True):
        vocabulary.learn(*new)
        vocabulary.trim()
    return head + payload if head else payload, values


def _recipe(coder: PayloadCoder, block: Block, model: Model | None) -> bytes | None:
    """A payload that is a recipe, if one helps. It is told from a stored one by being shorter."""
    if not model or not model.takes_recipes or block.size < _MIN_RECIPE_VALUES:
        return None
    from streamcode.codec.search.recipes.tables import write_recipe

    recipe = write_recipe(block, coder.kinds, coder.units, model, is_signal(coder.layout))
    return bytes((STORED,)) + recipe if recipe and len(recipe) < block.shape[1] * coder.row_bytes else None


def _block(coder: PayloadCoder, columns: Columns) -> Block:
    if isinstance(columns, np.ndarray):
        return columns.view(coder.integers[0]).astype(np.int64, "C")
    block = np.empty((len(columns), len(columns[0])), np.int64)
    for index, dtype in enumerate(coder.integers):
        block[index] = columns[index].view(dtype)
    return block


def _encode_groups(layout: Layout, columns: Columns) -> tuple[bytes, int]:
    """Return the payload, and the digest of its values."""
    from streamcode.codec.search.fast_columns import encode_block

    parts, values = [bytes((FAST,))], 0
    for dtype, run in groups(layout.dtypes[: layout.channels]):
        lines = view_group(columns[run], dtype)
        if not dtype.isnative:
            lines = np.asarray(lines, dtype.newbyteorder("="))
        coded = encode_block(lines)
        parts += [varint(len(coded)), coded]
        values = 3 * values + digest_group(layout, lines)
    return b"".join(parts), values
