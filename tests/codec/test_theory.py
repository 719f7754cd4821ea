"""The coder against the mathematics that it stands on."""

import numpy as np
import pytest
from scipy.stats import norm

import streamcode as sc
from streamcode.codec.channel.state import Channel
from streamcode.codec.channel.step import code_payload, open_rows
from streamcode.codec.entropy.rangecoder import new_coder
from streamcode.codec.search.plans import Model
from streamcode.codec.search.policy import policy_hooks
from streamcode.forecast.truth import generalized_conditional_entropy
from streamcode.kernels.jit import kernel
from streamcode.kernels.structs import new_pool
from streamcode.model.rls import COEFFICIENTS, INVERSE, Rls, learn, open_solver, predict
from tests.codec.support import noise, size


def statements(values, plan):
    """The centre and the width that the model gives before each sample but the first."""
    kinds = np.zeros(1, np.int64)
    pool = new_pool(open_rows(new_pool(0), plan.code, kinds, kinds))
    open_rows(pool, plan.code, kinds, kinds)
    channel, seen = pool[: Channel.dtype.itemsize // 8].view(Channel.dtype)[0], []
    for value in values:
        code_payload(new_coder(), np.zeros(200, np.uint8), pool, np.array([[value]]), 1, 200, policy_hooks())
        seen.append((channel["predicted"], channel["spread"]))
    steps, widths = np.array(seen[1:]).T
    return values[:-1] + steps, widths


def test_the_theorys_coder_spends_the_generalized_conditional_entropy():
    values = [300.0]
    for push in np.random.default_rng(0).normal(size=6000):
        values.append(15 + 0.95 * values[-1] + push * (1 + 0.04 * values[-1]))
    values = np.rint(values).astype(np.int64)
    options = {"hill": "gaussian", "width": "values", "dictionaries": 4}
    centres, widths = statements(values, Model(**options).plan(1, signal=True))
    assert len(set(np.frexp(widths)[0])) == 4

    settled, grid = slice(100, None), np.arange(values.min() - 300, values.max() + 300)
    # The width is the mean |error|, which is sqrt(2 / pi) of a Gaussian's deviation.
    z = (grid - centres[settled, None]) / (widths[settled, None] * np.sqrt(np.pi / 2))
    truth, happened = norm.pdf(z) / norm.pdf(0), values[1:][settled, None] == grid
    entropy = generalized_conditional_entropy(truth, np.full(len(grid), 1 / len(grid)), happened.astype(int))
    spent = 8 * (size(values, **options) - size(values[:101], **options)) / len(truth)
    assert spent == pytest.approx(entropy, rel=0.005)


@kernel
def solve(solvers, pool, features, targets, weights, memory):
    solver = solvers[0]
    open_solver(solver, pool, 0, features.shape[1], memory, 100.0)
    for row in range(len(targets)):
        for index in range(features.shape[1]):
            pool[index] = features[row, index]
        learn(solver, pool, targets[row], targets[row] - predict(solver, pool), weights[row])


@pytest.mark.parametrize("order", [8, 16, 24, 40])
def test_the_solver_solves_the_weighted_normal_equations(order):
    features = noise(3000 * order).reshape(3000, order)
    targets, weights = features @ noise(order, 1) + noise(3000, 2), 1 + np.abs(noise(3000, 3))
    pool = new_pool((INVERSE + order) * order)
    solve(np.zeros(1, Rls.dtype), pool, features, targets, weights, 200.0)
    roots = np.sqrt(weights * (1 + 1 / 200) ** np.arange(-3000, 0))
    expected = np.linalg.lstsq(features * roots[:, None], targets * roots)[0]
    np.testing.assert_allclose(pool[COEFFICIENTS * order :][:order], expected, atol=1e-6)


def test_squared_error_has_no_other_width():
    with pytest.raises(sc.OptionError, match="one running width"):
        sc.Encoder(criterion="squared-error", width="values")
