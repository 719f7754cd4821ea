"""Runs a block of rows through channels that lie one after another in a pool."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.state import channel_at, channel_size, open_channel
from streamcode.codec.channel.step import step_sample
from streamcode.codec.entropy.rangecoder import Data, RangeCoder, finish, start
from streamcode.codec.search.policy import look_ahead
from streamcode.kernels.jit import bare_kernel, noinline
from streamcode.kernels.structs import Pool

FIRST_MARKER = 0xFE  # no payload coded here starts with this byte or a higher one
Block = NDArray[np.int64]  # channels x rows: integers, and the bits of floats


@noinline
def code_rows(
    coder: RangeCoder, data: Data, pool: Pool, first: int, size: int, block: Block, stop: int, limit: int
) -> int:
    """Code the rows before `stop`; the encoder may look at later ones. Channel c lies at `first + c * size`.

    Return the number of rows that were done before the payload passed `limit` bytes.
    """
    channels, rows = block.shape
    for row in range(stop):
        for index in range(channels):
            at = first + index * size
            channel, before = channel_at(pool, at), coder.at
            if not coder.decoding:
                policy = channel.policy
                changes = block[index, row] != block[index, row - 1]
                if (policy.seen + 1 >= policy.due and changes) or policy.seen == 0:
                    look_ahead(channel, block[index], row)
                policy.foresees = row + 1 < rows
                policy.upcoming = block[index, min(row + 1, rows - 1)]
            bits = step_sample(coder, data, pool, at, block[index, row])
            if coder.decoding:
                block[index, row] = bits
                channel.bytes += coder.at - before
        if coder.at >= limit:
            return row
    return stop


@bare_kernel
def open_rows(pool: Pool, plan: int, kinds: NDArray[np.int64], gains: NDArray[np.int64]) -> int:
    """Open a channel of each kind, linked in a ring, if the pool has room. Return the size of one."""
    size, channels = channel_size(plan), len(kinds)
    for index in range(channels if len(pool) >= channels * size else 0):
        open_channel(pool, index * size, plan, kinds[index], (index - 1) % channels * size)
        channel_at(pool, index * size).policy.gain = gains[index]
    return size


@bare_kernel
def code_payload(
    coders: NDArray[np.void], data: Data, pool: Pool, block: Block, stop: int, limit: int, decoding: bool
) -> tuple[int, int]:
    """Code rows as one payload. Return the rows done, as `code_rows` does, and the encoder's bytes."""
    coder = coders[0]
    start(coder, data, decoding)
    coder.range = np.uint64(FIRST_MARKER) << np.uint64(56)
    done = code_rows(coder, data, pool, 0, len(pool) // len(block), block, stop, limit)
    return done, 0 if decoding else finish(coder, data)
