"""Named checks that any backend should pass. They use only the contract in `crosscast.train.backend`.

    @pytest.mark.parametrize("name", CHECKS)
    def test_conformance(name):
        CHECKS[name](MyBackend("cpu"))

Those about training are skipped for a backend that only predicts.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, wraps

import numpy as np
from numpy.typing import ArrayLike

from crosscast.arrays import Arrays, Floats
from crosscast.check.backend_cases import CASES, Case, Showcase
from crosscast.check.backend_reference import (
    TASK,
    FiniteDifferences,
    Toy,
    Wave,
    reference_trainer,
    some_steps,
)
from crosscast.check.outcome import require, skip_unless
from crosscast.errors import UserError
from crosscast.nn.network import Task
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.nn.ops import Ops
from crosscast.train.backend import Backend, Objective, Steps, Trainer
from crosscast.train.computation import blank_batch
from crosscast.train.dropout import PIECE, Masks, step_keys
from crosscast.train.numpy_backend import NumpyBackend

Check = Callable[[Backend], None]
TOLERANCE = 5e-5
"""Float32 rounding stays below this, while TF32 and the tanh form of GELU do not."""

OBJECTIVES = {
    "adam on mse": Objective(),
    "adamw on huber, clipped and averaged": Objective(
        "huber", 0.7, optimizer="adamw", betas=(0.5, 0.9), weight_decay=0.2, clip=0.3, average=0.3
    ),
    "sgd on mae": Objective("mae", optimizer="sgd", momentum=0.8, weight_decay=0.1),
    "rmsprop on pinball": Objective(
        "pinball", levels=(0.1, 0.7), optimizer="rmsprop", alpha=0.9, momentum=0.5
    ),
}


def _training(check: Check) -> Check:
    @wraps(check)
    def if_it_trains(backend: Backend) -> None:
        skip_unless(backend.trains, "it only predicts")
        check(backend)

    return if_it_trains


def operations_match_the_reference(backend: Backend) -> None:
    network, (task, results, _) = Showcase(CASES), _expected()
    output = backend.engine(lambda: network, task).forward(network.initial_weights(0), blank_batch(task))
    require(output.shape[1:] == (task.horizon, 1, 1), "an operation's result has the wrong size")
    parts = np.split(output[0].ravel(), np.cumsum([each.size for each in results.values()])[:-1])
    _require_close(dict(zip(results, parts, strict=True)), results, "these operations give wrong values")


@_training
def gradients_match_finite_differences(backend: Backend) -> None:
    network, (task, _, gradients) = Showcase(CASES), _expected()
    trainer = backend.engine(lambda: network, task).trainer(Wave(task), Objective(optimizer="sgd"))
    before = network.initial_weights(0)
    trainer.start(0, before, 0)
    observed = _first_examples(task)[1].sum()
    trainer.run({0: Steps(np.zeros((1, 1), int), np.array([observed / 2]))})  # so the step is the gradient
    after = trainer.weights(0)
    found = {name: before[f"inputs.{name}"] - after[f"inputs.{name}"] for name in gradients}
    _require_close(found, gradients, "the gradients of these operations' inputs are wrong")


def batches_may_have_any_length(backend: Backend) -> None:
    engines = [each.engine(lambda: Toy(buffer=True), TASK) for each in (backend, NumpyBackend())]
    for seed, rows in enumerate((5, 1, 17)):
        batch = Wave().on(NumpyOps()).examples(np.arange(rows)).batch
        found, expected = (each.forward(each.initial_weights(seed), batch) for each in engines)
        _require_close({"output": found}, {"output": expected}, f"a forward pass of {rows} rows is wrong")


@_training
def dropout_masks_match_the_reference(backend: Backend) -> None:
    """In a batch so long that the hash reaches its largest integers."""

    def kept(ops: Ops) -> Arrays:
        drop = Masks(ops).dropper(ops.constant(step_keys(0, 0, 1)[0]))
        shapes = {"a long batch": (100_000, 4), "wide rows": (50, 200 * PIECE)}
        return {name: ops.host(drop(ops.constant(np.ones(each)), 0.5)) for name, each in shapes.items()}

    problem = "dropout needs *, + and % on indices to be exact up to 2**31 - 1, but its masks are wrong for"
    _require_close(kept(backend.ops), kept(NumpyOps()), problem)


@_training
def training_follows_the_objective(backend: Backend) -> None:
    for name, objective in OBJECTIVES.items():
        _require_reference(backend, Toy(), objective, {0: some_steps(5)}, f"{name}, with dropout, is wrong")


@_training
def buffers_follow_the_real_rows(backend: Backend) -> None:
    problem = "buffers must be updated after each step, from a batch without its padding"
    _require_reference(backend, Toy(buffer=True), Objective(), {0: some_steps(4)}, problem)


@_training
def padding_counts_for_nothing(backend: Backend) -> None:
    steps = some_steps(4)
    wider = Steps(np.pad(steps.origins, ((0, 0), (0, 3)), constant_values=-1), steps.rates)
    found, expected = (
        _outcome(_trainer(backend, Toy(), Objective(), [0]), {0: each}) for each in (wider, steps)
    )
    _require_close(found, expected, "padding a batch with -1 changed the result")


@_training
def replicas_are_independent(backend: Backend) -> None:
    steps = {3 * index + 1: some_steps(index % 4, 6 - index % 3, index) for index in range(7)}
    _require_reference(backend, Toy(), Objective(), steps, "replicas of unequal length affect one another")


@_training
def snapshots_resume_exactly(backend: Backend) -> None:
    objective, steps = OBJECTIVES["adamw on huber, clipped and averaged"], {0: some_steps(3)}
    first, second = (_trainer(backend, Toy(buffer=True), objective, [0]) for _ in range(2))
    first.run(steps)
    snapshot = first.snapshot(0)
    expected = _outcome(first, steps)
    for trainer in first, second:
        trainer.restore(0, snapshot)
        _require_close(_outcome(trainer, steps), expected, "training did not resume from a snapshot", 0.0)


@_training
def steps_may_be_split_over_calls(backend: Backend) -> None:
    whole, split = (_trainer(backend, Toy(), Objective(), [0]) for _ in range(2))
    origins, rates = some_steps(5)
    whole.run({0: Steps(origins, rates)})
    for part in slice(2), slice(2, None):
        split.run({0: Steps(origins[part], rates[part])})
    _require_close(split.weights(0), whole.weights(0), "the step count is not carried from call to call")


def an_absent_device_is_refused(backend: Backend) -> None:
    try:
        type(backend)("cuda:99")
    except UserError:
        return
    require(False, 'asking for "cuda:99" must raise a UserError')


CHECKS: dict[str, Check] = {
    check.__name__: check
    for check in (
        operations_match_the_reference,
        gradients_match_finite_differences,
        batches_may_have_any_length,
        dropout_masks_match_the_reference,
        training_follows_the_objective,
        buffers_follow_the_real_rows,
        padding_counts_for_nothing,
        replicas_are_independent,
        snapshots_resume_exactly,
        steps_may_be_split_over_calls,
        an_absent_device_is_refused,
    )
}


@cache
def _expected() -> tuple[Task, Arrays, Arrays]:
    """Each case's result, and the gradient of half its squared error on the first window of `Wave`."""
    ops, weights = FiniteDifferences(), Showcase(CASES).initial_weights(0)
    inputs = {
        name: [ops.constant(weights[f"inputs.{name}.{index}"]) for index in range(len(case.shapes))]
        for name, case in CASES.items()
    }
    results = {name: np.ravel(case.function(ops, *inputs[name])) for name, case in CASES.items()}
    task = Task(lookback=1, horizon=sum(each.size for each in results.values()))
    target, weight = _first_examples(task)
    errors = (np.concatenate(list(results.values())) - target) * weight
    gradients: Arrays = {}
    for name, case in CASES.items():
        error, errors = np.split(errors, [results[name].size])

        def pull(tensors: Iterable[Floats], case: Case = case, error: Floats = error) -> tuple[Floats, None]:
            return np.ravel(case.function(ops, *tensors)) * error, None

        gradients |= {
            f"{name}.{index}": each for index, each in enumerate(ops.differentiate(pull, inputs[name])[1])
        }
    return task, results, gradients


