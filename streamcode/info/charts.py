"""Charts of an explanation and of a sweep of thresholds, drawn with plotly."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from plotly.subplots import make_subplots

from streamcode.info.detection.thresholds import Thresholds
from streamcode.info.selection.explanation import Explanation
from streamcode.info.tables import spell

_SYMBOLS = {"information": "circle", "error": "diamond-open", "loss": "square-open"}
_PLOTTED_POINTS = 2000


def explanation_chart(found: Explanation, target: str, top: int, plot_text: Callable[[object], str]) -> Any:
    """Bars for the `top` columns that explain `target`, for the chosen set, and for the rules.

    Users' text goes through `plot_text`, which escapes it.
    """
    ranking, members = found.ranking[:top], found.selection.members
    tested = found.held_out.method != "each"
    rules = [
        (f"{it.premise} → {spell(it.label)}", it.held_out_accuracy if tested else it.right / it.rows)
        for it in found.rules
        if it.held_out_rows != 0
    ]
    panels: dict[str, list[tuple[str, Any]]] = {
        "Each column alone (bits beyond chance)": [(each.name, each.beyond_chance) for each in ranking],
        "What each chosen column adds (bits)": [(member.name, member.added) for member in members],
        f"Accuracy of each rule on {'held-out' if tested else 'its own'} rows": rules,
    }
    panels = {title: bars for title, bars in panels.items() if bars}
    heights = [len(bars) + 1 for bars in panels.values()]
    height = 28 * sum(heights) + 80 * len(panels) + 100
    figure = make_subplots(
        len(panels), subplot_titles=list(panels), row_heights=heights, vertical_spacing=80 / height
    )
    for row, bars in enumerate(panels.values(), start=1):
        names = [plot_text(name) for name, _ in bars]
        figure.add_bar(x=[size for _, size in bars], y=names, orientation="h", name="", row=row, col=1)
    figure.update_yaxes(type="category", autorange="reversed", dtick=1)
    title = f"What explains {plot_text(target)}"
    return figure.update_layout(title=title, height=height, showlegend=False, template="plotly_white")


def threshold_chart(
    found: Thresholds, score: str, event: str, titles: Mapping[str, str], plot_text: Callable[[object], str]
) -> Any:
    """Bits, sensitivity and specificity for `event` at each threshold on `score`.

    Each criterion's best is marked, under its name in `titles`. Users' text goes through `plot_text`.
    """
    sweep, figure = found.sweep, make_subplots(2, shared_xaxes=True, vertical_spacing=0.06)
    shown = slice(1, None, 1 + len(sweep.thresholds) // _PLOTTED_POINTS)
    x = sweep.thresholds[shown]
    for row, name in ((1, "bits"), (2, "sensitivity"), (2, "specificity")):
        curve = getattr(sweep, name)[shown]
        figure.add_scatter(x=x, y=curve, name=name.capitalize(), mode="lines", row=row, col=1)
    for name, best in found.best.items():
        if math.isfinite(best.threshold):
            marker = {"size": 13, "symbol": _SYMBOLS[name], "line_width": 2}
            cuts = [best.threshold] if best.upper is None else [best.threshold, best.upper]
            point = {"x": cuts, "y": [best.bits] * len(cuts)}
            figure.add_scatter(
                **point,
                name=f"{titles[name]}: {plot_text(found.alarm(name, score))}",
                mode="markers",
                marker=marker,
            )
            for cut in cuts:
                figure.add_vline(cut, line={"dash": "dot", "width": 1, "color": "grey"})
    figure.update_xaxes(title=f"Alarm when {plot_text(score)} is {sweep.direction}", row=2)
    figure.update_yaxes(title="Bits a case", row=1)
    return figure.update_layout(title=f"Detecting {plot_text(event)}", template="plotly_white")
