"""A fan chart: a forecast's central intervals as nested bands, drawn with plotly."""

from typing import Any

import numpy as np
from plotly import graph_objects as go

from streamcode.forecast.series import Series
from streamcode.scoring.forecasts import Forecast

_BANDS = (90, 70, 50)  # per cent
_MOST_POINTS = 20_000  # beyond which a browser draws filled lines slowly
_FIRST_SHOWN = 300
_OBSERVED = {"color": "#222", "width": 1.2}


def fan_chart(series: Series, forecast: Forecast, backtest: bool) -> Any:
    """The latest samples, and the forecast's median and central intervals, over them or after them."""
    count, ahead = len(series.values), 0 if backtest else len(forecast)
    future = series.next_times(ahead)
    if series.times is not None and (backtest or future is not None):
        x: Any = series.times.local if future is None else np.append(series.times.local, future.local)
    else:
        x = np.arange(1, count + ahead + 1)
    past = slice(max(count - _MOST_POINTS, 0), count)
    covered, forecast = (x[past], forecast[past]) if backtest else (x[count:], forecast)
    if len(covered) == 1:  # a band needs two ends
        half = (x[-1] - x[-2]) / 4 if len(x) > 1 else 0
        covered, forecast = np.array([covered[0] - half, covered[0] + half]), forecast[[0, 0]]
    figure = go.Figure()
    for band in _BANDS:
        low, high = forecast.quantile([0.5 - band / 200, 0.5 + band / 200]).T
        edge = {"x": covered, "mode": "lines", "line": {"width": 0}, "legendgroup": str(band)}
        figure.add_scatter(y=low, name=f"{band}%, from", showlegend=False, **edge)
        figure.add_scatter(y=high, name=f"{band}%", fill="tonexty", fillcolor="rgba(31,119,180,0.2)", **edge)
    median = forecast.quantile(0.5)[:, 0]
    figure.add_scatter(x=covered, y=median, name="median", mode="lines", line={"color": "#1f77b4"})
    observed = series.values[past]
    figure.add_scatter(x=x[past], y=observed, name="observed", mode="lines", line=_OBSERVED)

    # The page opens on the latest stretch; a double click shows the rest.
    shown = min(_FIRST_SHOWN if backtest else max(5 * ahead, 60), len(observed))
    edges = forecast.quantile([0.05, 0.95])[-shown if backtest else 0 :]
    heights = np.concatenate([observed[-shown:], edges.ravel()])
    low, high = np.nanmin(heights), np.nanmax(heights)
    return figure.update_layout(
        template="plotly_white",
        hovermode="x unified",
        xaxis={"range": np.array([x[count - shown], covered[-1]]).tolist()},
        yaxis={"range": [low - (high - low) / 20, high + (high - low) / 20]},
    )
