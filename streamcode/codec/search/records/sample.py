"""A sample of records as a table of tokens, for the survey's searches."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Integers

Floats = NDArray[np.float64]


class Sample(NamedTuple):
    """Arrays with an entry for each token that has a model, in order."""

    tokens: NDArray[Any]
    record: Integers
    scope: Integers  # the place of its scope's first token
    source: Integers  # numbered from 0
    value: Floats  # NaN unless it is a decimal

    def take(self, chosen: NDArray[Any]) -> "Sample":
        return Sample(*(column.compress(chosen) for column in self))


def bits_of_steps(steps: Floats) -> Floats:
    """Estimate the bits of steps that are given in units of their last place. NaN stays NaN."""
    steps = np.rint(np.abs(steps))
    return np.asarray(np.frexp(steps)[1] + 0 * steps)


def predecessors(groups: Integers) -> tuple[Integers, Integers]:
    """Return the places that follow another in their group, and the places that they follow."""
    order = np.argsort(groups, kind="stable")
    follows = groups[order[1:]] == groups[order[:-1]]
    return order[1:][follows], order[:-1][follows]
