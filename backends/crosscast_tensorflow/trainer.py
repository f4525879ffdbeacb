"""Many steps in each call of one graph, which serves every replica and every batch size."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from crosscast.arrays import Floats
from crosscast.interface.backends import (
    Cost,
    Examples,
    Feed,
    State,
    Step,
    StepPlan,
    StepTrainer,
    WindowSource,
    map_examples,
)
from crosscast.nn import Tensor
from crosscast_tensorflow.framework import tf
from crosscast_tensorflow.graphs import Graph
from crosscast_tensorflow.ops import TensorFlowOps

# XLA takes about a second to compile each batch size. On a CPU it then saves a quarter of most steps, and
# more than half of one with many small operations. On a GPU it saves most of the cost of launching kernels.
XLA_PRODUCTS, XLA_PRODUCTS_IN_SMALL_OPERATIONS = 2 * 10**10, 4 * 10**9
STEP_OVERHEAD = 10**6
"""What any step costs besides its arithmetic, in multiply-adds."""
LARGE_GRU_STEP = 10**8
XLA_STEPS_ON_GPU = 5000


def repays_xla(cost: Cost, steps: float, rows: int, on_gpu: bool) -> bool:
    """For that many steps of one size. It cannot compile cuDNN or BlockLSTM, which are as quick as it is."""
    if on_gpu:
        return not cost.recurrent and steps >= XLA_STEPS_ON_GPU
    step = rows * cost.products
    if cost.kernels & {"lstm", "attend"} or ("gru" in cost.kernels and step > LARGE_GRU_STEP):
        return False  # on a CPU it runs attention and a large GRU more slowly than the plain graph does
    return steps * (step + STEP_OVERHEAD) >= (
        XLA_PRODUCTS_IN_SMALL_OPERATIONS if cost.kernels else XLA_PRODUCTS
    )


def step_loop(step: Step, xla: bool) -> Graph:
    """Takes a state, the parts of a feed with a leading axis of steps, and each step's number of rows."""
    function = tf.function(step.__call__, autograph=False, jit_compile=True) if xla else step
    return Graph(partial(_loop, function), (0, 2, 1, 1, 1))


def _loop(
    step: Callable[[State, Feed], tuple[State, Tensor]],
    state: State,
    examples: Examples,
    keys: Tensor,
    rows: Tensor,
    sizes: Tensor,
) -> tuple[State, Tensor]:
    def advance(index: Tensor, state: State, losses: Tensor) -> tuple[Tensor, State, Tensor]:
        size = sizes[index]
        batch = map_examples(lambda each: each[index, :size], examples)
        state, loss = step(state, Feed(batch, keys[index], rows[index]))
        return index + 1, state, losses.write(index, loss)

    count = tf.size(sizes)
    start = (0, state, tf.TensorArray(tf.float32, count))
    _, state, losses = tf.while_loop(lambda index, *_: index < count, advance, start, parallel_iterations=1)
    return state, losses.stack()


class GraphTrainer(StepTrainer):
    ops: TensorFlowOps

    def __init__(
        self, step: Step, source: WindowSource, cost: Cost | None, loops: Callable[[bool], Graph]
    ) -> None:
        """`loops` gives the `step_loop` with or without XLA. A native model has no known cost, and no XLA."""
        super().__init__(step, source)
        self.cost = cost
        self.loops = loops
        self.xla: bool | None = None

    def run_plans(self, plans: Mapping[int, StepPlan]) -> dict[int, Floats]:
        if self.xla is None:
            widths = {plan.origins.shape[1] for plan in plans.values()}
            sizes = len(widths) * (1 if self.step.model.paddable else 2)  # a short last batch is one more
            steps = self.step.objective.expected_steps / sizes
            self.xla = self.cost is not None and repays_xla(self.cost, steps, max(widths), self.ops.on_gpu)
        with tf.device(self.ops.place):
            return super().run_plans(plans)

    def run_chunk(self, state: State, plan: StepPlan) -> tuple[State, Tensor]:
        feed = Feed(self.gather(plan.origins), *map(self.ops.constant, (plan.keys, plan.coefficients)))
        steps, width = plan.origins.shape
        sizes = np.full(steps, width) if self.xla and self.step.model.paddable else plan.sizes
        return self.loops(bool(self.xla))(state, *feed, tf.constant(sizes, tf.int32))
