"""A column of categories, held as a code for each row, so that its text is looked up only once."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamcode.inputs.arrays import is_gap

Array = NDArray[Any]


@dataclass(frozen=True)
class Categories:
    """Row i holds `values[codes[i]]`, or a gap if its code is `len(values)`. Some values may have no row."""

    codes: Array
    values: Array
    dtype = np.dtype(object)

    @classmethod
    def of(cls, column: Array) -> Self:
        items = column.tolist()
        places = {item: place for place, item in enumerate(dict.fromkeys(items))}
        codes = np.fromiter(map(places.__getitem__, items), np.min_scalar_type(len(places)), len(items))
        return cls.coded(codes, list(places))

    @classmethod
    def coded(cls, codes: Array, values: list[Any]) -> Self:
        """Sort the values, so that results do not depend on the order of rows. A code of -1 is a gap."""
        known = [place for place, value in enumerate(values) if not is_gap(value)]
        numeric = all(isinstance(values[place], Real) for place in known)
        known.sort(key=lambda place: values[place] if numeric else str(values[place]))
        lookup = np.full(len(values) + 1, len(known), np.min_scalar_type(len(known)))
        lookup[known] = np.arange(len(known))
        ordered = [values[place] for place in known]
        return cls(lookup.take(codes), np.array(ordered) if numeric else np.fromiter(ordered, object))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.codes[rows], self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(np.fromiter([*self.values.tolist(), None], object)[self.codes], dtype)


def from_frame(series: Any) -> Categories | None:
    """The text or categories of a pandas, polars or Arrow column, coded by its own library; else None."""
    if hasattr(series, "factorize"):
        if series.dtype.name == "category":
            return Categories.coded(getattr(series, "array", series).codes, series.dtype.categories.tolist())
        if series.dtype.name.startswith(("str", "large_string")):
            codes, values = series.factorize()
            return Categories.coded(codes, values.tolist())
    elif hasattr(series, "__arrow_c_stream__") or hasattr(series, "__arrow_c_array__"):
        import pyarrow as pa  # slow to import

        column = pa.chunked_array(series if hasattr(series, "__arrow_c_stream__") else [series])
        if str(column.type).startswith(("string", "large_string", "dictionary")):
            coded = column.dictionary_encode().combine_chunks()
            codes = coded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
            return Categories.coded(codes, coded.dictionary.to_pylist())
    return None
