"""Each check passes sound models and catches one that is broken on purpose."""

import pytest

from check import broken
from crosscast import UserError
from crosscast.check import MODEL_CHECKS, CheckError, check_model
from networks.library import NETWORKS

JOINT = ["independent_times", "other_series", "absent_series", "links"]


def skipped(model, **arguments):
    """Runs every check, and names those that did not apply."""
    return [check for check in MODEL_CHECKS if not check_model(model, check, **arguments)]


@pytest.mark.parametrize("name", NETWORKS)
def test_the_shipped_networks_conform(name, backend_name):
    assert set(skipped(name, backend=backend_name, options=NETWORKS[name])) <= {"covariates", *JOINT}


@pytest.mark.torch
@pytest.mark.parametrize(
    ("model", "options"), [(broken.Sound, {}), (broken.Picky, {}), ("cnn_lstm", {"convolution": "steps"})]
)
def test_sound_networks_pass(model, options):
    assert set(skipped(model, backend="torch", options=options)) <= {"covariates", *JOINT}


def test_a_sound_joint_network_passes(backend_name):
    assert skipped(broken.Neighbours, backend=backend_name) == ["covariates"]


@pytest.mark.torch
def test_a_network_skips_what_it_does_not_declare():
    assert skipped(broken.Sound, backend="torch") == ["covariates", *JOINT]


def test_a_test_can_be_skipped_with_the_reason():
    with pytest.raises(pytest.skip.Exception, match="not a network"):
        check_model("naive", "gradients", skip=pytest.skip)


def test_a_models_training_defaults_do_not_decide_a_check():
    assert check_model(broken.PrefersOwnFits, "covariates")


@pytest.mark.torch
def test_an_ensemble_of_networks_passes():
    options = {"members": ["dlinear", "naive"]}
    assert check_model("ensemble", "save_and_load", backend="torch", options=options)


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("check", "model", "message"),
    [
        ("shapes", broken.OneOutput, r"returned \[batch, 5, 2, 1\], .* outputs=3\]"),
        ("shapes", broken.DividesByZero, "constant window"),
        ("gradients", broken.SpareLayer, "spare.weight, spare.bias"),
        ("learns", broken.Blind, "did not learn"),
        ("independent_rows", broken.MixesRows, "others in its batch"),
        ("no_lookahead", broken.Remembers, "later windows"),
        ("covariates", broken.IgnoresFuture, '"future"'),
        ("save_and_load", broken.UnsavedState, "saved weights"),
        ("agreement", broken.LosesDigits, "NumPy"),
        ("shapes", broken.OneSeriesOnly, r"(?s)\[times, 11, 2\].*series=3"),
        ("independent_times", broken.MixesTimes, "other times"),
        ("other_series", broken.KeepsToItself, "another's history"),
        ("absent_series", broken.Unmasked, "nothing observed"),
        ("links", broken.IgnoresLinks, "ignores `task.links`"),
    ],
)
def test_a_broken_network_is_caught(check, model, message):
    with pytest.raises(CheckError, match=message):
        check_model(model, check, backend="torch")


@pytest.mark.parametrize("name", ["naive", "seasonal_naive", "ridge"])
def test_sound_forecasters_pass_the_checks_that_apply(name):
    covariates = ["covariates"] * (name != "ridge")
    assert skipped(name) == ["gradients", "learns", *covariates, "agreement", *JOINT]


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
