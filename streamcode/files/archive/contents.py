"""Reads an input for compressing: what comes before its rows, the rows in slabs, and what follows them."""

import codecs
import io
import logging
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamcode.codec.blocks import BLOCK_VALUES
from streamcode.codec.columns import split
from streamcode.codec.records.batch import Batch
from streamcode.errors import DataError, OptionError
from streamcode.files.archive.long_tables.glimpse import MOST_COLUMNS, glimpse
from streamcode.files.archive.metadata import Metadata, Origin
from streamcode.files.formats import detection, npy, wav
from streamcode.files.source import Source
from streamcode.files.tables.options import TableOptions
from streamcode.inputs.pcm import Pcm

BLOCK_BYTES = 1 << 23
TEXT_BLOCK_BYTES, _LONG_BLOCK_BYTES = 1 << 22, 1 << 25
_SHORT_BLOCK_ROWS, _SHORT_BLOCK_VALUES = 1 << 16, 1 << 17
_LONGEST_TAIL = 1 << 25
_PCM_ADVICE = "for raw samples pass --pcm, such as --pcm s16le --channels 2 --rate 48000"
_log = logging.getLogger("streamcode")


@dataclass(frozen=True)
class Settings:
    """How to compress a file.

    Attributes:
        level, criterion, max_error, threads: As for `streamcode.compress`.
        pcm: The layout of an input of raw samples.
        latency: The most seconds that input from a pipe waits to be coded.
        table: How to find the columns of text under `max_error`.
    """

    level: str = "default"
    criterion: str = "information"
    max_error: float | dict[str, float] | None = None
    threads: int | None = None
    pcm: Pcm | None = None
    latency: float = 0.2
    table: TableOptions = field(default_factory=TableOptions)

    @property
    def finds_series(self) -> bool:
        """Whether blocks of samples get recipes, without which a long table gains nothing."""
        return self.level != "fast" and self.criterion == "information"


class Slab(NamedTuple):
    """Rows that were read together: a whole block, or what a pipe gave within the latency."""

    rows: Any  # an array, a mapping of columns, an Arrow table, or a Batch of lines
    length: int
    size: int  # of the input that it stands for
    early: bool = False  # whether it was sent before its block was full, to keep to the latency
    long: bool = False  # whether its lines may be a long table, with a row for each reading

    @property
    def channels(self) -> int:
        if isinstance(self.rows, Batch):
            return 1
        return len(self.rows) if isinstance(self.rows, dict) else math.prod(self.rows.shape[1:]) or 1


