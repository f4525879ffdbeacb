"""The charts of one series: its data, its test forecasts, its future and the fit on its training rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset
from crosscast.report.breakdown import View
from crosscast.report.parts import INK, Chart, Span, Trace, chart_times
from crosscast.report.study import MOST_POINTS, Candidate, Study
from crosscast.report.wording import counted
from crosscast.store.forecast_table import quantile_columns
from crosscast.store.saved_run import SavedRun

FIRST_SHOWN = 400
"""More steps than this are a blur until the reader zooms in."""
LONG_JUMP = 10
"""With `gaps: ignore`, a line is broken where it would bridge more steps than this."""
MISSING, VALIDATION, TEST = "#c2362b", "#e69f00", ("#0072b2", "#56b4e9")

Line = tuple[NDArray[Any], Floats]
"""Times, and for each its point forecast and then any quantiles."""


class SeriesCharts:
    def __init__(self, study: Study) -> None:
        self.study, self.data, self.most = study, study.first.data, study.most_points
        self.horizon = study.backtest.horizon
        self._fitted = {run: _fitted_table(run) for run in study.runs}
        self.future = {each: self._by_view(each, each.run.forecast) for each in study.drawn}
        self.fitted = {each: self._by_view(each, self._fitted[each.run]) for each in study.drawn}

    def of(self, view: View) -> Iterator[Chart]:
        series, target = self.data.series.index(view[0]), self.data.targets.index(view[1])
        start, stop = (int(each[series]) for each in self.data.observed)
        rows = np.arange(start, stop)
        times, values = _times(self.data, rows), self.data.values[rows, target]
        steps = self.data.steps[rows]
        tested = {each: _test_line(each, view) for each in self.study.drawn}
        charts = (
            self._backtest(tested, (times, values), steps),
            self._future(
                {each: lines.get(view) for each, lines in self.future.items()}, (times, values), steps
            ),
            self._data(series, (times, values), steps),
            self._fit({each: lines.get(view) for each, lines in self.fitted.items()}, (times, values), steps),
        )
        labels = {
            "view": self.study.view_name(view),
            "y_title": view[1],
            "x_title": "" if self.data.grid.seconds else "row",
        }
        return (replace(chart, **labels) for chart in charts if chart and len(rows))  # type: ignore[arg-type]

    def _backtest(self, lines: dict[Candidate, Line | None], actual: Line, steps: Ints) -> Chart | None:
        ahead = "Each point is forecast one step ahead."
        if self.horizon > 1:
            ahead = f"Consecutive forecasts of {self.horizon:,} steps each, laid end to end."
        return self._against_actual(
            "forecast", "Forecast against actual, on the test part", ahead, lines, actual, steps
        )

    def _fit(self, lines: dict[Candidate, Line | None], actual: Line, steps: Ints) -> Chart | None:
        warning = "The last training rows. The models learnt from them, so this is no measure of accuracy."
        return self._against_actual("fit", "Fit on training rows (not a test)", warning, lines, actual, steps)

    def _against_actual(
        self,
        name: str,
        title: str,
        caption: str,
        lines: dict[Candidate, Line | None],
        actual: Line,
        steps: Ints,
    ) -> Chart | None:
        spans = [(line[0].min(), line[0].max()) for line in lines.values() if line]
        if not spans:
            return None
        inside = np.flatnonzero((actual[0] >= min(spans)[0]) & (actual[0] <= max(end for _, end in spans)))
        if not len(inside):
            return None
        if len(inside) > self.most:
            caption += f" The page holds the last {self.most:,} of {len(inside):,} steps."
            inside = inside[-self.most :]
        times, values = _broken(steps[inside], actual[0][inside], actual[1][inside])
        aligned = {each: (times, _at(times, line)) for each, line in lines.items() if line}
        window = (times[-FIRST_SHOWN], times[-1]) if len(inside) > 2 * FIRST_SHOWN else None
        actual_trace = Trace("actual", times, values, "line" if len(times) > 1 else "points", INK)
        traces, band = self._traces(aligned, intervals=name != "fit")
        return Chart(title, [actual_trace, *traces], caption=caption + band, name=name, window=window)

    def _future(self, lines: dict[Candidate, Line | None], actual: Line, steps: Ints) -> Chart | None:
        traces, band = self._traces({each: line for each, line in lines.items() if line})
        if not traces:
            return None
        season = self.data.grid.season
        recent = slice(-min(max(3 * self.horizon, min(season + self.horizon, 60), 24), self.most), None)
        history = Trace("actual", *_broken(steps[recent], actual[0][recent], actual[1][recent]), color=INK)
        caption = f"{counted(self.horizon, 'step')} beyond the last observation, as in forecast.csv.{band}"
        if lacking := [each.name for each, line in lines.items() if not line]:
            caption += f" There is none from {', '.join(lacking)}: see the notes."
        return Chart("The forecast", [history, *traces], caption=caption, name="future")

    def _data(self, series: int, actual: Line, steps: Ints) -> Chart:
        times, values = actual
        kept, missing = _extremes(values, min(3 * self.most, MOST_POINTS)), np.flatnonzero(np.isnan(values))
        thinned = len(kept) < len(values)
        traces = [Trace("actual", *_broken(steps[kept] - kept, times[kept], values[kept]), color=INK)]
        caption = f"{counted(len(values), 'step')}."
        caption += f" Thinned to {len(kept):,}: the high and the low of each stretch." * thinned
        if 0 < len(missing) < len(values):
            marked = missing[:: 1 + len(missing) // min(self.most, 500)]
            floor = np.full(len(marked), np.nanmin(values))
            traces.append(Trace("no value", times[marked], floor, "points", MISSING))
            caption += f" Steps with no value: {len(missing):,}."
        folds, spans = self.study.first.folds, []
        parts = [("validation", folds[0].validation, VALIDATION)]
        parts += [("test", fold.test, TEST[index % 2]) for index, fold in enumerate(folds)]
        for name, (start, stop), color in parts:
            if start[series] < stop[series]:
                ends = np.array([max(start[series] - 1, self.data.starts[series]), stop[series] - 1])
                spans.append(Span(name, *_times(self.data, ends), color))  # type: ignore[call-arg]
        caption += " Unshaded rows are for training." * bool(spans)
        caption += " Each later fold also learns from the test blocks before it." * (len(folds) > 1)
        return Chart("The data and its split", traces, caption=caption, name="data", spans=spans)

    def _traces(self, lines: dict[Candidate, Line], intervals: bool = True) -> tuple[list[Trace], str]:
        """At first only the best two models and the best baseline are shown; the first has its interval."""
        traces, band = [], ""
        for place, (candidate, (times, values)) in enumerate(lines.items()):
            levels = candidate.run.experiment.levels
            rank = sum(each.baseline == candidate.baseline for each in list(lines)[:place])
            banded = intervals and place == 0 and len(levels) > 1
            if banded:
                band = f" The interval is {candidate.name}'s, from quantile {levels[0]:g} to {levels[-1]:g}."
            traces.append(
                Trace(
                    candidate.name,
                    times,
                    values[:, 0],
                    "points" if len(times) == 1 else "dotted" if candidate.baseline else "line",
                    candidate.color,
                    (values[:, 1], values[:, -1]) if banded else None,
                    hidden=rank >= (1 if candidate.baseline else 2),
                )
            )
        return traces, band

    def _by_view(self, candidate: Candidate, table: pd.DataFrame | None) -> dict[View, Line]:
        """The candidate's first backend, device and seed in a table of forecasts."""
        if table is None or not len(table := candidate.own(table)):
            return {}
        variants = list(zip(*(table[name].tolist() for name in ("backend", "device", "seed")), strict=True))
        planned = ((job.backend, job.device, job.seed) for job in candidate.run.manifest.jobs)
        present = set(variants)
        first = next(each for each in planned if each in present)
        table = table[np.array([each == first for each in variants])]
        times = table["time"].dt.tz_localize(None) if self.data.grid.seconds else table["time"]
        columns = ["forecast", *quantile_columns(candidate.run.experiment.levels)]
        stamps, values = times.to_numpy(), table[columns].to_numpy()
        places = table.groupby(["series", "target"]).indices
        return {
            view: (stamps[places[view]], values[places[view]]) for view in self.study.views if view in places
        }


