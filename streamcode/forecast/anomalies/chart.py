"""Series with their alarms marked, one above another, drawn with plotly."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from plotly.subplots import make_subplots

from streamcode.forecast.anomalies.detector import REASONS, Anomalies
from streamcode.forecast.series import Series
from streamcode.inputs.arrays import Floats, Rows

_MOST_POINTS = 20_000  # in a line, beyond which a browser is slow
_PANEL_PIXELS = 260


def alarm_chart(panels: Mapping[str, tuple[Series, Anomalies]]) -> Any:
    """A panel for each series and what was found in it, under its title, which plotly reads as markup."""
    figure = make_subplots(len(panels), subplot_titles=list(panels))
    for row, (series, found) in enumerate(panels.values(), 1):
        x = np.arange(1, len(found) + 1) if series.times is None else series.times.local
        alarms = np.flatnonzero(found.alarm)
        drawn = np.union1d(_outline(series.values), alarms)
        line = {"color": "#222", "width": 1}
        figure.add_scatter(x=x[drawn], y=series.values[drawn], name="", line=line, row=row, col=1)
        figure.add_scatter(
            x=x[alarms],
            y=series.values[alarms],
            name="alarm",
            text=[REASONS[reason] for reason in found[alarms].reason],
            mode="markers",
            marker={"color": "#d92d4b", "size": 10},
            row=row,
            col=1,
        )
    return figure.update_layout(
        template="plotly_white", showlegend=False, height=_PANEL_PIXELS * len(panels) + 180
    )


def _outline(values: Floats) -> Rows:
    """The rows of the least and the greatest value in each stretch, which draw the same line as all do."""
    length = -(-2 * len(values) // _MOST_POINTS)
    if length <= 2:
        return np.arange(len(values))
    stretches = np.pad(values, (0, -len(values) % length), constant_values=np.nan).reshape(-1, length)
    ends = [np.nan_to_num(sign * stretches, nan=np.inf).argmin(axis=1) for sign in (1, -1)]
    return np.ravel(ends + np.arange(len(stretches)) * length)
