"""How records are encoded."""

from dataclasses import dataclass, field
from typing import Any

from streamcode.codec.records.limits import MAX_CHANNELS, MAX_SERIES, MAX_SERIES_FIELDS
from streamcode.errors import OptionError
from streamcode.inputs.pcm import Pcm

PCM_HEADER = "streamcode-pcm"
MIN_FRAME_BYTES = 256


@dataclass(frozen=True)
class RecordOptions:
    """Options of a `RecordEncoder`. A decoder needs none of them.

    level: fast, default or max.
    criterion: what the predictors minimize, information or squared-error.
    series_fields: the fields whose values identify a series, in place of the key.
    time_field: the field that holds the event time, in place of the record's timestamp.
    pcm: treat every value as a raw chunk. A record's own `streamcode-pcm` header comes first.
    columns: names for the columns of CSV lines.
    max_series: past this many live series, the idlest lose their models.
    max_frame_bytes: the size that no frame passes.
    keyframe_samples: start a keyframe after this many records a live series; 0 for never.
    max_channels: the fields, over all series, that may have a channel. The rest keep a delta model.
    schemas: as for `RecordEncoder`, whose own come first.
    """

    level: str = "default"
    criterion: str = "information"
    series_fields: tuple[str, ...] = ()
    time_field: str | None = None
    pcm: Pcm | None = None
    columns: tuple[str, ...] = ()
    max_series: int = 200_000
    max_frame_bytes: int = 900_000
    keyframe_samples: int = 16_384
    max_channels: int = 16_384
    schemas: Any = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.level not in ("fast", "default", "max"):
            raise OptionError(f"the level is fast, default or max, not {self.level!r}")
        if self.criterion not in ("information", "squared-error"):
            raise OptionError(f"the criterion is information or squared-error, not {self.criterion!r}")
        if isinstance(self.series_fields, str) or isinstance(self.columns, str):
            raise OptionError("series_fields and columns are sequences of names, not single strings")
        if len(self.series_fields) > MAX_SERIES_FIELDS:
            raise OptionError(f"at most {MAX_SERIES_FIELDS} fields can name a series")
        if self.pcm:
            Pcm.parse(str(self.pcm))  # refuses a layout that no template can store
        if self.time_field in self.series_fields:
            raise OptionError(f"the field {self.time_field!r} cannot be both the time and a series' name")
        if not 1 <= self.max_series <= MAX_SERIES:
            raise OptionError(f"the limit on series is from 1 to {MAX_SERIES:,}, not {self.max_series:,}")
        if self.max_frame_bytes < MIN_FRAME_BYTES:
            raise OptionError(f"a frame needs at least {MIN_FRAME_BYTES} bytes, not {self.max_frame_bytes}")
        if not 0 <= self.max_channels <= MAX_CHANNELS:
            raise OptionError(
                f"the limit on channels is from 0 to {MAX_CHANNELS:,}, not {self.max_channels:,}"
            )
        if self.keyframe_samples < 0:
            raise OptionError(f"keyframes cannot come every {self.keyframe_samples} samples")
