"""Decides, among partitions, that a forecast is of a series that none of them has: a unanimous vote.

A partition that gives up an unclaimed forecast tells all the others. When all have, none can still score it,
and one of them reports it. A partition also tells when it first claims a channel, which saves voting on that
channel's forecasts. Each one's notices arrive once and in order.
"""

from collections.abc import Sequence

import msgspec
import xxhash

from streamcode.scoring.timeline import digest
from streamcode.service.live.messages import Submission
from streamcode.service.live.state import Ballot, Name, Notice, Step

_FORMER_OWNERS = 100_000  # evicted channels whose owner is remembered


def number_of(submission: Submission) -> int:
    """Names a forecast alike in every partition."""
    return xxhash.xxh3_64_intdigest(msgspec.msgpack.encode(submission))


def is_open(step: Step, submission: Submission) -> bool:
    """Whether another partition has given it up."""
    ballots = step.state.ballots.get((submission.series, submission.field))
    return bool(ballots) and number_of(submission) in (ballots or ())


def claim(step: Step, name: Name) -> None:
    if step.settings.partitions > 1 and name not in step.state.owners:
        step.notice.claimed.append(name)
        _note_owner(step, name, step.settings.partition)


def give_up(step: Step, submission: Submission, status: str) -> None:
    """Account for an unclaimed forecast that this partition will now never claim."""
    settings, name = step.settings, (submission.series, submission.field)
    owner = settings.partition if settings.partitions == 1 else step.state.owners.get(name)
    if owner is None or is_open(step, submission):
        step.notice.given_up.append((name, number := number_of(submission), status))
        _vote(step, settings.partition, name, number, status, submission)
    elif owner == settings.partition:  # whose track has been evicted
        step.report_unscored(submission, status)


def receive(step: Step, notices: Sequence[Notice]) -> None:
    state = step.state
    for notice in notices:
        for name, number, status in notice.given_up:
            if name not in state.owners or number in state.ballots.get(name, ()):
                _vote(step, notice.sender, name, number, status, None)
        for name in notice.claimed:
            _note_owner(step, name, notice.sender)
    count = sum(map(len, state.ballots.values()))
    while count > step.settings.max_waiting:  # as when a partition has had no worker for long
        count -= len(state.ballots.pop(next(iter(state.ballots))))


def _note_owner(step: Step, name: Name, owner: int) -> None:
    state = step.state
    state.owners.setdefault(name, owner)
    if len(state.owners) > step.settings.max_series * step.settings.partitions + _FORMER_OWNERS:
        del state.owners[next(iter(state.owners))]
    ballots = state.ballots.pop(name, {})
    if kept := {number: each for number, each in ballots.items() if owner in each.voters}:
        state.ballots[name] = kept


def _vote(step: Step, voter: int, name: Name, number: int, status: str, own: Submission | None) -> None:
    settings, ballots = step.settings, step.state.ballots.setdefault(name, {})
    ballot = ballots.setdefault(number, Ballot(status))
    if voter not in ballot.voters:
        ballot.voters.append(voter)
    if own and digest(repr(name)) % settings.partitions == settings.partition:
        ballot.submission = own
    if len(ballot.voters) >= settings.partitions:
        if ballot.submission:
            step.report_unscored(ballot.submission, ballot.status)
        del ballots[number]
        if not ballots:
            del step.state.ballots[name]
