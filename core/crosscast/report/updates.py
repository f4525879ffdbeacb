"""The top of an updated run's report. It alone is drawn again, so an update need not read the backtest."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from crosscast.dataset import Dataset, TimeGrid
from crosscast.evaluate.monitoring import Record, Standing, standing
from crosscast.report.layout import FILE, environment, laid_out
from crosscast.report.parts import GREYS, INK, PALETTE, Chart, Section, Trace, chart_times
from crosscast.report.wording import counted, metric_heading, metric_name, number
from crosscast.store.files import atomically
from crosscast.store.forecast_table import alerts_table
from crosscast.store.saved_run import SavedRun

START, END = b"<!-- updates -->", b"<!-- end of updates -->"
LOGGED = ["at", "step", "added", "corrected", "alerts", "retrained"]
MOST_ROWS, MOST_SERIES = 10, 30


def standing_of(run: SavedRun, grid: TimeGrid) -> Standing:
    """Of the model that leads the run, since it was trained."""
    leader, records = run.followed[0], run.state.records
    backtest = run.leaderboard.loc[run.leaderboard["model"] == leader, next(iter(run.manifest.metrics))].iloc[
        0
    ]
    since = [each["step"] for each in run.state.log if each["retrained"]]
    own = records.get(leader, Record.empty())
    own = own.take(own.steps > since[-1]) if since else own
    return standing(own, records.get(run.rival or ""), backtest, run.metric, grid)


def standing_sentence(run: SavedRun, found: Standing) -> str:
    leader, rival = run.followed[0], run.rival
    if not found.times:
        return "No forecast of these models has been scored yet."
    others = [(found.backtest, "in the backtest"), (found.baseline, f"for {rival}")]
    against = " and ".join(f"{number(value)} {where}" for value, where in others if np.isfinite(value))
    name = metric_name(next(iter(run.manifest.metrics)))
    scores = f"Over the last {counted(found.times, 'step')}, the {name} of {leader} is {number(found.score)}"
    scores += f", against {against}." if against else "."
    behind = ["the backtest's"] * found.behind_backtest + ["the baseline's"] * found.behind_baseline
    if behind:
        return f"Accuracy has fallen below {' and '.join(behind)}. {scores} Consider --retrain."
    return scores + " Those steps are too few, or too alike, to judge by." * (not found.judged)


def refresh_report(run: SavedRun, data: Dataset, held_up: str | None) -> bool:
    """False if the page has no place for updates. A run without a report does not get one."""
    if not (path := run.folder / FILE).exists():
        return True
    if START not in (page := path.read_bytes()):
        return False
    with atomically(path) as draft:
        draft.write_bytes(with_updates(page, run, data, held_up))
    return True


def with_updates(page: bytes, run: SavedRun, data: Dataset, held_up: str | None = None) -> bytes:
    """`data` holds the latest rows."""
    sections = [_accuracy(run, data.grid, held_up), *_alerts(run, data.grid), *_forecasts(run, data)]
    part = environment.get_template("updates.html").render(**laid_out(sections)).encode(errors="replace")
    return b"".join([page.partition(START)[0], START, part, END, page.partition(END)[2]])


def _accuracy(run: SavedRun, grid: TimeGrid, held_up: str | None) -> Section:
    found, log = standing_of(run, grid), pd.DataFrame(run.state.log[::-1][:MOST_ROWS], columns=LOGGED)
    table = pd.DataFrame(
        {
            "Updated": [each.replace("T", " ") for each in log["at"]],
            "Data up to": grid.times(log["step"].to_numpy(int)).astype(str),
            **{name.capitalize(): log[name] for name in ("added", "corrected", "alerts")},
            "Retrained": np.where(log["retrained"], "yes", ""),
        }
    )
    colors = {run.followed[0]: PALETTE[0], run.rival: GREYS[0]}
    traces = [
        Trace(label, chart_times(grid, each.steps), each.by_time(run.metric), color=colors[label])
        for label, each in run.state.records.items()
        if label in colors and len(each.steps) > 1
    ]
    if traces and np.isfinite(found.backtest):
        ends = np.asarray(traces[0].x)[[0, -1]]
        traces.append(Trace("backtest", ends, [found.backtest] * 2, "dashed", INK))
    axis = metric_heading(next(iter(run.manifest.metrics)))
    chart = Chart("Error of the forecasts issued", traces, y_title=axis, name="track")
    rest = "From the verdict down, this page shows the backtest and the forecast as they were at training."
    return Section(
        "Updates", [standing_sentence(run, found), held_up or "", rest], table, [chart] * bool(traces)
    )


def _alerts(run: SavedRun, grid: TimeGrid) -> Iterator[Section]:
    if alerts := run.state.alerts:
        table = alerts_table(grid, alerts[-MOST_ROWS:]).sort_values("time", ascending=False).astype(str)
        text = f"alerts.csv has {counted(len(alerts), 'alert')}."
        yield Section("Latest alerts", text, table.rename(columns=str.capitalize))


def _forecasts(run: SavedRun, data: Dataset) -> Iterator[Section]:
    forecast = run.state.issued[run.followed[0]].within(data)
    series = data.series_of(forecast.origins)
    latest = np.flatnonzero(
        (np.diff(series, append=-1) != 0) & (forecast.origins >= data.observed[1][series] - 1)
    )
    alerted = {each.series for each in run.state.alerts[-MOST_ROWS:]}
    chosen = sorted(latest, key=lambda each: data.series[series[each]] not in alerted)
    charts = []
    for place, target in np.ndindex(
        min(len(chosen), -(-MOST_SERIES // len(data.targets))), len(data.targets)
    ):
        own, origin = series[chosen[place]], forecast.origins[chosen[place]]
        past = np.arange(max(data.starts[own], origin - max(3 * forecast.horizon, 48)), origin + 1)
        ahead, cells = (
            data.steps[origin + 1 : origin + 1 + forecast.horizon],
            (chosen[place], slice(None), target),
        )
        ends = forecast.quantiles[cells].T if forecast.quantiles is not None else np.zeros(0)
        band = (ends[0], ends[-1]) if len(ends) > 1 else None
        traces = [
            Trace("actual", chart_times(data.grid, data.steps[past]), data.actual[past, target], color=INK),
            Trace(
                run.followed[0],
                chart_times(data.grid, ahead),
                forecast.point[cells],
                color=PALETTE[0],
                bounds=band,
            ),
        ]
        view = " · ".join([data.series[own], *[data.targets[target]] * (len(data.targets) > 1)])
        charts.append(
            Chart("As in forecast.csv", traces, y_title=data.targets[target], name="latest", view=view)
        )
    if charts:
        text = f"The picker has {MOST_SERIES} of {len(latest):,} series, with the latest alerts' first."
        yield Section("Latest forecast", text * (len(latest) > MOST_SERIES), charts=charts)
