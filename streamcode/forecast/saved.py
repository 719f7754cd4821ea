"""A forecaster's state as bytes: a signature, a format version, MessagePack, and a check on all of them.

The model's state is stored beside the latest samples. A release whose model differs learns from those.
"""

import msgspec
import numpy as np
import xxhash

from streamcode.errors import DataError, OptionError
from streamcode.forecast.checks import fractional
from streamcode.forecast.fleet import STATE_VERSION
from streamcode.forecast.online.layout import lay_out
from streamcode.forecast.settings import MAX_PERIOD, MAX_SEASONS, Settings
from streamcode.inputs.arrays import Floats
from streamcode.kernels.structs import new_pool

_SIGNATURE = b"SCFC"
_VERSION = 2  # 1 had no `whole`, no fractional seasons and no lags of 0
_CHECK = 8


class _Saved(msgspec.Struct):
    criterion: str
    order: int
    searches: bool
    seasons: tuple[int | float, ...]
    lags: tuple[tuple[str, int], ...]
    inputs: tuple[str, ...]
    found: tuple[int, ...]
    count: int
    history: bytes  # little-endian float64, in rows
    model_version: int
    model: bytes
    whole: bool | None = None  # whether every sample has been a whole number


def pack(
    settings: Settings, found: tuple[int, ...], count: int, history: Floats, models: Floats, whole: bool
) -> bytes:
    model = models.tobytes() if count else b""
    fields = _Saved(*settings, found, count, history.astype("<f8").tobytes(), STATE_VERSION, model, whole)
    body = _SIGNATURE + bytes([_VERSION]) + msgspec.msgpack.encode(fields)
    return body + xxhash.xxh3_64_digest(body)


def unpack(state: bytes) -> tuple[Settings, tuple[int, ...], int, Floats, Floats | None, bool]:
    """The arguments of `pack`, with None for a model that this release cannot use."""
    if not isinstance(state, bytes | bytearray | memoryview) or state[: len(_SIGNATURE)] != _SIGNATURE:
        raise DataError("this is not a saved forecaster")
    body = bytes(state[:-_CHECK])
    if xxhash.xxh3_64_digest(body) != state[-_CHECK:]:
        raise DataError("the saved forecaster is damaged or cut short")
    if not 1 <= body[len(_SIGNATURE)] <= _VERSION:
        raise DataError(f"the forecaster was saved in format {body[len(_SIGNATURE)]}, by a later release")
    try:
        fields = msgspec.msgpack.decode(body[len(_SIGNATURE) + 1 :], type=_Saved)
        settings = Settings.checked(fields.criterion, fields.order, fields.seasons, fields.lags)
        settings = settings._replace(searches=fields.searches, inputs=fields.inputs)
        if len(fields.found) > MAX_SEASONS or not all(2 <= period <= MAX_PERIOD for period in fields.found):
            raise OptionError("its seasons are impossible")
        plan = settings.plan(fields.found)
        history = np.frombuffer(fields.history, "<f8").astype(np.float64).reshape(-1, 1 + len(fields.inputs))
    except ValueError as error:
        raise DataError(f"the saved forecaster makes no sense: {error}") from None
    whole = not fractional(history[:, 0]).any() if fields.whole is None else fields.whole
    if fields.model_version != STATE_VERSION or len(fields.model) != 8 * lay_out(plan, None):
        return settings, fields.found, fields.count, history, None, whole
    pool = new_pool(len(fields.model) // 8)
    pool[:] = np.frombuffer(fields.model)
    lay_out(plan, pool)  # kernels check no bounds, so no place in the pool is taken on trust
    return settings, fields.found, fields.count, history, pool[None], whole
