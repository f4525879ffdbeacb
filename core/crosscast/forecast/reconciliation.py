"""Makes the forecasts of a hierarchy add up: bottom-up or by MinT, as the validation rows favour."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from crosscast.arrays import Flags, Floats, Ints, finite_mean, spread_out
from crosscast.bundle import Bundle
from crosscast.dataset.hierarchy import Hierarchy
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.min_trace import Covariance, min_trace
from crosscast.forecast.postprocess import TargetBounds

MOST_SAMPLES, MOST_SAMPLED_ERRORS, FEWEST_SAMPLES = 512, 2_000_000, 8
BOTTOM_UP, BLEND, STRUCTURAL, SHRUNK = "bottom_up", "blend", "structural", "shrunk"
DESCRIPTIONS = {
    BLEND: "by the mean of bottom-up and MinT with structural scaling",
    BOTTOM_UP: "bottom-up",
    STRUCTURAL: "by MinT with structural scaling",
    SHRUNK: "by MinT with shrinkage",
}
CLEAR_LEAD = 0.01
"""Over the blend, which estimates nothing and so is seldom far from the best."""


@dataclass(frozen=True, eq=False)
class Reconciliation:
    state: Bundle

    @classmethod
    def by(cls, method: str, bounds: TargetBounds, members: Sequence[str] = ()) -> Reconciliation:
        """`members` are the bottom series that the aggregates summed while their models learnt."""
        return cls(Bundle({"method": method, "bounds": bounds, "members": list(members)}))

    def with_errors(self, origins: Ints, errors: Floats, hierarchy: Hierarchy) -> Reconciliation:
        """`SHRUNK` needs them."""
        facts = self.state.facts | {"series": hierarchy.names}
        return Reconciliation(Bundle(facts, _covariances(hierarchy, origins, errors)))

    @classmethod
    def fit(
        cls, forecast: Forecast, actual: Floats, hierarchy: Hierarchy, bounds: TargetBounds
    ) -> Reconciliation:
        """The method that harms its worst level least, in forecasts of all series from the same times."""
        data, errors = hierarchy.data, actual - forecast.point
        steps, times = np.unique(data.steps[forecast.origins], return_inverse=True)
        members = list(compress(hierarchy.names, hierarchy.counted(int(steps[-1]))))
        methods = {method: cls.by(method, bounds, members) for method in DESCRIPTIONS}
        if len(steps) // 2 * forecast.horizon < FEWEST_SAMPLES:
            return methods[BLEND]
        points = replace(forecast, levels=(), quantiles=None, samples=None)
        found = {
            name: each.apply(points, hierarchy).point for name, each in methods.items() if name != SHRUNK
        }
        # It always wins on the errors that it was fitted to, so each half is judged by the other's fit.
        early, found[SHRUNK] = times <= times.max() // 2, np.empty(errors.shape)
        for half in early, ~early:
            fitted = methods[SHRUNK].with_errors(forecast.origins[~half], errors[~half], hierarchy)
            found[SHRUNK][half] = fitted.apply(points.take(np.flatnonzero(half)), hierarchy).point
        levels = hierarchy.level_of[data.series_of(forecast.origins)]
        power = 2 if forecast.statistic == "mean" else 1

        def by_level(point: Floats) -> Floats:
            losses = np.abs(point - actual) ** power
            return np.array([finite_mean(losses[levels == each]) for each in np.unique(levels)]) ** (
                1 / power
            )

        before = by_level(forecast.point)
        worst = {
            method: np.max(by_level(point)[before > 0] / before[before > 0], initial=0)
            for method, point in found.items()
        }
        best = min(worst, key=lambda method: worst[method] + CLEAR_LEAD * (method != BLEND))
        return (
            methods[best].with_errors(forecast.origins, errors, hierarchy)
            if best == SHRUNK
            else methods[best]
        )

    def describe(self) -> str:
        return f"Reconciles the levels {DESCRIPTIONS[self.state.facts['method']]}."

    def apply(self, forecast: Forecast, hierarchy: Hierarchy) -> Forecast:
        """Quantiles move with their point forecast, and so keep their spread."""
        data, point = hierarchy.data, forecast.point.copy()
        series, bottom = data.series_of(forecast.origins), hierarchy.bottom
        low, high = self._limits(hierarchy, forecast)
        is_open = ~data.is_closed(data.ahead(forecast.origins, forecast.horizon))[..., None]
        learnt = np.isin(hierarchy.names[:bottom], self.state.facts["members"])
        for places, counted in _alike(hierarchy, forecast.origins):
            own = series[places[:, 0]]
            below, above = places[own < bottom], places[own >= bottom]
            if not len(above):
                continue
            members, aggregates = own[own < bottom], own[own >= bottom] - bottom
            whole = hierarchy.matrix[aggregates]
            matrix, values = whole[:, members], forecast.point[below] * is_open[below]
            # An aggregate's own forecast says nothing of these members unless it is of them and no others.
            # After a launch or an ending its model still expects the old ones.
            sizes = matrix @ np.ones(len(members))
            usable = (sizes > 0) & (sizes == whole @ counted) & (sizes == matrix @ counted[members])
            usable &= whole @ np.abs(counted - learnt) == 0
            if share := {BOTTOM_UP: 0, BLEND: 0.5}.get(self.state.facts["method"], 1):
                both = np.concatenate([values, forecast.point[above]])
                values = values + share * (self._min_trace(hierarchy, matrix, own, usable, both) - values)
                values = values.clip(low[below], high[below]) * is_open[below]
            point[below] = np.where(is_open[below], values, point[below])
            sums = matrix @ values.reshape(len(values), point[above[0]].size)
            point[above] = sums.reshape(len(above), *values.shape[1:])
        step = (point - forecast.point)[..., None]
        return replace(
            forecast.map(lambda values: (values + step).clip(low[..., None], high[..., None])), point=point
        )

    def _min_trace(
        self, hierarchy: Hierarchy, matrix: Any, series: Ints, usable: Flags, forecasts: Floats
    ) -> Floats:
        """Of these series, the bottom ones' forecasts. Only the `usable` aggregates have a say."""
        count, arrays, targets = matrix.shape[1], self.state.arrays, forecasts.shape[-1]
        if self.state.facts["method"] == SHRUNK:
            # A series that validation did not see keeps its forecast, and such an aggregate has no say.
            numbers = {name: number for number, name in enumerate(self.state.facts["series"])}
            fitted = np.array([numbers.get(hierarchy.names[each], -1) for each in series])
            known = (fitted >= 0) & arrays["known"][fitted]
            usable = usable & known[count:]
            diagonal, factor = (
                arrays["diagonal"][:, fitted] * known,
                arrays["factor"][:, fitted] * known[:, None],
            )
        else:  # each variance is the number of members
            diagonal = np.tile(np.append(np.ones(count), matrix.sum(axis=1)), (targets, 1))
            factor = np.zeros((*diagonal.shape, 1))
        kept, result = np.append(np.ones(count, bool), usable), forecasts[:count].copy()
        for target in range(targets) if usable.any() else ():
            own, covariance = (
                forecasts[kept, ..., target],
                Covariance(diagonal[target, kept], factor[target, kept]),
            )
            moved = min_trace(matrix[np.flatnonzero(usable)], covariance, own.reshape(len(own), -1))
            result[..., target] = moved.reshape(count, *own.shape[1:])
        return result

    def _limits(self, hierarchy: Hierarchy, forecast: Forecast) -> tuple[Floats, Floats]:
        """[origins, 1, targets] 0 for a series that has never been negative, and `data.bounds`."""
        data = hierarchy.data
        series, negative = data.series_of(forecast.origins), np.cumsum(data.values < 0, axis=0)
        before = negative[data.starts] - (data.values[data.starts] < 0)
        low = np.where(negative[forecast.origins] > before[series], -np.inf, 0)
        high = np.full(low.shape, np.inf)
        if bounds := self.state.facts["bounds"]:
            lowest, highest = np.array(bounds, np.float64).T
            own = series < hierarchy.bottom
            low[own], high[own] = np.fmax(low[own], lowest), np.fmin(high[own], highest)
        return low[:, None], high[:, None]


