"""The page of `score --plot`: skill by horizon, calibration and the running lead, drawn with plotly."""

from collections.abc import Callable
from typing import Any

import numpy as np
from plotly.colors import qualitative
from plotly.subplots import make_subplots

from streamcode.inputs.arrays import Floats, quietly
from streamcode.scoring.comparisons import GAINS, Recent, lead_in_bits
from streamcode.scoring.scores import Scores
from streamcode.scoring.tables.report import HORIZON, TableScores
from streamcode.scoring.totals import SUMMARY_NAMES

_SHOWN = 10  # the best so many; the legend turns on the rest
_PLOTTED_POINTS = 2000


def score_chart(found: TableScores, plot_text: Callable[[object], str]) -> Any:
    """Three panels, with a line in each for every forecaster. Users' text goes through `plot_text`."""
    scores = {each.forecaster: each.scores for each in found.groups}
    reference, by = found.baseline or found.groups[-1].forecaster, SUMMARY_NAMES.get(found.by, found.by)
    titles = [
        f"Skill by horizon ({by}; {'higher' if found.by in GAINS else 'lower'} is better)",
        "Calibration",
        f"Running lead over {plot_text(reference)}",
    ]
    figure = make_subplots(2, 2, specs=[[{}, {}], [{"colspan": 2}, None]], subplot_titles=titles)
    horizons = found.summary(HORIZON)
    for place, overall in enumerate(found.summary()):
        name = overall["forecaster"]
        style = {
            "name": plot_text(name),
            "legendgroup": str(place),
            "line_color": qualitative.Plotly[place % len(qualitative.Plotly)],
            "visible": True if place < _SHOWN else "legendonly",
        }
        own = {plot_text(each[HORIZON]): each["skill"] for each in horizons if each["forecaster"] == name}
        figure.add_scatter(x=list(own), y=list(own.values()), mode="lines+markers", row=1, col=1, **style)
        style |= {"showlegend": False, "mode": "lines"}
        if "pit" in overall:
            below = np.cumsum([0, *overall["pit"]])
            figure.add_scatter(x=np.linspace(0, 1, len(below)), y=below, row=1, col=2, **style)
        times, bits = running_lead(scores[name], scores[reference])
        x = np.rint(times * 1000).astype("M8[ms]") if found.dated else times
        figure.add_scatter(x=x, y=bits, row=2, col=1, **style)
    figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"dash": "dot", "color": "grey"}, row=1, col=2)
    order = list(dict.fromkeys(plot_text(each[HORIZON]) for each in horizons))
    figure.update_xaxes(title="Horizon", type="category", categoryarray=order, row=1, col=1)
    figure.update_yaxes(title="Skill", type="linear" if found.by in GAINS else "log", row=1, col=1)
    figure.update_xaxes(title="Quantile level", range=[0, 1], row=1, col=2)
    figure.update_yaxes(title="Share of outcomes below", range=[0, 1], row=1, col=2)
    figure.update_yaxes(title="Bits, on shared outcomes", row=2, col=1)
    return figure.update_layout(template="plotly_white")


def running_lead(first: Scores, second: Scores) -> tuple[Floats, Floats]:
    """The valid times of the outcomes that both scored, and the bits that `first` had saved by each."""
    assert first.time is not None
    assert second.time is not None
    with quietly():
        mine, theirs = (
            Recent.of(first, first.time, "information"),
            Recent.of(second, second.time, "information"),
        )
        _, here, there = np.intersect1d(mine.keys, theirs.keys, return_indices=True)
        lead = lead_in_bits(mine.take(here), theirs.take(there))
    times, which = np.unique(first.time[here][~np.isnan(lead)], return_inverse=True)
    shown = np.arange(len(times))[:: -1 - len(times) // _PLOTTED_POINTS][::-1]
    return times[shown], np.cumsum(np.bincount(which, lead[~np.isnan(lead)]), dtype=float)[shown]
