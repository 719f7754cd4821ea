"""The codec for Zarr 3, which finds it by an entry point, and its settings for an xarray dataset."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from zarr.abc.codec import ArrayBytesCodec
from zarr.registry import register_codec

from streamcode import numcodecs
from streamcode.codec.chunks import chunk_options, decode_chunk, encode_chunk
from streamcode.errors import DamagedError, OptionError

_MARKERS = ("_FillValue", "missing_value")
_STORED_AS = ("dtype", "scale_factor", "add_offset", "units", "calendar", "chunks", "fill_value", *_MARKERS)


@dataclass(frozen=True)
class Streamcode(ArrayBytesCodec):  # type: ignore[misc]
    """Codes each chunk of an array. Give it to Zarr as the `serializer`.

    Args:
        level: "fast", "default" or "max".
        max_error: How far a float may move. Other types stay exact.
        axis: The number of the time axis.
        keep: Values that mark missing data. Under `max_error` they stay exact and no other becomes one, as
            with the array's fill value, NaN, and each chunk's least and greatest value.
    """

    level: str = "default"
    max_error: float | None = None
    axis: int = 0
    keep: Iterable[float] = ()

    is_fixed_size = False

    def __post_init__(self) -> None:
        for name, value in chunk_options(**asdict(self))._asdict().items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**data.get("configuration", {}))

    def to_dict(self) -> dict[str, Any]:
        return {"name": "streamcode", "configuration": asdict(self) | {"keep": list(self.keep)}}

    def validate(self, *, shape: tuple[int, ...], dtype: Any, chunk_grid: Any) -> None:
        if shape and not -len(shape) <= self.axis < len(shape):
            raise OptionError(
                f"axis={self.axis} is not among the array's {len(shape)} dimensions. xarray keeps the codec "
                "of a store that it opened: give to_zarr a new streamcode.zarr.encoding(dataset)"
            )

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: Any) -> int:
        raise NotImplementedError

    async def _encode_single(self, chunk_data: Any, chunk_spec: Any) -> Any:
        chunk = chunk_data.as_numpy_array().astype(_stored_dtype(chunk_spec), copy=False)
        fill = [chunk_spec.fill_value] if chunk.dtype.kind == "f" else []
        options = chunk_options(self.level, self.max_error, self.axis, [*self.keep, *fill])
        return chunk_spec.prototype.buffer.from_bytes(await asyncio.to_thread(encode_chunk, chunk, options))

    async def _decode_single(self, chunk_data: Any, chunk_spec: Any) -> Any:
        values, dtype = (
            await asyncio.to_thread(decode_chunk, chunk_data.to_bytes()),
            _stored_dtype(chunk_spec),
        )
        try:
            chunk = values.view(dtype).reshape(chunk_spec.shape)
        except (TypeError, ValueError):
            raise DamagedError("a chunk does not fit the shape and type of its array") from None
        chunk = chunk.astype(chunk_spec.dtype.to_native_dtype(), copy=False)
        return chunk_spec.prototype.nd_buffer.from_numpy_array(chunk)


register_codec("streamcode", Streamcode)  # for a checkout, which has no entry points


def _stored_dtype(chunk_spec: Any) -> np.dtype[Any]:
    """Zarr 3 does not record a byte order, so chunks have one of their own."""
    dtype: np.dtype[Any] = chunk_spec.dtype.to_native_dtype()
    return dtype.newbyteorder("<")


def encoding(
    dataset: Any,
    time: str = "time",
    level: str = "default",
    max_error: float | Mapping[str, float] | None = None,
    zarr_format: int = 3,
) -> dict[str, dict[str, Any]]:
    """The `encoding` for `Dataset.to_zarr` that codes every variable but text, and keeps how it was packed.

    Args:
        dataset: An `xarray.Dataset`.
        time: The name of the time dimension. Variables without it are coded along their first.
        level: "fast", "default" or "max".
        max_error: One bound for all data variables that are stored as plain floats, or bounds by name.
        zarr_format: The one that `to_zarr` is given, 2 or 3.
    """
    if zarr_format not in (2, 3):
        raise OptionError(f"zarr_format must be 2 or 3, not {zarr_format!r}")
    if time not in dataset.dims:
        raise OptionError(f"time={time!r} is not among the dimensions: {', '.join(map(repr, dataset.dims))}")
    bounds = max_error if isinstance(max_error, Mapping) else dict.fromkeys(dataset.data_vars, max_error)
    if strangers := [name for name in bounds if name not in dataset.variables]:
        raise OptionError(f"max_error names {strangers[0]!r}, which is not among the variables")
    found = {}
    for name, variable in dataset.variables.items():
        if variable.dtype.hasobject:  # Zarr has its own codec for text
            continue
        stored = {key: value for key, value in variable.encoding.items() if key in _STORED_AS}
        described = variable.attrs | stored
        plain = variable.dtype.kind == "f" and "scale_factor" not in described
        keep = [
            value
            for key in _MARKERS
            if plain
            for value in np.ravel(described.get(key, []))
            if value is not None
        ]
        axis = variable.dims.index(time) if time in variable.dims else 0
        options = level, bounds.get(name) if plain else None, axis, keep
        if zarr_format == 3:
            found[name] = stored | {"serializer": Streamcode(*options), "compressors": None}
        else:
            found[name] = stored | {"compressors": [numcodecs.Streamcode(*options)]}
    return found