def _fitted_table(run: SavedRun) -> pd.DataFrame | None:
    file = "data/fitted.parquet"
    return run.parquet(file) if (run.folder / file).exists() else None


def _test_line(candidate: Candidate, view: View) -> Line | None:
    pieces = [fold.lines[view] for fold in next(iter(candidate.variants.values()), []) if view in fold.lines]
    if not sum(len(rows) for rows, _ in pieces):
        return None
    rows, values = (np.concatenate(each) for each in zip(*pieces, strict=True))
    return _times(candidate.run.data, rows), values


def _times(data: Dataset, rows: Ints) -> NDArray[Any]:
    return chart_times(data.grid, data.steps[rows])


def _at(times: NDArray[Any], line: Line) -> Floats:
    """A line's values at these times; NaN where it has none."""
    order = np.argsort(line[0], kind="stable")
    found = order[np.minimum(np.searchsorted(line[0][order], times), len(order) - 1)]
    return np.where((line[0][found] == times)[:, None], line[1][found], np.nan)


def _broken(steps: Ints, times: NDArray[Any], values: Floats) -> Line:
    """With a blank point in the middle of each long jump."""
    jumps = np.flatnonzero(np.diff(steps) > LONG_JUMP) + 1
    middles = times[jumps - 1] + (times[jumps] - times[jumps - 1]) // 2
    return np.insert(times, jumps, middles), np.insert(values, jumps, np.nan)


def _extremes(values: Floats, most: int) -> Ints:
    """At most `most` places, which keep every peak and trough that a screen could show."""
    if len(values) <= most:
        return np.arange(len(values))
    size = -(-len(values) // (most // 2))
    stretches = np.pad(values, (0, -len(values) % size), constant_values=np.nan).reshape(-1, size)
    blank = np.isnan(stretches)
    ends = (
        np.where(blank, np.inf, stretches).argmin(axis=1),
        np.where(blank, -np.inf, stretches).argmax(axis=1),
    )
    return np.unique(np.array(ends) + np.arange(len(stretches)) * size)
