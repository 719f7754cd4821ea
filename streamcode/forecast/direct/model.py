"""Runs direct forecasts: of many series at once, on all cores, or of one series again and again as it grows.

Series with the same periods teach each other. Some of them are learnt first, and what they agree on (the
experts that do well, the corrections, the shape of the errors and how fast those grow) is the prior of all.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from streamcode.forecast.direct.effects import Effects, Periods
from streamcode.forecast.direct.kernels import run
from streamcode.forecast.direct.layout import (
    KNOTS,
    Panel,
    Plan,
    Pool,
    Requests,
    Structs,
    feature_count,
    new_pool,
    new_work,
)
from streamcode.forecast.direct.pooling import first_prior, prior_from
from streamcode.forecast.direct.scales import on_scales
from streamcode.inputs.arrays import Floats, Rows

Result = TypeVar("Result")

_SAMPLES_A_TASK = 20_000  # below this, a thread costs more than it saves
_FEWEST_TEACHERS, _MOST_TEACHERS = 8, 256
_NO_EFFECTS, _NO_KNOTS = np.empty((0, 2)), np.empty((0, len(KNOTS) + 1))


class Job(NamedTuple):
    """Forecasts to be made of one series, which has a sample among those `fitted`."""

    values: Floats  # up to the last origin, with NaN for a gap
    fitted: int  # how many of them the weights are learnt from
    origins: Rows  # the last row that each forecast may see: in order, and none before the last fitted
    horizons: Rows
    periods: Periods
    known: Floats | None = None  # rows by inputs that are known in advance, up to the last target
    lagged: Floats | None = None  # rows by `Options.backs`
    year: float = 0  # in steps, if that is known


class Options(NamedTuple):
    weighted: bool = True  # the information criterion
    order: int = 12
    backs: tuple[int, ...] = ()  # how many rows back each lagged input is read


def forecast_jobs(jobs: Sequence[Job], options: Options, pooled: bool) -> Floats:
    """Make each job's forecasts in turn, as rows for `forms.Knots`. If `pooled`, jobs teach each other."""
    counts = np.array([len(job.horizons) for job in jobs], np.intp)
    knots, groups = np.empty((counts.sum(), len(KNOTS) + 1)), defaultdict(list)
    for index, job in enumerate(jobs):
        groups[job.periods].append(index)
    owners = np.repeat(np.arange(len(jobs)), counts)
    for periods, indices in groups.items():
        rows = np.isin(owners, indices) if len(groups) > 1 else slice(None)
        knots[rows] = _forecast_group(
            [jobs[index] for index in indices], _plans(periods, options), options, pooled
        )
    return knots


