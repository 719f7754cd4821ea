"""npy files as a header and rows of a fixed size."""

import io
import math
import struct
import tokenize
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as numpy_format
from numpy.typing import NDArray

from streamcode.errors import DataError

_LONGEST_HEADER = 1 << 22
_MOST_CHANNELS = 4096


@dataclass(frozen=True)
class Header:
    """The bytes before the array, and how its rows map to the plain numbers that the codec takes."""

    raw: bytes
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    fortran: bool

    @property
    def data_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @cached_property
    def flat(self) -> bool:
        """Whether the rows are too long to be channels, so that the values are coded as one series."""
        values = math.prod(self.shape[1:])
        return not 0 < values <= (1 if self.dtype.names else _MOST_CHANNELS)

    @property
    def scattered(self) -> bool:
        """Whether the values of a row lie apart in the file, as they do in Fortran order."""
        return self.fortran and sum(length > 1 for length in self.shape) > 1 and not self.flat

    @cached_property
    def row(self) -> np.dtype[Any]:
        """A row as the codec sees it: plain numbers that cover every byte of its values."""
        count = 1 if self.flat else math.prod(self.shape[1:])
        if self.dtype.names:
            names, kinds, offsets = zip(*_leaves("", self.dtype, 0), strict=True)
            layout = {"names": names, "formats": kinds, "offsets": offsets, "itemsize": self.dtype.itemsize}
            return np.dtype(layout)  # type: ignore[call-overload,no-any-return]
        part = _part(self.dtype)
        count *= self.dtype.itemsize // part.itemsize
        return np.dtype((part, (count,))) if count > 1 or (len(self.shape) > 1 and not self.flat) else part

    @property
    def row_bytes(self) -> int:
        return self.row.itemsize

    @property
    def value_bytes(self) -> int:
        return self.row.itemsize // len(self.row.names) if self.row.names else self.row.base.itemsize

    @property
    def plain(self) -> bool:
        """Whether the codec sees the values themselves, not the characters or parts of any."""
        return self.row.names == self.dtype.names and (bool(self.dtype.names) or self.row.base == self.dtype)

    def unpack(self, data: bytes) -> Any:
        rows = np.frombuffer(data, self.row)
        return {name: rows[name] for name in self.row.names} if self.row.names else rows

    def pack(self, rows: Any) -> bytes:
        if not self.row.names:
            return bytes(rows.astype(self.row.base, copy=False).tobytes())
        records = np.zeros(len(rows[self.row.names[0]]), self.row)
        for name in self.row.names:
            records[name] = rows[name]
        return records.tobytes()

    def view(self, rows: Any) -> NDArray[Any]:
        """Decoded rows in the file's own type and shape."""
        return np.frombuffer(self.pack(rows), self.dtype).reshape(-1, *self.shape[1:])


