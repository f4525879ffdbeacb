"""Work on many series at once gives each what it would get alone."""

from unittest.mock import patch

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from crosscast.arrays import by_length, fill_forward
from support import dataset

LENGTHS = st.lists(st.integers(-1, 6), max_size=12)


@given(LENGTHS)
def test_every_range_that_has_rows_comes_once(lengths):
    starts = np.arange(len(lengths)) * 10
    with patch("crosscast.arrays.ROWS_AT_ONCE", 5):
        groups = list(by_length(starts, starts + np.array(lengths, int)))
    found = sorted(
        (each, list(own)) for chosen, rows in groups for each, own in zip(chosen, rows, strict=True)
    )
    assert found == [(at, list(range(10 * at, 10 * at + n))) for at, n in enumerate(lengths) if n > 0]
    assert all(rows.size <= 5 or len(rows) == 1 for _, rows in groups)


@given(st.integers(1, 9), st.integers(1, 4), st.integers(0, 99))
def test_a_stack_is_filled_as_pandas_fills_each_series(rows, period, seed):
    random = np.random.default_rng(seed)
    values = np.where(random.random((3, rows, 2)) < 0.5, np.nan, random.random((3, rows, 2)))
    expected = [pd.DataFrame(each).groupby(np.arange(rows) % period).ffill() for each in values]
    np.testing.assert_array_equal(fill_forward(values, period), expected)


@given(st.lists(st.integers(1, 5), min_size=1, max_size=8), st.integers(0, 99))
def test_stacked_histories_hold_each_origins_own_past(lengths, seed):
    data = dataset(*(100 * at + np.arange(length) for at, length in enumerate(lengths)))
    origins = np.flatnonzero(np.random.default_rng(seed).random(sum(lengths)) < 0.5)
    found = {
        origins[place]: stack.values[owner, : row + 1, 0].tolist()
        for chosen, stack in data.histories(origins)
        for place, owner, (row,) in zip(chosen, stack.owners, stack.origins, strict=True)
    }
    starts = data.starts[data.series_of(origins)]
    assert found == {
        at: data.values[start : at + 1, 0].tolist() for start, at in zip(starts, origins, strict=True)
    }
