"""Forecasts in words. A vocabulary gives each statement A a trapezoidal truth function T(A|x).

A statement earns log2 T(A|x)/T(A) bits, where its logical probability T(A) is its mean truth under the prior.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, Rows, floats, quietly
from streamcode.scoring.climatology import climatology
from streamcode.scoring.distributions.base import Distribution, PriorLike
from streamcode.scoring.distributions.categories import number_words
from streamcode.scoring.timeline import Known

_SHIPPED = Path(__file__).with_name("vocabularies")
_HEIGHTS = (np.arange(16) + 0.5) / 16
_LEVELS = (np.arange(128) + 0.5) / 128
_FAR = 1e300  # stands for an open end, where infinity would give NaN


class _File(msgspec.Struct, forbid_unknown_fields=True):
    statements: dict[str, tuple[float, float, float, float]]
    doubt: float = 0.02
    percent_change: bool = False


class Vocabulary:
    """Statements, each with corners (a, b, c, d): its truth rises from a to b, and falls from c to d.

    No truth falls below `doubt`, since a statement that can be wholly false is never worth making.
    With `percent_change`, they speak of the move from the last value known, in percent.
    """

    def __init__(
        self, statements: Mapping[str, Sequence[float]], doubt: float = 0.02, percent_change: bool = False
    ) -> None:
        if not statements or not 0 <= doubt < 1:
            raise DataError("a vocabulary needs a statement, and a doubt of at least 0 and below 1")
        for word, corners in statements.items():
            if len(corners) != 4 or not corners[0] <= corners[1] <= corners[2] <= corners[3]:
                raise DataError(f"the statement {word!r} needs four corners in rising order")
        self.words, self.doubt, self.percent_change = list(statements), doubt, percent_change
        self.corners = np.clip(floats(list(statements.values()), "corners"), -_FAR, _FAR)

    @classmethod
    def load(cls, source: str | Path) -> Self:
        """Read `source`: a TOML file, or one that comes with streamcode: "rainfall" or "price-moves"."""
        shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}
        path = shipped.get(str(source), Path(source))
        if not path.is_file():
            raise OptionError(
                f"the vocabulary {str(source)!r} is neither a file nor one of {', '.join(shipped)}"
            )
        try:
            read = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=_File)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise DataError(f"{path} is not a vocabulary: {error}") from None
        return cls(read.statements, read.doubt, read.percent_change)

    def truth(self, x: ArrayLike) -> Floats:
        """T(A|x) of the outcomes `x`, in the shape (statements, outcomes)."""
        return self._truth(np.arange(len(self.words)), floats(x, "outcomes").reshape(1, -1))

    def logical_probability(self, prior: ArrayLike | Distribution) -> Floats:
        """T(A), in the shape (entries, statements), under `prior`: a forecast, or past outcomes."""
        if not isinstance(prior, Distribution):
            prior = climatology(Known.always(floats(prior, "the prior").ravel(), 1))
        words = range(len(self.words))
        return np.stack([self._logical(np.full(len(prior), word), prior) for word in words], axis=1)

    def expected_information(
        self,
        forecast: Distribution,
        prior: ArrayLike | Distribution | None = None,
        last: ArrayLike | None = None,
    ) -> Floats:
        """The bits that `forecast` expects each statement to earn, in the shape (entries, statements).

        The prior is by default the forecast's own history. For percent changes, `last` is the value
        that each entry moves from, and the prior is one of moves; without it the forecast is of moves.
        """
        if prior is None:
            if forecast.history is None:
                raise OptionError("choosing a statement needs a prior: past outcomes, or a Forecast")
            prior = forecast.history
            if self.percent_change:
                prior, last = percent_change(prior[1:], prior[:-1]), prior[-1:]
        likely = forecast.quantile(_LEVELS)
        if last is not None:
            likely = percent_change(likely, floats(last, "last values").reshape(-1, 1))
        logical = self.logical_probability(prior)
        if len(logical) not in (1, len(forecast)):
            raise DataError(f"the prior has {len(logical):,} entries and the forecast {len(forecast):,}")
        with quietly():
            said = [
                np.log2(self._truth(np.array([word]), likely)).mean(axis=1) for word in range(len(self.words))
            ]
            return np.where(logical == 0, -np.inf, np.stack(said, axis=1) - np.log2(logical))

    def best(
        self,
        forecast: Distribution,
        prior: ArrayLike | Distribution | None = None,
        last: ArrayLike | None = None,
    ) -> list[str | None]:
        """For each entry the statement with the most `expected_information`, whose parameters these are.

        A missing entry gives None.
        """
        bits = self.expected_information(forecast, prior, last)
        missing = np.isnan(bits.max(axis=1))
        return [
            None if gap else self.words[best] for gap, best in zip(missing, bits.argmax(axis=1), strict=True)
        ]

    def _truth(self, words: Rows, x: Floats) -> Floats:
        a, b, c, d = self.corners[words].T[..., None]
        with quietly():
            slope = np.where(x < b, (x - a) / (b - a), np.where(x > c, (d - x) / (d - c), 1 + 0 * x))
        return np.asarray(self.doubt + (1 - self.doubt) * np.clip(slope, 0, 1))

    def _logical(self, words: Rows, prior: Distribution) -> Floats:
        """Average the prior's probability of the interval where the truth reaches each height."""
        a, b, c, d = self.corners[words].T[..., None]
        with quietly():
            low = np.nextafter(a + (b - a) * _HEIGHTS, -np.inf)
            inside = prior._cdf(d - (d - c) * _HEIGHTS) - prior._cdf(low)
        return np.asarray(self.doubt + (1 - self.doubt) * inside.mean(axis=1))


def percent_change(values: Floats, last: Floats) -> Floats:
    """The move from `last` to `values`, in percent; NaN from 0."""
    with quietly():
        return np.where(last == 0, np.nan, 100 * (values - last) / np.abs(last))


class Statements(Distribution):
    """A statement says something only beside a prior, so it has information but no distribution."""

    _per_entry = ("numbers",)

    def __init__(self, statements: Sequence[str | None], vocabulary: Vocabulary | str) -> None:
        self.vocabulary = vocabulary if isinstance(vocabulary, Vocabulary) else Vocabulary.load(vocabulary)
        said = [statements] if isinstance(statements, str) else list(statements)
        self.numbers = number_words(said, self.vocabulary.words, "statement of the vocabulary")

    @property
    def mean(self) -> Floats:
        return np.full(len(self), np.nan)

    def _no_distribution(self, *_: object) -> NoReturn:
        raise DataError("statements have information, but no quantiles or probabilities of their own")

    _quantile = _cdf = _log_density = _no_distribution  # type: ignore[assignment]

    def _outcomes(self, x: ArrayLike) -> Floats:
        values = super()._outcomes(x)
        present = values[~np.isnan(values)]
        if self.vocabulary.percent_change and len(present) >= 30 and present.min() > 0:
            raise DataError(
                "this vocabulary speaks of moves in percent, but no outcome is a fall; are they prices?"
            )
        return values

    def _words(self) -> Rows:
        return np.nan_to_num(self.numbers).astype(np.intp)

    def _truth(self, x: Floats) -> Floats:
        return self.vocabulary._truth(self._words(), x) + 0 * self.numbers[:, None]

    def _log_chances(self, x: Floats, prior: PriorLike) -> tuple[Floats, Floats]:
        logical = self.vocabulary._logical(self._words(), prior.distribution)[:, None]
        expected = prior.log_chance(x)
        return expected + np.log(self._truth(x) / logical), expected
