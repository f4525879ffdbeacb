"""An ordinary torch module."""

import torch

from crosscast.nn import Batch, Task


class SmallCNN(torch.nn.Module):
    """One convolution over the window, then a linear map."""

    def __init__(self, task: Task, *, filters: int = 16) -> None:
        super().__init__()
        self.convolution = torch.nn.Conv1d(task.targets, filters, 3, padding="same")
        self.head = torch.nn.Linear(filters * task.lookback, task.horizon * task.targets * task.outputs)

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.head(self.convolution(batch.history.mT).relu().flatten(1))
