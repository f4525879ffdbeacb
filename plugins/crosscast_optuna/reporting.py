"""A search as a table, and as a section of the report."""

from collections.abc import Sequence

import numpy as np
import optuna
import pandas as pd

from crosscast.report import Chart, Section, Trace

SHOWN_TRIALS = 10


def trial_table(studies: Sequence[optuna.Study]) -> pd.DataFrame:
    """A row for each trial. A pruned one has the best value that it had reached."""
    return pd.DataFrame(
        {
            "model": study.study_name,
            "trial": trial.number + 1,
            "state": (outcome := trial.user_attrs["outcome"])["state"],
            f"validation_{study.user_attrs['metric']}": outcome.get("value", np.nan),
            "epochs": len(outcome.get("curve", ())),
            **trial.user_attrs["settings"],
            "error": outcome.get("cause", ""),
        }
        for study in studies
        for trial in study.trials
    )


def search_section(study: optuna.Study) -> Section:
    table, metric = trial_table([study]), study.user_attrs["metric"]
    score, axis = f"validation_{metric}", f"validation {metric}"
    lower = study.direction == optuna.study.StudyDirection.MINIMIZE
    complete = table[table["state"] == "complete"]

    def points(column: str) -> list[Trace]:
        states = table[table["state"] != "failed"].groupby("state")
        return [Trace(str(state), rows[column].to_numpy(), rows[score], "points") for state, rows in states]

    so_far = complete[score].cummin() if lower else complete[score].cummax()
    progress = [*points("trial"), Trace("best so far", complete["trial"], so_far)]
    names = list(study.best_trial.user_attrs["settings"])
    counts = ", ".join(f"{count} {state}" for state, count in table["state"].value_counts().items())
    return Section(
        f"Search for {study.study_name}",
        f"{len(table)} trials ({counts}), which saw only training and validation rows. Trial "
        f"{study.best_trial.number + 1} had the best {axis}, {study.best_value:.4g}. As the best of "
        "many that figure is optimistic; the test score of its settings, above, is not.",
        complete.sort_values(score, ascending=lower, kind="stable").head(SHOWN_TRIALS)[
            ["trial", score, *names]
        ],
        [
            Chart("Trials in order", progress, "trial", axis, half=True),
            *(Chart("Each setting", points(name), name, axis, view=name, half=True) for name in names),
        ],
        picker="Setting",
    )
