"""One partition's live forecasts and scores, step by step."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np

from streamcode.forecast import fleet
from streamcode.forecast.anomalies import detector
from streamcode.inputs.arrays import quietly
from streamcode.scoring.statements import Vocabulary
from streamcode.service.live import outcomes, own_forecasts, pending
from streamcode.service.live.journal import Input, Journal
from streamcode.service.live.messages import LARGEST_MESSAGE, Offered
from streamcode.service.live.options import LiveOptions
from streamcode.service.live.samples import Samples
from streamcode.service.live.scoring import score_matches
from streamcode.service.live.state import Settings, State, Step, StoredVocabulary

_TRACKS_AT_ONCE = 2048


class Live:
    """A step depends only on the state and its input, so `saved` records bring back the very same state.

    It serves one `partition` of so many `partitions`. `saved` has the latest value of each key that steps
    have given to be saved, in records of at most `piece_bytes`; None keeps nothing.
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
        self._journal = None if saved is None else Journal(partition, piece_bytes)
        settings = Settings(
            options.forecast_input,
            options.criterion,
            options.max_series,
            options.max_waiting,
            _words(options.vocabulary),
            partition,
            partitions,
        )
        self._state = State(settings, fleet.STATE_VERSION)
        steps: list[Input] = []
        if self._journal and saved and (found := self._journal.read(saved)):
            self._state, steps = found
        if self._state.model_version != fleet.STATE_VERSION:
            _restart_models(self._state)
        if self._state.detector_version != detector.STATE_VERSION:
            self._state.detectors = detector.new_states(len(self._state.models))
            self._state.detector_version = detector.STATE_VERSION
        for each in steps:  # under the settings of their time
            self._advance(Step(self._state), each, [])
        self._settings = settings
        if settings.forecast_input != self._state.settings.forecast_input:
            self._state.positions = {}

    @property
    def positions(self) -> dict[int, int]:
        """The next offset to read in each partition of the forecast topic."""
        return self._state.positions

    def rewind(self, partition: int) -> None:
        """Take a partition of the forecast topic from its start again, since it is a new one."""
        self._state.positions.pop(partition, None)
        if self._journal:
            self._journal.snapshot_next()

    def step(self, samples: Samples | None, forecasts: Iterable[Any] = ()) -> Step:
        """Take in `samples`, and `forecasts`: records with a value, timestamp, partition and offset.

        No record can make this fail.
        """
        kept = slice(LARGEST_MESSAGE + 1)  # enough to tell that a message is too long
        offered = [
            Offered(each.value and each.value[kept], each.timestamp, each.partition, each.offset)
            for each in forecasts
        ]
        given = Input(samples or Samples.none(), offered)
        state, settings = self._state, self._settings
        step = Step(state) if state.settings == settings else _adopt(state, settings)
        self._advance(step, given, self._horizons)
        if self._journal:
            step.saved = self._journal.write(self._state, given)
        return step

    def _advance(self, step: Step, given: Input, horizons: list[int]) -> None:
        state, samples = self._state, given.samples
        at_once = min(state.settings.max_series, _TRACKS_AT_ONCE)
        with quietly():
            offered = dict.fromkeys(pending.admit(step, given.forecasts))
            for start in range(0, len(samples.names), at_once):
                part = samples.part(start, start + at_once)
                tracks = own_forecasts.tracks_of(step, part.names)
                own_forecasts.observe(step, tracks, part)
                score_matches(step, outcomes.match_due(step, tracks))
                if horizons:
                    own_forecasts.publish(step, part.names, tracks, horizons)
                for name, track in zip(part.names, tracks, strict=True):
                    outcomes.trim(step, track)
                    offered.pop(name, None)
            idle = [state.tracks[name] for name in offered if name in state.tracks]
            score_matches(step, outcomes.match_due(step, idle))
        # The median, so that one record from the far future does not make every forecast expire.
        pending.expire(step, int(np.median(samples.recorded)) if samples.names else None)
        step.close()


def warm_up(options: LiveOptions) -> None:
    """Compile every kernel that a step needs."""
    times = np.arange(8, dtype=np.int64)
    Live(options).step(Samples.of([("", "")], 0 * times, times, times, np.sin(times)))
    models = fleet.new_states(1, options.criterion)
    fleet.observe(models, np.zeros(1, np.intp), np.zeros(1))
    fleet.predict(models, np.zeros(1, np.intp), np.ones(1, np.intp))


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
        _restart_models(state)
    if before.words != settings.words:
        pending.drop_statements(step)
    return step


def _restart_models(state: State) -> None:
    """Totals, samples and waiting forecasts stay; our models of another criterion or release cannot."""
    state.model_version = fleet.STATE_VERSION
    state.models = fleet.new_states(len(state.models), state.settings.criterion)
    fresh = fleet.new_states(1, state.settings.criterion)[0]
    for track in state.tracks.values():
        for history in (track.history, *track.totals.values()):
            history.oldest = history.latest = None
        for waiting in track.waiting:
            if waiting.past:
                state.waiting_bytes += fresh.nbytes - waiting.past.model.nbytes
                waiting.past = msgspec.structs.replace(waiting.past, model=fresh)
