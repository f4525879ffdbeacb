"""Stacks and replayed steps give what one replica after another gives."""

import itertools
import weakref

import numpy as np
import pytest

from backends.examples import Classic, assert_same_training, started, train_in_a_new_process
from crosscast.check.backend import OBJECTIVES
from crosscast.check.backend_cases import CASES, Showcase
from crosscast.check.backend_reference import TASK, Toy, Wave, some_steps
from crosscast.nn import Ops, Task
from crosscast.train.backend import Objective
from crosscast.train.computation import blank_batch
from crosscast.train.cost import Cost, count_cost
from crosscast.train.numpy_backend import NumpyEngine, NumpyOps
from crosscast.train.trainer import StepPlan, StepTrainer

pytestmark = pytest.mark.torch
UNEQUAL = {replica: some_steps(3 + replica % 4, 8 - replica % 3, replica) for replica in range(9)}


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def backend(request, make_backend):
    return request.getfixturevalue("gpu") if request.param == "cuda" else make_backend("torch")


def recast(trainer, kind, *arguments):
    """The same replicas, in another kind of trainer."""
    other = kind(trainer.step, Wave(trainer.source.task), *arguments)
    other.seeds = trainer.seeds
    for replica in trainer.states:
        other.restore(replica, trainer.snapshot(replica))
    return other


def record_stacks(trainer):
    sizes, choose = [], trainer.stacks
    trainer.stacks = lambda plans: sizes.extend(map(len, choose(plans))) or choose(plans)
    return sizes


@pytest.mark.parametrize("objective", ["adam on mse", "adamw on huber, clipped and averaged"])
def test_a_stack_trains_as_its_replicas_would_alone(backend, objective):
    stacked = started(backend, Classic(), OBJECTIVES[objective], UNEQUAL)
    looped, sizes = recast(stacked, StepTrainer), record_stacks(stacked)
    assert_same_training(stacked, looped, UNEQUAL)
    assert_same_training(
        stacked, looped, {replica: UNEQUAL[replica] for replica in range(1, 9)}
    )  # one stopped
    assert sizes == [9, 8]


def test_every_operation_stacks(backend):
    network = Showcase(CASES)
    size = (
        NumpyEngine(NumpyOps(), network).forward(network.initial_weights(0), blank_batch(Task(1, 1))).shape[1]
    )
    steps = {replica: some_steps(2, 1)._replace(rates=np.full(2, 20.0)) for replica in range(8)}
    stacked = started(backend, network, Objective(optimizer="sgd"), steps, Task(1, size))
    sizes = record_stacks(stacked)
    assert_same_training(stacked, recast(stacked, StepTrainer), steps)
    assert sizes == [8]


@pytest.mark.parametrize(
    ("operation", "shapes"),
    [
        ("attend", [(1, 2, 400, 4)] * 3),
        ("gru", [(5, 9, 3), (18, 3), (18, 6), (18,), (18,), (5, 6)]),
        ("gru", [(6000, 2, 3), (18, 3), (18, 6), (18,), (18,)]),
    ],
)
def test_kernels_that_are_chosen_by_size_match_the_composed_form(make_backend, operation, shapes):
    ops, random = make_backend("torch").ops, np.random.default_rng(0)
    inputs, found = [ops.constant(random.normal(size=shape)).double() for shape in shapes], []
    for kind in (type(ops), Ops):

        def loss(each, kind=kind):
            output = getattr(kind, operation)(ops, *each)
            return output.sin().sum(), output

        (_, output), gradients = ops.differentiate(loss, inputs)
        found.append([output, *gradients])
    for ours, composed in zip(*found, strict=True):
        np.testing.assert_allclose(ops.host(ours), ops.host(composed), atol=1e-9)


def test_a_diverged_replica_leaves_its_stack_alone(backend):
    trainer = started(backend, Classic(), Objective(clip=1.0), UNEQUAL)
    trainer.start(4, {name: each * np.nan for name, each in trainer.weights(4).items()}, 0)
    losses = trainer.run(UNEQUAL)
    assert [replica for replica in UNEQUAL if not np.isfinite(losses[replica]).all()] == [4]


@pytest.mark.parametrize(("hidden", "threads"), [(8, 1), (300, 1), (600, 2)])
def test_only_a_large_step_takes_more_threads(make_backend, hidden, threads):
    import torch

    seen = []

    class Watched(Classic):
        def __call__(self, context, batch):
            seen.append(torch.get_num_threads())
            return super().__call__(context, batch)

    started(make_backend("torch", threads=2), Watched(hidden), Objective()).run({0: some_steps(1)})
    assert (seen[-1], torch.get_num_threads()) == (threads, 2)
    make_backend("torch")  # back to one thread for the other tests


