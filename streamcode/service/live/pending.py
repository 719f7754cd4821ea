"""Where others' forecasts wait for their outcomes, within limits of time and memory.

Every partition is offered every forecast. The one that has its series claims it. The others hold it for a
while unclaimed, in case the series turns up, and then give it up by `ballots`.
"""

from bisect import insort
from collections.abc import Callable, Sequence
from itertools import chain

from streamcode.inputs.times import MILLISECOND
from streamcode.service.live import ballots
from streamcode.service.live.forms import Statement
from streamcode.service.live.messages import Offered, Submission, outgoing, read_submissions
from streamcode.service.live.state import Name, Step, Track, Waiting

LONGEST_WAIT = 86_400_000  # ms past its valid time that a forecast waits for a silent series
UNCLAIMED_WAIT = 3_600_000
_SWEEP_EVERY = 60_000
_BYTES_EACH = 1500  # the budget for each of --forecast-waiting, of which a usual forecast takes two thirds
_OVERHEAD, _OURS = 500, 300


def size_of(waiting: Waiting) -> int:
    """The bytes of memory that are charged for a waiting forecast."""
    past = waiting.past
    return _OVERHEAD + waiting.submission.size + _OURS + (past.values.nbytes if past else 0)


def admit(step: Step, records: Sequence[Offered]) -> list[Name]:
    """Take in the `records` of the forecast topic, and name the tracks that got a forecast."""
    state, settings, touched = step.state, step.settings, {}
    fresh = []
    for record in records:
        if record.offset >= state.positions.get(record.partition, 0):
            state.positions[record.partition] = record.offset + 1
            fresh.append(record)
    for record, submission in zip(fresh, read_submissions(fresh, step.vocabulary), strict=True):
        ours_to_count = record.partition % settings.partitions == settings.partition
        step.count("received", ours_to_count)
        if isinstance(submission, str):
            if ours_to_count:
                step.count("invalid")
                where = {"partition": record.partition, "offset": record.offset}
                step.scores.append(outgoing("", {"status": "invalid", "reason": submission[:300]} | where))
        elif (name := (submission.series, submission.field)) in state.tracks:
            _claim(step, state.tracks[name], submission)
            touched[name] = True
        else:
            state.unclaimed.setdefault(name, []).append(submission)
            state.unclaimed_bytes += _OVERHEAD + submission.size
    return list(touched)


def claim_held(step: Step, name: Name, track: Track) -> None:
    """Give a new track the forecasts that came before its first sample."""
    for submission in step.state.unclaimed.pop(name, ()):
        step.state.unclaimed_bytes -= _OVERHEAD + submission.size
        _claim(step, track, submission)


def _claim(step: Step, track: Track, submission: Submission) -> None:
    step.count("claimed")
    ballots.claim(step, (submission.series, submission.field))
    if submission.issued >= submission.valid:
        step.report_unscored(submission, "late")
        return
    insort(track.waiting, waiting := Waiting(submission), key=lambda each: each.submission.valid)
    step.state.waiting += 1
    step.state.waiting_bytes += size_of(waiting)


def release(step: Step, leaving: Sequence[Waiting], status: str | None = None) -> None:
    """Account for forecasts `leaving` their track's list and, given a `status`, report them unscored."""
    step.state.waiting -= len(leaving)
    step.state.waiting_bytes -= sum(map(size_of, leaving))
    if status:
        for waiting in leaving:
            step.report_unscored(waiting.submission, status)


def expire(step: Step, now: int | None) -> None:
    """Drop what has waited too long at `now` (ms, by the records), then the furthest off that do not fit."""
    state, most = step.state, step.settings.max_waiting
    if now is not None and abs(now - state.swept) >= _SWEEP_EVERY:
        state.swept = now
        _drop_waiting(step, lambda each: _due(each.submission) + LONGEST_WAIT < now, "unmatched")
        _drop_unclaimed(step, lambda submission: _due(submission) + UNCLAIMED_WAIT < now, "unmatched")
    # Going a tenth below the limit spreads the cost of sorting over many forecasts.
    if state.waiting > most or state.waiting_bytes > most * _BYTES_EACH:
        everyone = [each for track in state.tracks.values() for each in track.waiting]
        everyone.sort(key=lambda each: each.submission.valid)
        kept = _fitting([(each, size_of(each)) for each in everyone[: most - most // 10]], most * _BYTES_EACH)
        _drop_waiting(step, lambda each: id(each) not in kept, "dropped")
    if state.unclaimed_bytes > most * _BYTES_EACH:
        held = sorted(chain.from_iterable(state.unclaimed.values()), key=lambda each: -each.recorded)
        kept = _fitting([(each, _OVERHEAD + each.size) for each in held], most * _BYTES_EACH)
        _drop_unclaimed(step, lambda submission: id(submission) not in kept, "dropped")


def concur(step: Step) -> None:
    """Give up the unclaimed forecasts that another partition has, as one with no clock of its own must."""
    _drop_unclaimed(step, lambda submission: ballots.is_open(step, submission), "unmatched")


def drop_statements(step: Step) -> None:
    """They were made in the words of a vocabulary that is no longer ours."""
    _drop_waiting(step, lambda each: isinstance(each.submission.form, Statement), "dropped")
    _drop_unclaimed(step, lambda submission: isinstance(submission.form, Statement), "dropped")


def _due(submission: Submission) -> int:
    return max(submission.valid // MILLISECOND, submission.recorded)


def _fitting(sized: Sequence[tuple[object, int]], budget: int) -> set[int]:
    left = budget - budget // 10
    return {id(each) for each, size in sized if (left := left - size) >= 0}


def _drop_waiting(step: Step, goes: Callable[[Waiting], bool], status: str) -> None:
    for track in step.state.tracks.values():
        if leaving := [each for each in track.waiting if goes(each)]:
            track.waiting = [each for each in track.waiting if not goes(each)]
            release(step, leaving, status)


def _drop_unclaimed(step: Step, goes: Callable[[Submission], bool], status: str) -> None:
    state, staying = step.state, {}
    for name, submissions in state.unclaimed.items():
        for submission in filter(goes, submissions):
            state.unclaimed_bytes -= _OVERHEAD + submission.size
            ballots.give_up(step, submission, status)
        if rest := [submission for submission in submissions if not goes(submission)]:
            staying[name] = rest
    state.unclaimed = staying
