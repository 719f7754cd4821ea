"""What a compressed file remembers of the file that it came from."""

import contextlib
from typing import Any

import msgspec


class Origin(msgspec.Struct, array_like=True, omit_defaults=True, frozen=True):
    """The metadata under "file" in every keyframe. Later releases may add fields at the end."""

    format: str  # "wav", "pcm", "npy", "parquet", a sound or a text format; "" for what Python wrote
    encoding: str = ""  # of the samples of sound
    head: bytes = b""  # the bytes before the first row, or a sound's own tags; in the first keyframe only


class Metadata(msgspec.Struct, omit_defaults=True, frozen=True):
    """The metadata that these commands write and read."""

    file: Origin = Origin("")
    rate: int | None = None
    tail: bytes = b""  # the bytes after the last row, in the end marker only
    tags: dict[str, str] = {}  # a sound's, by name, in the first keyframe only

    def headless(self) -> "Metadata":
        """What every keyframe after the first repeats."""
        return Metadata(Origin(self.file.format, self.file.encoding), self.rate)

    def as_metadata(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self, builtin_types=[bytes]))

    @classmethod
    def of(cls, metadata: dict[str, Any]) -> "Metadata":
        """Read them leniently, since a program may have used the same names for something else."""
        known = {}
        for field in msgspec.structs.fields(cls):
            with contextlib.suppress(msgspec.ValidationError, KeyError):
                known[field.name] = msgspec.convert(
                    metadata[field.name], field.type, strict=field.name != "rate"
                )
        return cls(**known)
