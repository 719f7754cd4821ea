"""One partition's live forecasts and scores, step by step."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamcode.forecast import fleet
from streamcode.forecast.anomalies import detector
from streamcode.inputs.arrays import quietly
from streamcode.inputs.times import SECOND
from streamcode.scoring.statements import Vocabulary
from streamcode.service.live import ballots, outcomes, own_forecasts, pending, prequential
from streamcode.service.live.history import History
from streamcode.service.live.journal import Backlog, Entry, Input, Journal, Written
from streamcode.service.live.messages import LARGEST_MESSAGE, Offered, Outgoing
from streamcode.service.live.model.learner import Learner
from streamcode.service.live.options import LiveOptions
from streamcode.service.live.samples import Samples
from streamcode.service.live.scoring import score_matches
from streamcode.service.live.state import Notice, Settings, State, Step, StoredVocabulary

_TRACKS_AT_ONCE = 2048
_SAMPLES_AT_ONCE = 32_768  # so that a step's arrays stay in the cache


class Live:
    """A step depends only on the state and its input, so a replay brings back the very same state.

    It serves one `partition` of so many `partitions`. `saved` has the latest value of each key that `save`
    has given, in records of at most `piece_bytes`. To take up from those, `replay` the steps of the
    `backlog`, and then `resume`.
    """

    def __init__(
        self,
        options: LiveOptions,
        partition: int = 0,
        partitions: int = 1,
        saved: Mapping[bytes, bytes | None] | None = None,
        piece_bytes: int = 500_000,
    ) -> None:
        self._horizons = sorted(set(options.horizons)) if options.forecast_output else []
        self.journal = Journal(partition, piece_bytes)
        self._settings = settings = Settings(
            options.forecast_input,
            options.criterion,
            options.max_series,
            options.max_waiting,
            _words(options.vocabulary),
            partition,
            partitions,
        )
        self.state, steps, entries = self.journal.read(saved or {}) or (State(settings), [], [])
        self.backlog, self._last = Backlog(entries), (Input(Samples.none(), []), 0.0)
        state = self.state
        if any(len(track.history.ends) < len(track.history.times) for track in state.tracks.values()):
            _migrate(state)
        if state.model_version != fleet.STATE_VERSION:
            _relearn(state)
        if state.detector_version != detector.STATE_VERSION:
            state.detectors = detector.new_states(len(state.models))
            state.detector_version = detector.STATE_VERSION
        for each in steps:
            self._advance(Step(state), each, [])

    @property
    def positions(self) -> dict[int, int]:
        """The next offset to read in each partition of the forecast topic."""
        return self.state.positions

    def replay(self, entry: Entry, samples: Samples | None, forecasts: Iterable[Any], size: int = 0) -> None:
        """Take a step again, in silence and under the settings of its time.

        Args:
            entry: Its entry from the `backlog`.
            samples: Those of its frames.
            forecasts: The records in the entry's ranges.
            size: The bytes of its frames.
        """
        began, offered = time.thread_time(), entry.forecasts + _offered(forecasts)
        self._advance(
            Step(self.state), Input(samples or Samples.none(), offered, entry.notices, entry.idle), []
        )
        for partition, _, last, _ in entry.ranges:  # even if they are gone, they have had their messages
            self.positions[partition] = last + 1
        self.journal.count(size, time.thread_time() - began)

    def resume(self, end: int, frames_topic: bytes = b"", forecast_topic: bytes = b"") -> None:
        """Go on after a replay, from the offset `end` of the frames. The topics are given by their ids."""
        state, anchor = self.state, self.state.anchor
        if (anchor.frames_topic, anchor.forecast_topic) != (frames_topic, forecast_topic) or end < anchor.end:
            self.journal.snapshot_next()
        replaced = anchor.forecast_topic not in (b"", forecast_topic)
        if replaced or self._settings.forecast_input != state.settings.forecast_input:
            state.positions = {}
        anchor.frames_topic, anchor.forecast_topic = frames_topic, forecast_topic
        anchor.keyframe = anchor.end = end  # a worker's first frame is a keyframe
        self.journal.begin(state)

    def rewind(self, partition: int) -> None:
        """Take a partition of the forecast topic from its start again, since it is a new one."""
        self.positions.pop(partition, None)
        self.journal.snapshot_next()

    def step(
        self,
        samples: Samples | None,
        forecasts: Iterable[Any] = (),
        notices: Sequence[Notice] = (),
        idle: bool = False,
    ) -> Step:
        """Take in a commit's input. No record can make this fail.

        Args:
            samples: Those of its frames.
            forecasts: Records with a value, timestamp, partition and offset, a partition at a time.
            notices: From the other partitions.
            idle: Whether this one has long had no samples.
        """
        began, state = time.thread_time(), self.state
        given = Input(
            samples or Samples.none(),
            _offered(forecasts),
            list(notices),
            idle and bool(state.ballots or notices),
        )
        if state.settings == self._settings:
            step = Step(state)
        else:
            step = _adopt(state, self._settings)
            self.journal.snapshot_next()
        self._last = given, self._advance(step, given, self._horizons) - began
        return step

    def save(self, step: Step, written: Written) -> list[Outgoing]:
        """The records that save the last `step`, whose frames have been `written`."""
        (given, seconds), self._last = self._last, (Input(Samples.none(), []), 0.0)
        self.journal.count(written.size, seconds)
        return self.journal.write(step, given, written)

    def _advance(self, step: Step, given: Input, horizons: list[int]) -> float:
        """Return the thread's CPU time at the end, less what a replay would not spend."""
        state, samples, publishing = self.state, given.samples, 0.0
        at_once = min(state.settings.max_series, _TRACKS_AT_ONCE)
        with quietly():
            chosen = prequential.choose(step, samples.counts)
            ballots.receive(step, given.notices)
            offered = dict.fromkeys(pending.admit(step, given.forecasts))
            for channels, part in samples.parts(at_once, _SAMPLES_AT_ONCE):
                tracks = own_forecasts.tracks_of(step, part.names)
                own_forecasts.observe(step, tracks, part, chosen[channels])
                score_matches(step, outcomes.match_due(step, tracks))
                if horizons:
                    began = time.thread_time()
                    own_forecasts.publish(step, part.names, tracks, horizons)
                    publishing += time.thread_time() - began
                for name, track in zip(part.names, tracks, strict=True):
                    outcomes.trim(step, track)
                    offered.pop(name, None)
            idle = [state.tracks[name] for name in offered if name in state.tracks]
            score_matches(step, outcomes.match_due(step, idle))
        # The median, so that one record from the far future does not make every forecast expire.
        pending.expire(step, int(np.median(samples.recorded)) if samples.names else None)
        if given.idle:
            pending.concur(step)
        step.close()
        return time.thread_time() - publishing


