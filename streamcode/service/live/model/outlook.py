"""Our forecasts as of any recent row, which follow from the rows up to it alone, so no model need be stored.

As in a `Forecaster`, the online model gives the next step and the direct one all else. A direct model takes
megabytes, so channels that may not have one iterate the online model instead. Each forecast is a row for
`forms.Knots`. Models are kept for as long as requests move forwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamcode.forecast import fleet
from streamcode.forecast.checks import fractional
from streamcode.forecast.direct.layout import KNOTS
from streamcode.forecast.forms import Knots, counted
from streamcode.forecast.hills import Hills
from streamcode.forecast.refits import Refits
from streamcode.forecast.settings import COUNTS_FROM, Settings
from streamcode.inputs.arrays import Floats
from streamcode.inputs.times import SECOND
from streamcode.scoring.forecasts import Forecast
from streamcode.service.live.model.learner import Learner, Review
from streamcode.service.live.model.learning import Models

KNOT_COUNT = len(KNOTS) + 1
_ONLINE_FROM = 64  # rows
_LONG_STEP = 3600 * SECOND  # a series with shorter steps soon has those, so it does without a direct model
_MOST_FITS = 2  # of a channel: one for the present, and one for rivals that lag behind it
_WHOLE_SAMPLES = 64  # that must be whole numbers, for a forecast to be rounded
_SHORT_ROWS = 256


class Request(NamedTuple):
    learner: Learner
    end: int  # how many of its rows may be seen
    steps: int  # ahead of those
    direct: bool = True  # whether it may have a direct model

    @property
    def is_direct(self) -> bool:
        if not self.direct or self.steps > 1:
            return self.direct
        review = self.learner.review_at(self.end)
        return review.pace.step >= _LONG_STEP and self.end - review.first < _ONLINE_FROM


@dataclass
class _Fit:
    """Models of the rows from `start`, which have not seen beyond `end`."""

    review: Review
    start: int
    end: int
    searches: bool
    refits: Refits = field(default_factory=Refits)
    online: Floats | None = None
    taught: int = 0  # how many rows the online model has had


def forecasts_as_of(requests: Sequence[Request], criterion: str) -> Floats:
    """A forecast for each of the `requests`. Those of one learner are best in order of their `end`."""
    knots, online = np.empty((len(requests), KNOT_COUNT)), {}
    for place, request in enumerate(requests):
        learner, end, steps, _ = request
        fit = _fit_for(learner, end)
        if request.is_direct:
            settings = Settings(criterion, fleet.ORDER, fit.searches, fit.review.pace.periods, (), ())
            rows = learner.between(fit.start, end).reshape(-1, 1)
            knots[place] = fit.refits.forecast(settings, rows, len(rows), np.array([steps]), {})
            continue
        if fit.online is None:
            fit.online = fleet.new_states(1, criterion, fit.review.seasons, calibrates=True)
        if fit.start + fit.taught < end:
            fleet.teach(fit.online, learner.between(fit.start + fit.taught, end))
            fit.taught = end - fit.start
        online[place] = fleet.predict(fit.online, [0], steps)
    if online:
        knots[list(online)] = _knots_of(list(online.values()))
    return knots


def forecasts_now(models: Models, requests: Sequence[Request]) -> Floats:
    """A forecast for each channel of `models` after its last row, where running models give the next step."""
    knots = np.empty((len(requests), KNOT_COUNT))
    running = np.array([each.steps == 1 and not each.is_direct for each in requests], bool)
    others = [requests[at] for at in np.flatnonzero(~running).tolist()]
    knots[~running] = forecasts_as_of(others, models.criterion)
    if len(channels := np.flatnonzero(running)):
        groups = list(models.groups(channels, np.ones(len(channels), np.intp)))
        order = np.concatenate([channels[places] for _, _, places in groups])
        knots[order] = _knots_of([fleet.predict(states, slots) for states, slots, _ in groups])
    return knots


def distribution_of(knots: Floats, histories: Sequence[Floats]) -> Forecast:
    """The forecasts with these `knots`, rounded where the last samples of their `histories` were counts."""
    tails = [values[-_WHOLE_SAMPLES:] for values in histories]
    lengths = np.fromiter(map(len, tails), np.intp, len(tails))
    counts = lengths >= COUNTS_FROM
    lasts = np.array([values[-1] if len(values) else 0.5 for values in tails])
    if len(likely := np.flatnonzero(counts & ~fractional(lasts))):
        fractions = fractional(np.concatenate([tails[at] for at in likely.tolist()]))
        likely = likely[~np.logical_or.reduceat(fractions, np.cumsum(lengths[likely]) - lengths[likely])]
    counts[:] = False
    counts[likely] = True
    smooth = Knots(knots)
    return counted(smooth, counts, smooth.hurdle)


def _fit_for(learner: Learner, end: int) -> _Fit:
    review, fits = learner.review_at(end), learner.fits
    start = review.start(end)
    searches = not review.pace.step or end - start > _SHORT_ROWS
    usable = [fit for fit in fits if (fit.review, fit.start, fit.searches) == (review, start, searches)]
    fit: _Fit | None = max((fit for fit in usable if fit.end <= end), key=lambda fit: fit.end, default=None)
    if fit is None:
        fit = _Fit(review, start, end, searches)
        ahead = sorted((each for each in fits if each.end > end), key=lambda each: -each.end)
        fits[:] = [*ahead[: _MOST_FITS - 1], fit]
    fit.end = end
    return fit


def _knots_of(forecasts: list[Hills]) -> Floats:
    """Each of the `forecasts` has a hill for each entry."""
    entries, hills = (
        np.frombuffer(bytearray().join([getattr(each, name).tobytes() for each in forecasts]), like.dtype)
        for name, like in (("entries", fleet.NO_ENTRIES), ("hills", fleet.NO_HILLS))
    )
    zero = np.maximum(entries["zero"], 0)
    entries["hill"], entries["zero"] = np.arange(len(entries)), np.minimum(entries["zero"], 0)
    return np.column_stack([zero, Hills(entries, hills).quantile(KNOTS)])
