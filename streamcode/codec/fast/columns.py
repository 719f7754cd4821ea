"""Choose how to code a column, and read that choice back. Some ways hold further columns."""

import struct
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast import floats, signals, tokens
from streamcode.codec.fast.dictionaries import Dictionary, find_dictionary, looks_sparse
from streamcode.codec.fast.fields import damaged, read_signed, signed
from streamcode.codec.fast.grids import Grid, find_grid, indices
from streamcode.codec.fast.signals import Neighbours
from streamcode.codec.wire import Cursor, varint

Column = NDArray[Any]

MAX_DEPTH = 4
_SCALE = struct.Struct("<d")


class Way(IntEnum):
    STORED = 0
    CONSTANT = 1
    TOKENS = 2
    SIGNAL = 3
    DICTIONARY = 4
    FORMED = 5
    ORDERED = 6


def encode(column: Column, neighbours: Neighbours | None = None) -> bytes:
    """Code a column in at most one byte more than it holds. Its chief part may draw on `neighbours`."""
    if len(column) > 1:
        neighbours = neighbours or Neighbours(len(column))
        signals_before = neighbours.count
        coded = (_floats if column.dtype.kind == "f" else _integers)(column, neighbours)
        if len(coded) <= column.nbytes:
            return coded
        if neighbours.count > signals_before:
            neighbours.retract()
    return bytes([Way.STORED]) + column.tobytes()


def _bits(column: Column) -> Column:
    return column.view(f"i{column.itemsize}")


def _integers(column: Column, neighbours: Neighbours) -> bytes:
    grid = find_grid(column)
    if not grid.spacing:
        return bytes([Way.CONSTANT]) + signed(grid.base)
    survey = tokens.survey(column, grid)
    if survey.bits > 0.5 and looks_sparse(indices(tokens.sample_of(column), grid)):
        found = find_dictionary(column)
        if found and _pays(found, grid, survey):
            return _dictionary(found.values.astype(column.dtype), found.ranks, neighbours)

    head, signal = signed(grid.base) + signed(grid.spacing), None
    if len(column) >= signals.MIN_ROWS and survey.bits > 0.5 and _fits_lanes(column, grid):
        signal = bytes([Way.SIGNAL]) + head + signals.encode(column, grid, neighbours)
    bar = len(signal or b"") * (0.97 if neighbours.shared else 1)  # only a signal can help later channels
    if not signal or 8 * bar > 0.97 * survey.bits * len(column):
        coded = bytes([Way.TOKENS]) + head + tokens.encode(column, grid, survey)
        if not signal or len(coded) < bar:
            return coded
    neighbours.accept()
    return signal


def _fits_lanes(column: Column, grid: Grid) -> bool:
    """Narrow integers always do, as they wrap where the lanes do."""
    return column.itemsize <= 4 or int(column.max()) - int(column.min()) < min(grid.spacing << 31, 2**63)


def _pays(found: Dictionary, grid: Grid, survey: tokens.Survey) -> bool:
    saved = survey.bits - tokens.survey(found.ranks, find_grid(found.ranks)).bits
    gap = (int(found.values[-1]) - int(found.values[0])) // abs(grid.spacing) // len(found.values)
    return saved * len(found.ranks) > len(found.values) * (gap.bit_length() + 2) + 256


def _dictionary(values: Column, ranks: Column, neighbours: Neighbours) -> bytes:
    return b"".join([bytes([Way.DICTIONARY]), varint(len(values)), encode(values), encode(ranks, neighbours)])


def _floats(column: Column, neighbours: Neighbours) -> bytes:
    bits, form = _bits(column), None
    if column.itemsize > 2:
        with np.errstate(invalid="ignore"):  # a signalling NaN
            values = np.array(column, np.float64)
        form = floats.find_form(values, column.itemsize)
    # With a dictionary, fixes and slow forms are paid for once for each distinct value.
    if not (form and form.exact and form.kind <= floats.NARROWED):
        keys = floats.ordered(bits)
        if found := find_dictionary(keys):
            distinct = floats.ordered(found.values.astype(bits.dtype)).view(column.dtype)
            return _dictionary(distinct, found.ranks, neighbours)
        if not form:
            return bytes([Way.ORDERED]) + encode(keys, neighbours)
    integers, fixes = np.empty(len(column), np.int64), np.empty(len(column), np.int8)
    floats.split(values, form.kind, form.scale, integers, fixes)
    parts = encode(integers, neighbours), encode(fixes), encode(bits[fixes == floats.OUTLIER])
    return b"".join([bytes([Way.FORMED, form.kind]), _SCALE.pack(form.scale), *parts])


def decode(cursor: Cursor, out: Column, neighbours: Neighbours | None = None, depth: int = 0) -> None:
    way, floating = cursor.varint(max(Way)), out.dtype.kind == "f"
    if way == Way.STORED:
        _bits(out)[:] = _bits(np.frombuffer(cursor.take(out.nbytes), out.dtype))
    elif depth > MAX_DEPTH or (way != Way.DICTIONARY and floating != (way > Way.DICTIONARY)):
        raise damaged("a column is coded in a way that does not suit it")
    elif way == Way.CONSTANT:
        out[:] = np.array(read_signed(cursor)).astype(out.dtype)
    elif way == Way.TOKENS:
        tokens.decode(cursor, read_signed(cursor), read_signed(cursor), out)
    elif way == Way.SIGNAL:
        base, spacing = read_signed(cursor), read_signed(cursor)
        signals.decode(cursor, base, spacing, out, neighbours or Neighbours(len(out)))
    elif way == Way.DICTIONARY:
        values, ranks = np.empty(cursor.varint(len(out)), out.dtype), np.empty(len(out), np.int32)
        decode(cursor, values, None, depth + 1)
        decode(cursor, ranks, neighbours, depth + 1)
        if ranks.view(np.uint32).max(initial=0) >= len(values):
            raise damaged("a rank lies outside its dictionary")
        _bits(values).take(ranks, out=_bits(out), mode="clip")
    elif way == Way.ORDERED:
        keys = _bits(out)
        decode(cursor, keys, neighbours, depth + 1)
        keys[:] = floats.ordered(keys)
    else:
        _decode_formed(cursor, out, neighbours, depth + 1)


def _decode_formed(cursor: Cursor, out: Column, neighbours: Neighbours | None, depth: int) -> None:
    kind, (scale,) = cursor.varint(floats.SHORTEST), _SCALE.unpack(cursor.take(_SCALE.size))
    if not 1 <= scale <= (1e15 if kind == floats.DIGITS else 1e22):
        raise damaged("a scale is out of range")
    in_place = out.itemsize == 8 and out.flags.c_contiguous
    integers, fixes = _bits(out) if in_place else np.empty(len(out), np.int64), np.empty(len(out), np.int8)
    decode(cursor, integers, neighbours, depth)
    decode(cursor, fixes, None, depth)
    places = np.flatnonzero(fixes == floats.OUTLIER)
    outliers = np.empty(len(places), _bits(out).dtype)
    decode(cursor, outliers, None, depth)
    floats.join(integers, fixes, kind, scale)
    if not in_place:
        with np.errstate(all="ignore"):  # what stands in for an outlier can be anything
            out[:] = integers.view(np.float64)
    _bits(out)[places] = outliers
