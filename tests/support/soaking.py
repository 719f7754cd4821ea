"""Runs a seeded check many times."""

import warnings


def soak(check, count=1000, first=0):
    """Call `check` with each seed, with warnings as errors, and name the seed that fails."""
    with warnings.catch_warnings(action="error"):
        for seed in range(first, first + count):
            try:
                check(seed)
            except Exception as error:
                error.add_note(f"with seed {seed}")
                raise
