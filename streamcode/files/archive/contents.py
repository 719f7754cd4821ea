"""Reads an input for compressing: what comes before its rows, the rows in pieces, and what follows them."""

import codecs
import dataclasses
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamcode.codec.blocks import BLOCK_VALUES
from streamcode.codec.records.batch import Batch
from streamcode.errors import DataError, OptionError
from streamcode.files.archive.origin import TEXT_FORMATS, Notes, Origin
from streamcode.files.formats import npy, wav
from streamcode.files.formats.detection import HEAD_BYTES, SIGNATURE_STARTS, format_of_head, format_of_name
from streamcode.files.source import Source
from streamcode.files.tables.options import TableOptions
from streamcode.inputs.pcm import Pcm

BLOCK_BYTES = 1 << 23
TEXT_BLOCK_BYTES = 1 << 22
_SHORT_BLOCK_ROWS, _SHORT_BLOCK_VALUES = 1 << 16, 1 << 17
_LONGEST_TAIL = 1 << 25
_PCM_ADVICE = "for raw samples pass --pcm, such as --pcm s16le --channels 2 --rate 48000"


class Piece(NamedTuple):
    rows: Any  # an array, a mapping of columns, an Arrow table, or a Batch of lines
    length: int
    size: int  # of the input that it stands for
    hurried: bool = False  # whether the latency cut it short

    @property
    def channels(self) -> int:
        if isinstance(self.rows, Batch):
            return 1
        return len(self.rows) if isinstance(self.rows, dict) else math.prod(self.rows.shape[1:]) or 1


@dataclass
class Content:
    notes: Notes
    pieces: Iterator[Piece] = dataclasses.field(init=False)  # at least one, even if it has no rows
    block_bytes: int = BLOCK_BYTES
    tail: bytes = b""  # known once the pieces are over


def open_content(
    source: Source, pcm: Pcm | None, latency: float, level: str, lossy: TableOptions | None
) -> Content:
    """Start reading. With `lossy`, the rows must be numbers that may be moved, so text is read as a table."""
    if pcm:
        content = Content(Notes(Origin("pcm", pcm.encoding), pcm.rate))
        return _with_samples(content, source, pcm, None, latency, level)
    head = source.peek(1)
    kind = format_of_head(source.peek(HEAD_BYTES) if head in SIGNATURE_STARTS else head)
    match kind:
        case "wav":
            header = wav.read_header(source.read)
            if lossy and not header.linear:
                raise OptionError("--max-error needs a WAV file of integer or float samples")
            content = Content(Notes(Origin("wav", header.pcm.encoding, header.raw), header.pcm.rate))
            return _with_samples(content, source, header.pcm, header.data_bytes, latency, level)
        case "npy":
            return _open_npy(source, latency, level, lossy is not None)
        case "parquet":
            from streamcode.files.tables.blocks import parquet_blocks

            return _with_tables(Content(Notes(Origin("parquet"))), source, parquet_blocks)
        case "gzip" | "zip" | "streamcode":
            raise DataError(f"it is already compressed, as {kind}; unpack it first")
    named = format_of_name(source.name)
    if named == "pcm":
        raise OptionError(f"nothing says how its samples are written; {_PCM_ADVICE}")
    content = Content(Notes(Origin(named if named and named in TEXT_FORMATS else "text")), TEXT_BLOCK_BYTES)
    if lossy:
        from streamcode.files.tables.blocks import text_blocks

        return _with_tables(content, source, lambda file: text_blocks(file, lossy))
    content.pieces = _lines(source, latency)
    return content


