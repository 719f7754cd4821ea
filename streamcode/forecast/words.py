"""One-hot encoding of an input of text, by the words that are commonest in the rows seen so far.

Which words count is something learnt, so rows after a forecast's origin must have no say in it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.inputs.arrays import Floats

_WORDS = 4


def word_codes(column: NDArray[Any]) -> Floats:
    """Number each row's word in alphabetical order.

    A blank counts as a word, as it stands for an ordinary day in a column of holidays.
    """
    words = ["" if word is None else str(word) for word in column.tolist()]
    codes = {word: code for code, word in enumerate(sorted(set(words)))}
    return np.array([codes[word] for word in words], np.float64)


def commonest(codes: Floats) -> list[float]:
    """The codes that get an indicator, in order. NaN is a gap."""
    distinct, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return sorted(distinct[np.argsort(-counts, kind="stable")[:_WORDS]].tolist())


def indicator(codes: Floats, code: float) -> Floats:
    return np.where(np.isnan(codes), np.nan, codes == code)
