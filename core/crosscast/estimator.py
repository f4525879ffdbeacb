"""`crosscast.Forecaster`: one model behind scikit-learn's estimator interface."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crosscast.api import prepare
from crosscast.errors import JobError, UserError
from crosscast.evaluate.backtest import backtest
from crosscast.execute.executor import Failed
from crosscast.execute.resources import Resources
from crosscast.notes import Notes
from crosscast.runs.choosing import usable_backends
from crosscast.runs.collecting import job_record
from crosscast.runs.driver import read_and_plan
from crosscast.runs.predictor import Predictor
from crosscast.store.curves import history_table

Columns = str | Sequence[str]


class Forecaster(BaseEstimator):  # type: ignore[misc]
    """Fits one model on all the rows of a DataFrame, and forecasts what follows them. It leaves no file.

    The arguments are the experiment file's keys of the same names. `data` holds any further `data` keys, and
    `model` may be a name, a class or a mapping with options. `split_by="series"` forecasts each series from
    its own end. To score a model, use `crosscast.run`.
    """

    def __init__(
        self,
        model: str | type | Mapping[str, Any] = "auto",
        *,
        target: Columns | None = None,
        time: Columns | bool | None = None,
        series: Columns = (),
        past: Columns = (),
        future: Columns = (),
        static: Columns = (),
        data: Mapping[str, Any] | None = None,
        horizon: int = 1,
        lookback: int | str = "auto",
        validation: float | str = "auto",
        features: Mapping[str, Any] | None = None,
        training: Mapping[str, Any] | None = None,
        quantiles: Sequence[float] = (),
        backend: str | None = None,
        device: str = "auto",
        seed: int = 0,
        point: str = "auto",
        split_by: str = "time",
    ) -> None:
        self.model = model
        self.target = target
        self.time = time
        self.series = series
        self.past = past
        self.future = future
        self.static = static
        self.data = data
        self.horizon = horizon
        self.lookback = lookback
        self.validation = validation
        self.features = features
        self.training = training
        self.quantiles = quantiles
        self.backend = backend
        self.device = device
        self.seed = seed
        self.point = point
        self.split_by = split_by

    def fit(self, frame: pd.DataFrame | pd.Series[Any], y: pd.Series[Any] | None = None) -> Self:
        """The target is the column named `target`, or else `y`, or else a Series given alone."""
        table, y = (pd.DataFrame(index=frame.index), frame) if isinstance(frame, pd.Series) else (frame, y)
        if self.target is None and y is None:
            raise UserError("name the column to forecast with `target`, or pass its values as `y`.")
        self.target_ = self.target if self.target is not None else str(getattr(y, "name", None) or "value")
        if y is not None:
            table = pd.DataFrame(table).assign(**{str(self.target_): y})
        roles = {name: getattr(self, name) for name in ("time", "series", "past", "future", "static")}
        shared = {
            name: getattr(self, name)
            for name in ("model", "features", "training", "quantiles", "backend", "device", "seed", "point")
        }
        experiment = shared | {
            "data": {"target": self.target_, **roles, **(self.data or {})},
            "window": {"horizon": self.horizon, "lookback": self.lookback},
            "split": {"test": 0, "validation": self.validation, "by": self.split_by},
        }
        self.predictor_, self.history_ = _fit(experiment, table)
        return self

    def predict(
        self,
        frame: pd.DataFrame | pd.Series[Any] | None = None,
        *,
        at: object = None,
        horizon: int | None = None,
        series: Columns | None = None,
    ) -> pd.DataFrame:
        """The horizon after the data's last observation. `frame` adds new rows, or `future` covariates."""
        check_is_fitted(self)
        rows = frame.to_frame(self.target_) if isinstance(frame, pd.Series) else frame
        return self.predictor_.predict(rows, at=at, horizon=horizon, series=series)


def _fit(experiment: dict[str, Any], table: pd.DataFrame) -> tuple[Predictor, pd.DataFrame]:
    source, plugins, frame = prepare(experiment, table)
    notes = Notes()
    with source.locating():
        resources = Resources.start(source.experiment, plugins, notes)
        with resources.executor as executor:
            plan, reading = read_and_plan(source.experiment, plugins, frame, resources, notes)
            ((job, result),) = backtest(plan.data, plan.jobs[:1], executor)
    if isinstance(result, Failed):
        raise JobError(f"{job.recipe.label} failed: {result.cause}")
    assert result.model
    notes.extend(result.notes)
    record = job_record(job).model_copy(update={"device": result.usage.device})
    backends = usable_backends(result.model.recipe, record, None, plugins)
    model, settings = result.model.in_memory(), plan.experiment
    predictor = Predictor(
        record,
        model,
        plan.kept.without_aggregates(),
        plan.data.raw.series,
        settings,
        backends,
        reading.specification.as_json(),
    )
    return predictor, pd.DataFrame(record.labels | history_table(result.curves, job.metrics))
