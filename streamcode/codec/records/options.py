"""How records are encoded."""

from dataclasses import dataclass
from typing import Self

from streamcode.errors import OptionError

PCM_HEADER = "streamcode-pcm"
PCM_BYTES = {"uint8": 1, "int16": 2, "int24": 3, "int32": 4, "float32": 4, "float64": 8}
MAX_PCM_CHANNELS = 256
MAX_SERIES = 1 << 20
MIN_FRAME_BYTES = 256
MAX_CHANNELS = 1 << 17

_PCM_ALIASES = dict(zip(("u8", "s16le", "s24le", "s32le", "f32le", "f64le"), PCM_BYTES, strict=True))


@dataclass(frozen=True)
class Pcm:
    """The layout of raw chunks: little-endian samples with their channels interleaved."""

    dtype: str = "int16"
    channels: int = 1
    rate: int | None = None

    def __post_init__(self) -> None:
        if self.dtype not in PCM_BYTES:
            raise OptionError(f"a PCM sample type is one of {', '.join(PCM_BYTES)}, not {self.dtype!r}")
        if not 1 <= self.channels <= MAX_PCM_CHANNELS:
            raise OptionError(f"PCM has from 1 to {MAX_PCM_CHANNELS} channels, not {self.channels}")
        if self.rate is not None and not 1 <= self.rate < 1 << 32:
            raise OptionError(f"a PCM rate is a number of samples a second, not {self.rate}")

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """Read TYPE[,CHANNELS[,RATE]], such as `int16,2,48000`. ffmpeg's names, such as s16le, work too."""
        text = text if isinstance(text, str) else text.decode("latin-1")
        dtype, *numbers = (part.strip() for part in text.split(","))
        if len(numbers) > 2 or not all(number.isdecimal() and len(number) < 11 for number in numbers):
            raise OptionError(f"PCM is spelled TYPE,CHANNELS[,RATE], such as int16,2,48000, not {text!r}")
        return cls(_PCM_ALIASES.get(dtype, dtype), *map(int, numbers))

    def __str__(self) -> str:
        return f"{self.dtype},{self.channels}" + (f",{self.rate}" if self.rate else "")

    @property
    def row_bytes(self) -> int:
        return PCM_BYTES[self.dtype] * self.channels


@dataclass(frozen=True)
class RecordOptions:
    """Options of a `RecordEncoder`. A decoder needs none of them.

    series_fields: the fields whose values identify a series, in place of the key.
    time_field: the field that holds the event time, in place of the record's timestamp.
    pcm: treat every value as a raw chunk. A record's own `streamcode-pcm` header comes first.
    columns: names for the cells of CSV lines.
    max_series: past this many live series, a keyframe evicts the models.
    keyframe_samples: start a keyframe after this many records a live series; 0 for never.
    max_channels: the fields, over all series, that may have a full model. The rest keep a light one.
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

    def __post_init__(self) -> None:
        if self.level not in ("fast", "default", "max"):
            raise OptionError(f"the level is fast, default or max, not {self.level!r}")
        if self.criterion not in ("information", "squared-error"):
            raise OptionError(f"the criterion is information or squared-error, not {self.criterion!r}")
        if isinstance(self.series_fields, str) or isinstance(self.columns, str):
            raise OptionError("series_fields and columns are sequences of names, not single strings")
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
