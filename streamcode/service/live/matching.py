"""The rule that gives a forecast its outcome.

A forecast is settled by the first sample at or after its valid time. Its outcome is then the sample nearest
to that time, the first if several share it, or with a window the sum of the samples in the window.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from streamcode.service.live.history import History, Past, Times
from streamcode.service.live.messages import Claim


class Partial(msgspec.Struct, frozen=True):
    """A window so far: its sum, the time of its last sample, and its longest silence."""

    total: float
    last: int
    silence: int


class Waiting(msgspec.Struct):
    """A forecast that waits for longer than the history reaches keeps what it will need of it."""

    claim: Claim
    past: Past | None = None
    partial: Partial | None = None


class Outcome(NamedTuple):
    value: float
    time: int
    recorded: int


def outcome_of(waiting: Waiting, history: History, clock: Times) -> Outcome | str:
    """The outcome of a forecast whose valid time has come, or else "late" or "unmatched"."""
    claim = waiting.claim
    at = int(clock.searchsorted(claim.valid))
    if at == 0 and history.dropped and claim.valid < clock[0]:  # the outcome is no longer held
        return "late" if claim.recorded > history.recorded[0] else "unmatched"
    gap, after = history.gap(at + 1), int(clock[at])
    tolerance = (
        max(gap // 2 - 1, (claim.valid - claim.issued) // 100) if claim.tolerance is None else claim.tolerance
    )
    if claim.window:
        count = at + (after == claim.valid)
        whole = accumulate(waiting, history, clock, count)
        empty = whole.last == claim.valid - claim.window
        if empty or max(whole.silence, after - whole.last) > gap + tolerance:
            return "unmatched"
        outcome = Outcome(whole.total, claim.valid, int(history.recorded[max(count - 1, 0)]))
    else:
        if (
            at
            and claim.issued < (before := int(clock[at - 1]))
            and claim.valid - before <= after - claim.valid
        ):
            at = int(clock.searchsorted(before))
        outcome = Outcome(float(history.values[at]), int(clock[at]), int(history.recorded[at]))
        if abs(outcome.time - claim.valid) > tolerance:
            return "unmatched"
    return "late" if claim.recorded > outcome.recorded else outcome


def accumulate(waiting: Waiting, history: History, clock: Times, count: int) -> Partial:
    """Add to a window those of the first `count` samples that come after its start."""
    start = waiting.claim.valid - waiting.claim.window
    so_far = waiting.partial or Partial(0.0, start, 0)
    first = int(clock.searchsorted(start, "right"))
    if first >= count:
        return so_far
    silence = max(
        so_far.silence, int(clock[first]) - so_far.last, int(np.diff(clock[first:count]).max(initial=0))
    )
    # Summing in order makes the total the same wherever the history was cut.
    total = np.append(so_far.total, history.values[first:count]).cumsum()[-1]
    return Partial(float(total), int(clock[count - 1]), silence)
