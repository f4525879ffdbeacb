"""Raw inputs to the finished forecast, by tracing the stages that `predict` runs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from crosscast.dataset import Covariate, Dataset, Role
from crosscast.errors import UserError
from crosscast.forecast import Forecast, Postprocessor
from crosscast.interface.export import (
    Encoding,
    NeuralModel,
    Rescaling,
    WindowLayout,
    WindowRows,
    fill_targets,
    find_events,
    find_outliers,
)
from crosscast.nn import Context, Tensor
from crosscast_onnx.ops import OnnxOps
from crosscast_onnx.stacks import TracedHistory, TracedSeries, UnknownNames, along
from crosscast_onnx.value import Value


class Tracer:
    """`parts` are those of one saved model: one if it is global, else one for each run of series."""

    def __init__(
        self, ops: OnnxOps, parts: list[NeuralModel], data: Dataset, inputs: dict[str, Tensor]
    ) -> None:
        self.ops, self.data, self.inputs, self.model = ops, data, inputs, parts[0]
        self.recipe, self.features = self.model.recipe, self.model.recipe.features
        self.layout = WindowLayout(self.features, self.model.layout.lookback, self.model.layout.horizon, ops)
        self.network = self.recipe.model(self.model.task, **self.recipe.options)
        kinds = {kind for part in parts for name in part.weights for kind in part.factors(name)}
        self.replicas = [
            weights | {kind: np.array(part.factors(name).get(kind, 1.0)) for kind in sorted(kinds)}
            for part in parts
            for name, weights in part.weights.items()
        ]
        scalers = [part.encoding.arrays() for part in parts]
        joined: dict[str, Tensor] = {
            name: ops.graph.constant(np.concatenate([each[name] for each in scalers])) for name in scalers[0]
        }
        self.encoding = Encoding.from_arrays(self.features, joined)
        self.trained = tuple(name for part in parts for name in part.series)
        self.series = inputs.get("series", inputs["length"] * 0)
        self.origins = inputs["length"][:, None] - 1
        # Static covariates have one scaler in each part.
        part_of = np.repeat(np.arange(len(parts)), [len(part.series) for part in parts])
        self.part = ops.constant(part_of)[self.series]

    def forecast(self, steps: Mapping[str, Postprocessor]) -> Forecast:
        """Its arrays are traced values."""
        history = self._history()
        outputs = self.encoding.decode(self._scaled(history.values), self.series)
        forecast = Forecast.from_outputs(
            self.origins[:, 0], outputs, self.model.statistic, self.recipe.levels
        )
        for name, step in steps.items():
            with self._refusing(f'its post-processing step "{name}" cannot be traced'):
                forecast = step.apply(forecast, history)
                if not all(isinstance(each, Value) for each in forecast.arrays.values()):
                    raise TypeError("its result does not depend on the inputs")
        return forecast

    @contextmanager
    def _refusing(self, reason: str) -> Iterator[None]:
        """A plugin's code may fail in any way on what is not an array."""
        try:
            yield
        except Exception as error:
            problem = f'"{self.recipe.label}" cannot be exported, because {reason}: {str(error).rstrip(".")}'
            raise UserError(f"{problem}. Forecast from it with `runexp predict`.") from error

    def _history(self) -> TracedHistory:
        """The view that `ScreenedData.histories` gives of each origin."""
        raw, grid = TracedSeries(self.inputs["history"], self.data.grid), self.data.grid
        values: Tensor = np.where((raw.rows <= self.origins)[..., None], raw.values, np.nan)
        change: Tensor = np.zeros_like(values[:, :1])
        stuck = change > 0
        if self.features.outliers:
            planned = (
                TracedSeries(self.inputs["future"][:, raw.rows], grid) if self.features.of("future") else None
            )
            found = find_outliers(TracedSeries(values, grid), find_events(planned) if planned else None)
            for rows, active in found.blankings:
                values = np.where(rows & along(active, self.origins), np.nan, values)
            change, stuck = along(found.level_change, self.origins), along(found.stuck, self.origins)
        names: Any = UnknownNames()
        owners = self.ops.rows(values)
        return TracedHistory(
            values, grid, names, owners, self.origins, change, stuck, self.trained, self.series
        )

    def _scaled(self, history: Tensor) -> Tensor:
        """The network's forecast, before the scalers are undone."""
        rows = self._rows(history)
        if not self.features.outliers:
            return self._by_replica(rows)
        rescaling = Rescaling.of(rows.values[:, -self.layout.lookback :], self.encoding, self.series)
        return rescaling.outward(self._by_replica(rows._replace(values=rescaling.inward(rows.values))))

    def _by_replica(self, rows: WindowRows) -> Tensor:
        ops, replicas = self.ops, self.replicas
        if len(replicas) == 1:
            return self._roll(rows, {name: ops.constant(each) for name, each in replicas[0].items()})
        stacked = {name: ops.constant(np.stack([each[name] for each in replicas])) for name in replicas[0]}

        def own_model(row: Tensor) -> Tensor:
            weights = {name: each[self.series[row]] for name, each in stacked.items()}
            return self._roll(WindowRows(*(each[row[None]] for each in rows)), weights)[0]

        return ops.graph.each(ops.rows(self.series), own_model)

    def _rows(self, history: Tensor) -> WindowRows:
        """As `WindowLayout` wants them, but with every target in reach and `known` for the whole horizon."""
        features, lookback = self.features, self.layout.lookback
        scaled = TracedSeries(self.encoding.targets(history, self.series[:, None]), self.data.grid)
        steps = self.origins + np.arange(1 - self.layout.reach, 1)
        values, source = (along(each, np.maximum(steps, 0)) for each in fill_targets(scaled, features.fill))
        window = np.maximum(self.origins + np.arange(1 - lookback, self.recipe.horizon + 1), 0)
        known = self._moving("future", window)
        return WindowRows(
            np.nan_to_num(values),
            source * (steps >= 0)[..., None],
            self.ops.concat([known, self.inputs["calendar"]], 2) if features.calendar_channels else known,
            self._moving("past", window[:, :lookback]),
            self.encoding.static(self._with(self.inputs["static"], "static"), self.part)
            if features.of("static")
            else values[:, 0, :0],
        )

    def _moving(self, role: Role, rows: Tensor) -> Tensor:
        """The past or the future covariates' channels at these rows. `Encoding` wants one long table."""
        if not self.features.of(role):
            return rows.astype(np.float32)[..., None][..., :0]
        raw, future = self.inputs[role], self.features.channels("future")
        owners = (self.series[:, None] + self.ops.graph.positions(raw, 1) * 0).reshape(-1)
        table = self.encoding.covariates(self._with(raw.reshape(-1, raw.shape[2]), role), owners)
        channels = _unflatten(table[:, :future] if role == "future" else table[:, future:], raw)
        return np.nan_to_num(along(TracedSeries(channels, self.data.grid).fill_forward(channels), rows))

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
        values, source, forecasts = rows.values, rows.source, []
        for done in range(0, self.recipe.horizon, layout.horizon):
            seen = layout.offsets + layout.reach - 1 + done
            known = rows.known[:, done : done + len(layout.window)]
            batch, level = layout.batch(
                rows._replace(values=values[:, seen], source=source[:, seen], known=known)
            )
            with self._refusing("it goes beyond `context.ops`"):
                output = self.network(context, batch)
            output = self.model.adjusted(output, weights)
            forecasts.append(layout.uncenter(output, level))
            values = ops.concat([values, forecasts[-1][..., 0]], 1)
            source = ops.concat([source, np.ones_like(source[:, :1])], 1)
        return ops.concat(forecasts, 1)


def _unflatten(flat: Tensor, like: Tensor) -> Tensor:
    """[batch * time, channels] back to [batch, time, channels], with both lengths open."""
    graph = flat.graph
    lengths = graph.apply("Concat", graph.apply("Shape", like, end=2), [flat.shape[1]], axis=0)
    return graph.apply("Reshape", flat, lengths, shape=(*like.shape[:2], flat.shape[1]))