def _part(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The plain number of which a value is one or several."""
    if dtype.kind in "biufMm" and dtype.itemsize <= 8:
        return dtype
    if dtype.kind == "c" and dtype.itemsize <= 16:
        return np.dtype(f"{dtype.byteorder}f{dtype.itemsize // 2}")
    return np.dtype(f"{dtype.byteorder}u4" if dtype.kind == "U" else "u1")


def _leaves(name: str, dtype: np.dtype[Any], offset: int) -> Iterator[tuple[str, np.dtype[Any], int]]:
    if dtype.fields:
        for field in dtype.names or ():
            yield from _leaves(
                f"{name}.{field}" if name else field, dtype[field], offset + dtype.fields[field][1]
            )
    elif (part := dtype.base if dtype.shape else _part(dtype)) != dtype:
        for position in range(dtype.itemsize // part.itemsize):
            yield from _leaves(f"{name}[{position}]", part, offset + position * part.itemsize)
    else:
        yield name, dtype, offset


def read_header(read: Callable[[int], bytes]) -> Header:
    """Read a header of any version, through a function that returns so many bytes."""
    try:
        raw = read(8)
        raw += read(2 if raw[6] == 1 else 4)
        if (length := int.from_bytes(raw[8:], "little")) > _LONGEST_HEADER:
            raise ValueError("it is too long")
        raw += read(length)
        # Version 3 differs from version 2 only in being UTF-8.
        text = raw[len(raw) - length :].decode("utf-8" if raw[6] == 3 else "latin-1")
        ascii_text = text.encode("ascii", "backslashreplace")
        stream = io.BytesIO(struct.pack("<I", len(ascii_text)) + ascii_text)
        shape, fortran, dtype = numpy_format.read_array_header_2_0(stream, 10 * _LONGEST_HEADER)
    except (ValueError, IndexError, SyntaxError, tokenize.TokenError) as error:
        raise DataError(f"the npy header is damaged: {error}") from None
    if min(shape, default=0) < 0:
        raise DataError("the npy header is damaged: a length is negative")
    if dtype.hasobject or dtype.itemsize == 0:
        raise DataError("the npy file holds Python objects or empty values, not numbers")
    return Header(raw, dtype, shape, fortran)


def load(data: bytes) -> NDArray[Any]:
    """View a whole file as its array."""
    header = read_header(io.BytesIO(data).read)
    if len(data) < len(header.raw) + header.data_bytes:
        raise DataError("the npy file is shorter than its header says")
    return np.ndarray(header.shape, header.dtype, data, len(header.raw), order="F" if header.fortran else "C")


def gather(file: BinaryIO, header: Header, block_bytes: int) -> Iterator[bytes]:
    """Read an array in Fortran order as blocks of rows in C order."""
    start, (rows, *rest), size = file.tell(), header.shape, header.dtype.itemsize
    step = max(1, block_bytes // header.row_bytes)
    for first in range(0, rows, step):
        block = np.empty((math.prod(rest), min(step, rows - first) * size), np.uint8)
        for position, line in enumerate(block):
            file.seek(start + (position * rows + first) * size)
            if file.readinto(line) < len(line):  # type: ignore[attr-defined]
                raise DataError("the npy file is shorter than its header says")
        yield block.view(f"V{size}").reshape(*reversed(rest), -1).T.tobytes()


def scatter(file: BinaryIO, header: Header, blocks: Iterable[bytes]) -> None:
    """Write blocks of rows in C order as an array in Fortran order."""
    start, (rows, *rest), size = file.tell(), header.shape, header.dtype.itemsize
    first = 0
    for data in blocks:
        block = np.frombuffer(data, f"V{size}").reshape(-1, *rest)
        if first + len(block) > rows:
            raise DataError("it holds more rows than its npy header says; pass --salvage to join them")
        for position, line in enumerate(block.T.reshape(math.prod(rest), -1)):
            file.seek(start + (position * rows + first) * size)
            file.write(line.tobytes())
        first += len(block)


def new_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    """Write a header for C order. Its length does not depend on the number of rows."""
    fields = {"descr": numpy_format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    text = ascii(fields) + " " * (21 - len(str(shape[0])) if shape else 0)
    version, size = (1, 2) if len(text) < 65000 else (2, 4)
    text += " " * (-(len(text) + 9 + size) % 64) + "\n"
    return b"\x93NUMPY" + bytes((version, 0)) + len(text).to_bytes(size, "little") + text.encode()


def write(arrays: Iterator[NDArray[Any]], file: BinaryIO) -> None:
    """Write at least one array of rows as one. The file must seek, as the header has the number of rows."""
    first, start, rows = next(arrays), file.tell(), 0
    if first.dtype.hasobject:
        raise DataError("an npy file cannot hold text with gaps; write Parquet or CSV instead")
    file.write(new_header(first.dtype, (0, *first.shape[1:])))
    for array in chain([first], arrays):
        if not np.can_cast(array.dtype, first.dtype):
            raise DataError(
                "later rows have gaps or longer text than the first; write Parquet or CSV instead"
            )
        file.write(array.astype(first.dtype, copy=False).tobytes())
        rows += len(array)
    file.seek(start)
    file.write(new_header(first.dtype, (rows, *first.shape[1:])))
