"""The sections of the page, in their order."""

from collections.abc import Sequence

import pandas as pd

from crosscast.jobs.origins import FITTED_SERIES
from crosscast.report.error_charts import error_section, importance_section, ranking_chart
from crosscast.report.parts import Section
from crosscast.report.series_charts import SeriesCharts
from crosscast.report.study import Study
from crosscast.report.training import agreement_section, training_section
from crosscast.report.wording import counted, metric_heading, score_cells


def build_sections(study: Study, extra: Sequence[Section] = ()) -> list[Section]:
    """A section with nothing to show is left out."""
    shared = [_forecasts(study), error_section(study), importance_section(study)] if study.comparable else []
    sections = [
        leaderboard_section(study),
        *extra,
        *shared,
        agreement_section(study),
        training_section(study),
    ]
    return [each for each in sections if each.paragraphs or each.charts or each.table is not None]


def leaderboard_section(study: Study) -> Section:
    if not any(each.blocks for each in study.backtests):
        return Section("Leaderboard")
    board, metrics = study.leaderboard, list(study.metrics)
    names = [name for name in ("run", "model") if name in board]
    names += [name for name in ("backend", "device") if len(set(board[name]) - {"none"}) > 1]
    first, *others = map(metric_heading, metrics)
    scores = pd.DataFrame(
        [score_cells(row, metrics) for row in board.to_dict("records")], columns=[first, *others, "Gain"]
    )
    scores.loc[board["baseline"] & (board["gain"] == 0), "Gain"] = "baseline"
    table = board[names].replace({"backend": {"none": ""}}).rename(columns=str.capitalize)
    table = table.join(scores[[first, "Gain", *others]])
    if not study.comparable:
        table["Targets"] = board["n"].round().astype(int)
        return Section("Leaderboard", "Each run's gains are on its own best baseline.", table)
    folds = len(study.first.folds)
    targets = counted(study.backtest.count, "test target")
    text = f"Every model is scored on the same {targets}{f', in {folds} folds' * (folds > 1)}."
    text += " Gain is on the best baseline."
    if board["spread"].notna().any():
        text += " Scores are means over seeds and folds, and ± is their standard deviation."
    chart = ranking_chart(study)
    return Section("Leaderboard", text, table, [chart] if chart.traces else [])


def _forecasts(study: Study) -> Section:
    charts, data = SeriesCharts(study), study.first.data
    total = len(data.series) * len(data.targets)
    text = "Drag across a chart to zoom, double-click to see all, and click a name to show or hide its line."
    if len(study.views) < total:
        text += (
            f" The picker has a sample of {len(study.views)} of the {total:,} series: the first ones, "
            "the worst forecast, and a random draw of the rest. The scores cover them all."
        )
    if any(len(each.variants) > 1 for each in study.drawn):
        text += " Each model is drawn for its first backend and seed."
    if len(study.drawn) < len(study.entrants):
        text += f" The best {len(study.drawn)} of {len(study.entrants)} models and baselines are drawn."
    if len(data.series) > FITTED_SERIES and any(charts.fitted.values()):
        text += f" The fit on training rows is kept for the first {FITTED_SERIES} series."
    picker = "Series" if len(data.series) > 1 else "Target"
    return Section(
        "Forecasts", text, charts=[each for view in study.views for each in charts.of(view)], picker=picker
    )
