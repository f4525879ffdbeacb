"""The scores of totals, of a hierarchy's levels and of groups, for the best model and the best baseline."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from crosscast.report.parts import Section
from crosscast.report.wording import is_hit_rate, metric_heading, score_cell
from crosscast.store.saved_run import SavedRun

MOST_ROWS = 60


def breakdown_sections(run: SavedRun) -> Iterator[Section]:
    if not run.metrics["n"].any():
        return
    if len(table := run.metrics_of_totals):
        text = "The sum over the next so many steps. Its quantiles are calibrated for that sum."
        yield Section("Totals", text, scores_by(run, table, ["steps"]))
    if len(table := run.metrics_by_level):
        text = "The levels' forecasts add up. An aggregate is scored only where all its members have a value."
        yield Section("Levels", text, scores_by(run, table, ["level"]))
    if len(table := run.metrics_by_group):
        scores = scores_by(run, table, ["by", "group"])
        text = f"The first {MOST_ROWS} of {len(scores):,} in metrics_by_group.csv." * (
            len(scores) > MOST_ROWS
        )
        yield Section("Groups", text, scores[:MOST_ROWS])


def scores_by(run: SavedRun, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The leading model's, as means over seeds and folds."""
    first, *others = run.manifest.metrics

    def of(model: str) -> pd.DataFrame:
        return table[table["model"] == model].groupby(keys, sort=False).mean(numeric_only=True)

    leader, heading = run.leaderboard["model"].iloc[0], metric_heading(first)
    own = of(leader)
    scores = pd.DataFrame({f"{heading} of {leader}": own[first]})
    if "unreconciled" in own:
        scores["Before reconciling"] = own["unreconciled"]
    if run.rival:
        scores[f"{heading} of {run.rival}"] = of(run.rival)[first]
    for name in (each for each in others if each == "bias" or is_hit_rate(each)):
        scores[metric_heading(name)] = own[name].map(partial(score_cell, name))
    return scores.reset_index().rename(columns=dict(zip(keys, map(str.capitalize, keys), strict=True)))
