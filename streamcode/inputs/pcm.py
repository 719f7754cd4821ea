"""The one PCM layout: interleaved samples as bytes, and as arrays of rows by channels."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, OptionError

MAX_CHUNK_CHANNELS = 256
# The encodings that a Kafka record's chunk may have, under the names that its header and its template store.
CHUNK_TYPES = {
    "uint8": "u8",
    "int16": "s16le",
    "int24": "s24le",
    "int32": "s32le",
    "float32": "f32le",
    "float64": "f64le",
}

_CHUNK_NAMES = {encoding: name for name, encoding in CHUNK_TYPES.items()}
_ENCODING = re.compile(r"([su](?:8|16|24|32|64)|f(?:32|64))[_-]?(le|be)?")


@dataclass(frozen=True)
class Pcm:
    """How raw samples lie in bytes.

    Attributes:
        encoding: Held in ffmpeg's spelling: u8, s16le, s24be, f32le. S16_LE, s16 and int16 are taken too.
        channels: The samples in a row.
        rate: Rows a second, if known.
    """

    encoding: str = "s16le"
    channels: int = 1
    rate: int | None = None

    def __post_init__(self) -> None:
        if not (match := _ENCODING.fullmatch(CHUNK_TYPES.get(self.encoding, self.encoding.lower()))):
            raise OptionError(f"{self.encoding!r} is no sample encoding; try u8, s16le, s24le or f32le")
        kind, order = match.groups()
        object.__setattr__(self, "encoding", kind if kind[1:] == "8" else kind + (order or "le"))

    @classmethod
    def parse(cls, text: str | bytes) -> "Pcm":
        """Read the layout of records' chunks, TYPE[,CHANNELS[,RATE]], such as `int16,2,48000`.

        Decoders run this on templates, so what it accepts is part of the format. `str` is its inverse.
        """
        text = text if isinstance(text, str) else text.decode("latin-1")
        name, *numbers = (part.strip() for part in text.split(","))
        if len(numbers) > 2 or not all(number.isdecimal() and len(number) < 11 for number in numbers):
            raise OptionError(f"PCM is spelled TYPE,CHANNELS[,RATE], such as int16,2,48000, not {text!r}")
        if name not in CHUNK_TYPES and name not in _CHUNK_NAMES:
            raise OptionError(f"a PCM sample type is one of {', '.join(CHUNK_TYPES)}, not {name!r}")
        pcm = cls(name, *map(int, numbers))
        if not 1 <= pcm.channels <= MAX_CHUNK_CHANNELS:
            raise OptionError(f"PCM has from 1 to {MAX_CHUNK_CHANNELS} channels, not {pcm.channels}")
        if pcm.rate is not None and not 1 <= pcm.rate < 1 << 32:
            raise OptionError(f"a PCM rate is a number of samples a second, not {pcm.rate}")
        return pcm

    def __str__(self) -> str:
        name = _CHUNK_NAMES.get(self.encoding, self.encoding)
        return f"{name},{self.channels}" + (f",{self.rate}" if self.rate else "")

    @classmethod
    def holding(cls, rows: NDArray[Any], rate: int | None) -> "Pcm":
        """Choose an encoding for rows by channels. Text gives int64, which gets the least size that fits."""
        kind, bits = rows.dtype.kind.replace("i", "s"), 8 * rows.dtype.itemsize
        if rows.dtype == np.int64:
            peak = max(int(rows.max(initial=0)), -1 - int(rows.min(initial=0)))
            bits = next(size for size in (16, 24, 32, 64) if peak < 1 << size - 1)
        return cls(f"{kind}{max(bits, 32) if kind == 'f' else bits}", rows.shape[1], rate)

    def for_wav(self) -> "Pcm":
        """The nearest encoding that WAV has, and that holds the same values."""
        kind = self.encoding.rstrip("lbe")
        kind = {"s8": "s16", "u16": "s24", "u24": "s32", "u32": "s64", "u64": "s64"}.get(kind, kind)
        return Pcm(kind, self.channels, self.rate)

    def convert(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Cast rows to this encoding's type, if that changes no value."""
        with np.errstate(invalid="ignore", over="ignore"):
            cast = rows.astype(self.dtype, copy=False)
        kept = self.unpack(self.pack(cast)) if self.sample_bytes == 3 else cast
        if kept is not rows and not np.array_equal(kept, rows, equal_nan=True):
            raise DataError(
                f"the values do not fit {self.encoding} samples; pass --pcm with a wider encoding"
            )
        return cast

    @cached_property
    def sample_bytes(self) -> int:
        return int(self.encoding[1:].rstrip("lbe")) // 8

    @cached_property
    def row_bytes(self) -> int:
        return self.sample_bytes * self.channels

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The native type that holds a sample: 24 bits are held in 32."""
        size = 4 if self.sample_bytes == 3 else self.sample_bytes
        return np.dtype(self.encoding[0].replace("s", "i") + str(size))

    @cached_property
    def _stored(self) -> np.dtype[Any]:
        return self.dtype.newbyteorder(">" if self.encoding.endswith("be") else "<")

    def unpack(self, data: bytes | memoryview) -> NDArray[Any]:
        """Read whole rows, as an array of rows by channels."""
        if self.sample_bytes != 3:
            samples = np.frombuffer(data, self._stored).astype(self.dtype, copy=False)
        else:
            # Overlapping words, each with a sample in its top three bytes; the shift extends the sign.
            padded = b"".join([data, b"\0"] if self.encoding.endswith("be") else [b"\0", data])
            samples = np.ndarray(len(data) // 3, self._stored, padded, strides=(3,)) >> 8
        return samples.reshape(-1, self.channels)

    def pack(self, rows: NDArray[Any]) -> bytes:
        """Undo `unpack`."""
        if self.sample_bytes != 3:
            return rows.astype(self._stored, copy=False).tobytes()
        if rows.size == 0:
            return b""
        # Samples coded with an allowed error may step just outside the range.
        least = -(2**23) if self.dtype.kind == "i" else 0
        words = rows.clip(least, least + 2**24 - 1).astype(self._stored, order="C", copy=False)
        first = 1 if self.encoding.endswith("be") else 0
        return np.ndarray(rows.size, "V3", words, first, (4,)).tobytes()
