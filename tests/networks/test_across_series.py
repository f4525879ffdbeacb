"""The networks that mix variables, on batches that hold three series at each of two times."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from crosscast import nn
from crosscast.abilities import Abilities
from crosscast.check.windows import Windows
from crosscast.plugins import Plugins

MODELS = Plugins()["model"]
PLAIN = nn.Task(lookback=9, horizon=4, targets=2, outputs=3, series=3)
TASKS = {"plain": PLAIN, "covariates": replace(PLAIN, past=3, future=2, static=1)}
mixers = pytest.mark.parametrize("name", ["itransformer", "tsmixer"])
tasks = pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)


def two_times(task):
    return Windows.simulate(task).rows(np.arange(6))


def rows_moved_by_row_1(network, context, batch):
    random, changed = np.random.default_rng(0), nn.Batch(*map(np.copy, batch))
    for each in changed.history, changed.past, changed.future, changed.static:
        each[1] = random.normal(0, 100, each[1].shape)
    gap = np.abs(network(context, changed) - network(context, batch))
    return np.flatnonzero(gap.max(axis=(1, 2, 3)) > 1e-12).tolist()


@mixers
@tasks
def test_a_series_reads_the_others_at_its_own_time_only(context_for, name, task):
    network = MODELS.get(name)(task)
    assert Abilities.of(type(network)).joint
    assert rows_moved_by_row_1(network, context_for(network), two_times(task)) == [0, 1, 2]


@mixers
@tasks
@pytest.mark.parametrize("drop", [None, lambda x, rate: x], ids=["forecasting", "training"])
def test_an_absent_series_changes_no_other(context_for, name, task, drop):
    network, batch = MODELS.get(name)(task), two_times(task)
    batch.observed[1] = 0
    assert rows_moved_by_row_1(network, context_for(network, drop), batch) == [1]


@mixers
@tasks
def test_a_time_with_every_series_absent_has_a_finite_forecast(context_for, name, task):
    network, batch = MODELS.get(name)(task), two_times(task)
    assert np.isfinite(network(context_for(network), batch._replace(observed=batch.observed * 0))).all()


@tasks
def test_itransformer_forecasts_the_only_present_series_as_if_alone(context_for, task):
    joint, alone = (MODELS.get("itransformer")(each) for each in (task, replace(task, series=1)))
    batch = two_times(task)
    batch.observed[[0, 2, 3, 4]] = 0
    expected = alone(context_for(alone), batch)[[1, 5]]
    assert_allclose(joint(context_for(joint), batch)[[1, 5]], expected, atol=1e-12)


def test_itransformer_takes_series_as_it_takes_targets(context_for):
    by_series, by_target = nn.Task(9, 4, series=3), nn.Task(9, 4, targets=3)
    joint, wide = map(MODELS.get("itransformer"), (by_series, by_target))
    batch = Windows.simulate(by_target).batch
    rows = nn.Batch(*(each.mT.reshape(-1, 9, 1) for each in batch[:2]), *batch[2:])
    expected = wide(context_for(wide), batch)[..., 0].mT.reshape(-1, 4)
    assert_allclose(joint(context_for(joint), rows)[..., 0, 0], expected, atol=1e-6)


@mixers
def test_every_backend_masks_as_numpy_does(context_for, name, backend_name):
    task = TASKS["covariates"]
    build, batch = partial(MODELS.get(name), task), two_times(task)
    batch.observed[1] = 0
    engine, network = Plugins()["backend"].get(backend_name)("cpu").engine(build, task), build()
    found = engine.forward(engine.initial_weights(0), batch)
    assert_allclose(found, network(context_for(network), batch), atol=1e-4)
