"""Raw inputs to the finished forecast, by tracing the model's encoding, layout, network and calibration."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from crosscast.forecast.calibration import Calibration, swings
from crosscast.models.caution import tempered

from crosscast.dataset import Covariate, Dataset, Role
from crosscast.features.encoding import Encoding
from crosscast.features.scaling import Scaler
from crosscast.models.neural import NeuralModel
from crosscast.nn.layer import Context
from crosscast.nn.ops import Tensor
from crosscast.plugins.registry import load
from crosscast.windows.layout import WindowLayout, WindowRows
from crosscast_onnx.feeds import Feeds
from crosscast_onnx.ops import OnnxOps
from crosscast_onnx.ragged import along, fill_forward


@dataclass(frozen=True, eq=False)
class _RowScaler(Scaler):
    """Its shift and scale have already been looked up for each row."""

    @classmethod
    def of(cls, scaler: Scaler, owners: Tensor) -> "_RowScaler":
        return cls(scaler.shift[owners], scaler.scale[owners])

    def apply(self, values: Tensor, offsets: Any) -> Tensor:
        return ((values - self.shift) / self.scale).astype(np.float32) if values.shape[1] else values


class Tracer:
    """`parts` are those of one saved model: one if it is global, else one for each run of series."""

    def __init__(self, ops: OnnxOps, parts: list[NeuralModel], data: Dataset, feeds: Feeds) -> None:
        model = parts[0]
        self.ops, self.data, self.feeds, self.recipe = ops, data, feeds, model.recipe
        self.features = model.recipe.features
        self.layout = WindowLayout(self.features, model.layout.lookback, model.layout.horizon, ops)
        self.network = load(self.recipe.model)(model.task, **self.recipe.options)
        self.median = model.median
        self.members = [
            {**weights, "/trust": np.array(part.trust_in(member), np.float32)}
            for part in parts
            for member, weights in enumerate(part.weights)
        ]
        scalers = [part.encoding.arrays() for part in parts]
        joined: dict[str, Tensor] = {
            name: ops.graph.constant(np.concatenate([each[name] for each in scalers])) for name in scalers[0]
        }
        self.encoding = Encoding.from_arrays(self.features, joined)
        alone = sum(len(part.series) for part in parts) == 1
        self.series = feeds.length * 0 if alone else feeds.series
        # Static covariates have one scaler in each part.
        part_of = np.repeat(np.arange(len(parts)), [len(part.series) for part in parts])
        self.part = ops.constant(part_of)[self.series]

    def forecast(self, calibration: Calibration | None) -> Tensor:
        """[batch, horizon, targets, outputs] Calibrated, and held at 0 for a target never negative so far."""
        forecast, history, origin = self._raw(), self.feeds.history, self.feeds.length[:, None] - 1
        if calibration:
            unit = swings(history, fill_forward(history), origin, self.data.grid, along)
            forecast = calibration.spread(forecast, unit[..., None])
        was_negative = along(np.cumsum(history < 0, axis=1), origin) > 0
        return np.where(was_negative[..., None], forecast, forecast.clip(0, None))

    def _raw(self) -> Tensor:
        rows, ops = self._rows(), self.ops
        if len(self.members) == 1:
            scaled = self._roll(rows, {name: ops.constant(each) for name, each in self.members[0].items()})
        else:
            stacked = {
                name: ops.constant(np.stack([each[name] for each in self.members]))
                for name in self.members[0]
            }

            def own_model(row: Tensor) -> Tensor:
                weights = {name: each[self.series[row]] for name, each in stacked.items()}
                return self._roll(WindowRows(*(each[row[None]] for each in rows)), weights)[0]

            scaled = ops.graph.each(ops.rows(self.series), own_model)
        return self.encoding.decode(scaled, self.series)

    def _rows(self) -> WindowRows:
        """As `WindowLayout` wants them, but with every target in reach and `known` for the whole horizon."""
        feeds, ops, lookback = self.feeds, self.ops, self.layout.lookback
        last = feeds.length[:, None] - 1
        steps = last + np.arange(1 - self.layout.reach, 1)
        targets = self._encoded(feeds.history, None)
        values = np.nan_to_num(along(fill_forward(targets), np.maximum(steps, 0)))
        observed = along((~np.isnan(targets)).astype(np.float32), np.maximum(steps, 0))
        window = np.maximum(last + np.arange(1 - lookback, self.recipe.horizon + 1), 0)

        def moving(role: Role, rows: Tensor) -> Tensor:
            if not self.features.of(role):
                return rows.astype(np.float32)[..., None][..., :0]
            return np.nan_to_num(along(fill_forward(self._encoded(getattr(feeds, role), role)), rows))

        return WindowRows(
            values,
            observed * (steps > -1).astype(np.float32)[..., None],
            ops.concat([moving("future", window), feeds.calendar], 2),
            moving("past", window[:, :lookback]),
            self._static() if self.features.of("static") else values[:, 0, :0],
        )

    def _encoded(self, raw: Tensor, role: Role | None) -> Tensor:
        """The targets, or the covariates of one role, through the encoding as one long table."""
        owner = (self.series[:, None] + self.ops.graph.positions(raw, 1) * 0).reshape(-1)
        target, moving = (_RowScaler.of(each, owner) for each in (self.encoding.target, self.encoding.moving))
        encoding = replace(self.encoding, target=target, moving=moving)
        table = raw.reshape(-1, raw.shape[2])
        if role is None:
            return _unflatten(encoding.targets(replace(self.data, values=table)), raw)
        channels, future = encoding.covariates(self._with(table, role)), self.features.channels("future")
        return _unflatten(channels[:, :future] if role == "future" else channels[:, future:], raw)

    def _static(self) -> Tensor:
        encoding = replace(self.encoding, fixed=_RowScaler.of(self.encoding.fixed, self.part))
        return encoding.static(self._with(self.feeds.static, "static"))

    def _with(self, table: Tensor, role: Role) -> Dataset:
        """A dataset in which the table holds this role's covariates. The others only keep their places."""
        columns = {each.name: column for column, each in enumerate(self.features.of(role))}
        covariates = (
            Covariate(each.name, each.role, table[:, columns.get(each.name, 0)], each.vocabulary)
            for each in self.features.inputs
        )
        return replace(self.data, covariates=tuple(covariates))

    def _roll(self, rows: WindowRows, weights: dict[str, Tensor]) -> Tensor:
        """One forward pass; or, recursively, one for each step, with each forecast added to the history."""
        ops, layout = self.ops, self.layout
        context = Context(ops, {each: weights[name] for name, each in self.network.parameters().items()})
        values, observed, forecasts = rows.values, rows.observed, []
        for done in range(0, self.recipe.horizon, layout.horizon):
            seen = layout.offsets + layout.reach - 1 + done
            known = rows.known[:, done : done + len(layout.window)]
            now = rows._replace(values=values[:, seen], observed=observed[:, seen], known=known)
            batch, level = layout.batch(now)
            output = tempered(self.network(context, batch), self.median, weights["/trust"])
            forecasts.append(layout.uncenter(output, level))
            values = ops.concat([values, forecasts[-1][..., 0]], 1)
            observed = ops.concat([observed, observed[:, :1] * 0.0 + 1.0], 1)
        return ops.concat(forecasts, 1)


def _unflatten(flat: Tensor, like: Tensor) -> Tensor:
    """[batch * time, channels] back to [batch, time, channels], with both lengths open."""
    graph = flat.graph
    shape = graph.apply("Concat", graph.apply("Shape", like, end=2), [flat.shape[1]], axis=0)
    result = graph.apply("Reshape", flat, shape)
    result.shape = (*like.shape[:2], flat.shape[1])
    return result
