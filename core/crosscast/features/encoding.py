"""Targets and covariates as float32 channels, and forecasts back in original units."""

from dataclasses import dataclass, replace

import numpy as np

from crosscast.arrays import Arrays, Flags, Floats, Ints, by_length, finite_mean
from crosscast.dataset import Dataset
from crosscast.features.outliers import CONFIRMING_ROWS
from crosscast.features.scaling import Scaler, natural_unit, signed_exp, signed_log
from crosscast.features.spec import Features, Input

COVARIATE_LIMIT = 10.0
COVARIATE_MARGIN = 0.5
"""How far outside its training range a covariate is still read, in widths of that range."""
REACH = 2.0
"""The same for a target, which may be no further than that from the last value in its window."""
MOST_NOISE = 3.0
"""No series' scaled changes are more than this many times those of the typical series."""
SCALERS = ("target", "moving", "fixed")


@dataclass(frozen=True, eq=False)
class Encoding:
    """The fitted scalers, with a row for each series of the dataset that they are applied to.

    `owners` is always the series of each row of the data.
    """

    features: Features
    target: Scaler
    moving: Scaler
    """For the numeric future and past covariates, which are clipped to its `low` and `high`."""
    fixed: Scaler
    """The same for the numeric static covariates. They vary only between series, so it has one row."""
    unit: Floats
    """[series, targets] What the targets are divided by before a logarithm is taken."""
    change: Floats
    """[series, targets] The mean absolute change from one training row to the next, in scaled units."""

    @classmethod
    def fit(cls, data: Dataset, features: Features, starts: Ints, stops: Ints, pooled: bool) -> Encoding:
        """`pooled` lets series borrow from one another, which is right only if they share one model."""
        owners = data.owners
        unit = np.full((len(starts), len(data.targets)), np.nan if features.log and features.relative else 1)
        for series, rows in by_length(starts, stops) if features.log and features.relative else ():
            unit[series] = natural_unit(data.values[rows], axis=1)
        unit = np.where(np.isnan(unit), _typical(unit, ~np.isnan(unit)) if pooled else 1, unit)
        values = signed_log(data.values / unit[owners]) if features.log else data.values
        kind = features.scale if features.scales_targets else "none"
        target = Scaler.fit(kind, values, starts, stops)
        moving = Scaler.fit(features.scale, _numbers(data, _moving(features), len(owners)), starts, stops)
        static = _numbers(data, features.of("static"), len(data.series))[stops > starts]
        fixed = Scaler.fit(features.scale, static, np.array([0]), np.array([len(static)]))
        change = np.zeros(unit.shape)
        for series, rows in by_length(starts, stops):
            change[series] = finite_mean(np.abs(np.diff(values[rows], axis=1)), 1) / target.scale[series]
        if pooled and features.scale != "none":
            target, moving = _with_borrowed_scale(target), _with_borrowed_scale(moving)
        if pooled and features.outliers and kind != "none":
            factor = np.fmax(change / (MOST_NOISE * _typical(change, change > 0)), 1)
            target, change = target.widened(factor), change / factor
        moving, fixed = (_with_limits(each, features, pooled) for each in (moving, fixed))
        return cls(features, target, moving, fixed, unit, np.where(change > 0, change, 1))

    def select(self, series: Ints) -> Encoding:
        scalers = self.target.select(series), self.moving.select(series), self.fixed
        return Encoding(self.features, *scalers, self.unit[series], self.change[series])

    def for_new_series(self, data: Dataset, stops: Ints) -> Encoding:
        """Scalers for series that training never saw, from their own rows up to `stops`."""
        own = Encoding.fit(data, self.features, data.starts, stops, pooled=False)
        limits = self.moving.select(np.zeros(len(stops), int))  # a global model's are alike for all series
        return replace(own, moving=replace(own.moving, low=limits.low, high=limits.high), fixed=self.fixed)

    def targets(self, values: Floats, owners: Ints) -> Floats:
        return self.target.apply(
            signed_log(values / self.unit[owners]) if self.features.log else values, owners
        )

    def covariates(self, data: Dataset, owners: Ints) -> Floats:
        return self._channels(data, _moving(self.features), self.moving, owners)

    def static(self, data: Dataset, parts: Ints) -> Floats:
        """`parts` is each series' row in `fixed`."""
        return np.nan_to_num(self._channels(data, self.features.of("static"), self.fixed, parts))

    def decode(self, scaled: Floats, series: Ints) -> Floats:
        """Forecasts [origins, horizon, targets, outputs] of these series, in original units and float64."""
        values = scaled * self.target.scale[series, None, :, None] + self.target.shift[series, None, :, None]
        return signed_exp(values) * self.unit[series, None, :, None] if self.features.log else values

    def out_of_range(self, data: Dataset) -> dict[str, tuple[Floats, Flags]]:
        """Each target's and numeric covariate's values, and which lie far outside the training range."""
        owners, inputs = data.owners, _moving(self.features)
        scaled, low, high = (
            self.targets(data.values, owners),
            self.target.low[owners],
            self.target.high[owners],
        )
        outside = np.maximum(scaled - high, low - scaled) > training_width(low, high)
        before = np.arange(len(owners)) - np.arange(CONFIRMING_ROWS)[:, None]
        # Fewer rows in a row are a spike, if anything.
        outside = outside[before.clip(0)].all(axis=0) & (before[-1] >= data.starts[owners])[:, None]
        found = {name: (data.values[:, index], outside[:, index]) for index, name in enumerate(data.targets)}
        numbers = _numbers(data, inputs, len(owners))
        scaled = self.moving.apply(numbers, owners)
        outside = np.maximum(scaled - self.moving.high[owners], self.moving.low[owners] - scaled) > 1e-3
        for index, each in enumerate(filter(_is_scaled, inputs)):
            found[each.name] = numbers[:, index], outside[:, index]
        for each in inputs:
            if each.flag:
                values = data.covariate(each.name).values
                found[each.name] = values, np.abs(values - 0.5) > 1
        return found

    def arrays(self) -> Arrays:
        scalers = {
            f"{name}.{part}": array for name in SCALERS for part, array in vars(getattr(self, name)).items()
        }
        return scalers | {"unit": self.unit, "change": self.change}

    @classmethod
    def from_arrays(cls, features: Features, arrays: Arrays) -> Encoding:
        target, moving, fixed = (
            Scaler(*(arrays[f"{name}.{part}"] for part in ("shift", "scale", "low", "high")))
            for name in SCALERS
        )
        return cls(features, target, moving, fixed, arrays["unit"], arrays["change"])

    def _channels(self, data: Dataset, inputs: list[Input], scaler: Scaler, owners: Ints) -> Floats:
        """A channel for each number and each known category, in the order of `inputs`. NaN stays NaN."""
        channels = [np.zeros((owners.shape[0], 0), np.float32)]
        if any(map(_is_scaled, inputs)):
            scaled = scaler.apply(_numbers(data, inputs, owners.shape[0]), owners)
            numbers = iter(scaled.clip(scaler.low[owners], scaler.high[owners]).T)
        for each in inputs:
            covariate = data.covariate(each.name)
            values = covariate.values
            if _is_scaled(each):
                channels.append(next(numbers)[:, None])
            elif each.vocabulary is None:
                channels.append((values.clip(0, 1) if self.features.outliers else values)[:, None])
            else:
                index = {name: code for code, name in enumerate(covariate.categories or ())}
                hot = (values[:, None] == [index.get(name, -1) for name in each.vocabulary]).astype(
                    np.float32
                )
                hot[np.isnan(values)] = np.nan
                channels.append(hot)
        return np.hstack(channels, dtype=np.float32)


