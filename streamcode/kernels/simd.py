"""Vectors for numba, as portable LLVM vector types of any element type and length.

LLVM lowers them to whatever the CPU has. Every operation is exactly rounded and none is fused or
reordered, so all CPUs compute the same bits. A scalar beside a vector takes the vector's element type.
Arrays must be contiguous; with NUMBA_BOUNDSCHECK=1 loads and stores are checked.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = Any  # how a vector looks to the type checker
Emit = Callable[..., Any]
Typed = tuple[Any, Emit] | None

_I32 = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    """The numba type of `lanes` values of type `element`. Booleans make a mask."""

    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        self.floating = isinstance(element, types.Float)
        bits = 1 if element == types.boolean else element.bitwidth
        scalar = {32: ir.FloatType(), 64: ir.DoubleType()}[bits] if self.floating else ir.IntType(bits)
        self.llvm = ir.VectorType(scalar, lanes)
        self.suffix = f"v{lanes}{'f' if self.floating else 'i'}{bits}"
        super().__init__(f"{element}x{lanes}")


@register_model(Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.llvm)


def primitive(define: Callable[..., Typed]) -> Callable[..., Any]:
    """Make a function for kernels from one that maps argument types to a signature and LLVM code."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(define))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call to an LLVM intrinsic."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    """Emit a choice of lanes from two vectors laid end to end."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(picks)), list(picks)))


def spread(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    """Emit `value` as a vector, repeating it if it is a scalar."""
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, wanted.element)
    one = builder.insert_element(ir.Constant(wanted.llvm, None), scalar, _I32(0))
    return shuffle(builder, one, one, [0] * wanted.lanes)


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    """Emit the address of `lanes` elements of a contiguous array, from the flat `index` on."""
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(lanes - 1))):
            cgutils.do_boundscheck(context, builder, end, view.nitems)
    return builder.gep(view.data, [index])


def _common(x: Any, y: Any) -> Vector | None:
    vectors = {kind for kind in (x, y) if isinstance(kind, Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _define(function: Any, emit: Callable[[Any, Vector, Any, Any], Any], compares: bool = False) -> None:
    def typing(_: Any) -> Callable[[Any, Any], Vector | None]:
        def result(x: Any, y: Any) -> Vector | None:
            kind = _common(x, y)
            return Vector(types.boolean, kind.lanes) if kind and compares else kind

        return result

    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = cast(Vector, _common(*signature.args))
        x, y = (spread(context, builder, *pair, kind) for pair in zip(values, signature.args, strict=True))
        return emit(builder, kind, x, y)

    type_callable(function)(typing)
    for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *pair)(lowering)


def _arithmetic(floats: str, signed: str, unsigned: str = "") -> Emit:
    def emit(builder: Any, kind: Vector, x: Any, y: Any) -> Any:
        name = floats if kind.floating else signed if not unsigned or kind.element.signed else unsigned
        return getattr(builder, name)(x, y)

    return emit


def _comparison(sign: str) -> Emit:
    def emit(builder: Any, kind: Vector, x: Any, y: Any) -> Any:
        if kind.floating:
            return builder.fcmp_ordered(sign, x, y)
        return (builder.icmp_signed if kind.element.signed else builder.icmp_unsigned)(sign, x, y)

    return emit


def _extreme(sign: str) -> Emit:
    return lambda builder, kind, x, y: builder.select(_comparison(sign)(builder, kind, x, y), x, y)


def minimum(x: Lanes, y: Lanes) -> Lanes:
    """Lane by lane, `x` if it is less than `y`, else `y`: so a NaN in `x` gives `y`."""


def maximum(x: Lanes, y: Lanes) -> Lanes:
    """Lane by lane, `x` if it is greater than `y`, else `y`: so a NaN in `x` gives `y`."""


for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", ""),
    "and": ("", "and_"),
    "or": ("", "or_"),
    "xor": ("", "xor"),
    "lshift": ("", "shl"),
    "rshift": ("", "ashr", "lshr"),
}.items():
    _define(getattr(operator, f"__{_name}__"), _arithmetic(*_instructions))
    _define(getattr(operator, f"__i{_name}__"), _arithmetic(*_instructions))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), _comparison(_sign), compares=True)
_define(minimum, _extreme("<"))
_define(maximum, _extreme(">"))


@primitive
def load(_: Any, array: Any, index: Any, lanes: Any) -> Typed:
    """Read `lanes` (a constant) elements from the flat `index` on."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    kind = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        at = address(context, builder, array, values[0], values[1], kind.lanes)
        return builder.load(builder.bitcast(at, kind.llvm.as_pointer()), align=1)

    return kind(array, types.intp, lanes), emit


