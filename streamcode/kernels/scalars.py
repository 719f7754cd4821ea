"""Scalar steps for kernels that give the same bits on every machine, with no call to a maths library."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from streamcode.kernels.jit import inline
from streamcode.kernels.simd import Typed, address, call, primitive, reinterpret

_WORD = ir.IntType(64)
ONE_BITS = 0x3FF << 52


@primitive
def bit_length(_: Any, number: Any) -> Typed:
    """Count the bits of an integer, seen as unsigned, up to the highest that is set."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.sub(_WORD(64), builder.ctlz(values[0], ir.IntType(1)(0)))

    return types.int64(types.uint64), emit


def _bound(sign: str) -> Any:
    def bound(_: Any, value: Any, limit: Any) -> Typed:
        signature = types.float64(types.float64, types.float64)
        return signature, lambda _, b, __, v: b.select(b.fcmp_ordered(sign, *v), *v)

    return primitive(bound)


at_most, at_least = _bound("<"), _bound(">")  # (value, limit), for floats; NaN becomes the limit


@inline
def clamp(value: float, low: float, high: float) -> float:
    """Bring a float into a range. NaN becomes `low`."""
    return float(at_most(at_least(value, low), high))


@primitive
def _rint(_: Any, value: Any) -> Typed:
    return types.float64(types.float64), lambda _, b, __, v: call(b, "llvm.rint.f64", ir.DoubleType(), *v)


@primitive
def read_word(_: Any, data: Any, at: Any) -> Typed:
    """Read 8 bytes as a big-endian number."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start = builder.bitcast(address(context, builder, data, values[0], values[1], 8), _WORD.as_pointer())
        return builder.bswap(builder.load(start, align=1))

    return types.uint64(data, types.intp), emit


@primitive
def write_word(_: Any, data: Any, at: Any, word: Any) -> Typed:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        start = builder.bitcast(address(context, builder, data, values[0], values[1], 8), _WORD.as_pointer())
        builder.store(builder.bswap(values[2]), start, align=1)

    return types.none(data, types.intp, types.uint64), emit


@primitive
def prefetch(_: Any, array: Any, offset: Any) -> Typed:
    """Start to bring into the cache what lies `offset` bytes into an array. It may be out of bounds."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        start = builder.ptrtoint(context.make_array(array)(context, builder, values[0]).data, _WORD)
        place = builder.inttoptr(builder.add(start, values[1]), ir.IntType(8).as_pointer())
        hints = (ir.IntType(32)(hint) for hint in (0, 2, 1))  # to read, to keep a while, and data, not code
        call(builder, "llvm.prefetch.p0", ir.VoidType(), place, *hints)

    return types.none(array, types.intp), emit


@inline
def nearest(value: float) -> int:
    """Round to an integer, ties to even, within +-2**62: CPUs differ on what lies beyond an int64."""
    return int(_rint(clamp(value, -(2.0**62), 2.0**62)))


@inline
def exponent(value: float) -> int:
    """Return floor(log2(|value|))."""
    return int((reinterpret(value, np.int64) >> 52 & 0x7FF) - 1023)


@inline
def power_of_two(power: int) -> float:
    """Return 2**power, for a power from -1022 to 1023."""
    return float(reinterpret(power + 1023 << 52, np.float64))


@inline
def log2(value: float) -> float:
    """Return the logarithm of a positive number to within 0.008."""
    bits = reinterpret(value, np.int64) - ONE_BITS
    fraction = (bits & (1 << 52) - 1) * 2.0**-52
    return float((bits >> 52) + fraction + 0.3466 * fraction * (1 - fraction))
