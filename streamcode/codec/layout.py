"""The layout of a stream of samples: its form and its columns' names and types, as keyframes hold them."""

import re
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from streamcode.codec.channel.plan import PLAN_BYTES, Plan, read_plan
from streamcode.codec.plans import take_plan, write_plan
from streamcode.codec.versions import FormatVersion
from streamcode.codec.wire import Cursor, varint
from streamcode.errors import DamagedError, DataError, TruncatedError

MAX_CHANNELS = 1 << 15
Dtype = np.dtype[Any]

_UNITS = ("Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as")
_NAMES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "U", "S", "T", "O"]
_NAMES += [f"{kind}8[{unit}]" for kind in "Mm" for unit in _UNITS]
_DTYPES = [np.dtype(name).newbyteorder("<") if name != "T" else np.dtype(name) for name in _NAMES]
_CODES = {dtype: code for code, dtype in enumerate(_DTYPES)}
_BIG_ENDIAN = 64
_USUAL_NAMES = ("time", "timestamp", "date", "datetime", "value", "id", "name", "ch0", "(index)", "(nulls)")
_MOST_SUCCEEDED = 256  # characters of a name that a short one may follow
_PACKABLE = "abcdefghijklmnopqrstuvwxyz0123456789_ .-"  # three of these fit two bytes
_MOST_PACKED = 48  # bytes
_LAST_NUMBER = re.compile(r"[0-9]{1,9}\Z")


class Form(IntEnum):
    """The kind of container that the rows came in, and go back into."""

    VECTOR = 0  # a 1-D array
    MATRIX = 1  # rows x channels
    MAPPING = 2
    DATAFRAME = 3  # a mapping, with a `container` that says how to rebuild the data frame
    STRUCTURED = 4  # an array with named fields


class Layout(NamedTuple):
    """Fixed-width text has a dtype of no width here, since each frame may have its own."""

    form: Form
    names: tuple[str, ...]
    dtypes: tuple[Dtype, ...]  # one a channel; a matrix with no channels keeps one all the same
    channels: int
    container: bytes = b""

    def describe(self) -> str:
        if self.form < Form.MAPPING:
            return f"an array of {self.dtypes[0]}" + f" with {self.channels} channels" * self.form
        return "columns " + ", ".join(f"{n!r} ({d})" for n, d in zip(self.names, self.dtypes, strict=True))


def is_text(dtype: Dtype) -> bool:
    """Whether a column of this type holds strings, which travel as ids."""
    return dtype.kind in "USTO"


@cache
def as_integers(dtype: Dtype) -> Dtype:
    """The integer type that has the same bytes; text is coded as 32-bit ids."""
    if is_text(dtype):
        return np.dtype(np.int32)
    return np.dtype(f"{dtype.byteorder}{'u' if dtype.kind in 'ub' else 'i'}{dtype.itemsize}")


def dtype_code(dtype: Dtype, name: str) -> int:
    """The byte that stands for a `dtype`. `name` is what an error calls its column."""
    big = dtype.str[0] == ">"
    code = _CODES.get(dtype.newbyteorder("<") if big else dtype)
    if code is None:
        raise DataError(f"{name} has the unsupported type {dtype}: use integers, floats, bool, times or text")
    return code + _BIG_ENDIAN * big


@lru_cache(64)
def write_layout(layout: Layout, plan: Plan) -> bytes:
    """The bytes that a keyframe holds for a `layout` and its `plan`."""
    head = write_plan(plan) + varint(layout.channels << 3 | layout.form)
    if layout.form < Form.MAPPING:
        return head + bytes((dtype_code(layout.dtypes[0], "the array"),))
    parts = [head]
    for before, name, dtype in zip(("", *layout.names), layout.names, layout.dtypes, strict=False):
        parts += [bytes((dtype_code(dtype, f"column {name!r}"),)), _write_name(name, before)]
    return b"".join([*parts, layout.container])


def _successor(name: str) -> str:
    """The name with one added to the number that it ends in, if any: s09 gives s10."""
    return _LAST_NUMBER.sub(lambda digits: f"{int(digits[0]) + 1:0{len(digits[0])}}", name, 1)


def _write_name(name: str, before: str) -> bytes:
    short = (_successor(before), *_USUAL_NAMES)
    if name in short and len(before) <= _MOST_SUCCEEDED:
        return varint(2 * short.index(name) + 1)
    if 0 < len(name) < _MOST_PACKED * 3 // 2 and not name.strip(_PACKABLE):
        packed = _pack(name)
        return varint(2 * (len(_USUAL_NAMES) + len(packed)) + 1) + packed
    spelled = name.encode(errors="surrogatepass")
    return varint(2 * len(spelled)) + spelled


def _pack(name: str) -> bytes:
    """Read a name as a bijective numeral: one whose digits count from 1."""
    number = 0
    for character in reversed(name):
        number = number * len(_PACKABLE) + _PACKABLE.index(character) + 1
    return number.to_bytes(-(-number.bit_length() // 8), "little")


def _unpack(packed: memoryview) -> str:
    number, name = int.from_bytes(packed, "little"), ""
    while number:
        number, digit = divmod(number - 1, len(_PACKABLE))
        name += _PACKABLE[digit]
    return name


def _read_name(cursor: Cursor, before: str, version: FormatVersion) -> str:
    number, short = divmod(cursor.varint(), 2) if version.has_short_layouts else (cursor.varint(), 0)
    if not short:
        return str(cursor.take(number), "utf-8", "surrogatepass")
    if 0 < (size := number - len(_USUAL_NAMES)) <= _MOST_PACKED:
        return _unpack(cursor.take(size))
    if len(before) > _MOST_SUCCEEDED:
        raise ValueError
    return _USUAL_NAMES[number - 1] if number else _successor(before)


@lru_cache(64)
def read_layout(content: bytes, version: FormatVersion) -> tuple[Layout, Plan]:
    """Undo `write_layout`, and refuse what it could not have written."""
    cursor = Cursor(content)
    try:
        short = version.has_short_layouts
        plan = take_plan(cursor) if short else read_plan(int.from_bytes(cursor.take(PLAN_BYTES), "little"))
        channels, form = divmod(cursor.varint(MAX_CHANNELS << 3 | 7), 8)
        if (Form(form), channels) == (Form.STRUCTURED, 0) or (form == Form.VECTOR and channels != 1):
            raise ValueError
        if form < Form.MAPPING:
            if is_text(dtype := _read_dtype(cursor)) and not channels:
                raise ValueError
            return Layout(Form(form), (), (dtype,) * max(channels, 1), channels), plan
        name = ""
        columns = [(_read_dtype(cursor), name := _read_name(cursor, name, version)) for _ in range(channels)]
    except (TruncatedError, IndexError, ValueError, TypeError):
        raise DamagedError("a keyframe is damaged: its columns make no sense") from None
    names, dtypes = tuple(name for _, name in columns), tuple(dtype for dtype, _ in columns)
    return Layout(Form(form), names, dtypes, channels, bytes(cursor.rest())), plan


def _read_dtype(cursor: Cursor) -> Dtype:
    big, code = divmod(cursor.take(1)[0], _BIG_ENDIAN)
    return _DTYPES[code].newbyteorder(">") if big else _DTYPES[code]