@primitive
def store(_: Any, array: Any, index: Any, vector: Any) -> Typed:
    """Write a vector of the array's element type from the flat `index` on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        at = address(context, builder, array, values[0], values[1], vector.lanes)
        builder.store(values[2], builder.bitcast(at, vector.llvm.as_pointer()), align=1)

    return (types.none(array, types.intp, vector), emit) if vector.element == array.dtype else None


@primitive
def splat(_: Any, value: Any, lanes: Any) -> Typed:
    """Repeat a scalar in `lanes` (a constant) lanes."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    kind = Vector(types.unliteral(value), lanes.literal_value)
    return kind(kind.element, lanes), lambda c, b, _, values: spread(c, b, values[0], kind.element, kind)


@primitive
def where(_: Any, mask: Any, x: Any, y: Any) -> Typed:
    """Lane by lane, `x` where the mask is set and `y` elsewhere. One of them may be a scalar."""
    kind = cast(Vector, _common(x, y))

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        choices = (spread(context, builder, *pair, kind) for pair in zip(values[1:], (x, y), strict=True))
        return builder.select(values[0], *choices)

    return kind(mask, x, y), emit


@primitive
def convert(_: Any, vector: Any, element: Any) -> Typed:
    """Convert each lane to a type such as np.float32. Floats are truncated, and must fit an integer type."""
    kind = Vector(element.dtype, vector.lanes)
    widens = kind.element.bitwidth > getattr(vector.element, "bitwidth", 1)
    signed = getattr(vector.element, "signed", False)
    if vector.floating:
        name = ("fpext" if widens else "fptrunc") if kind.floating else "fptosi"
    elif kind.floating:
        name = "sitofp" if signed else "uitofp"
    else:
        name = ("sext" if signed else "zext") if widens else "trunc"
    return kind(vector, element), lambda _, builder, __, values: getattr(builder, name)(values[0], kind.llvm)


@primitive
def reinterpret(_: Any, value: Any, element: Any) -> Typed:
    """See the bits of a scalar, or of a vector, as another type such as np.int64."""
    kind = element.dtype
    if isinstance(value, Vector):
        kind = Vector(kind, value.lanes * value.element.bitwidth // kind.bitwidth)
    return kind(types.unliteral(value), element), lambda c, b, _, v: b.bitcast(v[0], c.get_value_type(kind))


@primitive
def absolute(_: Any, vector: Any) -> Typed:
    """Drop the signs of floats."""
    return vector(vector), lambda _, b, __, values: call(
        b, f"llvm.fabs.{vector.suffix}", vector.llvm, *values
    )


@primitive
def total(_: Any, vector: Any) -> Typed:
    """Add the lanes, a power of two of them, by adding the upper half to the lower until one is left."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        rest = values[0]
        while (half := rest.type.count // 2) > 0:
            halves = (shuffle(builder, rest, rest, range(at, at + half)) for at in (0, half))
            rest = (builder.fadd if vector.floating else builder.add)(*halves)
        return builder.extract_element(rest, _I32(0))

    return vector.element(vector), emit


@primitive
def count(_: Any, mask: Any) -> Typed:
    """Count the lanes that are set."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.zext(builder.ctpop(builder.bitcast(values[0], ir.IntType(mask.lanes))), ir.IntType(64))

    return types.int64(mask), emit


@primitive
def lane(_: Any, vector: Any, index: Any) -> Typed:
    """Take one lane. The index must be in range."""
    return vector.element(vector, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


@primitive
def pushed(_: Any, vector: Any, value: Any) -> Typed:
    """Move every lane up by one, dropping the last, and put a scalar in lane 0."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = spread(context, builder, values[1], vector.element, vector)
        return shuffle(builder, values[0], first, [vector.lanes, *range(vector.lanes - 1)])

    return vector(vector, vector.element), emit


@primitive
def with_lane(_: Any, vector: Any, index: Any, value: Any) -> Typed:
    """Replace one lane. The index must be in range."""
    return vector(vector, types.intp, vector.element), lambda _, b, __, v: b.insert_element(v[0], v[2], v[1])


@primitive
def running_total(_: Any, vector: Any) -> Typed:
    """Give each lane of integers the sum of itself and the lanes below it."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        sums, zero, lanes = values[0], ir.Constant(vector.llvm, None), vector.lanes
        for distance in (1 << bit for bit in range(lanes.bit_length() - 1)):
            sums = builder.add(
                sums, shuffle(builder, zero, sums, range(lanes - distance, 2 * lanes - distance))
            )
        return sums

    return vector(vector), emit