def warm_up(options: LiveOptions) -> None:
    """Compile every kernel that a step needs."""
    times = np.arange(72, dtype=np.int64) * 3600 * SECOND
    live = Live(replace(options, forecast_output="warm", horizons=(1, 2)))
    live.step(Samples.of([("", "")], 0 * times, times, times, np.sin(times)))


def _offered(records: Iterable[Any]) -> list[Offered]:
    kept = slice(LARGEST_MESSAGE + 1)  # enough to tell that a message is too long
    return [
        Offered(each.value and each.value[kept], each.timestamp, each.partition, each.offset)
        for each in records
    ]


def _words(source: str | None) -> StoredVocabulary | None:
    if source is None:
        return None
    vocabulary = Vocabulary.load(source)
    statements = dict(zip(vocabulary.words, vocabulary.corners.tolist(), strict=True))
    return StoredVocabulary(statements, vocabulary.doubt, vocabulary.percent_change)


def _adopt(state: State, settings: Settings) -> Step:
    """Start the first step after the options have changed."""
    before, state.settings = state.settings, settings
    step = Step(state)
    own_forecasts.evict(step, len(state.tracks) - settings.max_series)
    slots = [track.slot for track in state.tracks.values()]
    state.models, state.bins, state.detectors = state.models[slots], state.bins[slots], state.detectors[slots]
    for slot, track in enumerate(state.tracks.values()):
        track.slot = slot
    if before.criterion != settings.criterion:
        _relearn(state)
    if before.partitions != settings.partitions:  # series may have moved
        state.owners = {}
    if before.words != settings.words:
        pending.drop_statements(step)
    return step


def _relearn(state: State) -> None:
    """Models of another criterion or release cannot go on, so new ones learn from the rows."""
    state.model_version = fleet.STATE_VERSION
    state.models = fleet.new_states(len(state.models), state.settings.criterion)
    models = own_forecasts.models_of(state, list(state.tracks.values()))
    for index, learner in enumerate(models.learners):
        learner.fits.clear()
        models.relearn(index)


def _migrate(state: State) -> None:
    """State of format 1 has no learners, and other models. Its recent samples make new ones."""
    state.model_version, state.waiting_bytes = 0, 0
    for track in state.tracks.values():
        track.learner, track.history.ends = Learner.of(track.history.times, track.history.values)
        for waiting in track.waiting:
            state.waiting_bytes += pending.size_of(waiting)
            if past := waiting.past:
                times = past.time - past.gap * np.arange(len(past.values))[::-1]
                before = History(times, times, past.values)
                waiting.ours = outcomes.answer_alone(before, len(times), waiting, state.settings.criterion)
