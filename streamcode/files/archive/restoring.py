"""Writes what a Reader decodes: as the file that it came from, or in another format."""

import contextlib
import io
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from streamcode.codec import dataframes
from streamcode.errors import DataError, OptionError
from streamcode.files.archive.decoding import decoder_for
from streamcode.files.archive.unpacking import Reader
from streamcode.files.formats import npy, wav
from streamcode.files.output import rewritable
from streamcode.files.tables.options import TableOptions
from streamcode.files.writers import write_blocks, write_wav
from streamcode.inputs.pcm import Pcm


@dataclass(frozen=True)
class Target:
    format: str | None = None  # None: the format that it came from
    rows: range | None = None
    encoding: str | None = None  # of WAV and PCM samples
    rate: int | None = None
    table: TableOptions = field(default_factory=TableOptions)


def own_format(reader: Reader) -> str:
    """The format that it came from or, for what Python wrote, the nearest."""
    if known := reader.notes.file.format:
        return known
    return "text" if not reader.layout else "csv" if reader.layout.names else "npy"


def restore(reader: Reader, file: BinaryIO, target: Target) -> None:
    origin, own = reader.notes.file, own_format(reader)
    kind = target.format or own
    if target.rows is not None:
        reader.wanted = target.rows
    as_it_was = kind == origin.format and not (target.encoding or target.rate)
    untouched = as_it_was and target.rows is None and not reader.salvage
    if not reader.layout:
        _restore_text(reader, file, kind, target)
    elif origin.format == "npy" and origin.head:
        _restore_npy(reader, file, kind, target, untouched)
    elif as_it_was and (kind == "pcm" or (kind == "wav" and origin.head)):
        pcm = Pcm(origin.encoding, reader.layout.channels)
        samples = map(pcm.pack, reader)
        if untouched or kind == "pcm":
            _copy(reader, samples, file)
        else:
            write_wav(file, origin.head, samples, lambda: _tags(reader, pcm))
    else:
        if (
            origin.format == "wav"
            and origin.head
            and not wav.read_header(io.BytesIO(origin.head).read).linear
        ):
            raise DataError(
                "it holds a WAV file of neither integer nor float samples, so it converts to nothing"
            )
        encoding, rate = target.encoding or origin.encoding or None, target.rate or reader.notes.rate
        write_blocks(map(as_block, reader), file, "csv" if kind == "text" else kind, encoding, rate)


def as_block(rows: Any) -> Any:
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


def _copy(reader: Reader, body: Iterable[bytes], file: BinaryIO) -> None:
    file.write(reader.notes.file.head)
    for data in body:
        if reader.streams > 1 and reader.notes.file.head:
            raise DataError("it holds several files, one after another; pass --salvage to join them")
        file.write(data)
        file.flush()
    if reader.wanted.start == 0:
        file.write(reader.tail)


def _tags(reader: Reader, pcm: Pcm) -> bytes:
    """The chunks after a WAV file's samples, without any odd bytes of the samples' own chunk."""
    stated = wav.read_header(io.BytesIO(reader.notes.file.head).read).data_bytes
    return b"" if stated is None else reader.tail[stated % pcm.row_bytes + stated % 2 :]


def _restore_npy(reader: Reader, file: BinaryIO, kind: str, target: Target, untouched: bool) -> None:
    header = npy.read_header(io.BytesIO(reader.notes.file.head).read)
    if untouched and header.scattered:
        with rewritable(file) as sink:
            sink.write(header.raw)
            npy.scatter(sink, header, map(header.pack, reader))
            sink.write(reader.tail)
    elif untouched:
        _copy(reader, map(header.pack, reader), file)
    elif header.flat and (target.rows or not reader.salvage):
        raise OptionError(
            f"an array of shape {header.shape} is stored as one series, so it only comes back whole"
        )
    else:
        write_blocks(
            reader if header.flat else map(header.view, reader), file, kind, target.encoding, target.rate
        )


def opening_lines(reader: Reader) -> bytes:
    """The text in the first frame, if the input starts there."""
    decoder = decoder_for(reader.key)
    return b"" if reader.opening.first else bytes(decoder.join([decoder.decode(reader.opening)]))


def _restore_text(reader: Reader, file: BinaryIO, kind: str, target: Target) -> None:
    header = b""
    if target.rows is not None:
        from streamcode.files.tables.delimited import find_header

        lines = opening_lines(reader).splitlines(keepends=True)
        count = find_header(b"".join(lines), target.table)[0]
        header = b"".join(lines[:count])
        reader.wanted = range(target.rows.start + count, target.rows.stop + count)
    as_it_was = kind == own_format(reader)
    with contextlib.nullcontext(file) if as_it_was else tempfile.TemporaryFile() as text:
        text.write(header)
        for data in reader:
            text.write(data)
            text.flush()
        if not as_it_was:
            from streamcode.files.tables.blocks import text_blocks

            text.seek(0)
            tables = (table for table, _ in text_blocks(text, target.table))
            write_blocks(tables, file, kind, target.encoding, target.rate)
