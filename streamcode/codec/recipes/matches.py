"""Matches, as in LZ77: stretches of a column that take the same steps as an earlier one.

Copying steps, and not samples, serves a replayed recording and also dates such as 20240131, whose pattern
comes round at another height.
"""

import numpy as np

from streamcode.codec.recipes.lines import Mask
from streamcode.codec.recipes.rows import Integers
from streamcode.kernels.jit import bare_kernel


def unmatched(starts: Integers, lengths: Integers, count: int) -> Mask:
    """Which of `count` samples lie in no match."""
    edges = np.column_stack([starts, starts + lengths]).ravel()
    return np.repeat(np.arange(len(edges) + 1) % 2 == 0, np.diff(edges, prepend=0, append=count))


@bare_kernel
def copy_steps(samples: Integers, starts: Integers, lengths: Integers, distances: Integers) -> None:
    """Fill in the samples of each match. Its distance must be less than its start."""
    for match in range(len(starts)):
        back = distances[match]
        for at in range(starts[match], starts[match] + lengths[match]):
            samples[at] = samples[at - 1] + samples[at - back] - samples[at - back - 1]
