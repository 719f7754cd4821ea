"""All that one partition's live forecasts remember.

The fields' names are part of the stored format, so a field that is renamed keeps its stored `name`.
"""

from collections import Counter
from typing import NamedTuple

import msgspec
import numpy as np

from streamcode.forecast.anomalies import detector
from streamcode.inputs.arrays import Floats
from streamcode.scoring.baselines import NAIVE
from streamcode.scoring.comparisons import Recent
from streamcode.scoring.diebold_mariano import LossDifferential
from streamcode.scoring.scoreboard import Scoreboard
from streamcode.scoring.scores import Scores
from streamcode.scoring.statements import Vocabulary
from streamcode.scoring.totals import PIT_BINS, Totals
from streamcode.service.live.history import History, Past
from streamcode.service.live.messages import OURS, Outgoing, Submission
from streamcode.service.live.model.learner import Learner
from streamcode.service.live.tally import Tally

Name = tuple[str, str]  # a series and one of its fields

MOST_ENTRIES = 256  # pairs of forecaster and horizon with totals of their own
MOST_FORECASTERS = 32  # at one horizon, where every two of them are compared
ONE_SAMPLE = "1 sample"  # the horizon of the forecast made before every sample
MOST_ALLOWANCE = 65_536  # samples that may be scored at that horizon in one step
_RECENT_ROWS = 512
_DIRECT_CHANNELS, _FEWEST_DIRECT = 128, 32  # over all partitions, and in each


class StoredVocabulary(NamedTuple):
    statements: dict[str, list[float]]
    doubt: float
    percent_change: bool


class Settings(msgspec.Struct, frozen=True):
    """The options that a step's effect on the state depends on."""

    forecast_input: str | None = msgspec.field(name="rivals")
    criterion: str
    max_series: int
    max_waiting: int
    words: StoredVocabulary | None
    partition: int
    partitions: int

    @property
    def direct_slots(self) -> int:
        """The channels in so many first slots may have a direct model."""
        return max(_DIRECT_CHANNELS // self.partitions, _FEWEST_DIRECT)


class PartialSum(msgspec.Struct, frozen=True):
    """A window so far: its sum, the time of its last sample, and its longest silence."""

    total: float
    last: int
    silence: int


class Waiting(msgspec.Struct):
    """A forecast that waits for longer than the history reaches keeps what it will need of it."""

    submission: Submission = msgspec.field(name="claim")
    past: Past | None = None
    partial: PartialSum | None = None
    ours: Floats | None = None  # our forecast as of its issue, once a later sample has come


class Track(msgspec.Struct):
    """What is remembered of one channel: a field of a series."""

    slot: int  # its row of the models, the detectors and the drift bins
    history: History = msgspec.field(default_factory=History)
    learner: Learner = msgspec.field(default_factory=Learner)
    waiting: list[Waiting] = []  # in order of valid time
    totals: dict[int, History] = {}  # by the window's length: the sums that were outcomes
    # Digests of the latest forecasts scored, to know a repeat.
    scored: dict[int, None] = msgspec.field(default_factory=dict, name="settled")
    errors: dict[int, list[tuple[int, float]]] = {}  # of point forecasts, by forecaster and horizon


class Ballot(msgspec.Struct):
    """The partitions that have given up an unclaimed forecast. The one that will report it keeps it here."""

    status: str
    voters: list[int] = []
    submission: Submission | None = None


class Notice(msgspec.Struct, array_like=True):
    """What one step of a partition tells all the others."""

    sender: int
    given_up: list[tuple[Name, int, str]] = []  # each forecast's channel, number and status
    claimed: list[Name] = []

    def __bool__(self) -> bool:
        return bool(self.given_up or self.claimed)


class Anchor(msgspec.Struct):
    """Where the state stands in the topics from which later steps are replayed."""

    frames_topic: bytes = b""  # its id
    forecast_topic: bytes = b""
    keyframe: int = 0  # the offset from which to decode
    end: int = 0  # and the one that follows the frames that the state has had
    time: float = 0.0  # of the last snapshot, in seconds


class State(msgspec.Struct):
    settings: Settings
    anchor: Anchor = msgspec.field(default_factory=Anchor)
    model_version: int = 0
    models: Floats = msgspec.field(default_factory=lambda: np.empty((0, 0)))  # those without seasons
    bins: Floats = msgspec.field(default_factory=lambda: np.empty((0, PIT_BINS)))
    detectors: Floats = msgspec.field(default_factory=lambda: detector.new_states(0))
    detector_version: int = 0
    tracks: dict[Name, Track] = {}  # the one longest without a sample comes first
    # Forecasts of series that this partition has not seen.
    unclaimed: dict[Name, list[Submission]] = msgspec.field(default_factory=dict, name="strangers")
    owners: dict[Name, int] = {}  # the partition that claims each channel's forecasts
    ballots: dict[Name, dict[int, Ballot]] = {}
    allowance: int = MOST_ALLOWANCE
    turn: int = 0  # the channel with which scoring at ONE_SAMPLE goes on
    waiting: int = 0
    waiting_bytes: int = 0
    unclaimed_bytes: int = msgspec.field(default=0, name="stranger_bytes")
    swept: int = 0  # when forecasts last expired, by the records' clock
    positions: dict[int, int] = {}  # the next offset of each partition of the forecast topic
    counts: dict[str, int] = {}
    entries: dict[tuple[str, str], Totals] = {}
    recent: dict[tuple[str, str], Recent] = {}
    differentials: dict[tuple[str, str, str], LossDifferential] = msgspec.field(
        default_factory=dict, name="duels"
    )
    crps_differentials: dict[tuple[str, str, str], LossDifferential] = {}


class Step:
    """One step under way: the state that it changes, and the messages and counts that it gives."""

    def __init__(self, state: State) -> None:
        self.state, self.settings = state, state.settings
        self.vocabulary = Vocabulary(*state.settings.words) if state.settings.words else None
        self.forecasts: list[Outgoing] = []
        self.scores: list[Outgoing] = []
        self.notice = Notice(state.settings.partition)
        self.tally = Tally()
        self._board = Scoreboard(memory=_RECENT_ROWS, strict=False)
        self._board.entries, self._board.recent = state.entries, state.recent
        self._board.differentials = state.differentials
        self._board.crps_differentials = state.crps_differentials

    def count(self, name: str, number: int = 1) -> None:
        self.tally.counts[name] += number

    def report_unscored(self, submission: Submission, status: str) -> None:
        self.count(status)
        self.scores.append(submission.report(status))

    def enter(self, forecaster: str, horizon: str, scores: Scores) -> None:
        """Add `scores` to the totals of a `forecaster` at a `horizon`, or past the limits to "other"."""
        entries, baseline = self.state.entries, forecaster in (OURS, NAIVE)
        if (horizon, forecaster) not in entries:
            if len(entries) >= MOST_ENTRIES and horizon != ONE_SAMPLE:
                forecaster, horizon = forecaster if baseline else "other", "other"
            elif sum(each == horizon for each, _ in entries) >= MOST_FORECASTERS and not baseline:
                forecaster = "other"
        self.tally.added.append(self._board.add(forecaster, scores, horizon))

    def close(self) -> None:
        state, tally = self.state, self.tally
        tally.lifetime_counts = Counter(state.counts) + tally.counts
        del tally.lifetime_counts["published"]  # steps that are replayed publish nothing
        tally.lifetime_board = Scoreboard() + self._board
        tally.waiting, tally.series = state.waiting, len(state.tracks)
        state.counts = dict(tally.lifetime_counts)
