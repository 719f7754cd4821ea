"""Writes what an Unpacker decodes: as the file that it came from, or in another format."""

import contextlib
import io
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from streamcode.codec import dataframes
from streamcode.errors import DataError, OptionError
from streamcode.files.archive.unpack import Unpacker
from streamcode.files.formats import npy, wav
from streamcode.files.formats.detection import TEXT_FORMATS
from streamcode.files.output import rewritable
from streamcode.files.tables.options import TableOptions
from streamcode.files.writers import write_blocks
from streamcode.inputs.pcm import Pcm


@dataclass(frozen=True)
class Target:
    """What to write.

    Attributes:
        format: The unpacker's own gives back the same bytes.
        rows: Only these.
        encoding: Of WAV and PCM samples, if not as they were.
        rate: Their rows a second, if not as it was.
        table: How to read text that is converted.
    """

    format: str
    rows: range | None = None
    encoding: str | None = None
    rate: int | None = None
    table: TableOptions = field(default_factory=TableOptions)


def export(unpacker: Unpacker, file: BinaryIO, target: Target) -> None:
    """Decode an input, and write it to `file` as `target` says."""
    origin, kind = unpacker.notes.file, target.format
    unpacker.wanted = target.rows or unpacker.wanted
    sound = wav.read_header(io.BytesIO(origin.head).read) if origin.format == "wav" and origin.head else None
    as_it_was = kind == origin.format and not (target.encoding or target.rate)
    untouched = as_it_was and target.rows is None and not unpacker.salvage
    if not unpacker.layout:
        _export_text(unpacker, file, target)
    elif origin.format == "npy" and origin.head:
        _export_npy(unpacker, file, target, untouched)
    elif as_it_was and (kind == "pcm" or sound):
        samples = map(Pcm(origin.encoding, unpacker.layout.channels).pack, unpacker)
        if untouched or not sound:
            _copy(unpacker, samples, file)
        else:
            wav.write(file, origin.head, samples, lambda: _tags(sound, unpacker.tail))
    elif sound and not sound.linear:
        raise DataError("it holds a WAV file of neither integer nor float samples, so it converts to nothing")
    else:
        encoding, rate = target.encoding or origin.encoding or None, target.rate or unpacker.notes.rate
        tags = origin.head if kind == origin.format else unpacker.notes.tags
        write_blocks(map(_as_block, unpacker), file, "csv" if kind == "text" else kind, encoding, rate, tags)


def choose_format(unpacker: Unpacker, asked: str | None, suffix: str | None) -> str:
    """The format to write: the one `asked` for, the one that the output's `suffix` names, or its own.

    Text that came with no name may be of any text format, so such a suffix does not convert it.
    """
    fits_as_it_is = unpacker.format == "text" and suffix in TEXT_FORMATS
    return asked or (suffix if suffix and not fits_as_it_is else unpacker.format)


def _as_block(rows: Any) -> Any:
    """Turn a data frame of any library into an Arrow table."""
    if not dataframes.is_frame(rows) or hasattr(rows, "to_batches"):
        return rows
    frame = rows.to_frame() if hasattr(rows, "to_frame") else rows
    if hasattr(frame, "to_arrow"):
        return frame.to_arrow()
    import pyarrow as pa

    counted = frame.index.names == [None] and frame.index.dtype.kind == "i"
    try:
        return pa.Table.from_pandas(frame.reset_index(drop=counted).rename(columns=str), preserve_index=False)
    except (pa.ArrowException, ValueError) as error:
        raise DataError(f"only streamcode.decompress in Python can open this data frame: {error}") from None


def _copy(unpacker: Unpacker, body: Iterable[bytes], file: BinaryIO) -> None:
    file.write(unpacker.notes.file.head)
    for data in body:
        if unpacker.streams > 1 and unpacker.notes.file.head:
            raise DataError("it holds several files, one after another; pass --salvage to join them")
        file.write(data)
        file.flush()
    if unpacker.wanted.start == 0:
        file.write(unpacker.tail)


def _tags(header: wav.Header, tail: bytes) -> bytes:
    """The chunks after a WAV file's samples, without any odd bytes of the samples' own chunk."""
    stated = header.data_bytes
    return b"" if stated is None else tail[stated % header.pcm.row_bytes + stated % 2 :]


def _export_npy(unpacker: Unpacker, file: BinaryIO, target: Target, untouched: bool) -> None:
    header = npy.read_header(io.BytesIO(unpacker.notes.file.head).read)
    if untouched and header.scattered:
        with rewritable(file) as sink:
            sink.write(header.raw)
            npy.scatter(sink, header, map(header.pack, unpacker))
            sink.write(unpacker.tail)
    elif untouched:
        _copy(unpacker, map(header.pack, unpacker), file)
    elif header.flat and (target.rows or not unpacker.salvage):
        raise OptionError(
            f"an array of shape {header.shape} is stored as one series, so it only comes back whole"
        )
    else:
        blocks = unpacker if header.flat else map(header.view, unpacker)
        write_blocks(blocks, file, target.format, target.encoding, target.rate)


def _export_text(unpacker: Unpacker, file: BinaryIO, target: Target) -> None:
    header = b""
    if target.rows is not None:
        from streamcode.files.tables.text_reader import find_header

        lines = unpacker.opening_lines().splitlines(keepends=True)
        count = find_header(b"".join(lines), target.table)[0]
        header = b"".join(lines[:count])
        unpacker.wanted = range(target.rows.start + count, target.rows.stop + count)
    as_it_was = target.format == unpacker.format
    with contextlib.nullcontext(file) if as_it_was else tempfile.TemporaryFile() as text:
        text.write(header)
        for data in unpacker:
            text.write(data)
            text.flush()
        if not as_it_was:
            from streamcode.files.tables.text_reader import text_blocks

            text.seek(0)
            write_blocks(text_blocks(text, target.table), file, target.format, target.encoding, target.rate)
