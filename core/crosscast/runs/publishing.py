"""Writes forecast.csv and totals.csv; and where a model lacks its `future` covariates, what to do."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from crosscast.dataset.ends import Outlook
from crosscast.errors import some
from crosscast.models.recipe import Recipe
from crosscast.notes import Notes
from crosscast.runs.prediction import Prediction
from crosscast.store import future_table
from crosscast.store.files import write_csv
from crosscast.store.saved_run import SavedRun
from crosscast.store.state import updated_at

FILE, TOTALS = "forecast.csv", "totals.csv"


class FinalJob(NamedTuple):
    recipe: Recipe
    """Of the model that was saved."""
    prediction: Prediction

    @property
    def series(self) -> list[str]:
        """Those that it could forecast."""
        data = self.prediction.data
        return [data.series[each] for each in data.series_of(self.prediction.forecast.origins)]


def publish_forecast(
    run: SavedRun, outlook: Outlook, jobs: Sequence[FinalJob], notes: Notes, home: Path | None = None
) -> str | None:
    """Returns a sentence for the verdict if the leading model is held up. `home` is where the run will lie.

    A series that it cannot forecast gets no rows from the others either, since those would pass for the
    forecast.
    """
    if not jobs:
        return None
    ranks = {label: rank for rank, label in enumerate(dict.fromkeys(run.leaderboard["model"]))}
    ranked = sorted(jobs, key=lambda each: ranks[each.recipe.label])
    leader, live = ranked[0], len(outlook.origins)
    ready = [each.prediction for each in jobs if each.series] or [leader.prediction]
    files = {FILE: Prediction.table} | ({TOTALS: Prediction.totals_table} if run.experiment.totals else {})
    for file, table_of in files.items():
        table = pd.concat(map(table_of, ready))
        write_csv(run.folder / file, table[table["series"].isin(leader.series)])

    if not (held_up := [each for each in ranked if len(each.series) < live]):
        return None
    horizon, home = run.experiment.window.horizon, home or run.folder
    needed = list(dict.fromkeys(name for each in held_up for name in each.recipe.covariates("future")))
    table = future_table.future_table(outlook, run.experiment.data, horizon, needed)
    future_table.write_form(run.folder, table, updated_at(run.folder, run.updates))
    best, lacking, form = held_up[0].recipe, live - len(held_up[0].series), home / future_table.FILE
    which = "" if lacking == live else f" for {lacking:,} of {live:,} series"
    needs = f"needs {some(best.covariates('future'), 6)} for the next {horizon} step{'s' * (horizon > 1)}"
    verb = ["update", str(home)] if run.updates else ["predict", str(home), "--model", best.label]
    command = shlex.join(["runexp", *verb, "--data", str(form)])
    remedy = f"{form.name} has the usual values. Edit it, then run: {command}"
    if held_up[0] is not leader:
        notes.add(
            f"{FILE} has the forecast of {leader.recipe.label}, which leads this run. "
            f"It has none from {best.label}{which}, which {needs}. {remedy}"
        )
        return None
    problem = f"There is no forecast yet{which}: {best.label} leads this run, and {needs}."
    notes.add(f"{problem} {FILE} {'leaves them out' if which else 'has no rows'}. {remedy}")
    return f"{problem} Edit {form.name}, and pass it to `runexp {verb[0]}`."
