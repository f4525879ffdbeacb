import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosscast.errors import UserError
from crosscast.experiment.schema import SplitSettings
from crosscast.split.holdout import Holdout
from crosscast.windows.origins import scored_origins, training_origins
from support import dataset


def folds(data, horizon=1, **settings):
    return Holdout().folds(data, SplitSettings(**settings), horizon)


def bounds(fold):
    return np.transpose(list(vars(fold).values())).tolist()


@pytest.mark.parametrize(("test", "validation"), [(0.2, 0.25), (20, 20), ("2000-03-21", "2000-03-01")])
def test_a_fraction_a_count_and_a_time_name_the_same_parts(test, validation):
    (fold,) = folds(dataset(np.arange(100), frequency="D"), test=test, validation=validation)
    assert bounds(fold) == [[0, 60, 80, 100]]


def test_folds_are_consecutive_blocks_up_to_the_end():
    found = folds(dataset(np.arange(100)), test=10, validation=5, folds=3)
    assert [bounds(each)[0] for each in found] == [[0, 65, 70, 80], [0, 75, 80, 90], [0, 85, 90, 100]]


def test_one_cutoff_for_all_or_one_for_each_series():
    data = dataset(np.arange(50), np.arange(100))
    assert bounds(folds(data, test=10, validation=0)[0]) == [[0, 50, 50, 50], [50, 140, 140, 150]]
    assert bounds(folds(data, test=10, validation=0, by="series")[0]) == [
        [0, 40, 40, 50],
        [50, 140, 140, 150],
    ]


@pytest.mark.parametrize(
    ("lengths", "settings", "test"),
    [
        ((300, 200, 200, 198), {}, (160, 200)),
        ((300, 200, 200, 198), {"test": 28}, (172, 200)),
        ((300, 200, 200, 198), {"test": "2000-09-07"}, (250, 300)),
        ((300, 295, 295, 295), {}, (240, 300)),
        ((300, 300, 200, 100), {}, (240, 300)),
        ((300, 12, 12, 12), {}, (240, 300)),
    ],
)
def test_the_test_is_placed_where_most_series_have_rows(lengths, settings, test):
    (fold,) = folds(dataset(*map(np.ones, lengths), frequency="D"), 7, **{"test": 0.2} | settings)
    assert (fold.test_start[0], fold.test_stop[0]) == test


def test_rows_that_only_carry_future_covariates_are_in_no_part():
    assert bounds(folds(dataset(np.arange(50)).extended(7), test=10, validation=0)[0]) == [[0, 40, 40, 50]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test": 100}, "too little data"),
        ({"test": 30, "folds": 4}, "too little data"),
        ({"test": 20, "validation": 80}, "split.validation: too little data"),
        ({"test": 0, "folds": 2}, "need a test part"),
        ({"test": "2030-01-01"}, "is after the rows"),
        ({"test": "7 days"}, "a number of steps with no unit"),
    ],
)
def test_impossible_splits(settings, message):
    with pytest.raises(UserError, match=message):
        folds(dataset(np.arange(100), frequency="D"), **settings)


def test_ten_values_give_six_windows():
    data = dataset(np.arange(10))
    origins = training_origins(data, (data.starts, data.stops), lookback=3, horizon=2)
    assert len(origins) == 6
    assert data.values[data.ahead(origins, 2)][-1, :, 0].tolist() == [8, 9]


def test_stride_thins_the_scored_origins():
    data = dataset(np.arange(100))
    (fold,) = folds(data, test=24)
    assert scored_origins(data, fold.test, 1).tolist() == list(range(75, 99))
    assert scored_origins(data, fold.test, 6, stride=6).tolist() == [75, 81, 87, 93]


@given(
    lengths=st.lists(st.integers(1, 60), max_size=3),
    horizon=st.integers(1, 5),
    lookback=st.integers(1, 9),
    count=st.integers(1, 3),
    by=st.sampled_from(["time", "series"]),
)
def test_a_window_belongs_to_the_part_that_holds_all_its_targets(lengths, horizon, lookback, count, by):
    random = np.random.default_rng(len(lengths))
    data = dataset(np.ones(60), *(np.where(random.random(each) < 0.2, np.nan, 1) for each in lengths))
    for fold in folds(data, horizon, test=8, folds=count, by=by):
        parts = [(part, scored_origins(data, part, horizon)) for part in (fold.validation, fold.test)]
        for (start, stop), origins in [
            *parts,
            (fold.train, training_origins(data, fold.train, lookback, horizon)),
        ]:
            series = data.series_of(origins)
            assert ((start[series] <= origins + 1) & (origins + horizon < stop[series])).all()
            assert np.isfinite(data.values[data.ahead(origins, horizon)]).any(axis=(1, 2)).all()
