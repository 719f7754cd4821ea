"""FLAC, AIFF and W64, through libsndfile.

It knows only ten tags, so a file's own are carried as bytes: FLAC's metadata blocks, and the chunks around
the samples of the other two.
"""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import soundfile
from numpy.typing import NDArray

from streamcode.errors import DataError, OptionError
from streamcode.inputs.pcm import Pcm

_SUBTYPES = {
    "s8": "PCM_S8",
    "u8": "PCM_U8",
    "s16le": "PCM_16",
    "s24le": "PCM_24",
    "s32le": "PCM_32",
    "f32le": "FLOAT",
    "f64le": "DOUBLE",
}
_STREAM_INFO, _PADDING, _SEEK_TABLE, _LAST = 0, 1, 3, 0x80  # of FLAC's metadata blocks
_BLOCK_ROWS = 1 << 16


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except soundfile.LibsndfileError as error:
        raise DataError(f"cannot read it as sound: {error.error_string}") from None


class Sound:
    """An open file, which must seek.

    Attributes:
        pcm: The layout that its samples would have in a raw file.
        tags: Those that libsndfile knows, such as "title".
    """

    def __init__(self, file: BinaryIO) -> None:
        with _refusing_damage():
            self._sound = sound = soundfile.SoundFile(file)
        # libsndfile decodes mu-law, ADPCM and the like to 16 bits.
        encoding = next((name for name, subtype in _SUBTYPES.items() if subtype == sound.subtype), "s16le")
        self.pcm, self.tags = Pcm(encoding, sound.channels, sound.samplerate), sound.copy_metadata()

    def blocks(self, rows: int) -> Iterator[NDArray[Any]]:
        """Yield at least one array of rows by channels. Samples are not scaled."""
        pcm, count = self.pcm, 0
        while True:
            with _refusing_damage():
                block = self._sound.read(
                    rows, pcm.dtype.name if pcm.dtype.kind == "f" else "int32", always_2d=True
                )
            if pcm.dtype.kind != "f":
                block = ((block >> 32 - 8 * pcm.sample_bytes) + 128 * (pcm.encoding == "u8")).astype(
                    pcm.dtype
                )
            if len(block) or not count:
                yield block
            count += len(block)
            if len(block) < rows:
                break
        if count < self._sound.frames < 1 << 62:
            raise DataError(f"the sound ends after {count:,} of its {self._sound.frames:,} rows")


def load(data: bytes) -> tuple[NDArray[Any], int | None]:
    """Read a whole file, as rows by channels and their rate."""
    sound = Sound(io.BytesIO(data))
    return np.concatenate(list(sound.blocks(_BLOCK_ROWS))), sound.pcm.rate


def own_tags(file: BinaryIO, kind: str) -> bytes:
    """Read the parts of a file that are neither its samples nor their layout, and leave it where it was."""
    start = file.tell()
    parts = [part for name, part in _parts(file, kind) if name not in _LAYOUT[kind]]
    file.seek(start)
    return b"".join(parts)


_LAYOUT: dict[str, tuple[object, ...]] = {
    "flac": (_STREAM_INFO, _PADDING, _SEEK_TABLE),
    "aiff": (b"COMM", b"SSND", b"FVER", b"PEAK"),
    "w64": (b"fmt ", b"data", b"fact", b"junk"),
}


def _parts(file: BinaryIO, kind: str) -> Iterator[tuple[object, bytes]]:
    """Each metadata block or chunk, with its name. Those that hold the samples are not read."""
    file.read({"flac": 4, "aiff": 12, "w64": 40}[kind])
    size = {"flac": 4, "aiff": 8, "w64": 24}[kind]
    while len(head := file.read(size)) == size:
        if kind == "flac":
            yield head[0] & ~_LAST, bytes([head[0] & ~_LAST]) + head[1:] + file.read(int.from_bytes(head[1:]))
            if head[0] & _LAST:
                return
            continue
        length = int.from_bytes(head[4:]) if kind == "aiff" else int.from_bytes(head[16:], "little") - size
        length += -length % (2 if kind == "aiff" else 8)
        if not 0 <= length < 1 << 48:
            return
        if head[:4] in _LAYOUT[kind] or length > 1 << 26:
            file.seek(length, io.SEEK_CUR)
        else:
            yield head[:4], head + file.read(length).ljust(length, b"\0")


def write(
    blocks: Iterator[NDArray[Any]],
    file: BinaryIO,
    kind: str,
    pcm: tuple[str | None, int | None],
    tags: dict[str, str] | bytes,
) -> None:
    """Write samples, refusing any that the format would change.

    Args:
        blocks: At least one array of rows by channels.
        file: The output.
        kind: "flac", "aiff" or "w64".
        pcm: The encoding, by default one that holds the first block, and the rows a second.
        tags: By name, or the `own_tags` of a file of this kind.
    """
    first, (encoding, rate) = next(blocks), pcm
    if not rate:
        raise OptionError(f"the samples have no rate, which a {kind.upper()} file needs; pass --rate")
    layout = Pcm(encoding, first.shape[1], rate) if encoding else Pcm.holding(first, rate)
    if kind == "flac" and layout.encoding == "u8":
        layout = Pcm("s16le", layout.channels, rate)
    subtype = _SUBTYPES.get(layout.encoding.replace("be", "le"), "")
    if not subtype or not soundfile.check_format(kind, subtype) or (kind == "flac" and layout.channels > 8):
        raise DataError(
            f"{kind.upper()} cannot hold {layout.channels} channels of {layout.encoding} samples; write WAV, "
            "or pass --pcm with a narrower encoding"
        )
    with tempfile.TemporaryFile() as draft:
        try:
            with soundfile.SoundFile(draft, "w", rate, layout.channels, subtype, format=kind) as sound:
                for name, text in tags.items() if isinstance(tags, dict) and kind != "w64" else ():
                    setattr(sound, name, text)
                for block in map(layout.convert, chain([first], blocks)):
                    if block.dtype.kind != "f":
                        block = _full_scale(block, layout)
                    sound.write(block)
        except soundfile.LibsndfileError as error:
            raise DataError(f"cannot write these samples as {kind.upper()}: {error.error_string}") from None
        _copy_with_tags(draft, file, kind, tags if isinstance(tags, bytes) else b"")


def _full_scale(block: NDArray[Any], pcm: Pcm) -> NDArray[np.int32]:
    return np.asarray(block.astype(np.int32) - 128 * (pcm.encoding == "u8") << 32 - 8 * pcm.sample_bytes)


def _copy_with_tags(draft: Any, file: BinaryIO, kind: str, tags: bytes) -> None:
    size = draft.seek(0, io.SEEK_END)
    draft.seek(0)
    if tags and kind == "flac":
        info = next(part for _, part in list(_parts(draft, kind)))
        file.write(b"fLaC" + info + tags + bytes([_LAST | _PADDING, 0, 0, 0]))
    elif tags and kind == "aiff":
        head = draft.read(12)
        file.write(head[:4] + (size - 8 + len(tags)).to_bytes(4) + head[8:] + tags)
    elif tags:
        head = draft.read(40)
        file.write(head[:16] + (size + len(tags)).to_bytes(8, "little") + head[24:] + tags)
    shutil.copyfileobj(draft, file)
