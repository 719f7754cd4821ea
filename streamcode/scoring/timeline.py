"""Works out what was known when each forecast was issued, and from that its prior."""

from typing import Any

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, floats, refuse, unmasked
from streamcode.inputs.times import holds_times, to_seconds
from streamcode.scoring.climatology import Known, Prior, Timeline
from streamcode.scoring.distributions.base import Forecast

_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # spreads small counts over all 64 bits


def timeline_of(
    count: int,
    horizon: int,
    issued: ArrayLike | None = None,
    valid: ArrayLike | None = None,
    series: ArrayLike | None = None,
) -> tuple[Timeline, NDArray[np.uint64], Floats | None]:
    """Put rows in order of time. Also gives the digests of their series and their valid times."""
    if horizon < 1 or horizon != int(horizon):
        raise OptionError(f"the horizon must be a whole number of rows, 1 or more, not {horizon}")
    if issued is not None and valid is None:
        raise OptionError("issue times need valid times beside them")
    numbers, digests = np.zeros(count, np.intp), np.zeros(count, np.uint64)
    if series is not None:
        labels, numbers = np.unique(_one_a_row(series, count, "series").astype(str), return_inverse=True)
        digests = np.array([digest(label) for label in labels], np.uint64)[numbers]
    times = None if valid is None else _seconds(_one_a_row(valid, count, "valid times"), "valid time")
    if issued is not None and times is not None:
        both = np.append(_seconds(_one_a_row(issued, count, "issue times"), "issue time"), times)
        ranks = np.unique(both, return_inverse=True)[1]
        return Timeline(ranks[:count], ranks[count:], numbers), digests, times
    order = np.arange(count) if times is None else np.unique(times, return_inverse=True)[1]
    steps = np.unique(numbers * count + order, return_inverse=True)[1]  # counted within each series
    return Timeline(steps, steps + int(horizon), numbers), digests, times


def prior_of(
    outcomes: Floats,
    timeline: Timeline,
    given: ArrayLike | Forecast | None,
    history: Floats | None = None,
    resolution: float | None = None,
) -> Prior:
    count = len(outcomes)
    source: Forecast | Known
    if given is None and history is not None:
        source = seen = Known.always(history, count)
    elif given is None or isinstance(given, Forecast):
        source = timeline.known(outcomes)
        seen = Timeline(np.full(count, timeline.valid.max(initial=0)), timeline.valid, timeline.series).known(
            outcomes
        )
        if given is not None:
            if len(given) not in (1, count):
                raise DataError(f"the prior has {len(given):,} entries, for {count:,} outcomes")
            source = given[np.arange(count) % len(given)]
    else:
        source = seen = Known.always(floats(given, "the prior").ravel(), count)
    grid = seen.grid()
    if resolution is not None:
        if not 0 <= resolution < np.inf:
            raise OptionError(f"the resolution must be 0 or more, not {resolution}")
        grid = grid._replace(step=np.full(count, float(resolution)))
    return Prior(source, grid, timeline, running=given is None)


def repeats(series: NDArray[Any], times: NDArray[Any]) -> NDArray[np.intp]:
    """For each row, how many before it have the same series and time."""
    order = np.lexsort((times, series))
    series, times, places = series[order], times[order], np.arange(len(order))
    same = np.append(False, (series[1:] == series[:-1]) & (times[1:] == times[:-1]))[: len(order)]
    counts = np.empty_like(places)
    counts[order] = places - np.maximum.accumulate(np.where(same, 0, places))
    return counts


def told_apart(digests: NDArray[np.uint64], times: Floats | None) -> NDArray[np.uint64]:
    """Give each repeat of a time a series of its own, or a ranking would count only the first."""
    return digests if times is None else digests + repeats(digests, times).astype(np.uint64) * _SCATTER


def digest(name: str) -> int:
    return xxhash.xxh64_intdigest(name.encode(errors="surrogatepass"))


def _one_a_row(values: ArrayLike, count: int, what: str) -> NDArray[Any]:
    array = np.asarray(unmasked(values))
    if array.shape != (count,):
        raise DataError(f"there are {count:,} rows, but the {what} have the shape {array.shape}")
    return array


def _seconds(times: NDArray[Any], what: str) -> Floats:
    dated = times.dtype.kind == "m" or holds_times(times)
    numbers = to_seconds(times) if dated else floats(times, f"each {what}, unless it is a time,")
    refuse(~np.isfinite(numbers), f"the {what} is missing")
    return numbers
