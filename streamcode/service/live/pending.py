"""Where others' forecasts wait for their outcomes, within limits of time and memory.

Every partition is offered every forecast. The one that has its series claims it. The others hold it for a
while as a stranger, in case the series turns up.
"""

from bisect import insort
from collections.abc import Callable, Sequence

from streamcode.inputs.times import MILLISECOND
from streamcode.service.live.forms import Statement
from streamcode.service.live.matching import Waiting
from streamcode.service.live.messages import Claim, Offered, outgoing, read_claims
from streamcode.service.live.state import Name, Step, Track

PATIENCE = 86_400_000  # ms past its valid time that a forecast waits for a silent series
STRANGER_PATIENCE = 3_600_000
_SWEEP_EVERY = 60_000
_BYTES_EACH = 1500  # the budget for each of --forecast-waiting, of which a usual forecast takes half
_OVERHEAD = 500


def weight(waiting: Waiting) -> int:
    past = waiting.past
    return _OVERHEAD + waiting.claim.size + (past.values.nbytes + past.model.nbytes if past else 0)


def admit(step: Step, records: Sequence[Offered]) -> list[Name]:
    """Take in the records of the forecast topic, and name the tracks that got a forecast."""
    state, settings, touched = step.state, step.settings, {}
    fresh = []
    for record in records:
        if record.offset >= state.positions.get(record.partition, 0):
            state.positions[record.partition] = record.offset + 1
            fresh.append(record)
    for record, claim in zip(fresh, read_claims(fresh, step.vocabulary), strict=True):
        ours_to_count = record.partition % settings.partitions == settings.partition
        step.count("received", ours_to_count)
        if isinstance(claim, str):
            if ours_to_count:
                step.count("invalid")
                where = {"partition": record.partition, "offset": record.offset}
                step.scores.append(outgoing("", {"status": "invalid", "reason": claim[:300]} | where))
        elif (name := (claim.series, claim.field)) in state.tracks:
            claim_for(step, state.tracks[name], claim)
            touched[name] = True
        else:
            state.strangers.setdefault(name, []).append(claim)
            state.stranger_bytes += _OVERHEAD + claim.size
    return list(touched)


def welcome(step: Step, name: Name, track: Track) -> None:
    """Give a new track the forecasts that came before its first sample."""
    for claim in step.state.strangers.pop(name, ()):
        step.state.stranger_bytes -= _OVERHEAD + claim.size
        claim_for(step, track, claim)


def claim_for(step: Step, track: Track, claim: Claim) -> None:
    step.count("claimed")
    if claim.issued >= claim.valid:
        step.give_up(claim, "late")
        return
    insort(track.waiting, waiting := Waiting(claim), key=lambda each: each.claim.valid)
    step.state.waiting += 1
    step.state.waiting_bytes += weight(waiting)


def leave(step: Step, leaving: Sequence[Waiting], status: str | None = None) -> None:
    """Account for forecasts that were taken off their track's list."""
    step.state.waiting -= len(leaving)
    step.state.waiting_bytes -= sum(map(weight, leaving))
    if status:
        for waiting in leaving:
            step.give_up(waiting.claim, status)


def tidy(step: Step, now: int | None) -> None:
    """Give up what has waited too long by the input's clock, then what does not fit: the furthest off."""
    state, most = step.state, step.settings.max_waiting
    if now is not None and abs(now - state.swept) >= _SWEEP_EVERY:
        state.swept = now
        _expel(step, lambda each: _due(each.claim) + PATIENCE < now, "unmatched")
        _expel_strangers(step, lambda claim: _due(claim) + STRANGER_PATIENCE < now, "unmatched")
    # Going a tenth below the limit spreads the cost of sorting over many forecasts.
    if state.waiting > most or state.waiting_bytes > most * _BYTES_EACH:
        everyone = [each for track in state.tracks.values() for each in track.waiting]
        everyone.sort(key=lambda each: each.claim.valid)
        kept = _fitting([(each, weight(each)) for each in everyone[: most - most // 10]], most * _BYTES_EACH)
        _expel(step, lambda each: id(each) not in kept, "dropped")
    if state.stranger_bytes > most * _BYTES_EACH:
        claims = [claim for claims in state.strangers.values() for claim in claims]
        claims.sort(key=lambda claim: -claim.recorded)
        kept = _fitting([(claim, _OVERHEAD + claim.size) for claim in claims], most * _BYTES_EACH)
        _expel_strangers(step, lambda claim: id(claim) not in kept, "dropped")


def drop_statements(step: Step) -> None:
    """They were made in the words of a vocabulary that is no longer ours."""
    _expel(step, lambda each: isinstance(each.claim.form, Statement), "dropped")
    _expel_strangers(step, lambda claim: isinstance(claim.form, Statement), "dropped")


def _due(claim: Claim) -> int:
    return max(claim.valid // MILLISECOND, claim.recorded)


def _fitting(weighed: Sequence[tuple[object, int]], budget: int) -> set[int]:
    room = budget - budget // 10
    return {id(each) for each, size in weighed if (room := room - size) >= 0}


def _expel(step: Step, goes: Callable[[Waiting], bool], status: str) -> None:
    for track in step.state.tracks.values():
        if leaving := [each for each in track.waiting if goes(each)]:
            track.waiting = [each for each in track.waiting if not goes(each)]
            leave(step, leaving, status)


def _expel_strangers(step: Step, goes: Callable[[Claim], bool], status: str) -> None:
    state, staying = step.state, {}
    for name, claims in state.strangers.items():
        for claim in filter(goes, claims):
            state.stranger_bytes -= _OVERHEAD + claim.size
            if step.settings.partitions == 1:  # otherwise another partition may well have claimed it
                step.give_up(claim, status)
        if rest := [claim for claim in claims if not goes(claim)]:
            staying[name] = rest
    state.strangers = staying
