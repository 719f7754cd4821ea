"""Fixtures for the tests of `streamcode.info` and of its commands."""

import numpy as np
import pytest

# The made-up example in Quinlan, "Induction of Decision Trees" (1986).
TENNIS = {
    "outlook": "sunny sunny overcast rainy rainy rainy overcast "
    "sunny sunny rainy sunny overcast overcast rainy",
    "temperature": "hot hot hot mild cool cool cool mild cool mild mild mild hot mild",
    "humidity": "high high high high normal normal normal high normal normal normal high normal high",
    "windy": "false true false false false true true false false false true true false true",
    "play": "no no yes yes yes no yes no yes yes yes yes yes no",
}


@pytest.fixture
def tennis():
    """The features, and whether play went ahead."""
    table = {name: words.split() for name, words in TENNIS.items()}
    return table, table.pop("play")


@pytest.fixture
def grid():
    """z = 1..100, the prior, and the likelihoods of N(30, 15^2) and N(70, 10^2) on that grid."""
    z = np.arange(1, 101)
    hills = np.exp(-0.5 * ((z - [[30], [70]]) / [[15], [10]]) ** 2)
    return z, np.array([0.8, 0.2]), hills / hills.sum(axis=1, keepdims=True)


@pytest.fixture
def random():
    return np.random.default_rng(1)
