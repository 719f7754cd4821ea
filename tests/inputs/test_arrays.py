"""Every library's gaps are gaps, to every function that takes numbers."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import streamcode as sc
from streamcode.errors import DataError
from streamcode.inputs.arrays import floats

HIDDEN = np.ma.masked_equal([1, -999, 3], -999)
GAPPED = {
    "None": [1, None, 3],
    "NA": [1, pd.NA, 3],
    "masked": HIDDEN,
    "masked floats": HIDDEN.astype("f4"),
    "masked items": list(HIDDEN),
    "nullable": pd.Series([1, None, 3], dtype="Int64"),
    "objects": pd.Series([1, pd.NA, 3], dtype=object),
    "Arrow": pa.array([1, None, 3]),
}


@pytest.mark.parametrize("values", GAPPED.values(), ids=GAPPED)
def test_a_gap_becomes_nan(values):
    np.testing.assert_array_equal(floats(values, "values"), [1, np.nan, 3])
    assert HIDDEN.data[1] == -999


@pytest.mark.parametrize("values", [np.array([1j]), np.array([1], "M8[D]"), ["a"], [[1], [1, 2]], [{}]])
def test_what_is_no_real_number_is_refused(values):
    with pytest.raises(DataError, match="heights must be"):
        floats(values, "heights")


@pytest.mark.parametrize("hold", [lambda rows: rows, list])
def test_scoring_does_not_read_hidden_values(hold):
    draws = np.random.default_rng(0).normal(size=(60, 6))
    draws[::7, 0] = draws[::5, 3] = -999
    hidden = np.ma.masked_equal(draws, -999)
    ours, plain = (
        sc.score(sc.Forecast.from_ensemble(members), outcomes)
        for members, outcomes in [
            (hold(hidden[:, 1:]), hidden[:, 0]),
            (hidden[:, 1:].filled(np.nan), hidden[:, 0].filled(np.nan)),
        ]
    )
    assert np.isnan(ours.log_score[::7]).all()
    np.testing.assert_array_equal(ours.log_score, plain.log_score)
