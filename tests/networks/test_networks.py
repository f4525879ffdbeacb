"""What each network's paper says of it, on the NumPy backend."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from crosscast import nn
from crosscast.abilities import Abilities
from crosscast.check.windows import ROWS, Windows
from crosscast.plugins import Plugins
from networks.library import NETWORKS

MODELS = Plugins()["model"]
TASKS = st.builds(
    nn.Task,
    lookback=st.integers(1, 40),
    horizon=st.integers(1, 30),
    **dict.fromkeys(["targets", "outputs"], st.integers(1, 3)),
    **dict.fromkeys(["past", "future", "static"], st.integers(0, 2)),
    season=st.integers(1, 24),
)


@pytest.fixture(scope="session")
def forecast(context_for):
    def run(name, task, history=None, **options):
        network, batch = MODELS.get(name)(task, **options), Windows.simulate(task).batch
        return network(context_for(network), batch if history is None else batch._replace(history=history))

    return run


@pytest.mark.parametrize("name", NETWORKS)
@settings(max_examples=12)
@given(task=TASKS)
def test_any_size_works(forecast, name, task):
    if not Abilities.of(MODELS.get(name)).uses:
        task = replace(task, past=0, future=0, static=0)
    assert forecast(name, task).shape == (ROWS, task.horizon, task.targets, task.outputs)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_oldest_and_newest_steps_both_count(forecast, random, name):
    task = nn.Task(lookback=21, horizon=7, season=4)
    history = random.normal(size=(ROWS, 21, 1))
    for step in 0, -1:
        changed = history.copy()
        changed[:, step] += 5
        assert not np.array_equal(forecast(name, task, changed), forecast(name, task, history))


@pytest.mark.parametrize("name", ["dlinear", "nbeats", "nhits", "tide", "patchtst", "segrnn", "sparsetsf"])
def test_these_take_each_target_alone(forecast, random, name):
    task = nn.Task(lookback=13, horizon=5, targets=3, outputs=2, season=3)
    history = random.normal(size=(ROWS, 13, 3))
    gap = forecast(name, task, history * [1, -2, 1]) - forecast(name, task, history)
    assert (np.abs(gap).max(axis=(0, 1, 3)) > 1e-9).tolist() == [False, True, False]


def test_without_covariates_lstm_is_the_textbook_recipe():
    network = MODELS.get("lstm")(nn.Task(lookback=5, horizon=1), hidden=80, layers=2)
    cells, dense = 4 * 80 * (1 + 80 + 1) + 4 * 80 * (80 + 80 + 1), 80 + 1
    assert sum(each.size for each in network.initial_weights(0).values()) == cells + dense


@pytest.mark.parametrize("lookback", [20, 21])
def test_tcn_equals_its_dilated_form(context_for, lookback):
    task = nn.Task(lookback, horizon=2)
    network, batch = MODELS.get("tcn")(task, hidden=4), Windows.simulate(task).batch
    context = context_for(network)
    strided, x = network(context, batch), batch.history
    for level, block in enumerate(network.blocks):
        for convolution in block.convolutions:
            convolution.dilation, convolution.padding = 2**level, (2 * 2**level, 0)
        x = block(context, x)
    assert_allclose(strided, network.head(context, lambda _: x[:, -1], batch), atol=1e-12)


def test_sparsetsf_keeps_the_phase_when_the_period_divides_nothing(context_for):
    task = nn.Task(lookback=11, horizon=6, season=4)
    network, batch = MODELS.get("sparsetsf")(task), Windows.simulate(task).batch
    context = context_for(network)
    context[network.neighbours.weight][:] = 0
    context[network.cycles.weight][:] = [0, 0, 1]  # repeat the last cycle
    assert_allclose(network(context, batch)[..., 0], batch.history[:, [7, 8, 9, 10, 7, 8]])


def test_patchtst_cuts_the_papers_patches():
    padded = np.pad(np.arange(336), (0, 8), "edge")
    expected = np.lib.stride_tricks.sliding_window_view(padded, 16)[::8]
    assert len(expected) == 42
    assert np.array_equal(MODELS.get("patchtst")(nn.Task(336, 96)).steps, expected)


def test_patchtst_follows_the_level_and_spread_of_its_window(forecast, random):
    task, history = nn.Task(24, 3), random.normal(size=(ROWS, 24, 1))
    expected = forecast("patchtst", task, history) * 10 + 7
    assert_allclose(forecast("patchtst", task, history * 10 + 7), expected, atol=1e-3)


def test_a_coarse_nhits_block_draws_straight_lines(forecast):
    curve = forecast("nhits", nn.Task(12, 9), rates=(3,))[0, :, 0, 0]
    assert_allclose(curve, np.interp(np.arange(9), [0, 4, 8], curve[::4]))


def test_interpretable_nbeats_has_a_quadratic_trend_and_a_complete_seasonal_basis():
    trend, season = MODELS.get("nbeats")(nn.Task(12, 8), basis="interpretable", blocks=1).chain.forecasts
    assert_allclose(np.diff(trend.basis, 3), 0, atol=1e-12)
    assert np.linalg.matrix_rank(season.basis) == len(season.basis) == 8


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("lstm", {"hidden": 0}, "hidden must be at least 1"),
        ("gru", {"dropout": 1.0}, "dropout must be"),
        ("cnn_lstm", {"convolution": "steps", "kernel": 3}, "convolution: causal"),
        ("mlp", {"layers": 0}, "layers must be"),
        ("tcn", {"kernel": 1}, "kernel must be at least 2"),
        ("dlinear", {"kernel": -1}, "kernel must be"),
        ("nbeats", {"blocks": 0}, "blocks must be"),
        ("nhits", {"rates": ()}, "rates must hold"),
        ("tide", {"projection": 0}, "projection must be"),
        ("patchtst", {"heads": 3}, "multiple of heads"),
        ("patchtst", {"patch": 4, "stride": 5}, "skipped"),
        ("segrnn", {"segment": 0}, "segment must be"),
        ("sparsetsf", {"period": 25}, "must not exceed the lookback"),
        ("itransformer", {"heads": 3}, "multiple of heads"),
        ("tsmixer", {"blocks": 0}, "blocks must be"),
        ("tft", {"heads": 3}, "multiple of heads"),
        ("deepar", {"hidden": 0}, "hidden must be"),
    ],
)
def test_a_bad_option_is_refused_by_name(name, options, message):
    with pytest.raises(ValueError, match=message):
        MODELS.get(name)(nn.Task(24, 3), **options)


@pytest.mark.parametrize("name", ["lstm", "cnn_lstm", "mlp", "tcn"])
def test_an_adaptive_head_passes_each_targets_own_lags_through(context_for, name):
    task = nn.Task(12, 4, targets=2, past=13, future=13, lags=2, adaptive=True)
    network, batch = MODELS.get(name)(task), Windows.simulate(task).batch
    context = context_for(network)
    for parameter in network.head.parameters().values():
        context[parameter][...] = 0
    lags = batch.future[..., task.lag_channels].reshape(ROWS, 4, 2, task.targets, task.lags)
    assert_allclose(network(context, batch)[..., 0], lags.mean(axis=4).mean(axis=2), atol=1e-5)


@pytest.mark.parametrize("name", ["tft", "deepar"])
def test_a_future_covariate_changes_its_own_step_and_later_ones_only(context_for, name):
    task = nn.Task(8, 5, future=2)
    network, batch = MODELS.get(name)(task), Windows.simulate(task).batch
    context, changed = context_for(network), batch._replace(future=batch.future + np.eye(5)[2][:, None])
    gap = np.abs(network(context, changed) - network(context, batch))
    assert (gap.max(axis=(0, 2, 3)) > 1e-9).tolist() == [False, False, True, True, True]
