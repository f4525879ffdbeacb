"""`crosscast.Forecaster`: one model behind scikit-learn's estimator interface."""

from collections.abc import Mapping, Sequence
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crosscast.api import run

Columns = str | Sequence[str]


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
        if isinstance(frame, pd.Series):
            frame, y = pd.DataFrame(index=frame.index), frame
        self.target_ = self.target or (None if y is None else str(y.name or "value"))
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
        with TemporaryDirectory() as folder:
            result = run(
                experiment, frame if y is None else frame.assign(**{str(self.target_): y}), out=folder
            )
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
