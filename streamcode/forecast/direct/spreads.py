"""The width and the hill at one horizon, learnt from the errors of its trials.

The width is linear, with no negative coefficient, in recent errors, the usual miss at that phase,
the experts' dissent and the level. Each side of the centre has its own. Multiplicative updates, as in
non-negative matrix factorisation, find the coefficients of least code length. The hill is a histogram.
"""

import math

import numpy as np

from streamcode.forecast.direct.layout import (
    BINS,
    KNOTS,
    MOST_PERIODS,
    WIDTH_TERMS,
    Lesson,
    Node,
    Plan,
    Work,
)
from streamcode.inputs.arrays import Floats
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import at_most
from streamcode.kernels.simd import load, maximum, splat, store, total

# After a term for each season:
CONSTANT, ERRORS = MOST_PERIODS, MOST_PERIODS + 1
DISSENT, HEIGHT, UNKNOWN, EFFECT = range(ERRORS + 4, WIDTH_TERMS)
_FIRST_SHARES = np.array([0.1, 0.1, 0.1, 0.8, 0.1, 0.1, 0.1, 0.1, 0.15, 0.05, 0.1, 0.05])
# The trials at which a series' own width, its two sides, its hills and its clump count as much as the prior
_WIDTH_PSEUDOCOUNT, _SIDE_PSEUDOCOUNT, _HILL_PSEUDOCOUNT, _AMOUNTS_PSEUDOCOUNT, _CLUMP_PSEUDOCOUNT = (
    30,
    150,
    100,
    20,
    30,
)
_ROUNDS = 4
_BEND = 3.0  # bins are even in z / (|z| + _BEND)
_EVEN = np.clip(np.linspace(-1, 1, BINS + 1), -0.993, 0.993)
_EDGES = _BEND * _EVEN / (1 - np.abs(_EVEN))


def _masses(below: Floats) -> Floats:
    return np.diff(below / np.ptp(below))


# Student's t with 4 degrees of freedom, whose mean size is 1; and the exponential distribution.
FIRST_HILL = _masses(_EDGES / np.sqrt(4 + _EDGES**2) * (1 + 2 / (4 + _EDGES**2)))
FIRST_AMOUNTS = _masses(-np.exp(-np.maximum(_EDGES, 0)))


@inline
def width_of(coefficients: Floats, terms: Floats) -> float:
    products = load(coefficients, 0, 4) * load(terms, 0, 4)
    for term in range(4, WIDTH_TERMS, 4):
        products += load(coefficients, term, 4) * load(terms, term, 4)
    return float(total(products) + 1e-150)


@noinline
def fit_widths(plan: Plan, work: Work, count: int, node: Node, sided: bool) -> None:
    """Fit the coefficients to the trials' errors, first for both sides and then, if `sided`, for each."""
    means, first, weight, size = work.spare[0], work.spare[1], 0.0, 0.0
    sums = splat(0.0, WIDTH_TERMS)
    for row in range(count):
        trial = work.trials[row]
        weight, size = weight + trial.emphasis, size + trial.emphasis * abs(trial.error) / trial.stretch
        sums += load(work.terms[row], 0, WIDTH_TERMS) * trial.emphasis
    store(means, 0, sums)
    node.size, shares = max(size / weight, 1e-13), 0.0
    for term in range(WIDTH_TERMS):
        first[term] = _FIRST_SHARES[term] * (means[term] > 1e-60) * (plan.weighted or term == CONSTANT)
        shares += first[term]
    for term in range(WIDTH_TERMS):
        node.widths[0, term] = first[term] = (
            first[term]
            / shares
            * node.size
            * weight
            / (means[term] + (1e-60 if term in (CONSTANT, UNKNOWN) else 0.02 * node.size * weight))
        )
    _refine(work, count, node.widths[0], 0, node.trials / (node.trials + _WIDTH_PSEUDOCOUNT))
    for term in range(WIDTH_TERMS):
        node.widths[1, term] = node.widths[0, term]
    if sided and plan.weighted:
        for side in range(2):
            _refine(
                work, count, node.widths[side], 2 * side - 1, node.trials / (node.trials + _SIDE_PSEUDOCOUNT)
            )
    for row in range(count):
        trial = work.trials[row]
        trial.width = width_of(node.widths[int(trial.error > 0)], work.terms[row]) * trial.stretch


