"""`scope: joint`: a network whose batches hold all series at the same times."""

import numpy as np

from crosscast.arrays import Ints, spread_out
from crosscast.dataset import Dataset
from crosscast.dataset.panel import aligned, step_range
from crosscast.errors import some
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.models.histories import Histories
from crosscast.models.neural import NeuralModel
from crosscast.split import Fold
from crosscast.train.runtime import Runtime
from crosscast.windows.origins import training_origins

FEWEST_VALIDATION_TIMES = 96


class JointModel(NeuralModel):
    """It works on aligned data, in which series `s` has step `t` at row `s * length + t`.

    Each of `recipe.joint` keeps its place in a batch. One that it has not learnt from stays blank there.
    """

    def fit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        names, steps = self.recipe.joint, step_range(data)
        series = data.places(names)
        trained = data.series_of(training_origins(data, fold.train, self.recipe.lookback, self.task.horizon))
        known = np.isin(series, trained)
        panel = aligned(data, np.where(known, series, -1), names, steps)
        moved = data.steps[data.starts[series]] - steps.start - data.starts[series]
        bounds = (panel.starts + known * (rows[series] + moved) for rows in fold.bounds)
        super().fit(panel, Fold(*bounds), runtime)

    def grouped(self, data: Dataset, origins: Ints) -> Ints:
        length = data.stops[0]
        return np.unique(origins % length)[:, None] + data.starts

    def forecast(self, data: Dataset, origins: Ints, horizon: int) -> Forecast:
        return self.forecast_together(ScreenedData.unmarked(data), origins, horizon)

    def forecast_together(self, data: ScreenedData, origins: Ints, horizon: int) -> Forecast:
        """Every series is read as it was known at each origin, whichever of them are forecast."""
        raw, names = data.raw, self.recipe.joint
        fitted = {name: index for index, name in enumerate(self.series)}
        places = {name: place for place, name in enumerate(names) if name in fitted}
        place = np.array([places.get(name, -1) for name in raw.series])[raw.series_of(origins)]
        known, steps = place >= 0, horizon + -horizon % self.task.horizon
        outputs, notes = np.empty((len(origins), steps, self.task.targets, self.columns)), []
        if known.any():
            times, time = np.unique(raw.steps[origins[known]], return_inverse=True)
            series = np.where(np.isin(names, self.series), raw.places(names), -1)
            panel, groups = _as_known(data, series, names, times, steps)
            encoding = self.encoding.select(np.array([fitted.get(name, 0) for name in panel.series]))
            made = self._run(panel, encoding, groups.ravel(), steps)
            outputs[known] = made[time * len(names) + place[known]]
        if not known.all():
            outputs[~known] = Histories(raw, origins[~known], steps).latest()[..., None]
            new = some(f'"{raw.series[each]}"' for each in np.unique(raw.series_of(origins[~known])))
            notes.append(f"{self.recipe.label} was not trained on {new}, and repeats the last value instead.")
        return self._as_forecast(origins, outputs[:, :horizon]).noted(*notes)

    def _sampled(self, data: Dataset, origins: Ints, most: int) -> Ints:
        """Whole times, since one window costs as much as all those beside it."""
        times = origins % data.stops[0]
        kept = spread_out(np.unique(times), max(most // self.task.series, FEWEST_VALIDATION_TIMES))
        return origins[np.isin(times, kept)]


def _as_known(
    data: ScreenedData, series: Ints, names: tuple[str, ...], times: Ints, horizon: int
) -> tuple[Dataset, Ints]:
    """Aligned data, and its origins [times, series].

    Which of a series' values count as outliers depends on the origin, so it has a copy for each verdict.
    """
    raw = data.raw
    rows = raw.rows_at(series, times[:, None]).clip(raw.starts[series], raw.stops[series] - 1)
    verdicts = np.stack(np.broadcast_arrays(np.arange(len(series)), data.active[rows] * (series >= 0)), 2)
    copies, copy = np.unique(verdicts.reshape(-1, 2), axis=0, return_inverse=True)
    places, kinds = copies.T
    views = data.select(series[places].clip(0)).without(kinds)
    steps = range(min(step_range(views).start, times[0]), times[-1] + 1 + horizon)
    present = np.where(series[places] >= 0, np.arange(len(places)), -1)
    panel = aligned(views, present, tuple(names[each] for each in places), steps)
    return panel, panel.starts[copy].reshape(rows.shape) + times[:, None] - steps.start
