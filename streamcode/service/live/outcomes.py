"""Matches waiting forecasts with their outcomes, and drops the samples that are no longer needed.

A forecast comes due with the first sample at or after its valid time. Its outcome is then the sample nearest
to that time, the first if several share it, or with a window the sum of the samples in the window.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from streamcode.inputs.arrays import Floats
from streamcode.scoring.climatology import FEWEST
from streamcode.scoring.timeline import digest
from streamcode.service.live import pending
from streamcode.service.live.forms import Point, Statement, edges_of
from streamcode.service.live.history import PRIOR_SAMPLES, History, Past, recently_used
from streamcode.service.live.messages import OURS, Submission
from streamcode.service.live.model.learner import Learner
from streamcode.service.live.model.outlook import KNOT_COUNT, Request, forecasts_as_of
from streamcode.service.live.model.pace import Times
from streamcode.service.live.options import LONGEST_HORIZON
from streamcode.service.live.state import PartialSum, Step, Track, Waiting

KEPT = 2 * PRIOR_SAMPLES  # samples, so that a forecast may be issued a while before it is read
SLACK = 64  # samples are dropped at least this many at a time
_MOST_SCORED, _MOST_WINDOWS, _MOST_POINT_FORECASTERS, _MOST_ERRORS = 128, 8, 256, 64


class Outcome(NamedTuple):
    value: float
    time: int
    recorded: int


class Match(NamedTuple):
    submission: Submission
    outcome: Outcome
    past: Past  # at issue
    ours: Floats  # the knots of our forecast then
    question: str  # names what was asked, but for its time: answers to the same one can be compared
    first: bool  # no other forecast of this outcome has been scored at this horizon
    mean_error: float  # of a point forecast


def match_due(step: Step, tracks: list[Track]) -> list[Match]:
    """Take the forecasts whose valid time has come off the `tracks`, and give those that can be scored."""
    tracks = [track for track in tracks if track.waiting]
    _answer(step, tracks)
    return [match for track in tracks for match in _match_track(step, track)]


def _answer(step: Step, tracks: list[Track]) -> None:
    """Make our own forecast beside each waiting one, as soon as all the samples up to its issue are in."""
    asked: dict[tuple[int, int, int], tuple[Request, list[Waiting]]] = {}
    for track in tracks:
        history, clock = track.history, track.history.clock()
        now, direct = int(clock[-1]), track.slot < step.settings.direct_slots
        for waiting in track.waiting:
            if waiting.ours is not None or waiting.submission.window or waiting.submission.issued >= now:
                continue
            if not (count := _known(clock, waiting.submission)):
                waiting.ours = np.full(KNOT_COUNT, np.nan)
                continue
            request = _request(track.learner, int(history.ends[count - 1]), history, count, waiting, direct)
            asked.setdefault((track.slot, request.end, -request.steps), (request, []))[1].append(waiting)
    ordered = [asked[key] for key in sorted(asked)]
    answers = forecasts_as_of([request for request, _ in ordered], step.settings.criterion)
    for (_, alike), knots in zip(ordered, answers, strict=True):
        for waiting in alike:
            waiting.ours = knots.copy()


def answer_alone(history: History, count: int, waiting: Waiting, criterion: str) -> Floats:
    """Our forecast beside a `waiting` one, from the first `count` samples of a history with no learner."""
    if not count:
        return np.full(KNOT_COUNT, np.nan)
    learner, _ = Learner.of(history.times[:count], history.values[:count])
    request = _request(learner, learner.end, history, count, waiting, True)
    return np.asarray(forecasts_as_of([request], criterion)[0])


def _request(
    learner: Learner, end: int, history: History, count: int, waiting: Waiting, direct: bool
) -> Request:
    pace = learner.review_at(end).pace
    gap = 0 if pace.step else history.gap(count)
    steps = pace.steps(int(history.times[count - 1]), waiting.submission.valid, gap)
    return Request(learner, end, min(steps, LONGEST_HORIZON), direct)


def _match_track(step: Step, track: Track) -> list[Match]:
    clock = track.history.clock()
    count = bisect_right(track.waiting, clock[-1], key=lambda each: each.submission.valid)
    due, track.waiting[:count] = track.waiting[:count], []
    pending.release(step, due)
    standing: dict[int, tuple[Waiting, Outcome]] = {}
    for waiting in due:
        submission, outcome = waiting.submission, _outcome_of(waiting, track.history, clock)
        if isinstance(outcome, str):
            step.report_unscored(submission, outcome)
            continue
        key = _key(step, submission, submission.forecaster, submission.valid)
        earlier = standing[key][0].submission if key in standing else None
        if key in track.scored or (earlier and earlier.recorded > submission.recorded):
            step.report_unscored(submission, "revised")
            continue
        if earlier:
            step.report_unscored(earlier, "revised")
        standing[key] = waiting, outcome
    matches = [_match(step, track, clock, key, *each) for key, each in standing.items()]
    for key in list(track.scored)[:-_MOST_SCORED]:
        del track.scored[key]
    return matches


def trim(step: Step, track: Track) -> None:
    """Drop the oldest samples of `track`, after its waiting forecasts have taken what they need."""
    history, has_input = track.history, step.settings.forecast_input
    count = len(history.values) - (KEPT if has_input else PRIOR_SAMPLES + SLACK)
    if count < SLACK:
        return
    if track.waiting:
        _keep_for_waiting(step, track, count)
    history.drop(count)
    track.learner.forget(int(history.ends[0]))


def _keep_for_waiting(step: Step, track: Track, count: int) -> None:
    history, clock = track.history, track.history.clock()
    # A prior reaches back from the issue, so it must be taken before the first of its samples goes.
    reach = clock[count + PRIOR_SAMPLES - 1]
    urgent = [each for each in track.waiting if each.past is None and each.submission.issued < reach]
    for waiting in sorted(urgent, key=lambda each: each.submission.issued):
        if not waiting.submission.window:
            step.state.waiting_bytes -= pending.size_of(waiting)
            waiting.past = history.past(_known(clock, waiting.submission))
            step.state.waiting_bytes += pending.size_of(waiting)
    for waiting in track.waiting:
        if waiting.submission.window:
            waiting.partial = _accumulate(waiting, history, clock, count)


def _key(step: Step, submission: Submission, forecaster: str, time: int) -> int:
    return digest(repr((forecaster, _question(step, submission), submission.horizon, time)))


def _question(step: Step, submission: Submission) -> str:
    percent = bool(step.vocabulary and step.vocabulary.percent_change)
    moves = percent and isinstance(submission.form, Statement)
    return repr((submission.series, submission.field, submission.window, edges_of(submission.form), moves))


def _known(clock: Times, submission: Submission) -> int:
    """How many samples there were at the issue."""
    return int(clock.searchsorted(submission.issued, "right"))


def _match(step: Step, track: Track, clock: Times, key: int, waiting: Waiting, outcome: Outcome) -> Match:
    submission, ours = waiting.submission, _key(step, waiting.submission, OURS, outcome.time)
    if submission.window:
        totals = _note_total(track, submission.window, outcome)
        count = _known(totals.times, submission)
        past, knots = totals.past(count), answer_alone(totals, count, waiting, step.settings.criterion)
    else:
        assert waiting.ours is not None
        past, knots = waiting.past or track.history.past(_known(clock, submission)), waiting.ours
    first = ours not in track.scored
    track.scored[key] = track.scored[ours] = None
    error = _mean_error(step, track, submission, outcome)
    return Match(submission, outcome, past, knots, _question(step, submission), first, error)


def _note_total(track: Track, window: int, outcome: Outcome) -> History:
    """Sums over a window are a series of their own, with its own prior and baselines."""
    totals = recently_used(track.totals, window, History(), _MOST_WINDOWS)
    if not len(totals.times) or outcome.time > totals.times[-1]:
        totals.extend(np.array([outcome.time]), np.array([outcome.recorded]), np.array([outcome.value]))
    if len(totals.times) >= KEPT + SLACK:
        totals.drop(SLACK)
    return totals


def _mean_error(step: Step, track: Track, submission: Submission, outcome: Outcome) -> float:
    if not isinstance(submission.form, Point) or submission.form.width is not None:
        return np.nan
    key = _key(step, submission, submission.forecaster, 0)
    errors = recently_used(track.errors, key, [], _MOST_POINT_FORECASTERS)
    count = bisect_right(errors, (submission.issued, np.inf))
    del errors[: max(count - _MOST_ERRORS, len(errors) - PRIOR_SAMPLES, 0)]
    known = [error for time, error in errors if time <= submission.issued]
    errors.append((outcome.time, abs(outcome.value - submission.form.value)))
    return sum(known) / len(known) if len(known) >= FEWEST else np.nan


def _outcome_of(waiting: Waiting, history: History, clock: Times) -> Outcome | str:
    """The outcome of a forecast whose valid time has come, or else "late" or "unmatched"."""
    submission = waiting.submission
    at = int(clock.searchsorted(submission.valid))
    if at == 0 and history.dropped and submission.valid < clock[0]:  # the outcome is no longer held
        return "late" if submission.recorded > history.recorded[0] else "unmatched"
    gap, after = history.gap(at + 1), int(clock[at])
    usual = max(gap // 2 - 1, (submission.valid - submission.issued) // 100)
    tolerance = usual if submission.tolerance is None else submission.tolerance
    if submission.window:
        count = at + (after == submission.valid)
        whole = _accumulate(waiting, history, clock, count)
        empty = whole.last == submission.valid - submission.window
        if empty or max(whole.silence, after - whole.last) > gap + tolerance:
            return "unmatched"
        outcome = Outcome(whole.total, submission.valid, int(history.recorded[max(count - 1, 0)]))
    else:
        before = int(clock[at - 1])
        if at and submission.issued < before and submission.valid - before <= after - submission.valid:
            at = int(clock.searchsorted(before))
        outcome = Outcome(float(history.values[at]), int(clock[at]), int(history.recorded[at]))
        if abs(outcome.time - submission.valid) > tolerance:
            return "unmatched"
    return "late" if submission.recorded > outcome.recorded else outcome


def _accumulate(waiting: Waiting, history: History, clock: Times, count: int) -> PartialSum:
    """Add to a window those of the first `count` samples that come after its start."""
    start = waiting.submission.valid - waiting.submission.window
    so_far = waiting.partial or PartialSum(0.0, start, 0)
    first = int(clock.searchsorted(start, "right"))
    if first >= count:
        return so_far
    within = int(np.diff(clock[first:count]).max(initial=0))
    silence = max(so_far.silence, int(clock[first]) - so_far.last, within)
    # Summing in order makes the total the same wherever the history was cut.
    total = np.append(so_far.total, history.values[first:count]).cumsum()[-1]
    return PartialSum(float(total), int(clock[count - 1]), silence)
