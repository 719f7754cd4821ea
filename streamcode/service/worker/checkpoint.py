"""Where a partition's work stands: a stored format, which docs/service.md specifies.

The frames topic is the authority. The metadata of the group's offset adds what frames cannot say: that the
offset is the worker's own, and what there was before the frames expired or were deleted.
"""

import json
from typing import NamedTuple, Self

from streamcode.errors import StreamError
from streamcode.service.frame_keys import Watermark
from streamcode.service.frame_tail import Origin


class Checkpoint(NamedTuple):
    """All that a worker needs to take up a partition. The numbers are input offsets."""

    position: int  # the next to read
    covered: int  # follows the last that is in a frame or a gap; only markers lie between it and `position`
    first: int = 0  # where the archive began
    origin: Origin = Origin()
    watermark: Watermark = Watermark()

    def metadata(self) -> str:
        """What is committed with the group's offset."""
        packed = {"origin": self.origin.pack().hex(), "watermark": self.watermark.pack().hex()}
        return json.dumps(self._asdict() | packed, separators=(",", ":"))

    @classmethod
    def of_commit(cls, offset: int | None, metadata: str) -> Self | None:
        """The checkpoint of a group's offset, or None if that is not as a worker left it."""
        try:
            fields = json.loads(metadata)
            origin, watermark = (bytes.fromhex(fields[name]) for name in ("origin", "watermark"))
            numbers = int(fields["position"]), int(fields["covered"]), int(fields["first"])
            found = cls(*numbers, Origin.unpack(origin), Watermark.unpack(watermark))
        except (ValueError, KeyError, TypeError, StreamError):
            return None
        return found if found.position == offset else None
