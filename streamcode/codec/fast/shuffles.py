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
_HALF = LANES // 2  # the lanes of a register of AVX2

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_STATES = Vector(types.uint32, LANES)

_SET = np.arange(256)[:, None, None] >> np.arange(_HALF)[:, None] & 1
_NONE = 0x80  # a pick that gives 0
# For each mask of 8 lanes, the picks among 16 bytes that give a word to the lanes that are set, and back.
_SPREADING = np.where(_SET & [1, 1, 0, 0], 2 * (_SET.cumsum(axis=1) - _SET) + np.arange(4), _NONE)
_PACKING = 2 * _SET.argsort(axis=1, kind="stable") + np.arange(2)


def _has(context: Any, feature: str) -> bool:
    _, _, features = context.codegen().magic_tuple()
    return f"+{feature}" in features.split(",")


def _pick_bytes(context: Any, builder: Any, words: Any, table: Any, mask: Any) -> Any:
    """Emit the bytes of 8 `words` that the row of a `table` for this `mask` of 8 lanes picks."""
    size, name = table[0].size, f"picks{table[0].size}"
    kind, rows = ir.VectorType(_I8, size), cgutils.make_bytearray(table.astype(np.uint8).tobytes())
    held = builder.module.globals.get(name) or cgutils.global_constant(builder.module, name, rows)
    held.align = size
    picks = builder.load(builder.gep(builder.bitcast(held, kind.as_pointer()), [mask]))
    offered = builder.bitcast(words, ir.VectorType(_I8, 16))
    if _has(context, "avx2"):
        repeated = shuffle(builder, offered, offered, [place % 16 for place in range(size)])
        instruction = "llvm.x86.avx2.pshuf.b" if size == 32 else "llvm.x86.ssse3.pshuf.b.128"
        return call(builder, instruction, kind, repeated, picks)
    result = ir.Constant(kind, None)
    for place in map(_I32, range(size)):
        pick = builder.extract_element(picks, place)
        picked = builder.extract_element(offered, builder.and_(pick, _I8(15)))
        result = builder.insert_element(
            result, builder.select(builder.icmp_signed("<", pick, _I8(0)), _I8(0), picked), place
        )
    return result


def _half(builder: Any, vector: Any, first: int) -> Any:
    return shuffle(builder, vector, vector, range(first, first + _HALF))


def _as_number(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), _I64)


def _all(vector: Any, number: int) -> Any:
    return vector.type([number] * vector.type.count)


def _words_at(context: Any, builder: Any, kind: Any, words: Any, index: Any, lanes: int) -> Any:
    """Words are kept as bytes, since a payload does not align them."""
    at = address(context, builder, kind, words, builder.add(index, index), 2 * lanes)
    return builder.bitcast(at, ir.VectorType(_I16, lanes).as_pointer())


@primitive
def refill(_: Any, states: Any, bits: Any, words: Any, index: Any) -> Typed:
    """Shift a 16-bit word, from `index` on, into each state below `2**bits`. Touches up to 16 words.

    Returns the states and the next index. `bits` is a constant.
    """
    if not isinstance(bits, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (whole, _, array, at), wide, parts = values, _has(context, "avx512f"), []
        for part in [whole] if wide else [_half(builder, whole, first) for first in (0, _HALF)]:
            empty = builder.icmp_unsigned("<", part, _all(part, 1 << bits.literal_value))
            offered = builder.load(_words_at(context, builder, words, array, at, part.type.count), align=1)
            if wide:
                widened, zero = builder.zext(offered, part.type), _all(part, 0)
                taken = call(builder, "llvm.x86.avx512.mask.expand.v16i32", part.type, widened, zero, empty)
            else:
                taken = _pick_bytes(context, builder, offered, _SPREADING, _as_number(builder, empty))
            moved = builder.shl(part, builder.and_(builder.sext(empty, part.type), _all(part, 16)))
            parts.append(builder.or_(moved, builder.bitcast(taken, part.type)))
            at = builder.add(at, builder.ctpop(_as_number(builder, empty)))
        whole = parts[0] if wide else shuffle(builder, parts[0], parts[1], range(LANES))
        return context.make_tuple(builder, signature.return_type, [whole, at])

    return types.Tuple([_STATES, types.intp])(states, bits, words, types.intp), emit


@primitive
def spill(_: Any, states: Any, limits: Any, words: Any, index: Any) -> Typed:
    """Undo `refill`: shift a word out of each state above its limit. Spoils up to 8 words before those."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (whole, most, array, at), parts = values, list[Any]()
        for first in (_HALF, 0):
            part = _half(builder, whole, first)
            full = builder.icmp_unsigned(">", part, _half(builder, most, first))
            low = builder.trunc(part, ir.VectorType(_I16, _HALF))
            packed = _pick_bytes(context, builder, low, _PACKING, _as_number(builder, full))
            target = _words_at(context, builder, words, array, builder.sub(at, _I64(_HALF)), _HALF)
            builder.store(builder.bitcast(packed, low.type), target, align=1)
            parts.insert(0, builder.select(full, builder.lshr(part, _all(part, 16)), part))
            at = builder.sub(at, builder.ctpop(_as_number(builder, full)))
        return context.make_tuple(
            builder, signature.return_type, [shuffle(builder, parts[0], parts[1], range(LANES)), at]
        )

    return types.Tuple([_STATES, types.intp])(states, limits, words, types.intp), emit


@primitive
def gather(_: Any, table: Any, indices: Any) -> Typed:
    """Read one element of a contiguous array for each lane of 32-bit `indices`."""
    kind = Vector(table.dtype, indices.lanes)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        # Indices leave a vector sooner through memory. The empty assembly keeps LLVM from undoing that.
        result, spilled = ir.Constant(kind.llvm, None), cgutils.alloca_once(builder, values[1].type)
        builder.store(values[1], spilled)
        builder.asm(ir.FunctionType(ir.VoidType(), [spilled.type]), "", "r,~{memory}", [spilled], True)
        for place in map(_I32, range(kind.lanes)):
            slot = builder.gep(builder.bitcast(spilled, _I32.as_pointer()), [place])
            index = builder.zext(builder.load(slot), _I64)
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
