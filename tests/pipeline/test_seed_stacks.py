"""Seeds that train as one stack give what each gives alone."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from crosscast.evaluate import tasks
from crosscast.evaluate.scheduler import Scheduler
from crosscast.models.seeds import SeedStack
from crosscast.train.loop import TrainingState
from support import of, run, saved_arrays, shop

pytestmark = [pytest.mark.torch, pytest.mark.usefixtures("here")]

SEEDS = [3, 1, 4, 15, 9]
SETTINGS = {
    "model": {"name": "gru", "hidden": 4, "dropout": 0.2},
    "data.past": "price",
    "window": {"lookback": 6, "horizon": 2},
    "training": {"patience": 1, "learning_rate": 0.05, "loss": "mse"},  # a kink would amplify rounding
    "quantiles": [0.1, 0.9],
    "device": "cpu",
    "seed": SEEDS,
}
FRAME = shop((70, 55, 40))


@pytest.fixture
def stacks(monkeypatch):
    """The seeds of each stack that is trained."""
    seen = []

    class Watched(SeedStack):
        def __init__(self, recipe, backend, seeds):
            super().__init__(recipe, backend, seeds)
            seen.append(list(seeds))

    monkeypatch.setattr(tasks, "SeedStack", Watched)
    return seen


def rows(result, table, seed):
    found = of(getattr(result, table), "gru").query("seed == @seed").reset_index(drop=True)
    return found.drop(columns=["seconds", "train_seconds"], errors="ignore")


def test_each_seed_keeps_its_own_stream_stop_and_result(stacks):
    together = run(FRAME, SETTINGS)
    assert stacks == [SEEDS]
    assert together.history.groupby("seed")["epoch"].max().nunique() > 1
    for seed in SEEDS:
        alone = run(FRAME, SETTINGS | {"seed": seed})
        for table in ("metrics", "history", "predictions", "forecast"):
            pd.testing.assert_frame_equal(rows(together, table, seed), rows(alone, table, seed), rtol=1e-3)
        saved = together.predictor("gru", seed=seed).model.parts[0, 3].arrays
        assert saved.keys() == saved_arrays(alone, "gru").keys()
        np.testing.assert_allclose(
            together.predict(model="gru", seed=seed, at="2024-03-20")["forecast"],
            alone.predict(model="gru", at="2024-03-20")["forecast"],
            rtol=1e-3,
        )


@pytest.mark.parametrize("change", [{"seed": SEEDS[:2]}, {"model.hidden": 200}, {"model": "patchtst"}])
def test_seeds_stay_apart_where_a_stack_would_not_pay(stacks, change):
    result = run(FRAME, SETTINGS | {"training": {"steps": 1}} | change)
    assert result.manifest.succeeded
    assert stacks == []


def test_a_seed_that_diverges_fails_alone_and_is_all_that_resume_repeats(stacks, monkeypatch):
    record, trained = TrainingState.record, set()

    def diverging(state, losses, *arguments):
        return record(state, losses * (np.nan if state.schedule.seed == 4 else 1), *arguments)

    def watched(state, *arguments):
        trained.add(state.schedule.seed)
        return record(state, *arguments)

    settings = SETTINGS | {"training": {"steps": 2}}
    monkeypatch.setattr(TrainingState, "record", diverging)
    assert [each.seed for each in run(FRAME, settings, out="out").manifest.jobs if each.error] == [4]
    monkeypatch.setattr(TrainingState, "record", watched)
    assert run(FRAME, settings, out="out", resume=True).manifest.succeeded
    assert (stacks, trained) == ([SEEDS], {4})


def test_an_interrupted_stack_goes_on_from_its_checkpoint(monkeypatch):
    monkeypatch.setenv("CROSSCAST_CHECKPOINT_SECONDS", "0")
    expected, finish = run(FRAME, SETTINGS), Scheduler._finish

    def interrupted(scheduler, order, result):
        if order.key.startswith("0-"):
            raise KeyboardInterrupt
        finish(scheduler, order, result)

    with patch.object(Scheduler, "_finish", interrupted), pytest.raises(KeyboardInterrupt):
        run(FRAME, SETTINGS, out="out")
    monkeypatch.setattr(TrainingState, "record", lambda *_: pytest.fail("a step was repeated"))
    resumed = run(FRAME, SETTINGS, out="out", resume=True)
    pd.testing.assert_frame_equal(resumed.predictions, expected.predictions, check_exact=True)
