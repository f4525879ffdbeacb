"""The checks for a network whose series read one another, on a batch of three series at each time."""

from dataclasses import replace

import numpy as np

from crosscast.arrays import Flags, Floats
from crosscast.check.fitting import Fit
from crosscast.check.outcome import require, require_same
from crosscast.check.windows import ROWS
from crosscast.nn import Task

SERIES = 3
LINKS = ((0, 1, 1.0), (1, 0, 0.5), (1, 2, 0.8), (2, 1, 0.3))
OTHER_LINKS = ((0, 1, 0.4), (1, 0, 0.9), (0, 2, 0.6), (2, 0, 1.0))
"""As many as the first, since a network may have a parameter for each link."""
SERIES_OF_ROW = np.arange(ROWS * SERIES) % SERIES


def joint_task(task: Task, uses: tuple[str, ...]) -> Task:
    return replace(task, series=SERIES, links=LINKS if "links" in uses else ())


def independent_times(fit: Fit) -> None:
    problem = "the forecasts at one time depend on the other times in the batch. Use `nn.group_series`"
    for times in [5, 0, 2], [1]:
        rows = np.arange(ROWS * SERIES).reshape(ROWS, SERIES)[times].ravel()
        require_same(fit.forecast(fit.windows.rows(rows)), fit.expected[rows], problem)


def other_series(fit: Fit) -> None:
    own, batch = SERIES_OF_ROW == 1, fit.windows.batch
    changed = fit.forecast(batch._replace(history=_with_noise(batch.history, own)))
    problem = "it declares `joint`, but no series' forecast changed with another's history"
    require(_differ(changed[~own], fit.expected[~own]), problem)


def links(fit: Fit) -> None:
    rewired = Fit(fit.build, replace(fit.task, links=OTHER_LINKS), fit.backend).engine
    changed = rewired.forward(fit.trained.last, fit.windows.batch)
    require(_differ(changed, fit.expected), 'it declares "links" in `uses`, but ignores `task.links`')


def absent_series(fit: Fit) -> None:
    problem = "a series with nothing observed changed the others' forecasts. Mask it with `nn.presence`"
    for series in range(SERIES):
        own, batch = np.equal(SERIES_OF_ROW, series), fit.windows.batch
        absent = batch._replace(observed=batch.observed * ~own[:, None, None])
        before = fit.forecast(absent)
        require(
            np.isfinite(before).all(), "a series with nothing observed gave a forecast that is not finite"
        )
        after = fit.forecast(absent._replace(history=_with_noise(batch.history, own)))
        require_same(after[~own], before[~own], problem)


def _with_noise(history: Floats, rows: Flags) -> Floats:
    """Not a shift or a factor, which a network that scales its windows would undo."""
    noise = np.random.default_rng(1).standard_normal(history.shape, np.float32)
    return history + 5 * noise * rows[:, None, None]


def _differ(first: Floats, second: Floats) -> bool:
    return not np.allclose(first, second, rtol=1e-6, atol=1e-6)