class Content:
    """An input whose header has been read.

    Attributes:
        notes: What the first keyframe must remember of the file.
        slabs: The rows, in at least one slab, even if it has none.
        block_bytes: The input between keyframes.
        has_long_blocks: Whether its first whole block was a long table.
        tail: The bytes after the last row, known once the slabs are over.
    """

    def __init__(self, source: Source, settings: Settings) -> None:
        self._source, self._settings = source, settings
        self.block_bytes, self.has_long_blocks, self.tail = BLOCK_BYTES, False, b""
        self.slabs = self._open(source, settings.pcm, bool(settings.max_error))

    def _open(self, source: Source, pcm: Pcm | None, lossy: bool) -> Iterator[Slab]:
        if pcm:
            self.notes = Metadata(Origin("pcm", pcm.encoding), pcm.rate)
            return self._rows(pcm, pcm.sample_bytes, None)
        if (head := source.peek(1)) in detection.SIGNATURE_STARTS:
            head = source.peek(detection.HEAD_BYTES)
        match detection.format_of_head(head):
            case "wav":
                sound = wav.read_header(source.read)
                if lossy and not sound.linear:
                    raise OptionError("--max-error needs a WAV file of integer or float samples")
                self.notes = Metadata(Origin("wav", sound.pcm.encoding, sound.raw), sound.pcm.rate)
                return self._rows(sound.pcm, sound.pcm.sample_bytes, sound.data_bytes)
            case "npy":
                array = npy.read_header(source.read)
                if lossy and not array.plain:
                    raise OptionError("--max-error needs an npy file of plain numbers")
                self.notes = Metadata(Origin("npy", head=array.raw))
                if array.scattered and array.shape[0]:
                    return self._gathered(array)
                return self._rows(array, array.value_bytes, array.data_bytes)
            case "parquet":
                self.notes = Metadata(Origin("parquet"))
                return self._parquet()
            case kind if kind in detection.SOUND_FORMATS:
                return self._sound(kind)
            case "workbook":
                from streamcode.files.formats import workbook

                with source.seekable() as file:
                    text = workbook.as_csv(file.read(), self._settings.table.sheet)
                _log.info("The sheet's values are kept, as CSV. Its formulas and formatting are not.")
                self.notes, self.block_bytes = Metadata(Origin("csv")), TEXT_BLOCK_BYTES
                return self._lines(Source(io.BytesIO(text), source.path))
            case "gzip" | "streamcode" as kind:
                raise DataError(f"it is already compressed, as {kind}; unpack it first")
        if (named := detection.format_of_name(source.name) or "") == "pcm":
            raise OptionError(f"nothing says how its samples are written; {_PCM_ADVICE}")
        self.notes = Metadata(Origin(named if named in detection.TEXT_FORMATS else "text"))
        self.block_bytes = TEXT_BLOCK_BYTES
        return self._lines(source)

    def _rows(self, layout: Pcm | npy.Header, value_bytes: int, data_bytes: int | None) -> Iterator[Slab]:
        """Read rows of a fixed size, up to the length that the header states, if any."""
        source, row_bytes = self._source, layout.row_bytes
        block = self.block_bytes = _block_bytes(row_bytes, value_bytes, self._settings.level)
        left, rest, any_yet = math.inf if data_bytes is None else data_bytes, b"", False
        while True:
            if left < row_bytes - len(rest) and _rows_go_on(source, isinstance(layout, Pcm)):
                left = math.inf
            wanted = int(min(block - len(rest), left))
            if not left or not (data := source.read_soon(wanted, self._settings.latency)):
                break
            left -= len(data)
            data = rest + data
            if whole := len(data) - len(data) % row_bytes:
                early = whole < block and not source.ended
                yield Slab(layout.unpack(data[:whole]), whole // row_bytes, whole, early)
            rest, any_yet = data[whole:], any_yet or whole > 0
        self.tail = rest + source.read(_LONGEST_TAIL)
        if not any_yet:
            yield Slab(layout.unpack(b""), 0, 0)

    def _gathered(self, header: npy.Header) -> Iterator[Slab]:
        """Read an array in Fortran order."""
        block = _block_bytes(header.row_bytes, header.value_bytes, self._settings.level)
        with self._source.seekable() as file:
            for data in npy.gather(file, header, block):
                yield Slab(header.unpack(data), len(data) // header.row_bytes, len(data))
            self.tail = file.read(_LONGEST_TAIL)

    def _parquet(self) -> Iterator[Slab]:
        from streamcode.files.formats import parquet

        with self._source.seekable() as file:
            for table, size in parquet.read_blocks(file, BLOCK_VALUES, self._is_long):
                yield Slab(table, len(table), size)

    def _is_long(self, table: Any) -> bool:
        if self._settings.finds_series and table.num_columns <= MOST_COLUMNS:
            from streamcode.files.archive.long_tables.series import named_series

            self.has_long_blocks = named_series(split(table)[1]) is not None
        return self.has_long_blocks

    def _sound(self, kind: str) -> Iterator[Slab]:
        from streamcode.files.formats import sound

        with self._source.seekable() as file:
            head, start = sound.own_tags(file, kind), file.tell()
            opened = sound.Sound(file)
            pcm = opened.pcm
            self.notes = Metadata(Origin(kind, pcm.encoding, head), pcm.rate, tags=opened.tags)
            self.block_bytes = _block_bytes(pcm.row_bytes, pcm.sample_bytes, self._settings.level)
            _log.info("The samples and tags of %s come back, though not the same bytes.", kind.upper())
            for block in opened.blocks(self.block_bytes // pcm.row_bytes):
                size, start = max(file.tell() - start, 0), file.tell()
                yield Slab(block, len(block), size)

    def _lines(self, source: Source) -> Iterator[Slab]:
        rest, first, rounder = b"", True, None
        if self._settings.max_error:
            from streamcode.files.tables.rounding import TextRounder

            rounder = TextRounder(self._settings.max_error, self._settings.table)
        size, judged, long = TEXT_BLOCK_BYTES, False, self._settings.finds_series
        while True:
            data = rest + source.read_soon(size - len(rest), self._settings.latency)
            if first:
                detection.refuse_foreign(data[: detection.FOREIGN_HEAD_BYTES])
                if _is_binary(data[:4096]):
                    raise DataError(f"it is not sound, npy, Parquet or text; {_PCM_ADVICE}")
            full = len(data) >= TEXT_BLOCK_BYTES
            if full and long and not judged:
                size, judged = _long_block_bytes(data), True
                long, size = size > 0, max(size, TEXT_BLOCK_BYTES)
                self.has_long_blocks = long
                if size > len(data) and source.has(1):
                    data += source.read_soon(size - len(data), self._settings.latency)
            ended = source.has(1) and not source.peek(1)
            end = len(data) if ended else data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1 or len(data) * full
            if end or ended:
                text = rounder.round(data[:end], ended) if rounder else data[:end]
                if text or (ended and first):
                    lines, first = Batch.of_lines(text), False
                    yield Slab(lines, len(lines), end, not (full or ended), long)
            if ended:
                return
            rest = data[end:]


def _long_block_bytes(text: bytes) -> int:
    """The block for a text that starts so, or 0 if it is no long table. Its series need the extra rows."""
    if not (shape := glimpse(lines := Batch.of_lines(text))):
        return 0
    from streamcode.files.archive.long_tables.table import Table

    table = Table(lines, shape)
    return min(table.block_bytes, _LONG_BLOCK_BYTES) if table.series() else 0


def _block_bytes(row_bytes: int, value_bytes: int, level: str) -> int:
    """How much input lies between keyframes, and so the most that damage can cost.

    Short blocks cost the default level little. The stages of "max" learn slowly, and "fast" cuts its own.
    """
    size = min(BLOCK_BYTES, BLOCK_VALUES * value_bytes)
    if level == "default":
        size = min(size, max(_SHORT_BLOCK_ROWS * row_bytes, _SHORT_BLOCK_VALUES * value_bytes))
    return max(1, size // row_bytes) * row_bytes


def _rows_go_on(source: Source, is_sound: bool) -> bool:
    """Whether a header understated its length, as those of live recorders and of very long files may."""
    if is_sound and source.ended:
        rest = source.peek(_LONGEST_TAIL)
        return len(rest) == _LONGEST_TAIL or wav.samples_go_on(rest)
    following = source.peek(8) if source.live else b""
    no_chunk = len(following) == 8 and not re.search(rb"^.?[A-Za-z][ -~]{2}", following, re.DOTALL)
    return no_chunk or len(source.peek(_LONGEST_TAIL)) == _LONGEST_TAIL


def _is_binary(head: bytes) -> bool:
    """Text may have a stray NUL or colour code, but samples have control codes throughout."""
    wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return not wide and len(re.findall(rb"[\x00-\x08\x0e-\x1a\x1c-\x1e]", head)) > 4 + len(head) // 25
