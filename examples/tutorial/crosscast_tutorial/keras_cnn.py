"""An ordinary Keras model."""

import keras

from crosscast.nn import Batch, Task, Tensor


class SmallCNN(keras.Model):
    """One convolution over the window, then a linear map."""

    def __init__(self, task: Task, *, filters: int = 16) -> None:
        super().__init__()
        self.convolution = keras.layers.Conv1D(filters, 3, padding="same", activation="relu")
        self.flatten = keras.layers.Flatten()
        self.head = keras.layers.Dense(task.horizon * task.targets * task.outputs)

    def call(self, batch: Batch) -> Tensor:
        return self.head(self.flatten(self.convolution(batch.history)))