def _first_examples(task: Task) -> tuple[Floats, Floats]:
    examples = Wave(task).on(NumpyOps()).examples(np.zeros(1, int))
    return examples.target.ravel(), examples.weight.ravel()


def _trainer(backend: Backend | None, network: Toy, objective: Objective, replicas: Iterable[int]) -> Trainer:
    """With no backend, the reference."""
    if backend is None:
        trainer = reference_trainer(network, Wave(), objective)
    else:
        trainer = backend.engine(lambda: network, TASK).trainer(Wave(), objective)
    for replica in replicas:
        trainer.start(replica, network.initial_weights(replica), seed=replica + 10)
    return trainer


def _outcome(trainer: Trainer, steps: Mapping[int, Steps]) -> Arrays:
    outcome: Arrays = {f"losses of replica {replica}": each for replica, each in trainer.run(steps).items()}
    for replica in steps:
        outcome |= {f"{name} of replica {replica}": each for name, each in trainer.weights(replica).items()}
    return outcome


def _require_reference(
    backend: Backend, network: Toy, objective: Objective, steps: Mapping[int, Steps], problem: str
) -> None:
    found, expected = (_outcome(_trainer(each, network, objective, steps), steps) for each in (backend, None))
    _require_close(found, expected, problem)


def _require_close(
    found: Mapping[str, ArrayLike],
    expected: Mapping[str, ArrayLike],
    problem: str,
    tolerance: float = TOLERANCE,
) -> None:
    def close(name: str) -> bool:
        same_shape = name in found and np.shape(found[name]) == np.shape(expected[name])
        return same_shape and np.allclose(found[name], expected[name], tolerance, tolerance)

    wrong = [name for name in expected if not close(name)]
    require(not wrong, f"{problem}: {'; '.join(wrong)}")