@noinline
def _refine(work: Work, count: int, found: Floats, side: int, trust: float) -> None:
    """Move coefficients towards those that suit the errors on a side, or on both, by a share `trust`."""
    if trust < 0.35:
        return
    sizes, emphases, pulls, pushes = work.sided[0], work.sided[1], work.sided[2], work.sided[3]
    first, rows, kept = work.spare[0], work.sided_rows, 0
    for term in range(WIDTH_TERMS):
        first[term] = found[term]
    for row in range(count):
        trial = work.trials[row]
        sizes[kept], emphases[kept], rows[kept] = abs(trial.error) / trial.stretch, trial.emphasis, row
        kept += trial.error * side >= 0
    for _ in range(_ROUNDS):
        up = down = splat(1e-200, WIDTH_TERMS)
        # In three passes, whose steps do not wait for each other.
        for index in range(kept):
            pulls[index] = width_of(found, work.terms[np.uint64(rows[index])])
        for index in range(kept):
            inverse = 1 / pulls[index]
            pulls[index] = emphases[index] * inverse
            pushes[index] = pulls[index] * at_most(sizes[index] * inverse, 6.0)
        for index in range(kept):
            terms = load(work.terms[np.uint64(rows[index])], 0, WIDTH_TERMS)
            up, down = up + terms * pushes[index], down + terms * pulls[index]
        store(found, 0, load(found, 0, WIDTH_TERMS) * maximum(up / down, 0.1))
    for term in range(WIDTH_TERMS):
        found[term] = first[term] + (min(found[term], 16 * first[term]) - first[term]) * trust


@noinline
def fit_hill(work: Work, count: int, node: Node, prior: Lesson, lesson: Lesson, amounts: bool) -> None:
    """Find the quantiles of error over width, or of the `amounts` above 0 over those expected."""
    histogram, weight, rows = work.spare[0], 1e-100, 0
    for index in range(BINS):
        histogram[index] = 0
    for row in range(count):
        trial = work.trials[row]
        if not amounts or trial.outcome > 0:
            z = (trial.outcome if amounts else trial.error) / trial.width
            histogram[min(int((z / (abs(z) + _BEND) + 1) * (BINS // 2)), BINS - 1)] += trial.emphasis
            weight, rows = weight + trial.emphasis, rows + 1
    trials = rows * 0.5 if amounts else node.trials
    trust = trials / (trials + (_AMOUNTS_PSEUDOCOUNT if amounts else _HILL_PSEUDOCOUNT))
    taught, own = trials / weight, trust / weight
    for index in range(BINS):
        lesson.histogram[index] += histogram[index] * taught
        histogram[index] = histogram[index] * own + prior.histogram[index] * (1 - trust)
    index, below = 0, 0.0
    for knot in range(len(KNOTS)):
        while index < BINS - 1 and below + histogram[index] < KNOTS[knot]:
            index, below = index + 1, below + histogram[index]
        part = (KNOTS[knot] - below) / histogram[index]
        node.hill[knot] = _EDGES[index] + (_EDGES[index + 1] - _EDGES[index]) * part


@inline
def scale_widths(node: Node, factor: float) -> None:
    """Beyond twice, only the constant grows: a width that was nearly 0 says nothing of its terms."""
    for side in range(2):
        for term in range(WIDTH_TERMS):
            node.widths[side, term] *= min(factor, 2.0)
        node.widths[side, CONSTANT] += node.size * max(factor - 2, 0.0)
    node.size *= factor


@inline
def chance_of_more(centre: float, clump: float) -> float:
    """The chance of more than 0, if clumps of demand or rain arrive at random."""
    return -math.expm1(-centre / clump)


@noinline
def fit_hurdle(work: Work, count: int, node: Node, clump: float) -> None:
    """Find the clump at which the trials expect as many zeros as they met, starting from a guess."""
    node.clump = clump
    for _ in range(6):
        expected = met = 1.0
        for row in range(count):
            trial = work.trials[row]
            expected += trial.emphasis * chance_of_more(trial.centre, node.clump)
            met += trial.emphasis * (trial.outcome > 0)
        node.clump *= expected / met
    node.clump *= (clump / node.clump) ** (_CLUMP_PSEUDOCOUNT / (met + _CLUMP_PSEUDOCOUNT))
    for row in range(count):
        trial = work.trials[row]
        trial.width = trial.centre / chance_of_more(trial.centre, node.clump)
