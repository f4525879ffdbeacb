"""How jobs are shared among workers: a model per series in parts, and a small network's seeds together.

Both follow from the experiment and the number of cores, never from a clock, so a run repeats exactly.
"""

import math
from itertools import pairwise

import numpy as np

from crosscast.evaluate.job import Job
from crosscast.execute.backends import open_backend
from crosscast.execute.executor import Send
from crosscast.models.fitted import Span
from crosscast.models.neural import NeuralModel

MOST_SERIES_PER_CALL = 64


def series_parts(job: Job, series: int, cores: int) -> list[Span]:
    count = max(math.ceil(series / MOST_SERIES_PER_CALL), min(series, cores)) if job.recipe.per_series else 1
    return _even_parts(series, count)


def seed_stacks(data: object, argument: tuple[Job, int, int], send: Send) -> list[Span]:
    """Which of that many seeds train together, given that many workers. Only a worker can ask its backend."""
    job, seeds, workers = argument
    backend = open_backend(job.backend_class, job.device, job.threads)
    model = NeuralModel(job.recipe, backend)
    rows = int((job.fold.validation_start - job.fold.train_start).sum())
    sizes = model.engine.stack_sizes(min(model.training.batch_size or rows, rows))
    workers = workers if backend.device == "cpu" else 1  # processes would only take turns on a GPU
    count = workers * math.ceil(seeds / (workers * max(sizes, default=1)))
    return _even_parts(seeds, count if seeds // count in sizes else seeds)


def _even_parts(total: int, count: int) -> list[Span]:
    return list(pairwise(np.linspace(0, total, count + 1).astype(int).tolist()))
