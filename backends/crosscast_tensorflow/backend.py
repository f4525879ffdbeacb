"""The TensorFlow backend."""

from collections.abc import Callable
from typing import Any

from crosscast.arrays import Arrays, Floats
from crosscast.nn.network import Batch, Task
from crosscast.train.backend import Backend, Engine, Objective, Source, Trainer
from crosscast.train.devices import choose_device
from crosscast.train.step import Feed, Model, NeutralModel, Step
from crosscast.train.trainer import StepTrainer, map_examples
from crosscast_tensorflow.framework import tf
from crosscast_tensorflow.ops import TensorFlowOps


def relaxed(tensors, axes):
    return tf.nest.map_structure(
        lambda x: tf.TensorSpec([None] * axes + list(x.shape[axes:]), x.dtype), tensors
    )


class GraphTrainer(StepTrainer):
    traced = None

    def run_chunk(self, state, plan):
        feed = Feed(
            self.gather(plan.origins), self.ops.constant(plan.keys), self.ops.constant(plan.coefficients)
        )
        sizes = tf.constant(plan.sizes, tf.int32)
        if self.traced is None:
            specs = Feed(relaxed(feed.examples, 2), relaxed(feed.key, 1), relaxed(feed.coefficients, 1))
            self.traced = tf.function(self.loop, autograph=False).get_concrete_function(
                relaxed(state, 0), specs, relaxed(sizes, 1)
            )
        return self.traced(state, feed, sizes)

    def loop(self, state, feed, sizes):
        def body(index, state, losses):
            examples = map_examples(lambda each: each[index, : sizes[index]], feed.examples)
            state, loss = self.step(state, Feed(examples, feed.key[index], feed.coefficients[index]))
            return index + 1, state, losses.write(index, loss)

        count = tf.size(sizes)
        _, state, losses = tf.while_loop(
            lambda index, *_: index < count,
            body,
            (0, state, tf.TensorArray(tf.float32, count)),
            parallel_iterations=1,
        )
        return state, losses.stack()


class TensorFlowEngine(Engine):
    def __init__(self, ops: TensorFlowOps, model: Model) -> None:
        self.ops = ops
        self.model = model
        self.traced = None

    def initial_weights(self, seed: int) -> Arrays:
        return self.model.initial_weights(seed)

    def forward(self, weights: Arrays, batch: Batch) -> Floats:
        weights, batch = tf.nest.map_structure(self.ops.constant, (weights, batch))
        if self.traced is None:
            function = tf.function(
                lambda weights, batch: self.model(weights, batch, None)[0], autograph=False
            )
            self.traced = function.get_concrete_function(relaxed(weights, 0), relaxed(batch, 1))
        return self.ops.host(self.traced(weights, batch))

    def trainer(self, source: Source, objective: Objective) -> Trainer:
        return GraphTrainer(Step(self.ops, self.model, objective), source)


class TensorFlowBackend(Backend):
    ops: TensorFlowOps

    def __init__(self, device: str = "auto", threads: int = 1) -> None:
        self.device = choose_device(device, "TensorFlow", lambda: len(tf.config.list_physical_devices("GPU")))
        self.ops = TensorFlowOps()
        try:
            tf.config.threading.set_intra_op_parallelism_threads(threads)
            tf.config.threading.set_inter_op_parallelism_threads(1)
        except RuntimeError:
            pass

    def engine(self, build: Callable[[], Any], task: Task) -> Engine:
        return TensorFlowEngine(self.ops, NeutralModel(self.ops, build()))
