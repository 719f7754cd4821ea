"""WAV headers (RIFF, RIFX and RF64), read without seeking so that pipes work too."""

import io
import re
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal

from numpy.typing import NDArray

from streamcode.errors import DataError
from streamcode.files.output import can_rewrite
from streamcode.inputs.pcm import Pcm

_INTEGER, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_SUBFORMAT_TAIL = bytes.fromhex("000000001000800000aa00389b71")
_LONGEST_HEADER = 64 << 20
_USUAL_CHUNKS = (b"data", b"fmt ", b"fact", b"LIST", b"bext", b"JUNK", b"cue ", b"id3 ", b"iXML")
_LONGEST_PADDING = 4096
# Recorders that cannot seek back write 0, or a length of about 2 or 4 GiB, for "unknown".
_UNKNOWN = (range(1), range(0x7FFF_0000, 0x8000_0001), range(0xFFFF_0000, 1 << 32))


@dataclass(frozen=True)
class Header:
    """Everything before the first sample."""

    raw: bytes
    pcm: Pcm
    data_bytes: int | None  # None where the header does not know
    linear: bool  # False for mu-law, ADPCM and the like, whose bytes `pcm` describes as u8


def read_header(read: Callable[[int], bytes]) -> Header:
    """Read the chunks up to the first sample, through a function that returns so many bytes."""
    raw = bytearray()

    def take(count: int) -> bytes:
        if len(raw) + count > _LONGEST_HEADER:
            raise DataError("the WAV file has over 64 MiB of chunks before its samples, or is damaged")
        if len(piece := read(count)) < count:
            raise DataError("the WAV file ends before its samples begin")
        raw.extend(piece)
        return piece

    order: Literal["big", "little"] = "big" if take(12).startswith(b"RIFX") else "little"
    chunks, size = {}, 0
    while True:
        pad, name = take(size % 2), take(4)
        if pad.isalpha() and name not in _USUAL_CHUNKS:  # some writers leave out the pad after an odd chunk
            name, size = pad + name[:3], int.from_bytes(name[3:] + take(3), order)
        else:
            size = int.from_bytes(take(4), order)
        if name == b"data":
            break
        chunks[name] = take(size)
    if len(chunks.get(b"fmt ", b"")) < 16:
        raise DataError("the WAV file has no format chunk before its samples")
    pcm, linear = _read_format(chunks[b"fmt "], ">" if order == "big" else "<")
    if b"ds64" in chunks:
        return Header(bytes(raw), pcm, int.from_bytes(chunks[b"ds64"][8:16], order) or None, linear)
    empty = size == 0 and len(raw) < 8 + int.from_bytes(raw[4:8], order) < _UNKNOWN[1].start  # tags follow
    unknown = any(size in sizes for sizes in _UNKNOWN) and not empty
    return Header(bytes(raw), pcm, None if unknown else size, linear)


def samples_go_on(rest: bytes | memoryview) -> bool:
    """Whether all that follows a file's stated samples is more of them, as when a recorder was cut off."""
    if len(rest) < 8 or (len(rest) <= _LONGEST_PADDING and not any(rest)):
        return False
    for at in range(4):  # a pad may come first, or part of a sample
        name, size = bytes(rest[at : at + 4]), bytes(rest[at + 4 : at + 8])
        fits = min(int.from_bytes(size, "little"), int.from_bytes(size, "big")) <= len(rest)
        if name in _USUAL_CHUNKS or name[:3] in (b"ID3", b"TAG", b"APE"):
            return False
        if fits and re.fullmatch(rb"[A-Za-z_][\w ]{3}", name):
            return False
    return True


def load(data: bytes) -> tuple[NDArray[Any], int | None]:
    """Read a whole file, as rows by channels and their rate."""
    header = read_header(io.BytesIO(data).read)
    if not header.linear:
        raise DataError("the WAV file holds neither integer nor float samples; convert it to PCM first")
    body = memoryview(data)[len(header.raw) :]
    if header.data_bytes is not None and not samples_go_on(body[header.data_bytes :]):
        body = body[: header.data_bytes]
    return header.pcm.unpack(body[: len(body) - len(body) % header.pcm.row_bytes]), header.pcm.rate


def _read_format(chunk: bytes, order: str) -> tuple[Pcm, bool]:
    tag, channels, rate, _, row_bytes = struct.unpack_from(order + "HHIIH", chunk)
    if tag == _EXTENSIBLE and len(chunk) >= 26:
        (tag,) = struct.unpack_from(order + "H", chunk, 24)
    if channels == 0:
        raise DataError("the WAV header says that there are no channels")
    size, odd = divmod(row_bytes, channels)
    if odd or size not in {_INTEGER: (1, 2, 3, 4, 8), _FLOAT: (4, 8)}.get(tag, ()):
        return Pcm("u8", channels if row_bytes == channels else 1, rate), False
    kind = "f" if tag == _FLOAT else "u" if size == 1 else "s"
    return Pcm(f"{kind}{8 * size}{'be' if order == '>' else 'le'}", channels, rate), True


def new_header(pcm: Pcm) -> bytes:
    """Write a header for little-endian samples of unknown length."""
    tag, bits, rate = _FLOAT if pcm.dtype.kind == "f" else _INTEGER, 8 * pcm.sample_bytes, pcm.rate or 0
    if max(pcm.row_bytes << 16, rate * pcm.row_bytes) >= 1 << 32:
        raise DataError(f"a WAV file cannot hold {pcm.channels} channels at {rate} samples a second")
    fields = struct.pack("<HIIHH", pcm.channels, rate, rate * pcm.row_bytes, pcm.row_bytes, bits)
    if pcm.channels > 2:
        form = struct.pack("<H14sHHIH14s", _EXTENSIBLE, fields, 22, bits, 0, tag, _SUBFORMAT_TAIL)
    else:
        form = struct.pack("<H14s", tag, fields) + (b"\0\0" if tag == _FLOAT else b"")
    return with_length(b"RIFF....WAVEfmt " + struct.pack("<I", len(form)) + form + b"data....", None)


def with_length(header: bytes, data_bytes: int | None, after: int = 0) -> bytes:
    """Rewrite the lengths in a header, where `after` bytes follow the samples. None stands for unknown."""
    order: Literal["big", "little"] = "big" if header.startswith(b"RIFX") else "little"
    sizes = (0, 0) if data_bytes is None else (len(header) - 8 + data_bytes + after, data_bytes)
    wide = header[12:16] == b"ds64"
    if wide:
        header = header[:20] + struct.pack("<QQQ", *sizes, 0) + header[44:]
    if wide or data_bytes is None or sizes[0] >= 1 << 32:
        sizes = (0xFFFF_FFFF, 0xFFFF_FFFF)
    return header[:4] + sizes[0].to_bytes(4, order) + header[8:-4] + sizes[1].to_bytes(4, order)


def write(file: BinaryIO, header: bytes, samples: Iterable[bytes], tags: Callable[[], bytes] = bytes) -> None:
    """Write a WAV file whose length is not known in advance.

    Args:
        file: The output. On a pipe the header leaves the length unknown, and no tags follow.
        header: Everything before the first sample. Its lengths are corrected at the end.
        samples: Packed rows.
        tags: Gives the chunks that follow the samples, once those are written.
    """
    start, size = file.tell() if can_rewrite(file) else None, 0
    file.write(with_length(header, None))
    for data in samples:
        size += file.write(data)
        file.flush()
    if start is not None:
        after = file.write(b"\0" * (size % 2) + tags())
        file.seek(start)
        file.write(with_length(header, size, after))
