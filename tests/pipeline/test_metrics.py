from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from crosscast.features.scaling import Scaler
from crosscast.forecast import scoring
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.scoring import Grouping, Targets
from crosscast.metrics import builtin
from crosscast.split import Fold
from crosscast.windows.origins import scored_origins
from support import dataset

LEVELS = (0.1, 0.5, 0.9)


def targets(data, test, horizon=1):
    fold = Fold(data.starts, data.stops - test, data.stops - test, data.stops)
    return Targets(data, fold, scored_origins(data, fold.test, horizon), horizon)


def score(targets, forecast, name, levels=(), by=None):
    outputs = np.reshape(forecast, (*targets.actual().shape, -1))
    forecast = Forecast.from_outputs(targets.origins, outputs, "median", levels)
    return scoring.score(forecast, targets, {name: getattr(builtin, name)}, by)[name]


@pytest.fixture(params=range(3))
def case(request):
    """Two series of very different size, with gaps, three steps ahead."""
    random = np.random.default_rng(request.param)
    series = [size * random.uniform(1, 2, 40) for size in (1, 1e6)]
    series[0][[5, 35]] = np.nan
    found = targets(dataset(*series), test=10, horizon=3)
    return series, found, np.nan_to_num(found.actual()) * random.uniform(0.5, 1.5, found.actual().shape)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mae", oracle.mean_absolute_error),
        ("mse", oracle.mean_squared_error),
        ("rmse", oracle.root_mean_squared_error),
        ("r2", oracle.r2_score),
        ("mape", lambda *pair: 100 * oracle.mean_absolute_percentage_error(*pair)),
        ("wape", lambda actual, forecast: 100 * oracle.mean_absolute_error(actual, forecast) / actual.mean()),
    ],
)
def test_pooled_metrics_overall_by_series_and_by_step(case, name, expected):
    _, found, forecast = case

    def over(part):
        actual = found.actual()[part]
        return pytest.approx(expected(actual[~np.isnan(actual)], forecast[part][~np.isnan(actual)]))

    result = score(found, forecast, name)
    assert result.overall == over(...)
    assert result.by_group.tolist() == [over(np.s_[:, step]) for step in range(3)]
    assert result.by_series[1, 0] == over(np.s_[8:])


@pytest.mark.parametrize("at_once", [7, 2**18])
@pytest.mark.parametrize("reach", [1, 3], ids=["by origin", "by each step ahead"])
def test_any_grouping_in_any_batches_scores_as_pandas_does(monkeypatch, reach, at_once):
    monkeypatch.setattr(scoring, "VALUES_AT_ONCE", at_once)
    random, data = np.random.default_rng(0), dataset(np.ones(40), np.ones(25), np.ones(33))
    values = np.where(random.random((98, 2)) < 0.1, np.nan, random.uniform(1, 9, (98, 2)))
    data = replace(data, targets=("y", "z"), values=values)
    found = targets(data, test=12, horizon=3)
    by = Grouping(5, lambda origins: data.ahead(origins, reach) % 4)  # the fifth group stays empty
    forecast = random.uniform(1, 9, found.actual().shape)
    window, step, target = np.indices(forecast.shape).reshape(3, -1)
    columns = {
        "series": data.series_of(found.origins)[window],
        "target": target,
        "group": by.of(found.origins)[window, step % reach],
        "error": abs(forecast - found.actual()).ravel(),
        "size": (forecast + found.actual()).ravel(),
    }
    rows = pd.DataFrame(columns).eval("squared = error ** 2\nshare = 200 * error / size")

    rmse, smape = (score(found, forecast, name, by=by) for name in ("rmse", "smape"))

    assert rmse.overall == pytest.approx(rows["squared"].mean() ** 0.5)
    np.testing.assert_allclose(
        rmse.by_group, rows.groupby("group")["squared"].mean().reindex(range(5)) ** 0.5
    )
    np.testing.assert_allclose(
        rmse.by_series.ravel(), rows.groupby(["series", "target"])["squared"].mean() ** 0.5
    )
    each_series = rows.groupby(["group", "series", "target"])["share"].mean()
    np.testing.assert_allclose(smape.by_group, each_series.groupby("group").mean().reindex(range(5)))


def test_scaled_metrics(case):
    series, found, forecast = case
    errors, sizes = np.split(abs(forecast - found.actual()), 2), np.split(forecast + found.actual(), 2)
    mase = [np.nanmean(e) / np.nanmean(abs(np.diff(s[:30]))) for e, s in zip(errors, series, strict=True)]
    smape = [np.nanmean(200 * error / size) for error, size in zip(errors, sizes, strict=True)]
    z = np.array([error / np.nanstd(each[:30]) for error, each in zip(errors, series, strict=True)])
    expected = {
        "mase": np.mean(mase),
        "smape": np.mean(smape),
        "mae_z": np.nanmean(z),
        "mse_z": np.nanmean(z**2),
    }
    assert {name: score(found, forecast, name).overall for name in expected} == pytest.approx(expected)


def test_quantile_metrics(case):
    _, found, forecast = case
    quantiles, seen = forecast[..., None] * [0.8, 1, 1.2], ~np.isnan(found.actual())
    actual, kept = found.actual()[seen], quantiles[seen]
    pinball = [oracle.mean_pinball_loss(actual, kept[:, at], alpha=level) for at, level in enumerate(LEVELS)]
    assert score(found, quantiles, "pinball", LEVELS).overall == pytest.approx(np.mean(pinball))
    covered = 100 * np.mean((kept[:, 0] <= actual) & (actual <= kept[:, 2]))
    assert score(found, quantiles, "coverage", LEVELS).overall == pytest.approx(covered)


def test_mase_is_scaled_by_the_season():
    values = np.tile([0, 9, 0, 9, 0, 9, 5], 6) + np.arange(42)
    found = targets(dataset(values, frequency="D"), test=7)
    assert score(found, found.actual() + 14, "mase").overall == pytest.approx(2)


def test_mape_skips_zeros():
    result = score(targets(dataset([1, 0, 0, 0, 100]), test=4), [50, 50, 50, 110], "mape")
    assert (result.overall, result.counts.sum()) == (pytest.approx(10), 1)


@pytest.mark.parametrize("name", ["mase", "mae_z"])
def test_a_constant_series_has_no_scaled_error(name):
    found = targets(dataset(np.full(35, 0.1), np.arange(35)), test=5)
    result = score(found, found.actual() + 1, name)
    assert np.isnan(result.by_series[0, 0])
    assert (result.overall, result.counts.sum()) == (result.by_series[1, 0], 5)


@pytest.mark.parametrize(
    ("kind", "expected"), [("standard", StandardScaler), ("minmax", MinMaxScaler), ("robust", RobustScaler)]
)
def test_scalers_are_scikit_learns_for_each_series(kind, expected):
    values = np.random.default_rng(0).lognormal(size=(100, 3)) * [1, 1e4, 0] + 0.1
    values[[3, 60], 0] = np.nan
    scaled = Scaler.fit(kind, values, np.array([0, 50]), np.array([40, 90])).apply(
        values, np.repeat([0, 1], 50)
    )
    for ours, series in zip(np.split(scaled, 2), np.split(values, 2), strict=True):
        np.testing.assert_allclose(ours, expected().fit(series[:40]).transform(series), rtol=1e-5, atol=1e-6)
