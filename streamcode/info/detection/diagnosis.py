"""Diagnostic tests ranked by how far they move belief: KL(after || before), in bits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamcode.errors import DataError
from streamcode.info.measures import as_distribution, as_probabilities, expectation, kl_divergence, matched
from streamcode.inputs.arrays import Floats


@dataclass(frozen=True)
class RankedTest:
    """A test's expected `bits`; and each result's probability, bits, and the belief after it (a row each)."""

    name: Any
    bits: float
    result_probabilities: Floats
    result_bits: Floats
    after: Floats


def rank_results(before: ArrayLike, afters: Mapping[Any, ArrayLike]) -> list[tuple[Any, float]]:
    """Rank results by the relative entropy of the belief after each, most telling first.

    Args:
        before: The probability of each diagnosis.
        afters: Those probabilities after each result, by its name.

    >>> rank_results([0.5, 0.5], {"unclear": [0.5, 0.5], "certain": [1, 0]})
    [('certain', 1.0), ('unclear', 0.0)]
    """
    scored = []
    for name, after in afters.items():
        later, earlier = matched(after, before)
        prior = as_distribution(earlier, "the probabilities before", 1)
        belief = as_distribution(later, f"the probabilities after {name!r}", 1)
        _require_same_classes(belief, prior, name)
        scored.append((name, kl_divergence(belief, prior)))
    return sorted(scored, key=lambda result: -result[1])


def rank_tests(before: ArrayLike, tests: Mapping[Any, ArrayLike]) -> list[RankedTest]:
    """Rank tests by their expected relative entropy, which is their mutual information with the diagnosis.

    A test is a table of P(result | diagnosis), with a row for each diagnosis. A single list gives the
    probabilities of a positive result, and stands for two results: negative, then positive.

    Args:
        before: The probability of each diagnosis.
        tests: The tests, by name.

    >>> [(test.name, test.bits) for test in rank_tests([0.5, 0.5], {"coin": [0.5, 0.5], "scan": [0, 1]})]
    [('scan', 1.0), ('coin', 0.0)]
    """
    prior = as_distribution(before, "the probabilities before", 1)
    ranked = []
    for name, test in tests.items():
        what = f"the probabilities of the results of {name!r}"
        if hasattr(before, "keys") and hasattr(test, "keys"):
            test = _in_order(getattr(test, "T", test), list(before.keys()), name)
        table = as_probabilities(test, what)
        table = np.column_stack([1 - table, table]) if table.ndim == 1 else table
        likelihoods = as_distribution(table, what, 2, by_row=True)
        _require_same_classes(likelihoods, prior, name)
        chances = prior @ likelihoods
        # A result that cannot happen leaves the belief as it was.
        after = np.array(
            [prior * given / p if p else prior for given, p in zip(likelihoods.T, chances, strict=True)]
        )
        bits = np.array([kl_divergence(belief, prior) for belief in after])
        ranked.append(RankedTest(name, float(expectation(chances, bits)), chances, bits, after))
    return sorted(ranked, key=lambda test: -test.bits)


def _in_order(rows: Any, diagnoses: list[Any], name: Any) -> list[Any]:
    if set(rows.keys()) != set(diagnoses):
        raise DataError(f"{name!r} covers {list(rows.keys())}, but the belief before has {diagnoses}")
    return [rows[diagnosis] for diagnosis in diagnoses]


def _require_same_classes(table: Floats, prior: Floats, name: Any) -> None:
    if len(table) != len(prior):
        raise DataError(f"{name!r} covers {len(table)} diagnoses, but the belief before has {len(prior)}")
