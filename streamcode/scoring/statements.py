"""Forecasts given as words from a vocabulary."""

import copy
from collections.abc import Sequence
from typing import NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError
from streamcode.inputs.arrays import Floats, Rows
from streamcode.scoring.climatology import Prior
from streamcode.scoring.distributions.base import Forecast
from streamcode.scoring.distributions.categories import number_words
from streamcode.scoring.vocabulary import Vocabulary


class Statements(Forecast):
    """A statement says something only beside a prior, so it has information but no distribution."""

    def __init__(self, statements: Sequence[str | None], vocabulary: Vocabulary | str) -> None:
        self.vocabulary = vocabulary if isinstance(vocabulary, Vocabulary) else Vocabulary.load(vocabulary)
        said = [statements] if isinstance(statements, str) else list(statements)
        self.numbers = number_words(said, self.vocabulary.words, "statement of the vocabulary")

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def mean(self) -> Floats:
        return np.full(len(self), np.nan)

    def _take(self, rows: Rows) -> Self:
        taken = copy.copy(self)
        taken.numbers = self.numbers[rows]
        return taken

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

    def _against(self, x: Floats, prior: Prior) -> tuple[Floats, Floats]:
        logical = self.vocabulary._logical(self._words(), prior.distribution)[:, None]
        expected = prior.log_chance(x)
        return expected + np.log(self._truth(x) / logical), expected
