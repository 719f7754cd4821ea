"""Finds the forecasts of a track whose outcome has come, and lets go of its oldest samples."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from streamcode.scoring.climatology import FEWEST
from streamcode.scoring.timeline import digest
from streamcode.service.live import pending
from streamcode.service.live.forms import Point, Statement, edges_of
from streamcode.service.live.history import PRIOR_SAMPLES, History, Past, Times
from streamcode.service.live.matching import Outcome, Waiting, accumulate, outcome_of
from streamcode.service.live.messages import OURS, Claim
from streamcode.service.live.state import Step, Track

KEPT = 2 * PRIOR_SAMPLES  # samples, so that a forecast may be issued a while before it is read
SLACK = 64  # samples are dropped at least this many at a time
_MOST_SETTLED, _MOST_WINDOWS, _MOST_POINT_FORECASTERS, _MOST_ERRORS = 128, 8, 256, 64


class Match(NamedTuple):
    claim: Claim
    outcome: Outcome
    past: Past  # at issue
    question: str  # names what was asked, but for its time: answers to the same one can be compared
    first: bool  # no other forecast of this outcome has been scored at this horizon
    usual_error: float  # of a point forecast


def settle(step: Step, track: Track) -> list[Match]:
    clock = track.history.clock()
    count = bisect_right(track.waiting, clock[-1], key=lambda each: each.claim.valid)
    due, track.waiting[:count] = track.waiting[:count], []
    pending.leave(step, due)
    standing: dict[int, tuple[Waiting, Outcome]] = {}
    for waiting in due:
        claim, outcome = waiting.claim, outcome_of(waiting, track.history, clock)
        if isinstance(outcome, str):
            step.give_up(claim, outcome)
            continue
        key = _key(step, claim, claim.forecaster, claim.valid)
        earlier = standing[key][0].claim if key in standing else None
        if key in track.settled or (earlier and earlier.recorded > claim.recorded):
            step.give_up(claim, "revised")
            continue
        if earlier:
            step.give_up(earlier, "revised")
        standing[key] = waiting, outcome
    matches = [_match(step, track, clock, key, *each) for key, each in standing.items()]
    for key in list(track.settled)[:-_MOST_SETTLED]:
        del track.settled[key]
    return matches


def trim(step: Step, track: Track) -> None:
    history, rivals = track.history, step.settings.rivals
    count = len(history.values) - (KEPT if rivals else PRIOR_SAMPLES + SLACK)
    if count < SLACK:
        return
    clock = history.clock()
    # A prior reaches back from the issue, so it must be taken before the first of its samples goes.
    urgent = [
        each
        for each in track.waiting
        if each.past is None and each.claim.issued < clock[count + PRIOR_SAMPLES - 1]
    ]
    for waiting in sorted(urgent, key=lambda each: each.claim.issued):
        if not waiting.claim.window:
            step.state.waiting_bytes -= pending.weight(waiting)
            waiting.past = _past(step, history, clock, waiting.claim)
            step.state.waiting_bytes += pending.weight(waiting)
    for waiting in track.waiting:
        if waiting.claim.window:
            waiting.partial = accumulate(waiting, history, clock, count)
    history.drop(count, step.settings.criterion if rivals else None)


def _key(step: Step, claim: Claim, forecaster: str, time: int) -> int:
    return digest(repr((forecaster, _question(step, claim), claim.horizon, time)))


def _question(step: Step, claim: Claim) -> str:
    moves = isinstance(claim.form, Statement) and bool(step.vocabulary and step.vocabulary.percent_change)
    return repr((claim.series, claim.field, claim.window, edges_of(claim.form), moves))


def _past(step: Step, history: History, clock: Times, claim: Claim) -> Past:
    return history.past(int(clock.searchsorted(claim.issued, "right")), step.settings.criterion)


def _match(step: Step, track: Track, clock: Times, key: int, waiting: Waiting, outcome: Outcome) -> Match:
    claim, ours = waiting.claim, _key(step, waiting.claim, OURS, outcome.time)
    if claim.window:
        totals = _note_total(step, track, claim.window, outcome)
        past = _past(step, totals, totals.times, claim)
    else:
        past = waiting.past or _past(step, track.history, clock, claim)
    first = ours not in track.settled
    track.settled[key] = track.settled[ours] = None
    return Match(
        claim, outcome, past, _question(step, claim), first, _usual_error(step, track, claim, outcome)
    )


def _note_total(step: Step, track: Track, window: int, outcome: Outcome) -> History:
    """Sums over a window are a series of their own, with its own prior and baselines."""
    totals = track.totals[window] = track.totals.pop(window, History())
    if len(track.totals) > _MOST_WINDOWS:
        del track.totals[next(iter(track.totals))]
    if not len(totals.times) or outcome.time > totals.times[-1]:
        totals.extend(np.array([outcome.time]), np.array([outcome.recorded]), np.array([outcome.value]))
    if len(totals.times) >= KEPT + SLACK:
        totals.drop(SLACK, step.settings.criterion)
    return totals


def _usual_error(step: Step, track: Track, claim: Claim, outcome: Outcome) -> float:
    if not isinstance(claim.form, Point) or claim.form.width is not None:
        return np.nan
    key = _key(step, claim, claim.forecaster, 0)
    errors = track.errors[key] = track.errors.pop(key, [])
    if len(track.errors) > _MOST_POINT_FORECASTERS:
        del track.errors[next(iter(track.errors))]
    count = bisect_right(errors, (claim.issued, np.inf))
    del errors[: max(count - _MOST_ERRORS, len(errors) - PRIOR_SAMPLES, 0)]
    known = [error for time, error in errors if time <= claim.issued]
    errors.append((outcome.time, abs(outcome.value - claim.form.value)))
    return sum(known) / len(known) if len(known) >= FEWEST else np.nan
