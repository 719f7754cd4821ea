"""Named state for kernels: structs that live in a flat pool of float64, aligned for vectors."""

from inspect import get_annotations
from typing import Annotated, Any, ClassVar, get_args

import numpy as np
from numba import from_dtype, types
from numba.core import cgutils
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from streamcode.kernels.simd import Typed, address, primitive

Pool = NDArray[np.float64]
_LINE = 64


Array = Any  # a struct's field of fixed length: Annotated[Array, element, length]
Int32 = Annotated[int, np.int32]
Int16 = Annotated[int, np.int16]
UInt8 = Annotated[int, np.uint8]
UInt64 = Annotated[Any, np.uint64]
Float32 = Annotated[float, np.float32]


class Struct:
    """Declares a struct: one element of a structured array, which kernels pass by reference.

    A subclass annotates its fields, and its `dtype` lays them out. `int` and `float` take 64 bits.
    """

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        cls.dtype = _lay_out({name: _dtype_of(kind) for name, kind in get_annotations(cls).items()})


def _dtype_of(annotation: Any) -> np.dtype[Any]:
    element, *shape = get_args(annotation)[1:] or [annotation]
    return np.dtype((element, tuple(shape)))


def _lay_out(kinds: dict[str, np.dtype[Any]]) -> np.dtype[np.void]:
    """Lay out named fields: structs and arrays first, each on a cache line, then the scalars."""
    offsets, size = {}, 0
    for name, kind in sorted(kinds.items(), key=lambda field: -field[1].itemsize):
        size += -size % (_LINE if kind.itemsize >= _LINE else kind.alignment)
        offsets[name] = size
        size += kind.itemsize
    size += -size % (_LINE if size > _LINE else 8)
    layout = {"names": [*kinds], "formats": [*kinds.values()], "offsets": [offsets[name] for name in kinds]}
    return np.dtype({**layout, "itemsize": size, "aligned": True})  # type: ignore[call-overload,no-any-return]


def new_pool(size: int) -> Pool:
    """Allocate `size` zeros that start on a cache line."""
    spare = np.zeros(size + _LINE // 8)
    start = -spare.ctypes.data % _LINE // 8
    return spare[start : start + size]


def viewer(kind: np.dtype[np.void]) -> Any:
    """Make `view(pool, at)`, with which a kernel sees the pool from `at` on as a struct of this kind."""
    viewed = from_dtype(kind)

    def view(_: Any, pool: Any, at: Any) -> Typed:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            start = address(context, builder, pool, values[0], values[1], kind.itemsize // 8)
            return builder.bitcast(start, context.get_value_type(viewed))

        return viewed(pool, types.intp), emit

    return primitive(view)


@primitive
def make_room(_: Any, array: Any, at: Any, length: Any) -> Typed:
    """Move `length` elements, from `at` on, up by one."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address(context, builder, array, values[0], builder.add(values[1], values[2]), 1)
        start = address(context, builder, array, values[0], values[1], 1)
        after = builder.gep(start, [values[1].type(1)])
        cgutils.raw_memmove(builder, after, start, values[2], array.dtype.bitwidth // 8)

    return types.none(array, types.intp, types.intp), emit


def _recaster(element: Any) -> Any:
    kind = types.Array(element, 1, "C")

    def recast(_: Any, pool: Any) -> Typed:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            given, made = (
                context.make_array(pool)(context, builder, values[0]),
                context.make_array(kind)(context, builder),
            )
            size, length = given.nitems.type(element.bitwidth // 8), given.nitems.type(64 // element.bitwidth)
            start = builder.bitcast(given.data, made.data.type)
            shape = [builder.mul(given.nitems, length)]
            populate_array(made, data=start, shape=shape, strides=[size], itemsize=size, meminfo=None)
            return made._getvalue()

        return kind(pool), emit

    return primitive(recast)


words = _recaster(types.int64)  # a kernel's view of a pool as int64
singles = _recaster(types.float32)  # and as float32, two to an element
