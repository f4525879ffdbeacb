"""Where the errors fall, and which covariates matter."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from crosscast.metrics.metric import as_loss
from crosscast.report.parts import Chart, Section, Trace
from crosscast.report.study import Candidate, Study
from crosscast.report.wording import metric_heading, metric_name

MOST_SERIES = 200
MOST_COVARIATES = 30


def error_section(study: Study) -> Section:
    drawn = [each for each in study.drawn if each.record]
    charts = [*_by_step(study, drawn), *_by_phase(study, drawn), *_by_series(study, drawn)] if drawn else []
    return Section("Errors", charts=charts)


def ranking_chart(study: Study) -> Chart:
    traces = []
    for each in study.candidates:
        if each.record:
            scores = [digest.score for folds in each.variants.values() for digest in folds]
            ends = ([min(scores)], [max(scores)]) if np.ptp(scores) > 1e-3 * abs(each.record.score) else None
            traces.append(Trace(each.name, [each.name], [each.record.score], "bars", each.color, ends))
    caption = f"{'Nearer zero' if study.better == 'zero' else study.better.capitalize()} is better."
    caption += " Whiskers run from the best job to the worst." * any(each.bounds for each in traces)
    title = f"Test {metric_name(study.metric)}"
    return Chart(title, traces, y_title=_axis(study), caption=caption, name="leaderboard")


def importance_section(study: Study) -> Section:
    file, traces = "importance.csv", []
    tables = {
        each: each.own(each.run.table(file)) for each in study.drawn if (each.run.folder / file).exists()
    }
    groups = {each: table.groupby("covariate")["worsening"] for each, table in tables.items() if len(table)}
    if not groups:
        return Section("Covariates")
    order = pd.concat([each.mean() for each in groups.values()]).sort_values(ascending=False).index.unique()
    for candidate, group in groups.items():
        own = group.agg(["mean", "min", "max"]).reindex(order[:MOST_COVARIATES])
        traces.append(
            Trace(candidate.name, own.index, own["mean"], "bars", candidate.color, (own["min"], own["max"]))
        )
    caption = (
        f"How much worse the test {metric_name(study.metric)} gets when one covariate's values are shuffled. "
        "Whiskers span the shuffles, seeds and folds. Covariates that move together hide each other's worth."
    ) + f" The first {MOST_COVARIATES} of {len(order):,} are shown." * (len(order) > MOST_COVARIATES)
    chart = Chart(
        "Which covariates matter", traces, y_title="Worsening (%)", caption=caption, name="importance"
    )
    return Section("Covariates", charts=[chart])


def _axis(study: Study) -> str:
    targets = study.first.data.targets
    in_units = study.metric in ("mae", "rmse", "pinball", "crps") and len(targets) == 1
    return metric_heading(study.metric) + f" of {targets[0]}" * in_units


def _line(candidate: Candidate, x: pd.Index[int] | np.ndarray, y: pd.Series[float] | np.ndarray) -> Trace:
    return Trace(candidate.name, x, y, "dotted" if candidate.baseline else "line", candidate.color)


def _means(study: Study, candidate: Candidate, file: str, by: list[str]) -> pd.Series[float]:
    return candidate.own(candidate.run.table(file)).groupby(by, sort=False)[study.metric].mean()


def _by_step(study: Study, drawn: list[Candidate]) -> Iterator[Chart]:
    if study.backtest.horizon > 1:
        means = {each: _means(study, each, "metrics_by_step.csv", ["step"]) for each in drawn}
        traces = [_line(each, scores.index, scores) for each, scores in means.items()]
        yield Chart(
            "Error by step ahead", traces, "Steps ahead", _axis(study), name="error_by_step", half=True
        )


def _by_phase(study: Study, drawn: list[Candidate]) -> Iterator[Chart]:
    cycle = study.backtest.cycle
    means = {each: pd.DataFrame([job.by_phase for job in each.digests]).mean().to_numpy() for each in drawn}
    seen = np.isfinite(means[drawn[0]])
    if seen.sum() > 1:
        traces = [_line(each, np.array(cycle.labels)[seen], scores[seen]) for each, scores in means.items()]
        yield Chart(f"Error by {cycle.name}", traces, "", _axis(study), name="error_by_season", half=True)


def _by_series(study: Study, drawn: list[Candidate]) -> Iterator[Chart]:
    data = study.first.data
    if len(data.series) == len(data.targets) == 1:
        return
    means = {each: _means(study, each, "metrics_by_series.csv", ["series", "target"]) for each in drawn}
    order = (
        means[drawn[0]]
        .dropna()
        .sort_values(key=lambda each: -as_loss(each, study.better), kind="stable")
        .index
    )
    caption = f"From the worst for {drawn[0].name} to the best."
    if len(order) > MOST_SERIES:
        caption += f" Of {len(order):,} series, {MOST_SERIES} are shown, evenly spaced in that order."
        order = order[np.linspace(0, len(order) - 1, MOST_SERIES).astype(int)]
    names = np.array([study.view_name(view) for view in order], object)
    traces = [
        Trace(each.name, names, scores.reindex(order), "points", each.color) for each, scores in means.items()
    ]
    values = np.concatenate([np.asarray(trace.y) for trace in traces])
    wide = len(order) > 0 and np.nanmax(values) > 30 * np.nanmin(values) > 0
    title = f"Error by {'series' if len(data.series) > 1 else 'target'}"
    yield Chart(title, traces, "", _axis(study), caption, "error_by_series", log_y=bool(wide))
