"""Writes forecast.csv; and where a model lacks its `future` covariates, what to do about that."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from crosscast.errors import some
from crosscast.evaluate.plan import Plan
from crosscast.models.recipe import Recipe
from crosscast.notes import Notes
from crosscast.store import future_table
from crosscast.store.files import write_csv
from crosscast.store.saved_run import SavedRun

FILE = "forecast.csv"


class FinalJob(NamedTuple):
    recipe: Recipe
    """Of the model that was saved."""
    forecast: pd.DataFrame
    """Its rows of forecast.csv."""
    series: list[str]
    """Those that it could forecast."""


def publish_forecast(plan: Plan, run: SavedRun, jobs: Sequence[FinalJob], notes: Notes) -> str | None:
    """Returns a sentence for the verdict if the leading model is held up.

    A series that it cannot forecast gets no rows from the others either, since those would pass for the
    forecast.
    """
    if not jobs:
        return None
    ranks = {label: rank for rank, label in enumerate(dict.fromkeys(run.leaderboard["model"]))}
    ranked = sorted(jobs, key=lambda each: ranks[each.recipe.label])
    leader, live = ranked[0], len(plan.outlook.origins)
    tables = [each.forecast for each in jobs if len(each.forecast)] or [leader.forecast]
    table = pd.concat(tables)
    write_csv(run.folder / FILE, table[table["series"].isin(leader.series)])

    if not (held_up := [each for each in ranked if len(each.series) < live]):
        return None
    horizon, form = plan.experiment.window.horizon, run.folder / future_table.FILE
    if not form.exists():  # before a --resume, it may have been filled in
        needed = list(dict.fromkeys(name for each in held_up for name in each.recipe.covariates("future")))
        write_csv(form, future_table.future_table(plan.outlook, plan.experiment.data, horizon, needed))
    best, lacking = held_up[0].recipe, live - len(held_up[0].series)
    which = "" if lacking == live else f" for {lacking:,} of {live:,} series"
    needs = f"needs {some(best.covariates('future'), 6)} for the next {horizon} step{'s' * (horizon > 1)}"
    command = shlex.join(["runexp", "predict", str(run.folder), "--model", best.label, "--data", str(form)])
    remedy = f"Fill in {form.name}, then run: {command}"
    if held_up[0] is not leader:
        notes.add(
            f"{FILE} has the forecast of {leader.recipe.label}, which leads this run. "
            f"It has none from {best.label}{which}, which {needs}. {remedy}"
        )
        return None
    problem = f"There is no forecast yet{which}: {best.label} leads this run, and {needs}."
    notes.add(f"{problem} {FILE} {'leaves them out' if which else 'has no rows'}. {remedy}")
    return f"{problem} Fill in {form.name}, and pass it to `runexp predict`."
