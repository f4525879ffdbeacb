"""A search as a table, and as a section of the report."""

from collections.abc import Callable
from typing import Any

import numpy as np
import optuna
import pandas as pd

from crosscast.report import Chart, Section, Trace

SHOWN_TRIALS = 10


def trial_table(study: optuna.Study) -> pd.DataFrame:
    """A row for each trial. A pruned one has the best value that it had reached."""
    score = f"validation_{study.user_attrs['metric']}"
    return pd.DataFrame(
        {
            "model": study.study_name,
            "trial": trial.number + 1,
            "state": (outcome := trial.user_attrs["outcome"])["state"],
            score: outcome.get("value", np.nan),
            "epochs": len(outcome.get("curve", ())),
            **trial.user_attrs["settings"],
            "error": outcome.get("cause", ""),
        }
        for trial in study.get_trials(deepcopy=False)
    )


def search_section(study: optuna.Study) -> Section:
    table, metric = trial_table(study), study.user_attrs["metric"]
    score, axis = f"validation_{metric}", f"validation {metric}"
    complete = table[table["state"] == "complete"]
    # What Optuna was told, which for a signed metric is its size.
    told = pd.Series([trial.value for trial in study.get_trials(deepcopy=False)], dtype=float)[complete.index]
    losses = told if study.direction == optuna.study.StudyDirection.MINIMIZE else -told
    best = study.best_trial

    def points(column: str, scale: Callable[[Any], Any] = np.asarray) -> list[Trace]:
        states = table[table["state"] != "failed"].groupby("state")
        return [Trace(str(state), scale(rows[column]), rows[score], "points") for state, rows in states]

    def setting(name: str) -> Chart:
        log = getattr(best.distributions[name], "log", False)
        traces, title = (points(name, np.log10), f"log10 of {name}") if log else (points(name), name)
        return Chart("Each setting", traces, title, axis, view=name, half=True)

    so_far = complete[score].where(losses == losses.cummin()).ffill()
    progress = [*points("trial"), Trace("best so far", complete["trial"], so_far)]
    names = list(best.user_attrs["settings"])
    counts = ", ".join(f"{count} {state}" for state, count in table["state"].value_counts().items())
    return Section(
        f"Search for {study.study_name}",
        f"{len(table)} trials ({counts}), which saw only training and validation rows. Trial "
        f"{best.number + 1} had the best {axis}, {table[score][best.number]:.4g}. As the best of "
        "many that figure is optimistic; the test score of its settings, above, is not.",
        complete.loc[losses.nsmallest(SHOWN_TRIALS).index, ["trial", score, *names]],
        [Chart("Trials in order", progress, "trial", axis, half=True), *map(setting, names)],
        picker="Setting",
    )
