"""The two frameworks, after the same training."""

import numpy as np
import pytest

from backends.examples import TASK, Classic, started
from crosscast.check.backend_reference import ORIGINS, Wave, some_steps
from crosscast.nn.numpy_ops import NumpyOps
from crosscast.train.backend import Objective

pytestmark = [pytest.mark.torch, pytest.mark.tensorflow]


@pytest.mark.parametrize(("replicas", "hidden", "count"), [(1, 80, 360), (6, 16, 100)])
def test_forecasts_agree_after_training_with_dropout(make_backend, replicas, hidden, count):
    steps = {
        at: some_steps(count - at, 32, at)._replace(rates=np.full(count - at, 1e-3)) for at in range(replicas)
    }
    batch, forecasts = Wave(TASK).on(NumpyOps()).examples(np.arange(ORIGINS)).batch, []
    for backend in map(make_backend, ("torch", "tensorflow")):
        trainer = started(backend, Classic(hidden), Objective(), steps)
        assert all(losses[-10:].mean() < 0.7 * losses[:10].mean() for losses in trainer.run(steps).values())
        engine = backend.engine(lambda: Classic(hidden), TASK)
        forecasts.append(np.array([engine.forward(trainer.weights(replica), batch) for replica in steps]))
    assert np.abs(forecasts[0] - forecasts[1]).max() < 1e-5 * np.abs(forecasts[0]).max()
