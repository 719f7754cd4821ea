"""Raw PCM chunks. Those of one series in one frame are joined, and coded as samples."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from streamcode.codec.channel.plan import PLAN_BYTES, read_plan
from streamcode.codec.columns import Array
from streamcode.codec.layout import Form, Layout
from streamcode.codec.payload import MAX_VALUES, PayloadCoder
from streamcode.codec.records.batch import Batch, Integers
from streamcode.codec.records.headers import unpack_headers
from streamcode.codec.records.options import PCM_HEADER, Pcm, RecordOptions
from streamcode.codec.search.plans import Model
from streamcode.codec.wire import Bytes, Cursor, sized
from streamcode.errors import StreamcodeError

MAX_KEPT_CHANNELS = 1024  # the models of further series start afresh in each frame


def find_chunks(batch: Batch, default: Pcm | None) -> dict[Pcm, Integers]:
    """Find the records that hold whole rows of samples, by their layout."""
    found: dict[Pcm | None, list[int] | Integers] = {}
    if PCM_HEADER.encode() in batch.headers.data:
        places: dict[bytes | None, list[int]] = {}
        for index, headers in enumerate(batch.headers.strings()):
            places.setdefault(_spelling(headers) if headers else None, []).append(index)
        for spelling, indices in places.items():
            pcm = default if spelling is None else _parse(spelling)
            found[pcm] = [*found.get(pcm, ()), *indices]
    elif default:
        found[default] = np.arange(len(batch))
    chunks = {}
    for pcm, records in found.items():
        if pcm:
            lengths = batch.values.lengths[records]
            chunks[pcm] = np.asarray(records)[(lengths > 0) & (lengths % pcm.row_bytes == 0)]
    return chunks


def _spelling(headers: bytes) -> bytes | None:
    try:
        return dict(unpack_headers(headers)).get(PCM_HEADER)
    except StreamcodeError:
        return None


@lru_cache(64)
def _parse(spelling: bytes) -> Pcm | None:
    try:
        return Pcm.parse(spelling)
    except StreamcodeError:
        return None


def to_rows(raw: Bytes, pcm: Pcm) -> Array:
    """Return rows x channels."""
    if pcm.dtype != "int24":
        return np.frombuffer(raw, _dtype(pcm)).reshape(-1, pcm.channels)
    words = np.zeros((len(raw) // 3, 4), np.uint8)
    words[:, 1:] = np.frombuffer(raw, np.uint8).reshape(-1, 3)
    return np.reshape(words.view("<i4") >> 8, (-1, pcm.channels))


def _to_bytes(rows: Array, pcm: Pcm) -> Array:
    raw = np.ascontiguousarray(rows, _dtype(pcm)).view(np.uint8)
    return (raw.reshape(-1, 4)[:, :3] if pcm.dtype == "int24" else raw).ravel()


def _dtype(pcm: Pcm) -> np.dtype[np.generic]:
    return np.dtype("int32" if pcm.dtype == "int24" else pcm.dtype).newbyteorder("<")


class Chunks:
    """The models of the PCM series since the last keyframe, for either direction."""

    def __init__(self) -> None:
        self._coders: dict[int, PayloadCoder] = {}
        self._channels = 0

    def encode(self, series: int, pcm: Pcm, raw: bytes, options: RecordOptions) -> bytes:
        coder, parts = self._coders.get(series), []
        if coder is None:
            plan = Model(options.level, options.criterion).plan(pcm.channels, signal=True)
            coder = self._open(series, pcm, plan.code)
            parts.append(plan.code.to_bytes(PLAN_BYTES, "little"))
        rows = to_rows(raw, pcm)
        for part in _parts(len(rows), pcm):
            fast = options.level == "fast" and _suits_fast(rows[part].size)
            coded = coder.encode(rows[part].T, fast, 0, None)
            assert not isinstance(coded, int)
            parts.append(sized(coded[0]))
        return b"".join(parts)

    def decode(self, series: int, pcm: Pcm, size: int, cursor: Cursor) -> Array:
        """Return `size` bytes."""
        coder = self._coders.get(series)
        if coder is None:
            coder = self._open(series, pcm, int.from_bytes(cursor.take(PLAN_BYTES), "little"))
        rows = np.empty((size // pcm.row_bytes, pcm.channels), _dtype(pcm))
        for part in _parts(len(rows), pcm):
            coder.decode(cursor.sized(), len(rows[part]), rows[part].T)
        return _to_bytes(rows, pcm)

    def _open(self, series: int, pcm: Pcm, plan: int) -> PayloadCoder:
        layout = Layout(Form.MATRIX, (), (_dtype(pcm),) * pcm.channels, pcm.channels)
        coder = PayloadCoder(layout, read_plan(plan))
        if self._channels + pcm.channels <= MAX_KEPT_CHANNELS:
            self._coders[series], self._channels = coder, self._channels + pcm.channels
        return coder


def _parts(rows: int, pcm: Pcm) -> Iterator[slice]:
    step = MAX_VALUES // pcm.channels
    return (slice(start, start + step) for start in range(0, rows, step))


def _suits_fast(values: int) -> bool:
    from streamcode.codec import fast

    return bool(values >= fast.MIN_VALUES)
