"""The codec for numcodecs, and so for Zarr's format 2, which finds it by an entry point."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numcodecs.abc import Codec
from numcodecs.compat import ensure_contiguous_ndarray, ensure_ndarray, ndarray_copy
from numcodecs.registry import register_codec

from streamcode.codec.chunks import chunk_options, decode_chunk, encode_chunk


class Streamcode(Codec):  # type: ignore[misc]
    """Codes each chunk of an array. Its options are those of `streamcode.zarr.Streamcode`.

    numcodecs does not tell a codec the fill value, so with `max_error` name it in `keep`, unless it is NaN or
    lies beyond the data.
    """

    codec_id = "streamcode"

    def __init__(
        self,
        level: str = "default",
        max_error: float | None = None,
        axis: int = 0,
        keep: Iterable[float] = (),
    ) -> None:
        self.level, self.max_error, self.axis, kept = chunk_options(level, max_error, axis, keep)
        self.keep = list(kept)

    def encode(self, buf: Any) -> bytes:
        """Code an array, or any bytes."""
        chunk, axis = ensure_ndarray(buf), self.axis
        if chunk.flags.f_contiguous and not chunk.flags.c_contiguous:
            chunk, axis = chunk.T, -1 - axis
        return encode_chunk(chunk, chunk_options(self.level, self.max_error, axis, self.keep))

    def decode(self, buf: Any, out: Any = None) -> Any:
        """Return the values, flat and in the order that they had in memory, or put them in `out`."""
        return ndarray_copy(decode_chunk(ensure_contiguous_ndarray(buf).view(np.uint8).data), out)


register_codec(Streamcode)  # for a checkout, which has no entry points
