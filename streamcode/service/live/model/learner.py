"""What our forecaster keeps of one channel: its latest rows, and the calendar and seasons that they showed.

Those are reviewed at fixed counts, so the result does not depend on how samples were split among commits.
Rows are only ever added, so that a forecast can be made as of any recent one.
"""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from streamcode.forecast.history import HISTORY
from streamcode.forecast.seasons import find_seasons
from streamcode.inputs.arrays import Floats, Rows
from streamcode.inputs.times import SECOND
from streamcode.service.live.model.pace import LAST, Pace, Times, count_moves, pace_of

PACE_SAMPLES = 256  # whose times show the calendar
_BLOCK = HISTORY // 8  # the oldest row that is learnt from moves on by this many at a time
_FIRST_REVIEW, _LONGEST_WAIT = 8, 4096
_SLOW = 60 * SECOND  # with steps this long, reviews come sooner: there is time for them, and need of them
_FEWEST_SLOW, _FEWEST_FAST = 32, 512  # rows in which seasons are sought


class Review(msgspec.Struct, frozen=True):
    since: int = 0  # it holds once there are this many rows
    first: int = 0  # the first row on its calendar
    pace: Pace = Pace()
    seasons: tuple[int, ...] = ()  # of the online model
    cycle: int = 1  # the longest period, whose phase a gap must keep

    def start(self, end: int) -> int:
        """The first row that a forecast made after `end` rows learns from, as in a `Forecaster`."""
        return self.first + max((end - self.first) // _BLOCK - 7, 0) * _BLOCK


class Learner(msgspec.Struct, dict=True):
    rows: bytearray = msgspec.field(default_factory=bytearray)  # float64, with NaN for a gap
    dropped: int = 0  # rows before those
    reviews: list[Review] = msgspec.field(default_factory=lambda: [Review()])
    last: int = 0  # the tick of the last row
    progress: int = 0
    behind: int = 0  # samples in a row that came long before that
    due: int = _FIRST_REVIEW  # the progress at which the next review comes
    seasonal: Floats | None = None  # the online model, if it has seasons and so a size of its own

    @cached_property
    def fits(self) -> list[Any]:
        """Models that `outlook` has made of the rows. They are not stored."""
        return []

    @property
    def end(self) -> int:
        return self.dropped + len(self.rows) // 8

    def cursor(self) -> tuple[int, ...]:
        review = self.reviews[-1]
        return review.pace.unit, review.cycle, self.due, self.last, self.progress, self.behind

    def between(self, start: int, end: int) -> Floats:
        """A copy of these rows."""
        return np.frombuffer(self.rows[8 * (start - self.dropped) : 8 * (end - self.dropped)])

    def latest(self) -> Floats:
        """The rows that a forecast made now learns from."""
        return self.between(self.reviews[-1].start(self.end), self.end)

    def review_at(self, end: int) -> Review:
        return next(review for review in reversed(self.reviews) if review.since <= end)

    def forget(self, end: int) -> None:
        """Keep only what forecasts made after `end` or more rows need."""
        while len(self.reviews) > 1 and self.reviews[1].since <= end:
            del self.reviews[0]
        if (count := self.reviews[0].start(end) - self.dropped) > 0:
            del self.rows[: 8 * count]
            self.dropped += count

    def lay_out(self, pace: Pace, times: Times, values: Floats) -> Rows:
        """Begin anew with these samples on a calendar. Return how many rows there are after each."""
        first, cycle, moves = self.end, _cycle(pace, ()), np.empty(len(times), np.intp)
        cursors = np.array([[pace.unit, cycle, 2**62, 0, 0, 0]])
        count_moves(cursors, np.array([0]), np.array([len(times)]), pace.ticks(times), moves)
        rows, ends = np.full(moves.sum(), np.nan), np.cumsum(moves)
        rows[ends[moves > 0] - 1] = values[moves > 0]
        self.rows += rows.data
        self.last, self.progress = int(cursors[0, LAST]), max(self.progress, 1)
        self.reviews.append(Review(self.end, first, pace, (), cycle))
        return first + ends

    def review(self, times: Times, values: Floats) -> bool:
        """Look for the calendar and the seasons, given the last PACE_SAMPLES samples.

        Return whether the online model must learn anew. Rows are laid out again only if that loses none, or
        if one calendar has given way to another.
        """
        review, pace, anew = self.reviews[-1], pace_of(times), False
        if review.pace.resembles(pace):
            pace = review.pace
        elif (review.pace.step and pace.step) or (len(times) < PACE_SAMPLES and not _steady(pace, times)):
            self.lay_out(pace, times, values)
            review, anew = self.reviews[-1], True
        else:
            self.last = int(pace.ticks(times[-1:])[0])
        slow, seasons = pace.step >= _SLOW, review.seasons
        rows = self.end - review.first
        rests = rows > HISTORY and self.progress // _LONGEST_WAIT % 2  # so a row is searched once
        if rows >= (_FEWEST_SLOW if slow else _FEWEST_FAST) and not rests:
            favoured = (*seasons, *(int(period) for period in pace.periods if period % 1 == 0))
            if not set(found := find_seasons(self.latest(), favoured)) <= set(seasons):
                seasons, anew = found, True
        if (pace, seasons) != (review.pace, review.seasons):
            self.reviews.append(Review(self.end, review.first, pace, seasons, _cycle(pace, seasons)))
        known = max(min(self.progress, rows), _FIRST_REVIEW)
        self.due = self.progress + min(known * (1 if slow else 3), _LONGEST_WAIT)
        return anew

    @classmethod
    def of(cls, times: Times, values: Floats) -> tuple["Learner", Rows]:
        """One that has had these samples, and how many rows there were after each."""
        learner = cls()
        ends = learner.lay_out(pace_of(times[-PACE_SAMPLES:]), times, values)
        learner.reviews = [msgspec.structs.replace(learner.reviews[-1], since=0)]
        return learner, ends


def _steady(pace: Pace, times: Times) -> bool:
    """Whether each sample came one step after the last, so that the rows are on the calendar already."""
    return not pace.uneven and bool((times[1:] - times[:-1] == pace.step).all())


def _cycle(pace: Pace, seasons: tuple[int, ...]) -> int:
    return max((round(period) for period in (*pace.periods, *seasons)), default=1)