class Model:
    """One series' direct forecaster. It learns its weights once, and then only follows new samples."""

    def __init__(self, job: Job, options: Options) -> None:
        self._plans, self._options = _plans(job.periods, options), options
        self._work = new_work(self._plans[0], job.fitted * 3 // 2 + 2, job.fitted // 2 + 2 + _end_gap(job))
        self._effects = _fit_effects(job)
        self._prior, self._taught = first_prior(self._work.corrections.shape[2]), new_pool(0)

    def forecast(self, job: Job) -> Floats:
        """Do a job that differs from the first only in its later values, its origins and its horizons."""
        knots, panel = (
            np.empty((len(job.horizons), len(KNOTS) + 1)),
            _panel([job], [self._effects], self._options),
        )
        requests = Requests(np.array([0, len(knots)]), job.origins, job.horizons)
        run(
            self._plans,
            panel,
            self._work,
            self._prior,
            self._taught,
            np.zeros(1, np.intp),
            True,
            requests,
            knots,
        )
        return knots


def _forecast_group(jobs: list[Job], plans: Structs, options: Options, pooled: bool) -> Floats:
    if any(job.known is not None for job in jobs):
        effects = on_all_cores(lambda index: _fit_effects(jobs[index]), len(jobs))
    else:
        effects = [None] * len(jobs)
    panel, features = _panel(jobs, effects, options), int(plans[0]["features"])
    origins, horizons = (
        np.concatenate([job.origins for job in jobs]),
        np.concatenate([job.horizons for job in jobs]),
    )
    requests = Requests(np.cumsum([0, *(len(job.horizons) for job in jobs)]), origins, horizons)
    longest, prior = max(len(job.values) for job in jobs), first_prior(features)
    unfitted = max(
        (len(job.values) - job.fitted + _end_gap(job) for job in jobs if len(job.values) > job.fitted),
        default=0,
    )

    def run_all(chosen: Rows, knots: Floats) -> list[Pool]:
        tasks = min(
            int(panel.fitted[chosen].sum()) // _SAMPLES_A_TASK + 1,
            len(chosen),
            16 if knots is _NO_KNOTS else 64,
        )

        def task(index: int) -> Pool:
            taught = new_pool(features if knots is _NO_KNOTS else 0)
            work = new_work(plans[0], longest, unfitted)
            run(plans, panel, work, prior, taught, chosen[index::tasks].copy(), False, requests, knots)
            return taught

        return on_all_cores(task, tasks)

    if pooled and len(jobs) > 2:
        teachers = min(max(len(jobs) // 4, _FEWEST_TEACHERS), _MOST_TEACHERS, len(jobs))
        ranked = np.array(sorted(range(len(jobs)), key=lambda index: _rank(jobs[index])))
        prior = prior_from(
            run_all(ranked[(2 * np.arange(teachers) + 1) * len(jobs) // (2 * teachers)], _NO_KNOTS)
        )
    knots = np.empty((len(horizons), len(KNOTS) + 1))
    run_all(np.arange(len(jobs)), knots)
    return knots


def _rank(job: Job) -> tuple[int, float, list[bytes]]:
    """Orders jobs by what they hold, so that a table has the same teachers however it is sorted."""
    arrays = job.values, job.horizons, job.known, job.lagged
    return job.fitted, job.values.item(0), [each.tobytes() for each in arrays if each is not None]


def _end_gap(job: Job) -> int:
    """How many of the fitted rows come after the last sample among them."""
    return int(np.argmin(np.isnan(job.values[job.fitted - 1 :: -1])))


def on_all_cores(work: Callable[[int], Result], count: int) -> list[Result]:
    """Do `work` for each index below `count`, in threads, as kernels release the interpreter."""
    if count == 1:
        return [work(0)]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(cores) as threads:
        return list(threads.map(work, range(count)))


def _plans(periods: Periods, options: Options) -> Structs:
    plans = np.zeros(1, Plan.dtype)
    plan = plans[0]
    plan["periods"][: len(periods)], plan["seasons"] = periods, len(periods)
    plan["weighted"], plan["order"] = options.weighted, options.order
    plan["features"] = feature_count(len(periods), len(options.backs))
    return plans


def _fit_effects(job: Job) -> Effects | None:
    if job.known is None:
        return None
    return Effects(
        on_scales(job.values[: job.fitted], job.periods), job.known[: job.fitted], job.periods, job.year
    )


def _panel(jobs: list[Job], effects: Sequence[Effects | None], options: Options) -> Panel:
    lengths = np.array([len(job.values) for job in jobs])
    values, added = np.concatenate([job.values for job in jobs]), _NO_EFFECTS
    starts = effect_starts = np.cumsum(lengths) - lengths
    if any(effects):
        parts = [
            each.of(job.known)
            if each and job.known is not None
            else np.zeros(((job.origins + job.horizons).max() + 1, 2))
            for job, each in zip(jobs, effects, strict=True)
        ]
        added, effect_starts = np.concatenate(parts), np.cumsum([0, *map(len, parts[:-1])])
    inputs = [_standardized(job.lagged, job.fitted) for job in jobs if job.lagged is not None]
    lagged = np.ascontiguousarray(np.concatenate(inputs)) if inputs else np.empty((0, 0))
    fitted = np.array([job.fitted for job in jobs])
    return Panel(
        values,
        starts,
        fitted,
        np.ascontiguousarray(added),
        effect_starts,
        lagged,
        np.array(options.backs, np.intp),
    )


def _standardized(inputs: Floats, fitted: int) -> Floats:
    """Distances from the mean of the fitted rows, in units of their own mean. A gap is at the mean."""
    counts = np.maximum((~np.isnan(inputs[:fitted])).sum(axis=0), 1)
    distances = np.nan_to_num(inputs - np.nansum(inputs[:fitted], axis=0) / counts)
    spreads = np.abs(distances[:fitted]).sum(axis=0) / counts
    return np.asarray(
        np.clip(
            distances / np.where(spreads > 1e-12 * np.abs(np.nan_to_num(inputs[0])), spreads, np.inf), -50, 50
        )
    )
