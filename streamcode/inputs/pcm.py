"""Interleaved samples as bytes, and as arrays of rows by channels."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, OptionError

_ENCODING = re.compile(r"([su](?:8|16|24|32|64)|f(?:32|64))[_-]?(le|be)?")


@dataclass(frozen=True)
class Pcm:
    """A sample encoding in ffmpeg's spelling (u8, s16le, s24be, f32le), a channel count and a rate."""

    encoding: str
    channels: int = 1
    rate: int | None = None

    @classmethod
    def parse(cls, encoding: str, channels: int = 1, rate: int | None = None) -> "Pcm":
        """Take an encoding as people type it: S16_LE, s16le or s16."""
        if not (match := _ENCODING.fullmatch(encoding.lower())):
            raise OptionError(f"{encoding!r} is no sample encoding; try u8, s16le, s24le, s32be or f32le")
        kind, order = match.groups()
        return cls(kind if kind[1:] == "8" else kind + (order or "le"), channels, rate)

    @classmethod
    def holding(cls, rows: NDArray[Any], rate: int | None) -> "Pcm":
        """Choose an encoding for rows by channels. Text gives int64, which gets the least size that fits."""
        kind, bits = rows.dtype.kind.replace("i", "s"), 8 * rows.dtype.itemsize
        if rows.dtype == np.int64:
            peak = max(int(rows.max(initial=0)), -1 - int(rows.min(initial=0)))
            bits = next(size for size in (16, 24, 32, 64) if peak < 1 << size - 1)
        return cls.parse(f"{kind}{max(bits, 32) if kind == 'f' else bits}", rows.shape[1], rate)

    def for_wav(self) -> "Pcm":
        """The nearest encoding that WAV has, and that holds the same values."""
        kind = self.encoding.rstrip("lbe")
        kind = {"s8": "s16", "u16": "s24", "u24": "s32", "u32": "s64", "u64": "s64"}.get(kind, kind)
        return Pcm.parse(kind, self.channels, self.rate)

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

    @property
    def sample_bytes(self) -> int:
        return int(self.encoding[1:].rstrip("lbe")) // 8

    @property
    def row_bytes(self) -> int:
        return self.sample_bytes * self.channels

    @property
    def dtype(self) -> np.dtype[Any]:
        """The native type that holds a sample: 24 bits are held in 32."""
        size = 4 if self.sample_bytes == 3 else self.sample_bytes
        return np.dtype(self.encoding[0].replace("s", "i") + str(size))

    @property
    def _stored(self) -> np.dtype[Any]:
        return self.dtype.newbyteorder(">" if self.encoding.endswith("be") else "<")

    def unpack(self, data: bytes | memoryview) -> NDArray[Any]:
        """Read whole rows."""
        if self.sample_bytes != 3:
            samples = np.frombuffer(data, self._stored).astype(self.dtype, copy=False)
        else:
            # Overlapping words, each with a sample in its top three bytes; the shift extends the sign.
            padded = b"".join([data, b"\0"] if self.encoding.endswith("be") else [b"\0", data])
            samples = np.ndarray(len(data) // 3, self._stored, padded, strides=(3,)) >> 8
        return samples.reshape(-1, self.channels)

    def pack(self, rows: NDArray[Any]) -> bytes:
        if self.sample_bytes != 3:
            return rows.astype(self._stored, copy=False).tobytes()
        if rows.size == 0:
            return b""
        # Samples coded with an allowed error may step just outside the range.
        least = -(2**23) if self.dtype.kind == "i" else 0
        words = rows.clip(least, least + 2**24 - 1).astype(self._stored, order="C", copy=False)
        first = 1 if self.encoding.endswith("be") else 0
        return np.ndarray(rows.size, "V3", words, first, (4,)).tobytes()
