"""Raw PCM chunks. Those of one series in one frame are joined, and coded as samples."""

from collections.abc import Iterator

import numpy as np

from streamcode.codec.channel.plan import PLAN_BYTES, read_plan
from streamcode.codec.columns import Array
from streamcode.codec.layout import Form, Layout
from streamcode.codec.payload import MAX_VALUES, PayloadCoder
from streamcode.codec.versions import FormatVersion
from streamcode.codec.wire import Cursor
from streamcode.inputs.pcm import Pcm

MAX_KEPT_CHANNELS = 1024  # the models of further series start afresh in each frame


class Chunks:
    """The models of the PCM series since the last keyframe, for either direction."""

    def __init__(self, version: FormatVersion) -> None:
        self.coders: dict[int, PayloadCoder] = {}
        self._version, self._channels = version, 0

    def decode(self, series: int, pcm: Pcm, size: int, cursor: Cursor) -> Array:
        """Read `size` bytes of one `series` in the layout `pcm`, from `cursor`."""
        coder = self.coders.get(series)
        if coder is None:
            coder = self.open(series, pcm, int.from_bytes(cursor.take(PLAN_BYTES), "little"))
        rows = np.empty((size // pcm.row_bytes, pcm.channels), pcm.dtype)
        for part in payload_slices(len(rows), pcm):
            coder.decode(cursor.sized(), len(rows[part]), rows[part].T)
        return np.frombuffer(pcm.pack(rows), np.uint8)

    def open(self, series: int, pcm: Pcm, plan: int) -> PayloadCoder:
        """Start the models of a `series` under the code of a `plan`, and keep them if there is room."""
        layout = Layout(Form.MATRIX, (), (pcm.dtype,) * pcm.channels, pcm.channels)
        coder = PayloadCoder(layout, read_plan(plan), self._version)
        if self._channels + pcm.channels <= MAX_KEPT_CHANNELS:
            self.coders[series], self._channels = coder, self._channels + pcm.channels
        return coder


def payload_slices(rows: int, pcm: Pcm) -> Iterator[slice]:
    """Cut so many `rows` of this layout into slices that one payload can hold."""
    step = MAX_VALUES // pcm.channels
    return (slice(start, start + step) for start in range(0, rows, step))
