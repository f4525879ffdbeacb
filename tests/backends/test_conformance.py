"""Every backend passes the kit, and every check in the kit catches the fault it is named for."""

from contextlib import suppress
from dataclasses import replace
from unittest import SkipTest

import numpy as np
import pytest

from crosscast.check.backend import CHECKS
from crosscast.check.backend_cases import CASES
from crosscast.check.backend_reference import reference_trainer
from crosscast.nn.ops import OPERATIONS
from crosscast.train.numpy_backend import NumpyBackend, NumpyEngine
from crosscast.train.trainer import StepTrainer


@pytest.mark.parametrize("name", CHECKS)
def test_backend_conforms(backend, name):
    CHECKS[name](backend)


def test_the_numpy_backend_conforms_and_skips_the_checks_of_training():
    passed = []
    for name, check in CHECKS.items():
        with suppress(SkipTest):
            check(NumpyBackend())
            passed.append(name)
    assert passed == [
        "operations_match_the_reference",
        "batches_may_have_any_length",
        "an_absent_device_is_refused",
    ]


def test_every_operation_of_a_network_has_a_case():
    assert set(OPERATIONS) <= set(CASES)


class Sound(NumpyBackend):
    """Trains by finite differences, so that faults can be planted with no framework installed."""

    trains = True
    trainer_class = StepTrainer

    def engine(self, build, task):
        engine = NumpyEngine(self.ops, build())
        engine.trainer = lambda source, objective: self.trainer_class(
            reference_trainer(engine.network, source, objective).step, source
        )
        return engine


class IgnoresBetas(StepTrainer):
    def __init__(self, step, source):
        step.objective = replace(step.objective, betas=(0.9, 0.999))
        super().__init__(step, source)


class RunsOnPadding(StepTrainer):
    def run_chunk(self, state, plan):
        return super().run_chunk(state, plan._replace(origins=np.maximum(plan.origins, 0)))


class SharesSeed(StepTrainer):
    def start(self, replica, weights, seed):
        super().start(replica, weights, next(iter(self.seeds.values()), seed))


class ForgetsMoments(StepTrainer):
    def snapshot(self, replica):
        snapshot = super().snapshot(replica)
        return snapshot | {"momentum": 0 * snapshot["momentum"]}


class RestartsCount(StepTrainer):
    def run(self, steps):
        self.counts = dict.fromkeys(self.counts, 0)
        return super().run(steps)


class FrozenBuffers(StepTrainer):
    def run_chunk(self, state, plan):
        after, losses = super().run_chunk(state, plan)
        return after | {name: each for name, each in state.items() if name.startswith("buffers/")}, losses


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("training_follows_the_objective", IgnoresBetas),
        ("buffers_follow_the_real_rows", FrozenBuffers),
        ("padding_counts_for_nothing", RunsOnPadding),
        ("replicas_are_independent", SharesSeed),
        ("snapshots_resume_exactly", ForgetsMoments),
        ("steps_may_be_split_over_calls", RestartsCount),
    ],
)
def test_a_faulty_trainer_is_caught(name, fault):
    backend = Sound()
    CHECKS[name](backend)
    backend.trainer_class = fault
    with pytest.raises(AssertionError):
        CHECKS[name](backend)


def test_an_approximate_operation_is_named():
    backend = NumpyBackend()
    backend.ops.gelu = lambda x: 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    with pytest.raises(AssertionError, match=r"wrong values: gelu$"):
        CHECKS["operations_match_the_reference"](backend)


@pytest.mark.parametrize(
    ("name", "naive"),
    [("log1p", lambda x: np.log(1 + x)), ("softplus", lambda x: np.log(1 + np.exp(x)))],
)
@pytest.mark.filterwarnings("ignore:overflow", "ignore:divide by zero")
def test_a_form_that_fails_only_in_float32_is_named(name, naive):
    backend = NumpyBackend()
    backend.ops.precision = np.float32
    CHECKS["operations_match_the_reference"](backend)
    setattr(backend.ops, name, naive)
    with pytest.raises(AssertionError, match=f"wrong values: .*{name}"):
        CHECKS["operations_match_the_reference"](backend)


@pytest.mark.torch
def test_a_wrong_gradient_behind_a_right_value_is_named(make_backend):
    backend = make_backend("torch")
    backend.ops.erf = lambda x: x.erf().detach() + (x - x.detach())
    CHECKS["operations_match_the_reference"](backend)
    with pytest.raises(AssertionError, match=r"wrong: erf.0$"):
        CHECKS["gradients_match_finite_differences"](backend)


def test_a_squeezed_row_is_caught():
    backend = NumpyBackend()
    backend.ops.reshape = lambda x, shape: np.reshape(x, shape)[0 if len(x) == 1 else slice(None)]
    with pytest.raises(AssertionError, match="of 1 rows"):
        CHECKS["batches_may_have_any_length"](backend)


def test_a_silent_fall_back_to_the_cpu_is_caught():
    class Lenient(NumpyBackend):
        def __init__(self, device="auto", threads=1):
            super().__init__("cpu")

    with pytest.raises(AssertionError, match="cuda:99"):
        CHECKS["an_absent_device_is_refused"](Lenient())
