"""The Python objects that pandas keeps as labels and in object columns, as MessagePack values."""

import datetime
import decimal
import uuid
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from streamcode.errors import DataError

_ISO = {"date": datetime.date, "time": datetime.time}
_SPELT = {"int": int, "Decimal": decimal.Decimal, "UUID": uuid.UUID}


def pack(value: Any) -> Any:
    """Return a plain value as it is, and any other as a list that starts with the name of its type."""
    kind = type(value)
    if value is None or kind in (str, float, bool, bytes) or (kind is int and -(2**63) <= value < 2**64):
        return value
    if kind in (tuple, list):
        return [kind.__name__, *map(pack, value)]
    if kind is dict:
        return ["dict", *map(pack, value.items())]
    if kind in _ISO.values():
        return [kind.__name__, value.isoformat()]
    if kind in _SPELT.values():
        return [kind.__name__, str(value)]
    if value is pd.NA or value is pd.NaT:
        return ["NA" if value is pd.NA else "NaT"]
    if isinstance(value, np.generic) and value.dtype.kind != "V":
        return ["numpy", value.dtype.str, value.tobytes()] if value.dtype.itemsize else value.item()
    if kind in (pd.Timestamp, datetime.datetime):
        return [kind.__name__, pack(pd.Timestamp(value).asm8), zone_name(value.tzinfo)]
    if kind in (pd.Timedelta, datetime.timedelta):
        return [kind.__name__, pack(pd.Timedelta(value).asm8)]
    if kind is pd.Period:
        return ["Period", value.ordinal, value.freqstr]
    if kind is pd.Interval:
        return ["Interval", pack(value.left), pack(value.right), value.closed]
    raise DataError(f"a value of type {kind.__name__} cannot be compressed; convert it to a number or text")


def unpack(packed: Any) -> Any:
    """Undo `pack`."""
    if not isinstance(packed, list):
        return packed
    name, *parts = packed
    parts = [unpack(part) for part in parts]
    match name:
        case "tuple" | "list" | "dict":
            return {"tuple": tuple, "list": list, "dict": dict}[name](parts)
        case "date" | "time":
            return _ISO[name].fromisoformat(*parts)  # type: ignore[attr-defined]
        case "NA" | "NaT":
            return getattr(pd, name)
        case "numpy":
            return np.frombuffer(parts[1], parts[0])[0]
        case "Timestamp" | "datetime":
            time = pd.Timestamp(parts[0], tz="UTC").tz_convert(parts[1])
            return time if name == "Timestamp" else time.to_pydatetime()
        case "Timedelta" | "timedelta":
            return pd.Timedelta(*parts) if name == "Timedelta" else pd.Timedelta(*parts).to_pytimedelta()
        case "Period":
            return pd.Period(ordinal=parts[0], freq=parts[1])
        case "Interval":
            return pd.Interval(*parts)
    return _SPELT[name](*parts)


def zone_name(zone: datetime.tzinfo | None) -> str | None:
    """A time zone as Arrow names it."""
    return None if zone is None else str(pa.timestamp("s", zone).tz)
