"""The verdict's interval, against SciPy and statsmodels and by simulation."""

import numpy as np
import pytest
from scipy import fft, signal, stats

from crosscast.report.significance import MOST_BLOCKS, Record, across_series, gain, over_time, student_bound

TRIALS = 1000


def persistent(random, memory, *shape):
    """AR(1) along the last axis, with unit variance."""
    noise = random.standard_normal((*shape[:-1], shape[-1] + 100))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[..., 100:]


def record(losses):
    """`losses` is [seeds, origins]."""
    mean = np.atleast_2d(losses).mean(axis=0)
    blocks = np.arange(len(mean)) * min(len(mean), MOST_BLOCKS) // len(mean)
    influence = np.bincount(blocks, mean - mean.mean()) / len(mean)
    return Record(np.atleast_2d(losses).mean(axis=1), influence, np.zeros(1))


def one_origin(losses):
    """`losses` is [series]."""
    return Record(losses.mean(keepdims=True), np.zeros(1), (losses.sum() - losses) / (len(losses) - 1))


def share_with_a_winner(pairs, horizon=1):
    gains = [gain(record(one), record(other), one.shape[-1] + horizon - 1, horizon) for one, other in pairs]
    return np.mean([each.low > 0 or each.high < 0 for each in gains])


@pytest.mark.parametrize("freedom", [1, 2, 3, 7, 12, 40])
@pytest.mark.parametrize("level", [0.95, 0.99, 0.999])
def test_students_bound_is_scipys(level, freedom):
    assert student_bound(level, freedom) == pytest.approx(stats.t.ppf((1 + level) / 2, freedom), rel=1e-4)


def test_without_memory_the_variance_is_the_mean_power_of_scipys_slowest_cosines():
    terms = np.random.default_rng(0).standard_normal(60) + np.tile([2, -2], 30)
    expected = 60 * (fft.dct(terms, norm="ortho")[1:13] ** 2).mean()
    assert over_time(terms, 60) == (pytest.approx(expected), 12)


@pytest.mark.extras
def test_in_long_samples_the_standard_error_is_that_of_diebold_and_mariano_in_statsmodels():
    from statsmodels.api import OLS

    ratios = []
    for terms in persistent(np.random.default_rng(0), 0.7, 100, 2000):
        newey_west = OLS(terms, np.ones(2000)).fit(cov_type="HAC", cov_kwds={"maxlags": 60}).bse[0]
        ratios.append(over_time(record(terms).influence, 2000)[0] / newey_west**2)
    assert np.sqrt(np.mean(ratios)) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("times", "memory"), [(12, 0.9), (24, 0), (24, 0.9), (100, 0.9), (1000, 0.97)])
def test_equally_good_forecasters_rarely_have_a_winner(times, memory):
    losses = np.abs(persistent(np.random.default_rng(times), memory, TRIALS, 2, times))
    assert share_with_a_winner(losses) <= 0.065  # 5% and two standard errors


def test_overlapping_horizons_make_no_winner():
    walks = np.random.default_rng(1).standard_normal((TRIALS, 2, 240)).cumsum(axis=-1)
    losses = np.mean(
        [np.abs(walks[..., step : step + 228] - walks[..., :228]) for step in range(1, 13)], axis=0
    )
    assert share_with_a_winner(losses, horizon=12) <= 0.065


def test_luck_with_seeds_makes_no_winner():
    random = np.random.default_rng(2)
    losses = np.abs(random.standard_normal((TRIALS, 2, 1, 500))) * random.lognormal(0, 0.2, (TRIALS, 2, 3, 1))
    assert share_with_a_winner(losses) <= 0.065


def test_the_best_of_many_equal_models_is_rarely_a_winner():
    wins = []
    for baseline, *models in np.abs(persistent(np.random.default_rng(3), 0.5, 500, 11, 200)):
        wins.append(gain(record(min(models, key=np.mean)), record(baseline), 200, 1, choices=10).low > 0)
    assert np.mean(wins) <= 0.05


def test_a_real_gain_is_found_and_covered():
    losses = np.abs(persistent(np.random.default_rng(4), 0.5, TRIALS, 2, 400))
    gains = [gain(record(0.75 * one), record(other), 400, 1) for one, other in losses]
    assert np.mean([each.low > 0 for each in gains]) > 0.9
    assert np.mean([each.low < 25 < each.high for each in gains]) > 0.935


@pytest.mark.parametrize(("ratio", "memory", "fewest", "most"), [(1, 0.9, 0, 0.065), (0.5, 0.5, 0.9, 1)])
def test_a_few_long_windows_show_a_large_gain_and_no_false_one(ratio, memory, fewest, most):
    losses = np.abs(persistent(np.random.default_rng(5), memory, TRIALS, 2, 8 * 24))
    by_origin = losses.reshape(TRIALS, 2, 8, 24).mean(axis=3)
    gains = [gain(record(ratio * one), record(other), 8 * 24, 24) for one, other in by_origin]
    assert fewest <= np.mean([each.low > 0 or each.high < 0 for each in gains]) <= most


@pytest.mark.parametrize(("times", "horizon"), [(3, 1), (11, 1), (40, 10)])
def test_few_points_give_no_interval(times, horizon):
    losses = np.random.default_rng(5).uniform(1, 2, times)
    result = gain(record(losses / 2), record(losses), times, horizon)
    assert result.percent == pytest.approx(50) and not result.known


def test_the_jackknife_of_a_mean_is_scipys_standard_error():
    losses = np.random.default_rng(7).uniform(1, 2, 30)
    assert across_series(one_origin(losses).without_each)[0] == pytest.approx(stats.sem(losses) ** 2)


@pytest.mark.parametrize(("series", "spread"), [(20, 0), (20, 2), (200, 2)])
def test_the_interval_across_series_covers_the_gain_however_unequal_they_are(series, spread):
    random = np.random.default_rng(series)
    losses = random.lognormal(0, spread, (TRIALS, 1, series)) * np.abs(
        random.normal(size=(TRIALS, 2, series))
    )
    gains = [gain(one_origin(0.75 * one), one_origin(other), 1, 1) for one, other in losses]
    assert np.mean([each.low < 25 < each.high or each.unstable for each in gains]) > 0.935
    assert not any(each.lasting for each in gains)


def test_an_interval_too_wide_to_read_is_withheld(monkeypatch):
    own, other = np.full((2, 30), 1.0)
    own[0], other[0] = 100, 1000
    result = gain(one_origin(own), one_origin(other), 1, 1)
    assert result.unstable and result.percent > 80 and not result.known
    monkeypatch.setattr("crosscast.report.significance.WIDEST_FACTOR", np.inf)
    assert gain(one_origin(own), one_origin(other), 1, 1).low < -1e6


def test_a_perfect_forecaster_and_a_higher_is_better_metric():
    losses = np.random.default_rng(6).uniform(1, 2, 50)
    assert gain(record(0 * losses), record(losses), 50, 1).low > 80
    assert np.isnan(gain(record(losses), record(0 * losses), 50, 1).percent)
    assert gain(record(2 * losses), record(losses), 50, 1, better="higher").low > 80
