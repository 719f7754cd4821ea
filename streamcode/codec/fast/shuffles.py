"""Vector primitives that move values between lanes and memory, without branches on any CPU.

LLVM's portable forms of these branch on every lane unless the CPU has AVX-512, so each names the
instruction that it wants. Only the speed depends on the CPU.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamcode.kernels.simd import Typed, Vector, address, call, primitive, shuffle

LANES = 16
_HALF = LANES // 2  # the widest permutation that AVX2 has

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_STATES = Vector(types.uint32, LANES)
_EIGHT = ir.VectorType(_I32, _HALF)

_SET = np.arange(256)[:, None] >> np.arange(_HALF) & 1
_ORDERS = {  # a row for each 8-bit mask
    "spreading": _SET.cumsum(axis=1) - _SET,  # the word that each lane takes
    "packing": _SET.argsort(axis=1, kind="stable"),  # the lanes, with those that are set last
}


def _has(context: Any, feature: str) -> bool:
    _, _, features = context.codegen().magic_tuple()
    return f"+{feature}" in features.split(",")


def _permute(context: Any, builder: Any, vector: Any, order: str, mask: Any) -> Any:
    rows = cgutils.make_bytearray(_ORDERS[order].astype(np.uint8).tobytes())
    table = builder.module.globals.get(order) or cgutils.global_constant(builder.module, order, rows)
    row = builder.gep(builder.bitcast(table, ir.VectorType(_I8, _HALF).as_pointer()), [mask])
    picks = builder.zext(builder.load(row, align=1), _EIGHT)
    if _has(context, "avx2"):
        return call(builder, "llvm.x86.avx2.permd", _EIGHT, vector, picks)
    result = ir.Constant(_EIGHT, None)
    for place in map(_I32, range(_HALF)):
        picked = builder.extract_element(vector, builder.extract_element(picks, place))
        result = builder.insert_element(result, picked, place)
    return result


def _half(builder: Any, vector: Any, first: int) -> Any:
    return shuffle(builder, vector, vector, range(first, first + _HALF))


def _half_mask(builder: Any, mask: Any, first: int) -> Any:
    return builder.zext(builder.bitcast(_half(builder, mask, first), _I8), _I64)


def _words_at(context: Any, builder: Any, kind: Any, words: Any, index: Any, lanes: int) -> Any:
    """Words are kept as bytes, since a payload does not align them."""
    at = address(context, builder, kind, words, builder.add(index, index), 2 * lanes)
    return builder.bitcast(at, ir.VectorType(_I16, lanes).as_pointer())


@primitive
def peek_words(_: Any, words: Any, index: Any, mask: Any) -> Typed:
    """Hand the 16-bit words from `index` on to the lanes that are set. Touches up to 16 words."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array, at, chosen = values
        if _has(context, "avx512f"):
            offered = builder.load(_words_at(context, builder, words, array, at, LANES), align=1)
            wide = builder.zext(offered, _STATES.llvm)
            return call(builder, "llvm.x86.avx512.mask.expand.v16i32", _STATES.llvm, wide, wide, chosen)
        halves = []
        for first in (0, _HALF):
            bits = _half_mask(builder, chosen, first)
            offered = builder.load(_words_at(context, builder, words, array, at, _HALF), align=1)
            halves.append(_permute(context, builder, builder.zext(offered, _EIGHT), "spreading", bits))
            at = builder.add(at, builder.ctpop(bits))
        return shuffle(builder, halves[0], halves[1], range(LANES))

    return _STATES(words, types.intp, mask), emit


@primitive
def prepend_words(_: Any, words: Any, index: Any, mask: Any, states: Any) -> Typed:
    """Write the low halves of the lanes that are set, to end at `index`. Spoils up to 8 words before them."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        array, at, chosen, vector = values
        at = builder.sub(at, _I64(_HALF))
        for first in (_HALF, 0):
            bits = _half_mask(builder, chosen, first)
            packed = _permute(context, builder, _half(builder, vector, first), "packing", bits)
            target = _words_at(context, builder, words, array, at, _HALF)
            builder.store(builder.trunc(packed, ir.VectorType(_I16, _HALF)), target, align=1)
            at = builder.sub(at, builder.ctpop(bits))

    return types.none(words, types.intp, mask, states), emit


@primitive
def gather(_: Any, table: Any, indices: Any) -> Typed:
    """Read one element of a contiguous array for each lane of 32-bit `indices`."""
    kind = Vector(table.dtype, indices.lanes)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        # Indices leave a vector sooner through memory, and LLVM does not undo that if the loads are atomic.
        result, spilled = ir.Constant(kind.llvm, None), cgutils.alloca_once(builder, values[1].type)
        builder.store(values[1], spilled)
        for place in map(_I32, range(kind.lanes)):
            slot = builder.gep(builder.bitcast(spilled, _I32.as_pointer()), [place])
            index = builder.zext(builder.load_atomic(slot, "monotonic", 4), _I64)
            entry = builder.load(address(context, builder, table, values[0], index, 1))
            result = builder.insert_element(result, entry, place)
        return result

    return kind(table, indices), emit


@primitive
def transpose(_: Any, source: Any, start: Any, stride: Any, target: Any, place: Any, pitch: Any) -> Typed:
    """Copy 16 rows of 16 int32, `stride` apart from `start` on, to be columns, `pitch` apart from `place`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        def row_at(kind: Any, place: Any, row: int) -> Any:
            array, first, apart = place
            at = address(
                context, builder, kind, array, builder.add(first, builder.mul(apart, _I64(row))), LANES
            )
            return builder.bitcast(at, _STATES.llvm.as_pointer())

        rows = [builder.load(row_at(source, values[:3], row), align=1) for row in range(LANES)]
        for bit in (1, 2, 4, 8):  # each round swaps one bit of the row's number with that of the column's
            picks = [at if not at & bit else LANES + at - bit for at in range(LANES)]
            rows = [
                shuffle(builder, rows[row & ~bit], rows[row | bit], [at + (row & bit) for at in picks])
                for row in range(LANES)
            ]
        for row, vector in enumerate(rows):
            builder.store(vector, row_at(target, values[3:], row), align=1)

    return types.none(source, types.intp, types.intp, target, types.intp, types.intp), emit
