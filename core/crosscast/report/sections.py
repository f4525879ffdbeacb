"""The sections of the page, in their order."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from crosscast.evaluate.origins import FITTED_SERIES
from crosscast.report.error_charts import error_section, importance_section, ranking_chart
from crosscast.report.group_tables import breakdown_sections
from crosscast.report.parts import Section
from crosscast.report.series_charts import SeriesCharts
from crosscast.report.study import Study
from crosscast.report.training import agreement_section, training_section
from crosscast.report.wording import counted, is_hit_rate, metric_heading, point_sentence, score_cells

MOST_ALERTS = 20


def build_sections(study: Study, extra: Sequence[Section] = ()) -> list[Section]:
    """A section with nothing to show is left out."""
    shared = [_forecasts(study), error_section(study), importance_section(study)] if study.comparable else []
    sections = [
        leaderboard_section(study),
        *extra,
        _alerts(study),
        *([] if study.several else breakdown_sections(study.first)),
        *shared,
        agreement_section(study),
        training_section(study),
        _postprocessing(study),
    ]
    return [each for each in sections if each.paragraphs or each.charts or each.table is not None]


def leaderboard_section(study: Study) -> Section:
    if not any(each.blocks for each in study.backtests):
        return Section("Leaderboard")
    board, metrics = study.leaderboard, list(study.metrics)
    point = point_sentence(board["point"])
    names = [name for name in ("run", "model") if name in board]
    names += [name for name in ("backend", "device") if len(set(board[name]) - {"none"}) > 1]
    names += ["point"] * (board["point"].nunique() > 1)
    first, *others = map(metric_heading, metrics)
    scores = pd.DataFrame(
        [score_cells(row, metrics) for row in board.to_dict("records")], columns=[first, *others, "Gain"]
    )
    scores.loc[board["baseline"] & (board["gain"] == 0), "Gain"] = "baseline"
    table = board[names].replace({"backend": {"none": ""}}).rename(columns=str.capitalize)
    table = table.join(scores[[first, "Gain", *others]])
    if not study.comparable:
        table["Targets"] = board["n"].round().astype(int)
        return Section(
            "Leaderboard", f"Each run's gains are on its own best baseline. {point}".rstrip(), table
        )
    folds = len(study.first.folds)
    targets = counted(study.backtest.count, "test target")
    text = f"Every model is scored on the same {targets}{f', in {folds} folds' * (folds > 1)}."
    text += f" Gain is on the best baseline. {point}".rstrip()
    text += " Bias is how far their total is from the actual total." * ("bias" in metrics)
    if any(map(is_hit_rate, metrics)):
        text += " A hit rate is the share of actual values at or below that quantile."
    if board["spread"].notna().any():
        text += " Scores are means over seeds and folds, and ± is their standard deviation."
    chart = ranking_chart(study)
    return Section("Leaderboard", text, table, [chart] if chart.traces else [])


def _alerts(study: Study) -> Section:
    if not (study.comparable and len(alerts := study.first.alerts)):
        return Section("Alerts")
    text = "Unusual rows that the forecasts met."
    text += f" These are the latest {MOST_ALERTS} of the {len(alerts):,} in alerts.csv." * (
        len(alerts) > MOST_ALERTS
    )
    table = alerts.sort_values("time", ascending=False, kind="stable")[:MOST_ALERTS].astype(str)
    return Section("Alerts", text, table.rename(columns=str.capitalize))


def _postprocessing(study: Study) -> Section:
    models = defaultdict(list)
    for each in study.candidates:
        job = next((job for job in each.run.manifest.jobs if job.model == each.model and job.saved), None)
        for step in job.postprocessing if job else ():
            models[step].append(each.name)
    if not models:
        return Section("Post-processing")
    table = pd.DataFrame({"Step": list(models), "Models": [", ".join(each) for each in models.values()]})
    return Section(
        "Post-processing", "What was done to each saved model's forecasts, before they were scored.", table
    )


def _forecasts(study: Study) -> Section:
    charts, data = SeriesCharts(study), study.first.data
    total = len(data.series) * len(data.targets)
    text = "Drag across a chart to zoom, double-click to see all, and click a name to show or hide its line."
    text += f" {point_sentence(study.leaderboard['point'])}".rstrip()
    if len(study.views) < total:
        text += (
            f" The picker has a sample of {len(study.views)} of the {total:,} series: the first ones, "
            "the worst forecast, and a random draw of the rest. The scores cover them all."
        )
    if any(len(each.variants) > 1 for each in study.drawn):
        text += " Each model is drawn for its first backend and seed."
    if len(study.drawn) < len(study.candidates):
        text += f" The best {len(study.drawn)} of {len(study.candidates)} models and baselines are drawn."
    if len(data.series) > FITTED_SERIES and any(charts.fitted.values()):
        text += f" The fit on training rows is kept for the first {FITTED_SERIES} series."
    picker = "Series" if len(data.series) > 1 else "Target"
    return Section(
        "Forecasts", text, charts=[each for view in study.views for each in charts.of(view)], picker=picker
    )
