"""Finds the records that hold raw PCM, and encodes them under a plan for signals."""

from contextlib import suppress
from functools import lru_cache

import numpy as np

from streamcode.codec.channel.plan import PLAN_BYTES
from streamcode.codec.records.batch import Batch, Integers, unpack_headers
from streamcode.codec.records.chunks import Chunks, payload_slices
from streamcode.codec.records.options import PCM_HEADER, RecordOptions
from streamcode.codec.search.payloads import MIN_FAST_VALUES, encode_payload
from streamcode.codec.search.plans import Model
from streamcode.codec.wire import sized
from streamcode.errors import StreamcodeError
from streamcode.inputs.pcm import Pcm


def find_chunks(batch: Batch, default: Pcm | None) -> dict[Pcm, Integers]:
    """Return the places of the records that hold whole rows of samples, by their layout.

    `default` is the layout of records whose headers name none.
    """
    found: dict[Pcm | None, Integers] = {}
    if PCM_HEADER.encode() in batch.headers.data:
        places: dict[Pcm | None, list[int]] = {}
        for index, headers in enumerate(batch.headers.strings()):
            places.setdefault(_layout(headers, default) if headers else default, []).append(index)
        found = {pcm: np.array(indices) for pcm, indices in places.items()}
    elif default:
        found[default] = np.arange(len(batch))
    sizes = batch.values.lengths
    return {pcm: at[(sizes[at] > 0) & (sizes[at] % pcm.row_bytes == 0)] for pcm, at in found.items() if pcm}


@lru_cache(64)
def _layout(headers: bytes, default: Pcm | None) -> Pcm | None:
    """Return the layout that packed headers name, or None if it makes no sense."""
    spelling = None
    with suppress(StreamcodeError):
        spelling = dict(unpack_headers(headers)).get(PCM_HEADER)
        if spelling is not None:
            return Pcm.parse(spelling)
    return default if spelling is None else None


def encode_chunks(chunks: Chunks, series: int, pcm: Pcm, raw: bytes, options: RecordOptions) -> bytes:
    """Code `raw`, the joined chunks of one `series` in the layout `pcm`, with its models in `chunks`."""
    coder, parts = chunks.coders.get(series), []
    if coder is None:
        plan = Model(options.level, options.criterion).plan(pcm.channels, signal=True)
        coder = chunks.open(series, pcm, plan.code)
        parts.append(plan.code.to_bytes(PLAN_BYTES, "little"))
    rows = pcm.unpack(raw)
    for part in payload_slices(len(rows), pcm):
        fast = options.level == "fast" and rows[part].size >= MIN_FAST_VALUES
        coded = encode_payload(coder, rows[part].T, fast, 0, None)
        assert not isinstance(coded, int)
        parts.append(sized(coded[0]))
    return b"".join(parts)