def without_incomplete(forecast: Forecast, hierarchy: Hierarchy, wanted: Ints) -> Forecast:
    """Without the aggregates of any bottom series among the `wanted` origins that has no forecast."""
    data = hierarchy.data
    lacking = data.series_of(np.setdiff1d(wanted, forecast.origins))
    incomplete = hierarchy.groups[:, lacking[lacking < hierarchy.bottom]]
    return forecast.take(np.flatnonzero(~np.isin(data.series_of(forecast.origins), incomplete)))


def _alike(hierarchy: Hierarchy, origins: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Places [series, times] among the origins, for times with the same series; and which are counted."""
    data = hierarchy.data
    steps, series = data.steps[origins], data.series_of(origins)
    order, found = np.argsort(steps, kind="stable"), dict[bytes, tuple[Flags, list[Ints]]]()
    for places in np.split(order, np.flatnonzero(np.diff(steps[order])) + 1) if len(origins) else ():
        counted = hierarchy.counted(int(steps[places[0]]))
        found.setdefault(series[places].tobytes() + counted.tobytes(), (counted, []))[1].append(places)
    return ((np.column_stack(places), counted.astype(float)) for counted, places in found.values())


def _covariances(hierarchy: Hierarchy, origins: Ints, errors: Floats) -> dict[str, np.ndarray]:
    """For each target, of the errors at all steps ahead."""
    data, count, (_, horizon, targets) = hierarchy.data, len(hierarchy.names), errors.shape
    times = np.unique(data.steps[origins], return_inverse=True)[1]
    table = np.full((count, times.max() + 1, horizon, targets), np.nan)
    table[data.series_of(origins), times] = errors
    table = table.reshape(count, -1, targets)
    most = min(MOST_SAMPLES, max(MOST_SAMPLED_ERRORS // count, FEWEST_SAMPLES))
    table = table[:, spread_out(np.arange(table.shape[1]), most)]
    diagonal, factor = zip(*(Covariance.shrunk(table[..., each]) for each in range(targets)), strict=True)
    known = ((~np.isnan(table)).sum(axis=1) > 1).all(axis=1)
    return {"diagonal": np.array(diagonal), "factor": np.array(factor), "known": known}
