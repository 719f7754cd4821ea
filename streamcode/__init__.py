"""Compress, forecast and score numeric streams by one criterion: code length."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamcode.errors import (
    DamagedError,
    DataError,
    OptionError,
    SequenceError,
    StreamcodeError,
    StreamError,
    TruncatedError,
)

if TYPE_CHECKING:
    from streamcode import info as info
    from streamcode.codec.blocks import decompress as decompress
    from streamcode.codec.decoder import Decoder as Decoder
    from streamcode.codec.encoder import Encoder as Encoder
    from streamcode.codec.encoder import compress as compress
    from streamcode.codec.records.batch import Batch as Batch
    from streamcode.codec.records.batch import Record as Record
    from streamcode.codec.records.decoder import RecordDecoder as RecordDecoder
    from streamcode.codec.records.encoder import RecordEncoder as RecordEncoder
    from streamcode.forecast.anomalies.detector import anomalies as anomalies
    from streamcode.forecast.fit import fit as fit
    from streamcode.forecast.forecaster import Forecaster as Forecaster
    from streamcode.forecast.forecaster import backtest as backtest
    from streamcode.forecast.tables.forecasts import backtest_table as backtest_table
    from streamcode.forecast.tables.forecasts import forecast_table as forecast_table
    from streamcode.scoring.diebold_mariano import diebold_mariano as diebold_mariano
    from streamcode.scoring.forecasts import Forecast as Forecast
    from streamcode.scoring.forecasts import score as score
    from streamcode.scoring.scoreboard import Scoreboard as Scoreboard
    from streamcode.scoring.scores import Scores as Scores
    from streamcode.scoring.statements import Vocabulary as Vocabulary
    from streamcode.scoring.tables.report import score_table as score_table
    from streamcode.service.archive.consumer import Consumer as Consumer
    from streamcode.service.archive.scan import scan as scan

# Names load on first use, so that the command line starts without numpy and numba.
_HOMES: dict[str, str] = {
    "compress": "streamcode.codec.encoder",
    "decompress": "streamcode.codec.blocks",
    "Encoder": "streamcode.codec.encoder",
    "Decoder": "streamcode.codec.decoder",
    "Record": "streamcode.codec.records.batch",
    "Batch": "streamcode.codec.records.batch",
    "RecordEncoder": "streamcode.codec.records.encoder",
    "RecordDecoder": "streamcode.codec.records.decoder",
    "Consumer": "streamcode.service.archive.consumer",
    "scan": "streamcode.service.archive.scan",
    "Forecast": "streamcode.scoring.forecasts",
    "Forecaster": "streamcode.forecast.forecaster",
    "backtest": "streamcode.forecast.forecaster",
    "forecast_table": "streamcode.forecast.tables.forecasts",
    "backtest_table": "streamcode.forecast.tables.forecasts",
    "anomalies": "streamcode.forecast.anomalies.detector",
    "fit": "streamcode.forecast.fit",
    "Scoreboard": "streamcode.scoring.scoreboard",
    "Scores": "streamcode.scoring.scores",
    "score": "streamcode.scoring.forecasts",
    "score_table": "streamcode.scoring.tables.report",
    "Vocabulary": "streamcode.scoring.statements",
    "diebold_mariano": "streamcode.scoring.diebold_mariano",
}

__all__ = [
    "DamagedError",
    "DataError",
    "OptionError",
    "SequenceError",
    "StreamError",
    "StreamcodeError",
    "TruncatedError",
    "info",
]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name == "info":
        return import_module("streamcode.info")
    if name not in _HOMES:
        raise AttributeError(f"module 'streamcode' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