@pytest.mark.parametrize(
    ("precision", "optimizer", "tolerance"),
    # Adam would make a whole step of the sign that bfloat16 gives a gradient near 0.
    [("float32", "adam", 2e-5), ("bfloat16", "sgd", 0.002)],
)
@pytest.mark.parametrize("threads", [2, 3])
def test_lanes_train_as_one_thread_does(make_backend, monkeypatch, threads, precision, optimizer, tolerance):
    """With dropout, a short last batch, and a batch of fewer rows than lanes."""
    import threading

    from crosscast_torch.ops import LOWERED

    seen = set()

    class Watched(Classic):
        def __call__(self, context, batch):
            rows = context.ops.reshape(batch.history, (-1, 1))  # several for each window
            history = context.ops.reshape(self.body.dropout(context, rows), (-1, *batch.history.shape[1:]))
            if context.training:
                seen.add((threading.current_thread() is threading.main_thread(), LOWERED.get()))
            return super().__call__(context, batch._replace(history=history))

    monkeypatch.setattr("crosscast_torch.lanes.PRODUCTS_PER_LANE", 1)
    objective = Objective(optimizer=optimizer, precision=precision)
    laned = started(make_backend("torch", threads=threads), Watched(), objective)
    alone, steps = started(make_backend("torch"), Watched(), objective), some_steps(4, 50)
    steps.origins[1, 1:] = -1
    assert_same_training(laned, alone, {0: steps}, tolerance)
    assert seen == {(main, precision == "bfloat16") for main in (True, False)}


@pytest.mark.parametrize(("rows", "large"), [(1, False), (4096, True)])
def test_large_products_go_through_onednn_only_where_they_keep_every_digit(make_backend, rows, large):
    import torch

    from crosscast_torch.processor import onednn_keeps_float32

    ops, random = make_backend("torch").ops, np.random.default_rng(0)
    x, weight = (random.normal(size=shape).astype(np.float32) for shape in [(rows, 300), (200, 300)])
    with ops.suited_to(Cost(weight.size, frozenset()), rows):
        found = ops.host(ops.linear(ops.constant(x), ops.constant(weight)))
        assert (torch.backends.mkldnn.matmul.fp32_precision == "bf16") == (large and onednn_keeps_float32())
    assert torch.backends.mkldnn.matmul.fp32_precision == "none"
    np.testing.assert_allclose(found, x.astype(float) @ weight.T, atol=2e-4)  # bfloat16 is off by 0.1


@pytest.mark.parametrize(
    "features", [{"avx512_bf16": True, "amx_tile": True}, {"avx2": True}, {"bf16": True}]
)
def test_other_processors_keep_torchs_own_products(monkeypatch, features):
    from crosscast_torch.processor import onednn_keeps_float32

    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: features)
    assert not onednn_keeps_float32.__wrapped__()


def test_only_small_replicas_are_stacked():
    from crosscast_torch.stacking import choose_stacks

    def sizes(hidden, widths):
        plans = {at: StepPlan(np.zeros((1, width), int), None, None) for at, width in enumerate(widths)}
        stacks = choose_stacks(plans, count_cost(Classic(hidden), Task(10, 1)), 12 * hidden**2, on_gpu=False)
        assert sorted(replica for stack in stacks for replica in stack) == list(plans)
        return [len(stack) for stack in stacks]

    assert count_cost(Classic(50), Task(10, 1)) == Cost(10 * 200 * (51 + 100) + 50, frozenset({"lstm"}), 21)
    assert sizes(50, [32] * 44) == [22, 22]
    assert sizes(50, [32] * 6 + [4] * 5) == [6, 5]
    assert sizes(50, [32] * 2) == [1, 1]
    assert sizes(200, [32] * 8) == [1] * 8


@pytest.mark.parametrize(
    ("network", "task", "replicas", "shapes"),
    [
        (Classic(), Task(5, 1), [0], {(8,)}),
        (Classic(), Task(5, 1), UNEQUAL, {(9, 8)}),
        (Toy(buffer=True), TASK, [0, 3], {(8,), (5,)}),
    ],
)
def test_the_step_on_fixed_memory_matches_the_eager_one(
    backend, monkeypatch, network, task, replicas, shapes
):
    from crosscast_torch.trainer import ReplayTrainer

    monkeypatch.setattr("crosscast_torch.replay.QUEUED", 4)
    chosen = started(backend, network, OBJECTIVES["adamw on huber, clipped and averaged"], replicas, task)
    replayed, eager = recast(chosen, ReplayTrainer, chosen.cost), recast(chosen, StepTrainer)
    steps = {replica: UNEQUAL[replica] for replica in replicas}
    assert_same_training(replayed, eager, steps)
    first = dict(replayed.replays)
    assert_same_training(replayed, eager, steps)
    assert replayed.replays == first
    assert set(replayed.replays) == shapes
    captured = {each.advance.__name__ == "replay" for each in replayed.replays.values()}
    assert captured == {backend.device != "cpu"}


