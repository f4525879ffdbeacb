"""Targets and covariates as float32 channels, and forecasts back in original units."""

from dataclasses import dataclass, replace

import numpy as np

from crosscast.arrays import Arrays, Floats, Ints
from crosscast.dataset import Dataset
from crosscast.features.scaling import Scaler, signed_exp, signed_log
from crosscast.features.spec import Features, Input

# A covariate that barely moved in training must not swamp the network when it does.
COVARIATE_LIMIT = 10.0


@dataclass(frozen=True, eq=False)
class Encoding:
    """The fitted scalers, with a row for each series of the dataset that they are applied to."""

    features: Features
    target: Scaler
    moving: Scaler
    """For the numeric future and past covariates."""
    fixed: Scaler
    """For the numeric static covariates. They vary only between series, so it has one row for all."""

    @classmethod
    def fit(cls, data: Dataset, features: Features, starts: Ints, stops: Ints) -> "Encoding":
        static = _numbers(data, features.of("static"), len(data.series))[stops > starts]
        moving = _numbers(data, _moving(features), len(data.steps))
        return cls(
            features,
            Scaler.fit(
                features.scale, signed_log(data.values) if features.log else data.values, starts, stops
            ),
            Scaler.fit(features.scale, moving, starts, stops),
            Scaler.fit(features.scale, static, np.array([0]), np.array([len(static)])),
        )

    def select(self, series: Ints) -> "Encoding":
        return replace(self, target=self.target.select(series), moving=self.moving.select(series))

    def for_newcomers(self, data: Dataset, stops: Ints) -> "Encoding":
        """Scalers for series that training never saw, from their own rows up to `stops`."""
        return replace(Encoding.fit(data, self.features, data.starts, stops), fixed=self.fixed)

    def targets(self, data: Dataset) -> Floats:
        return self.target.apply(signed_log(data.values) if self.features.log else data.values, data.offsets)

    def covariates(self, data: Dataset) -> Floats:
        return _channels(
            data, _moving(self.features), self.moving, data.offsets, self.features.scale != "none"
        )

    def static(self, data: Dataset) -> Floats:
        everyone = np.array([0, len(data.series)])
        return np.nan_to_num(
            _channels(data, self.features.of("static"), self.fixed, everyone, self.features.scale != "none")
        )

    def decode(self, scaled: Floats, series: Ints) -> Floats:
        """Forecasts [origins, horizon, targets, outputs] of these series, in original units and float64."""
        values = scaled * self.target.scale[series, None, :, None] + self.target.shift[series, None, :, None]
        return signed_exp(values) if self.features.log else values

    def arrays(self) -> Arrays:
        scalers = {"target": self.target, "moving": self.moving, "fixed": self.fixed}
        return {
            f"{name}.{part}": array for name, each in scalers.items() for part, array in vars(each).items()
        }

    @classmethod
    def from_arrays(cls, features: Features, arrays: Arrays) -> "Encoding":
        scalers = (
            Scaler(arrays[f"{name}.shift"], arrays[f"{name}.scale"]) for name in ("target", "moving", "fixed")
        )
        return cls(features, *scalers)


def _moving(features: Features) -> list[Input]:
    return features.of("future") + features.of("past")


def _is_scaled(covariate: Input) -> bool:
    return covariate.vocabulary is None and not covariate.flag


def _numbers(data: Dataset, inputs: list[Input], length: int) -> Floats:
    columns = [data.covariate(each.name).values for each in inputs if _is_scaled(each)]
    return np.column_stack(columns) if columns else np.zeros((length, 0))


def _channels(data: Dataset, inputs: list[Input], scaler: Scaler, offsets: Ints, limited: bool) -> Floats:
    """A channel for each number and each known category, in the order of `inputs`. NaN stays NaN."""
    scaled = scaler.apply(_numbers(data, inputs, offsets[-1]), offsets)
    if limited:
        scaled = scaled.clip(-COVARIATE_LIMIT, COVARIATE_LIMIT)
    numbers = iter(scaled.T)
    channels = [np.zeros((offsets[-1], 0), np.float32)]
    for each in inputs:
        covariate = data.covariate(each.name)
        if each.vocabulary is None:
            channels.append((covariate.values if each.flag else next(numbers))[:, None])
        else:
            index = {name: code for code, name in enumerate(covariate.categories or ())}
            hot = (covariate.values[:, None] == [index.get(name, -1) for name in each.vocabulary]).astype(
                np.float32
            )
            hot[np.isnan(covariate.values)] = np.nan
            channels.append(hot)
    return np.hstack(channels, dtype=np.float32)