def _block_bytes(row_bytes: int, value_bytes: int, level: str) -> int:
    """How much input lies between keyframes, and so the most that damage can cost.

    Short blocks cost the default level little. The stages of "max" learn slowly, and "fast" cuts its own.
    """
    size = min(BLOCK_BYTES, BLOCK_VALUES * value_bytes)
    if level == "default":
        size = min(size, max(_SHORT_BLOCK_ROWS * row_bytes, _SHORT_BLOCK_VALUES * value_bytes))
    return max(1, size // row_bytes) * row_bytes


def _with_samples(
    content: Content, source: Source, pcm: Pcm, data_bytes: int | None, latency: float, level: str
) -> Content:
    block = _block_bytes(pcm.row_bytes, pcm.sample_bytes, level)
    return _with_rows(content, source, pcm.unpack, pcm.row_bytes, block, data_bytes, latency)


def _with_rows(
    content: Content,
    source: Source,
    unpack: Callable[[bytes], Any],
    row_bytes: int,
    block: int,
    data_bytes: int | None,
    latency: float,
) -> Content:
    """Read rows of a fixed size."""
    content.block_bytes = block

    def pieces(left: float) -> Iterator[Piece]:
        rest, any_yet = b"", False
        while True:
            if left < row_bytes - len(rest) and _rows_go_on(source):
                left = np.inf
            data = source.read_soon(int(min(block - len(rest), left)), latency) if left else b""
            if not data:
                break
            left -= len(data)
            data = rest + data
            whole = len(data) - len(data) % row_bytes
            if whole:
                yield Piece(
                    unpack(data[:whole]), whole // row_bytes, whole, whole < block and not source.ended
                )
            rest, any_yet = data[whole:], any_yet or whole > 0
        content.tail = rest + source.read(_LONGEST_TAIL)
        if not any_yet:
            yield Piece(unpack(b""), 0, 0)

    content.pieces = pieces(np.inf if data_bytes is None else data_bytes)
    return content


def _rows_go_on(source: Source) -> bool:
    """Whether a header understated its length, as those of live recorders and of very long files may."""
    if (
        source.live
        and len(following := source.peek(8)) == 8
        and not re.search(rb"^.?[A-Za-z][ -~]{2}", following, re.DOTALL)
    ):
        return True
    return len(source.peek(_LONGEST_TAIL)) == _LONGEST_TAIL


def _open_npy(source: Source, latency: float, level: str, lossy: bool) -> Content:
    header = npy.read_header(source.read)
    if lossy and not header.plain:
        raise OptionError("--max-error needs an npy file of plain numbers")
    content = Content(Notes(Origin("npy", head=header.raw)))
    block = _block_bytes(header.row_bytes, header.value_bytes, level)
    if not header.scattered:
        return _with_rows(content, source, header.unpack, header.row_bytes, block, header.data_bytes, latency)

    def pieces() -> Iterator[Piece]:
        with source.seekable() as file:
            for data in npy.gather(file, header, block):
                yield Piece(header.unpack(data), len(data) // header.row_bytes, len(data))
            content.tail = file.read(_LONGEST_TAIL)

    content.pieces = pieces() if header.shape[0] else iter([Piece(header.unpack(b""), 0, 0)])
    return content


def _with_tables(
    content: Content, source: Source, blocks: Callable[[Any], Iterator[tuple[Any, int]]]
) -> Content:
    def pieces() -> Iterator[Piece]:
        with source.seekable() as file:
            yield from (Piece(table, len(table), size) for table, size in blocks(file))

    content.pieces = pieces()
    return content


def _lines(source: Source, latency: float) -> Iterator[Piece]:
    rest, first = b"", True
    while True:
        fresh = source.read_soon(TEXT_BLOCK_BYTES - len(rest), latency)
        data = rest + fresh
        if first and _is_binary(data[:4096]):
            raise DataError(f"it is not WAV, npy, Parquet or text; {_PCM_ADVICE}")
        ended = source.has(1) and not source.peek(1)
        full = len(data) == TEXT_BLOCK_BYTES
        end = len(data) if ended else data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1 or len(data) * full
        if end or (ended and first):
            lines, first = Batch.of_lines(data[:end]), False
            yield Piece(lines, len(lines), end, not (full or ended))
        if ended:
            return
        rest = data[end:]


def _is_binary(head: bytes) -> bool:
    """Text may have a stray NUL or colour code, but samples have control codes throughout."""
    wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return not wide and len(re.findall(rb"[\x00-\x08\x0e-\x1a\x1c-\x1e]", head)) > 4 + len(head) // 25
