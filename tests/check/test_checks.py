"""Each check passes sound models and catches one that is broken on purpose."""

import pytest

from check import broken
from crosscast import UserError
from crosscast.check import MODEL_CHECKS, CheckError, check_model
from networks.library import NETWORKS


@pytest.mark.parametrize("name", NETWORKS)
def test_the_shipped_networks_conform(name, backend_name):
    for check in MODEL_CHECKS:
        assert check_model(name, check, backend=backend_name, options=NETWORKS[name])


@pytest.mark.torch
@pytest.mark.parametrize(
    ("model", "options"), [(broken.Sound, {}), (broken.Picky, {}), ("cnn_lstm", {"convolution": "steps"})]
)
def test_sound_networks_pass(model, options):
    assert all(check_model(model, check, backend="torch", options=options) for check in MODEL_CHECKS)


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("check", "model", "message"),
    [
        ("shapes", broken.OneOutput, r"not \(1, 5, 2, 3\)"),
        ("shapes", broken.DividesByZero, "constant window"),
        ("gradients", broken.SpareLayer, "spare.weight, spare.bias"),
        ("learns", broken.Blind, "did not learn"),
        ("independent_rows", broken.MixesRows, "others in its batch"),
        ("no_lookahead", broken.Remembers, "later windows"),
        ("covariates", broken.IgnoresFuture, '"future"'),
        ("save_and_load", broken.UnsavedState, "saved weights"),
        ("agreement", broken.FrameworkHabit, "NumPy"),
    ],
)
def test_a_broken_network_is_caught(check, model, message):
    with pytest.raises(CheckError, match=message):
        check_model(model, check, backend="torch")


@pytest.mark.parametrize("name", ["naive", "seasonal_naive", "ridge"])
def test_sound_forecasters_pass_the_checks_that_apply(name):
    skipped = [check for check in MODEL_CHECKS if not check_model(name, check)]
    assert skipped == ["gradients", "learns", "agreement"]


@pytest.mark.parametrize(
    ("check", "model", "message"),
    [
        ("shapes", broken.TripsOnGaps, "not finite"),
        ("independent_rows", broken.PoolsOrigins, "which others"),
        ("no_lookahead", broken.Peeks, "after its origin"),
        ("covariates", broken.IgnoresPast, '"past"'),
        ("save_and_load", broken.Forgets, "saved state"),
    ],
)
def test_a_broken_forecaster_is_caught(check, model, message):
    with pytest.raises(CheckError, match=message):
        check_model(model, check)


def test_a_misspelt_check_is_refused():
    with pytest.raises(UserError, match='Did you mean "shapes"'):
        check_model("naive", "shape")


@pytest.mark.torch
def test_a_bad_option_is_the_users_mistake_and_not_a_failed_check():
    with pytest.raises(UserError, match="hidden must be at least 1"):
        check_model("lstm", "shapes", backend="torch", options={"hidden": 0})
