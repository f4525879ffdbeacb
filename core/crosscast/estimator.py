"""`crosscast.Forecaster`: one model behind scikit-learn's estimator interface."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crosscast.api import run
from crosscast.errors import UserError
from crosscast.notes import log

Columns = str | Sequence[str]


@contextmanager
def _without_notes_on(folder: str) -> Iterator[None]:
    """They would send the user to files that are gone when `fit` returns."""

    def elsewhere(record: logging.LogRecord) -> bool:
        return record.levelno != logging.WARNING or folder not in record.getMessage()

    log.addFilter(elsewhere)
    try:
        yield
    finally:
        log.removeFilter(elsewhere)


class Forecaster(BaseEstimator):  # type: ignore[misc]
    """Fits one model on all the rows of a DataFrame, and forecasts what follows them. It leaves no file.

    The arguments are the experiment file's keys of the same names. `data` holds any further `data` keys, and
    `model` may be a name, a class or a mapping with options. To score a model, use `crosscast.run`.
    """

    def __init__(
        self,
        model: str | type | Mapping[str, Any] = "lstm",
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

    def fit(self, frame: "pd.DataFrame | pd.Series[Any]", y: "pd.Series[Any] | None" = None) -> Self:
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
            for name in ("model", "features", "training", "quantiles", "backend", "device", "seed")
        }
        experiment = shared | {
            "data": {"target": self.target_, **roles, **(self.data or {})},
            "window": {"horizon": self.horizon, "lookback": self.lookback},
            "split": {"test": 0, "validation": self.validation},
        }
        with TemporaryDirectory() as folder, _without_notes_on(folder):
            result = run(experiment, table, out=folder, report=False)
            self.predictor_ = result.predictor(result.experiment.model[0].title)
            self.history_ = result.history
        return self

    def predict(
        self,
        frame: "pd.DataFrame | pd.Series[Any] | None" = None,
        *,
        at: object = None,
        horizon: int | None = None,
        series: Columns | None = None,
    ) -> pd.DataFrame:
        """The horizon after the last observation. `frame` adds new rows, or `future` covariates."""
        check_is_fitted(self)
        rows = frame.to_frame(self.target_) if isinstance(frame, pd.Series) else frame
        return self.predictor_.predict(rows, at=at, horizon=horizon, series=series)
