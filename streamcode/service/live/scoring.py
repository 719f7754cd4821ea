"""Scores matched forecasts, beside ours and the naive one as they stood at the same issue time."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from streamcode.forecast import fleet
from streamcode.inputs.arrays import Floats, quietly
from streamcode.inputs.times import SECOND
from streamcode.scoring.climatology import FEWEST, Known, Prior
from streamcode.scoring.distributions.base import Forecast
from streamcode.scoring.distributions.categories import Categories
from streamcode.scoring.distributions.parametric import widened
from streamcode.scoring.scores import Scores, score_against
from streamcode.scoring.statements import Statements
from streamcode.scoring.timeline import digest
from streamcode.scoring.totals import bounded
from streamcode.scoring.vocabulary import percent_change
from streamcode.service.live.forms import forecast_of, shape_of
from streamcode.service.live.messages import NAIVE, OURS, iso
from streamcode.service.live.options import LONGEST_HORIZON
from streamcode.service.live.outcomes import Match
from streamcode.service.live.state import Step

_REPORTED = ("information", "crps", "pinball", "brier", "absolute_error", "hit", "pit")
_FINE_LEVELS = np.arange(1, 200) / 200
_AT_ONCE = 2048  # each match brings a prior and a model of a few KB


def judge(step: Step, matches: Sequence[Match]) -> None:
    shapes: dict[Hashable, list[Match]] = defaultdict(list)
    for match in matches:
        shapes[shape_of(match.claim.form)].append(match)
    entries: dict[tuple[str, str], list[Scores]] = defaultdict(list)
    for alike in shapes.values():
        for start in range(0, len(alike), _AT_ONCE):
            part = alike[start : start + _AT_ONCE]
            with quietly():
                theirs, baselines = _score(step, part)
            _report(step, part, theirs, baselines)
            rows: dict[tuple[str, str], list[int]] = defaultdict(list)
            for row, match in enumerate(part):
                for name in (match.claim.forecaster, *(baselines if match.first else ())):
                    rows[name, match.claim.horizon].append(row)
            for entry, taken in rows.items():
                entries[entry].append(baselines.get(entry[0], theirs)[taken])
    for (forecaster, horizon), parts in entries.items():
        step.enter(forecaster, horizon, Scores.join(parts))


def changes(values: Floats, steps: int) -> tuple[Floats, Floats]:
    """Each value and the one `steps` before it, or as far before as a short history allows."""
    steps = max(min(steps, len(values) // 2), 1)
    return values[steps:], values[:-steps]


def _score(step: Step, matches: Sequence[Match]) -> tuple[Scores, dict[str, Scores]]:
    forecast = forecast_of([match.claim.form for match in matches], step.vocabulary)
    outcomes = np.array([match.outcome.value for match in matches])
    histories = [match.past.values for match in matches]
    ahead = [(match.outcome.time - match.past.time) / (match.past.gap or np.inf) for match in matches]
    steps = np.clip(np.rint(ahead), 1, LONGEST_HORIZON).astype(np.intp)
    ours = fleet.predict(np.stack([match.past.model for match in matches]), np.arange(len(matches)), steps)
    latest = Known.of(histories).latest()
    pairs = [changes(values, count) for values, count in zip(histories, steps.tolist(), strict=True)]
    moves = [np.subtract(*pair) for pair in pairs]
    if isinstance(forecast, Statements) and forecast.vocabulary.percent_change:
        histories = moves = [move[np.isfinite(move)] for pair in pairs for move in [percent_change(*pair)]]
        ours = Forecast.from_quantiles(
            _finite(percent_change(ours.quantile(_FINE_LEVELS), latest[:, None])), _FINE_LEVELS
        )
        outcomes, latest = percent_change(outcomes, latest), 0 * latest
    known = Known.of(histories)
    prior = Prior(known, known.grid(), running=True)
    naive_errors = np.array([np.abs(each).mean() if len(each) >= FEWEST else np.nan for each in moves])
    naive = Forecast.point(latest)
    if isinstance(forecast, Categories):
        naive = widened(latest, _finite(naive_errors), prior.grid.step)
        ours, naive = (forecast.asked_of(each) for each in (ours, naive))

    def scored(answer: Forecast, errors: Floats) -> Scores:
        scores = score_against(answer, outcomes, replace(prior, point_errors=_finite(errors)))
        scores.series = np.array([digest(match.question) for match in matches], np.uint64)
        scores.time = np.array([match.outcome.time / SECOND for match in matches])
        return scores

    theirs = scored(forecast, np.array([match.usual_error for match in matches]))
    return theirs, {OURS: scored(ours, naive_errors), NAIVE: scored(naive, naive_errors)}


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _report(step: Step, matches: Sequence[Match], theirs: Scores, baselines: dict[str, Scores]) -> None:
    def rows(scores: Scores) -> list[dict[str, float]]:
        table = np.stack([bounded(scores, name) for name in _REPORTED], axis=1).tolist()
        return [{name: x for name, x in zip(_REPORTED, row, strict=True) if x == x} for row in table]

    step.count("scored", len(matches))
    for match, own, *beside in zip(matches, rows(theirs), *map(rows, baselines.values()), strict=True):
        details = {"outcome": match.outcome.value, "outcome_time": iso(match.outcome.time), "scores": own}
        step.scores.append(
            match.claim.report("scored", **details, **dict(zip(baselines, beside, strict=True)))
        )