def training_width(low: Floats, high: Floats) -> Floats:
    """A series that never moved is given the width of one that is evenly spread."""
    return np.where(high > low, high - low, 3.5)


def _moving(features: Features) -> list[Input]:
    return features.of("future") + features.of("past")


def _is_scaled(covariate: Input) -> bool:
    return covariate.vocabulary is None and not covariate.flag


def _numbers(data: Dataset, inputs: list[Input], length: int) -> Floats:
    columns = [data.covariate(each.name).values for each in inputs if _is_scaled(each)]
    return np.column_stack(columns) if columns else np.zeros((length, 0))


def _typical(values: Floats, known: Flags) -> Floats:
    """[columns] The median of the known values; 1 for a column with none."""
    return np.array(
        [np.median(own[kept]) if kept.any() else 1.0 for own, kept in zip(values.T, known.T, strict=True)]
    )


def _with_borrowed_scale(scaler: Scaler) -> Scaler:
    """A series that was only ever 0 gets the scale of the typical one."""
    return scaler.widened(np.where(scaler.blank, _typical(scaler.scale, ~scaler.blank), 1))


def _with_limits(scaler: Scaler, features: Features, pooled: bool) -> Scaler:
    """Its range becomes the limits to which a covariate is clipped. One that never moved has no effect."""
    limit = np.full(scaler.low.shape, np.inf if features.scale == "none" else COVARIATE_LIMIT)
    if not features.outliers:
        return replace(scaler, low=-limit, high=limit)
    low, high = (scaler.low.min(axis=0), scaler.high.max(axis=0)) if pooled else (scaler.low, scaler.high)
    margin = COVARIATE_MARGIN * (high - low)
    return replace(scaler, low=np.maximum(low - margin, -limit), high=np.minimum(high + margin, limit))
