"""Bytes and whole words in kernels, and state that takes memory only as it is used."""

import mmap
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike, NDArray

from streamcode.kernels.jit import inline
from streamcode.kernels.simd import Typed, address, call, load, primitive, store

_WORD = ir.IntType(64)


def reserve(kind: DTypeLike, count: int = 1) -> NDArray[Any]:
    """Map zeros, which the system backs page by page on first use. So tables never move or grow."""
    pages = mmap.mmap(-1, np.dtype(kind).itemsize * count, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, kind)


def _span(context: Any, builder: Any, kind: Any, array: Any, at: Any, length: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (at, length, builder.add(at, length)):
            cgutils.do_boundscheck(context, builder, index, builder.add(view.nitems, _WORD(1)))
    return builder.gep(view.data, [at])


@primitive
def wide(_: Any, number: Any) -> Typed:
    """Make any integer an int64, since a step is compiled anew for each type that it is passed."""
    return types.int64(types.int64), lambda _, __, ___, values: values[0]


@primitive
def swapped(_: Any, word: Any) -> Typed:
    """Reverse the order of a word's bytes."""
    return types.uint64(types.uint64), lambda _, builder, __, values: builder.bswap(values[0])


@primitive
def peek(_: Any, text: Any, at: Any) -> Typed:
    """Read a byte, without the test for a negative index that numba would add."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.load(address(context, builder, text, values[0], values[1], 1)), _WORD)

    return types.int64(text, types.intp), emit


@primitive
def clear(_: Any, struct: Any) -> Typed:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> None:
        cgutils.memset(builder, builder.bitcast(values[0], cgutils.voidptr_t), _WORD(struct.size), 0)

    return types.none(struct), emit


@primitive
def copy(_: Any, target: Any, to: Any, source: Any, at: Any, length: Any) -> Typed:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        first = _span(context, builder, target, values[0], values[1], values[4])
        second = _span(context, builder, source, values[2], values[3], values[4])
        cgutils.raw_memcpy(builder, first, second, values[4], 1)

    return types.none(target, types.intp, source, types.intp, types.intp), emit


@inline
def copy_over(target: Any, to: int, source: Any, at: int, length: int) -> None:
    """`copy`, which spares short texts a call by reading and writing up to 32 bytes past their ends."""
    if length <= 32:
        store(target, to, load(source, at, 32))
    else:
        copy(target, to, source, at, length)


@primitive
def find_byte(_: Any, text: Any, at: Any, length: Any, byte: Any) -> Typed:
    """Return how far on a byte first comes, or -1."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = _span(context, builder, text, values[0], values[1], values[2])
        found = call(builder, "memchr", first.type, first, values[3], values[2])
        distance = builder.sub(builder.ptrtoint(found, _WORD), builder.ptrtoint(first, _WORD))
        return builder.select(cgutils.is_null(builder, found), _WORD(-1), distance)

    return types.int64(text, types.intp, types.intp, types.int32), emit


@primitive
def equal(_: Any, one: Any, one_at: Any, other: Any, other_at: Any, length: Any) -> Typed:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = _span(context, builder, one, values[0], values[1], values[4])
        second = _span(context, builder, other, values[2], values[3], values[4])
        order = call(builder, "memcmp", ir.IntType(32), first, second, values[4])
        return builder.icmp_signed("==", order, order.type(0))

    return types.boolean(one, types.intp, other, types.intp, types.intp), emit
