"""The order within groups, as the picks of a Fisher-Yates shuffle.

A long table's rows often come in any order within a tick. Picking each from those that are left costs
log2(n!) bits for n rows, where coding the steps between them costs nearly twice that.
"""

import numpy as np

from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.tags import damaged
from streamcode.kernels.jit import bare_kernel


def choices_left(groups: Integers) -> Integers:
    """For each sample, how many there are from it to the end of its run of equal `groups`."""
    stops = np.append(np.flatnonzero(groups[1:] != groups[:-1]) + 1, len(groups))
    return np.asarray(np.repeat(stops, np.diff(stops, prepend=0)) - np.arange(len(groups)))


@bare_kernel
def _swap(samples: Integers, picks: Integers) -> None:
    for at in range(len(samples)):
        other = at + picks[at]
        samples[at], samples[other] = samples[other], samples[at]


def shuffle(groups: Integers, listed: Integers, samples: Integers) -> Integers:
    """Shuffle each run of samples in equal `groups`. Picks among equally many are `listed` together."""
    left, picks, samples = choices_left(groups), np.empty_like(listed), samples.copy()
    picks[np.argsort(left, kind="stable")] = listed
    if ((picks < 0) | (picks >= left)).any():
        raise damaged()
    _swap(samples, picks)
    return samples
