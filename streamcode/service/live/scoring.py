"""Scores matched forecasts, beside ours and the naive one as they stood at the same issue time."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from streamcode.inputs.arrays import quietly
from streamcode.inputs.times import SECOND
from streamcode.scoring.baselines import NAIVE, Evaluation, finite
from streamcode.scoring.distributions.categories import Categories
from streamcode.scoring.forecasts import Forecast
from streamcode.scoring.scores import Scores
from streamcode.scoring.statements import Statements, percent_change
from streamcode.scoring.timeline import Known, digest
from streamcode.service.live.forms import forecast_of, shape_of
from streamcode.service.live.messages import OURS, iso
from streamcode.service.live.model.outlook import distribution_of
from streamcode.service.live.options import LONGEST_HORIZON
from streamcode.service.live.outcomes import Match
from streamcode.service.live.state import Step

_REPORTED = ("information", "crps", "pinball", "brier", "absolute_error", "hit", "pit")
_FINE_LEVELS = np.arange(1, 200) / 200
_AT_ONCE = 2048  # each match brings a prior of a few KB


def score_matches(step: Step, matches: Sequence[Match]) -> None:
    """Score the `matches`, those of one shape at a time, and add their messages and totals to `step`."""
    shapes: dict[Hashable, list[Match]] = defaultdict(list)
    for match in matches:
        shapes[shape_of(match.submission.form)].append(match)
    entries: dict[tuple[str, str], list[Scores]] = defaultdict(list)
    for alike in shapes.values():
        for start in range(0, len(alike), _AT_ONCE):
            part = alike[start : start + _AT_ONCE]
            with quietly():
                theirs, baselines = _score(step, part)
            _report(step, part, theirs, baselines)
            rows: dict[tuple[str, str], list[int]] = defaultdict(list)
            for row, match in enumerate(part):
                for name in (match.submission.forecaster, *(baselines if match.first else ())):
                    rows[name, match.submission.horizon].append(row)
            for entry, taken in rows.items():
                entries[entry].append(baselines.get(entry[0], theirs)[taken])
    for (forecaster, horizon), parts in entries.items():
        step.enter(forecaster, horizon, Scores.join(parts))


def _score(step: Step, matches: Sequence[Match]) -> tuple[Scores, dict[str, Scores]]:
    forecast = forecast_of([match.submission.form for match in matches], step.vocabulary)
    outcomes = np.array([match.outcome.value for match in matches])
    histories = [match.past.values for match in matches]
    ahead = [(match.outcome.time - match.past.time) / (match.past.gap or np.inf) for match in matches]
    steps = np.clip(np.rint(ahead), 1, LONGEST_HORIZON).astype(np.intp)
    ours = distribution_of(np.stack([match.ours for match in matches]), histories)
    percent = isinstance(forecast, Statements) and forecast.vocabulary.percent_change
    series = np.array([digest(match.question) for match in matches], np.uint64)
    time = np.array([match.outcome.time / SECOND for match in matches])
    evaluation = Evaluation.of_histories(outcomes, histories, steps, series, time, percent)
    if percent:
        moves = percent_change(ours.quantile(_FINE_LEVELS), Known.of(histories).latest()[:, None])
        ours = Forecast.from_quantiles(finite(moves), _FINE_LEVELS)
    alike = forecast.probabilities_from(ours) if isinstance(forecast, Categories) else ours
    baselines = {OURS: evaluation.score(alike), NAIVE: evaluation.score(evaluation.naive(forecast))}
    return evaluation.score(forecast, np.array([match.mean_error for match in matches])), baselines


def _report(step: Step, matches: Sequence[Match], theirs: Scores, baselines: dict[str, Scores]) -> None:
    def rows(scores: Scores) -> list[dict[str, float]]:
        table = np.stack([scores.bounded(name) for name in _REPORTED], axis=1).tolist()
        return [{name: x for name, x in zip(_REPORTED, row, strict=True) if x == x} for row in table]

    step.count("scored", len(matches))
    for match, own, *beside in zip(matches, rows(theirs), *map(rows, baselines.values()), strict=True):
        details = {"outcome": match.outcome.value, "outcome_time": iso(match.outcome.time), "scores": own}
        details.update(zip(baselines, beside, strict=True))
        step.scores.append(match.submission.report("scored", **details))
