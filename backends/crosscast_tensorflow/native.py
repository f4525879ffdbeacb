"""An ordinary Keras model as a function of named tensors."""

from collections.abc import Callable
from typing import Any

import keras

from crosscast.arrays import Arrays
from crosscast.errors import UserError
from crosscast.interface.backends import Computation, Tensors, blank_batch, output_shape
from crosscast.nn import Batch, Task, Tensor
from crosscast_tensorflow.framework import tf
from crosscast_tensorflow.ops import TensorFlowOps


class KerasComputation(Computation):
    """The model is called as `model(batch, training=...)`. Its frozen weights are kept as buffers."""

    def __init__(self, ops: TensorFlowOps, build: Callable[[], Any], task: Task) -> None:
        if keras.backend.backend() != "tensorflow":
            raise UserError(
                f"Keras is set to run on {keras.backend.backend()}. Set KERAS_BACKEND=tensorflow.", "model"
            )
        self.ops = ops
        self.build = build
        self.task = task
        self.model, output = self._fresh(0)
        self.name = type(self.model).__name__
        self.shape = output_shape(self.name, output, task)
        if self.model.losses:
            raise UserError(
                f"{self.name} has regularisers or added losses, but only the experiment's loss is used. "
                "Remove them, and use the optimizer's weight_decay.",
                "model",
            )
        weights = _named(self.model)
        self.names = {id(each): name for name, each in weights.items()}
        self.shapes = {name: tuple(each.shape) for name, each in weights.items() if each.trainable}
        self.buffers = [name for name in weights if name not in self.shapes]

    def initial_weights(self, seed: int) -> Arrays:
        return {name: self.ops.host(each.numpy()) for name, each in _named(self._fresh(seed)[0]).items()}

    def __call__(self, weights: Tensors, batch: Batch, key: Tensor | None) -> tuple[Tensor, Tensors]:
        values = []
        for index, variable in enumerate(self.model.variables):
            if id(variable) in self.names:
                values.append((variable, weights[self.names[id(variable)]]))
            elif key is not None:  # the state of a layer's random generator, a pair of integers like the key
                values.append((variable, key + index))
        with keras.StatelessScope(
            [(variable, tf.cast(each, variable.dtype)) for variable, each in values]
        ) as scope:
            output = self.model(batch, training=key is not None)
        updates = {
            name: tf.cast(scope.get_current_value(variable), weights[name].dtype)
            for variable in self.model.weights
            if (name := self.names[id(variable)]) in self.buffers
        }
        return tf.reshape(output, self.shape), updates

    def _fresh(self, seed: int) -> tuple[Any, Tensor]:
        """A new model and its first output, which builds its layers."""
        keras.utils.set_random_seed(seed % 2**32)
        model = self.build()
        return model, model(Batch(*map(self.ops.constant, blank_batch(self.task))), training=False)


def _named(model: Any) -> dict[str, Any]:
    """By position, since Keras's own paths hold counters that differ from one instance to the next."""
    return {f"{index}.{each.name}": each for index, each in enumerate(model.weights)}