def test_shapes_beyond_the_limit_run_eagerly_and_unused_ones_are_let_go(backend, monkeypatch):
    from crosscast_torch.trainer import ReplayTrainer

    monkeypatch.setattr("crosscast_torch.trainer.MOST_GRAPHS", 1)
    chosen = started(backend, Classic(), Objective(), [0, 1])
    replayed, eager = recast(chosen, ReplayTrainer, chosen.cost), recast(chosen, StepTrainer)
    for replicas, shape in ([0, 1], (8,)), ([1], (7,)):
        assert_same_training(replayed, eager, {replica: UNEQUAL[replica] for replica in replicas})
        assert list(replayed.replays) == [shape]


def test_no_two_live_graphs_share_a_stream(monkeypatch):
    import torch

    from crosscast_torch import graphs

    class Graph:
        pass

    pool = itertools.cycle(range(1, graphs.STREAMS + 1))
    monkeypatch.setattr(torch.cuda, "Stream", lambda device: next(pool))
    monkeypatch.setattr(graphs, "_graphs", weakref.WeakValueDictionary())
    live = {graphs.own_stream(graph, None): graph for graph in (Graph(), Graph())}
    passing = {graphs.own_stream(Graph(), None) for _ in range(100)}
    assert len(passing - set(live)) == len(passing) == graphs.STREAMS - 2
    live |= {graphs.own_stream(graph, None): graph for graph in [Graph() for _ in passing]}
    assert (len(live), graphs.own_stream(Graph(), None)) == (graphs.STREAMS, None)
    del live[7]
    assert graphs.own_stream(Graph(), None) == 7


@pytest.fixture
def gpu(make_backend):
    if (backend := make_backend("torch", "auto")).device == "cpu":
        pytest.skip("needs a GPU")
    return backend


@pytest.mark.cuda
def test_a_graph_outlives_many_others(gpu):
    chosen = started(gpu, Classic(), Objective(), [0, 1])
    eager = recast(chosen, StepTrainer)
    for width in range(9, 45):
        assert_same_training(chosen, eager, {0: some_steps(1), 1: some_steps(1, width)}, 1e-3)
    assert {each.advance.__name__ for each in chosen.replays.values()} == {"replay"}


@pytest.mark.cuda
def test_a_step_that_cannot_be_captured_runs_eagerly(gpu, caplog):
    class Reads(Classic):
        def __call__(self, context, batch):
            context.ops.host(batch.history)
            return super().__call__(context, batch)

    for network, warned in (Reads(), True), (Classic(), False):
        caplog.clear()
        chosen = started(gpu, network, Objective())
        assert_same_training(chosen, recast(chosen, StepTrainer), {0: some_steps(3)})
        assert ("without a CUDA graph" in caplog.text) == warned


@pytest.mark.parametrize("replicas", [1, 8])
def test_the_replayed_step_exchanges_nothing_with_the_host(monkeypatch, replicas):
    """Tensors on the meta device have no values, so reading one fails, as it would fail a capture."""
    import torch

    from crosscast.train.computation import NeutralComputation
    from crosscast_torch.lanes import LanedStep
    from crosscast_torch.ops import TorchOps
    from crosscast_torch.trainer import ReplayTrainer

    ops, network = TorchOps("meta"), Toy()
    ops.host = lambda x: x
    step = LanedStep(ops, NeutralComputation(ops, network), Objective("pinball", levels=(0.1, 0.9), clip=1.0))
    trainer = ReplayTrainer(step, Wave(), count_cost(network, TASK))
    for replica in range(replicas):
        trainer.start(replica, network.initial_weights(0), 0)
    assert trainer.run(dict.fromkeys(range(replicas), some_steps(2)))[0].shape == (2,)
    (replay,) = trainer.replays.values()
    monkeypatch.setattr(torch, "from_numpy", lambda _: pytest.fail("a copy from the host after the warm-up"))
    replay.advance()


def test_training_is_quiet_and_never_imports_the_compiler():
    heavy = ["torch._dynamo", "sympy", "tensorflow", "pandas"]
    assert train_in_a_new_process("crosscast_torch.backend:TorchBackend", heavy) == ("", [])
