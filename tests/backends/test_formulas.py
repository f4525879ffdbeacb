"""The formulas that all backends share, against independent implementations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosscast.errors import UserError
from crosscast.nn.banded import convolve_banded
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.train import optimizers
from crosscast.train.backend import Objective
from crosscast.train.devices import choose_device
from crosscast.train.dropout import Masks, step_keys
from crosscast.train.losses import mean_loss, shares

OPS = NumpyOps()
MASKS = Masks(OPS)


def optimize(objective, start, gradients, rates):
    state = optimizers.initial_state(objective, start)
    for gradient, row in zip(
        gradients, optimizers.coefficients(objective, np.arange(len(rates)), rates), strict=True
    ):
        state |= optimizers.update(OPS, objective, state, gradient, row)
    return state


@pytest.mark.torch
@pytest.mark.parametrize("clip", [None, 1.0])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Adam", {}),
        ("Adam", {"betas": (0.5, 0.9), "weight_decay": 0.1}),
        ("AdamW", {"weight_decay": 0.1}),
        ("SGD", {}),
        ("SGD", {"momentum": 0.9, "weight_decay": 0.1}),
        ("RMSprop", {}),
        ("RMSprop", {"alpha": 0.9, "momentum": 0.5, "weight_decay": 0.1}),
    ],
)
def test_optimizers_follow_torch(name, options, clip):
    import torch

    random = np.random.default_rng(0)
    start, rates = random.normal(size=5), np.linspace(0.1, 0.01, 20)
    gradients = random.normal(size=(20, 5)) * [1, 1, 1e-3, 1e-8, 0]  # where epsilon goes matters for the tiny
    parameters = torch.tensor(start)
    optimizer = getattr(torch.optim, name)([parameters], **options)
    for gradient, rate in zip(gradients, rates, strict=True):
        parameters.grad, optimizer.param_groups[0]["lr"] = torch.tensor(gradient), rate
        if clip:
            torch.nn.utils.clip_grad_norm_([parameters], clip)
        optimizer.step()
    state = optimize(Objective(optimizer=name.lower(), clip=clip, **options), start, gradients, rates)
    np.testing.assert_allclose(state["parameters"], parameters.numpy(), rtol=1e-9)


def test_the_average_warms_up_to_its_decay():
    state = optimize(Objective(optimizer="sgd", average=0.2), np.zeros(1), -np.ones((3, 1)), np.ones(3))
    average = 0.0
    for parameter, decay in (1, 1 / 10), (2, 2 / 11), (3, 0.2):
        average = decay * average + (1 - decay) * parameter
    assert state["average"] == pytest.approx([average])


def test_losses_follow_scikit_learn_and_scipy():
    from scipy.special import huber
    from sklearn import metrics

    random = np.random.default_rng(0)
    output, target = random.normal(size=(9, 4, 2, 2)), random.normal(size=(9, 4, 2))
    seen = random.random(target.shape) < 0.7
    levels = (0.1, 0.8)
    oracles = {
        "mse": lambda actual, forecast, _: metrics.mean_squared_error(actual, forecast),
        "mae": lambda actual, forecast, _: metrics.mean_absolute_error(actual, forecast),
        "huber": lambda actual, forecast, _: huber(0.6, actual - forecast).mean(),
        "pinball": lambda actual, forecast, level: metrics.mean_pinball_loss(actual, forecast, alpha=level),
    }
    for name, oracle in oracles.items():
        objective = Objective(name, 0.6, levels)
        expected = np.mean(
            [oracle(target[seen], output[seen][:, at], level) for at, level in enumerate(levels)]
        )
        assert mean_loss(OPS, objective, output, target, shares(OPS, 1.0 * seen)) == pytest.approx(expected)
        assert mean_loss(OPS, objective, output, target, shares(OPS, 0.0 * seen)) == 0


def masks(seed, steps, shape, rate=0.3):
    """[steps, two layers, *shape]"""
    droppers = map(MASKS.dropper, step_keys(seed, 0, steps))
    return np.array([[drop(np.ones(shape), rate) for _ in range(2)] for drop in droppers])


@pytest.mark.parametrize("shape", [(4, 1), (8, 3, 50), (3, 200)])
def test_dropout_keeps_the_mean_and_favours_no_place(shape):
    drawn = masks(0, 1500, shape)
    np.testing.assert_allclose(np.unique(drawn), [0, 1 / 0.7], rtol=1e-3)
    assert drawn.mean() == pytest.approx(1, abs=0.02)
    assert np.abs((drawn == 0).mean(0) - 0.3).max() < 0.06  # five standard deviations


def test_dropout_is_independent_between_seeds_steps_layers_rows_and_units():
    first, second = (masks(seed, 3001, (3, 130))[..., [0, 1, 64, 128]].reshape(3001, -1) for seed in (0, 1))
    correlations = np.corrcoef(np.hstack([first[1:], first[:-1], second[1:]]).T)
    assert np.abs(correlations - np.eye(len(correlations))).max() < 0.09  # five standard deviations


@given(st.integers(0, 2**40), st.integers(1, 9), st.integers(1, 150))
def test_a_mask_depends_on_neither_the_batch_length_nor_the_grouping_of_steps(seed, rows, width):
    np.testing.assert_array_equal(masks(seed, 1, (rows, width)), masks(seed, 1, (10, width))[:, :, :rows])
    np.testing.assert_array_equal(step_keys(seed, rows, 3), step_keys(seed, 0, rows + 3)[rows:])


@given(st.integers(2, 12), st.integers(1, 30))
def test_banded_convolution_is_a_correlation(width, length):
    random = np.random.default_rng(0)
    x, kernel = random.normal(size=(2, length + width - 1)), random.normal(size=width)
    found = convolve_banded(OPS, x[..., None], kernel[None, None], None)
    np.testing.assert_allclose(found[..., 0], [np.correlate(row, kernel) for row in x], atol=1e-12)


@pytest.mark.parametrize(
    ("asked", "gpus", "chosen"),
    [
        ("auto", 0, "cpu"),
        ("auto", 2, "cuda:0"),
        ("cpu", 2, "cpu"),
        ("cuda", 1, "cuda:0"),
        ("cuda:1", 2, "cuda:1"),
    ],
)
def test_devices_are_chosen(asked, gpus, chosen):
    assert choose_device(asked, "PyTorch", lambda: gpus) == chosen


@pytest.mark.parametrize(
    ("asked", "gpus", "message"),
    [("cuda", 0, "finds no GPU"), ("cuda:1", 1, "only 1 GPU,"), ("gpu", 1, "Choose")],
)
def test_absent_devices_are_refused(asked, gpus, message):
    with pytest.raises(UserError, match=message):
        choose_device(asked, "PyTorch", lambda: gpus)
