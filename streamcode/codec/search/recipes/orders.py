"""Writes the order within groups of rows, as the picks that recipes/shuffles.py takes."""

import numpy as np

from streamcode.codec.grids.floats import INTEGER
from streamcode.codec.recipes.lines import Line
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.shuffles import choices_left
from streamcode.codec.recipes.state import VALUES
from streamcode.codec.search.recipes.columns import Search, write_drafts
from streamcode.codec.search.recipes.transforms import by_mixing
from streamcode.kernels.jit import kernel


@kernel
def _picks(order: Integers) -> Integers:
    holders, places, picks = order.copy(), np.empty_like(order), np.empty_like(order)
    for at in range(len(order)):
        places[order[at]] = at
    for row in range(len(order)):
        picks[row] = places[row] - row
        holders[places[row]], places[holders[row]] = holders[row], places[row]
    return picks


def write_picks(groups: Integers, order: Integers, search: Search) -> bytes:
    """The side table that puts rows back from this `order`, which keeps each in its run of equal `groups`."""
    picks = _picks(order)[np.argsort(choices_left(groups), kind="stable")]
    mixed = by_mixing(VALUES, 0, Line(picks), search.side, clustered=True)
    return min(write_drafts([mixed], len(picks), search.within()), search.side(picks, INTEGER), key=len)
