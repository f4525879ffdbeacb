"""future.csv: the form that asks for the `future` covariates that a forecast lacks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crosscast.dataset.ends import Outlook
from crosscast.experiment.schema import DataSettings
from crosscast.features.plans import usual_values
from crosscast.store.files import write_csv

FILE, PREVIOUS = "future.csv", "future.previous.csv"


def write_form(folder: Path, table: pd.DataFrame, since: float) -> None:
    """Someone may have edited the form that is there. If it is older than `since`, it takes another name."""
    if (form := folder / FILE).exists() and form.stat().st_mtime <= since:
        form.replace(folder / PREVIOUS)
    if not form.exists():
        write_csv(form, table)


def future_table(
    outlook: Outlook, settings: DataSettings, horizon: int, covariates: Sequence[str]
) -> pd.DataFrame:
    """The steps that are forecast, with usual values where the plan has none. It reads back as new rows."""
    dataset = outlook.data
    origins = outlook.origins[dataset.series_of(outlook.origins) < len(dataset.series) - len(dataset.members)]
    rows = dataset.ahead(origins, horizon).ravel()
    rows = rows[~dataset.is_closed(rows)]
    series, steps = dataset.series_of(rows), dataset.steps[rows]
    table: dict[str, Any] = {name: np.array(keys, object)[series] for name, keys in dataset.keys.items()}
    # The series of a wide table share their rows.
    repeated = pd.DataFrame(dict(enumerate([*table.values(), steps]))).duplicated()
    if settings.time or dataset.grid.seconds:
        name = settings.time[0] if settings.time and len(settings.time) == 1 else "timestamp"
        table[name] = dataset.grid.times(steps).astype(str).to_numpy()
    if settings.aggregate == "count":  # or these rows would be counted
        table[settings.target[0]] = ""
    for each in dataset.covariates:
        if each.name in covariates and each.name not in table:
            known = each.values[rows]
            values = pd.Series(np.where(np.isnan(known), usual_values(dataset, each, rows, settings), known))
            if each.categories is not None:
                values = values.map(dict(enumerate(each.categories)))
            elif settings.decimal == ",":
                values = values.map(lambda value: str(value).replace(".", ","), na_action="ignore")
            table[each.name] = values
    return pd.DataFrame(table, repeated.index)[~repeated].reset_index(drop=True)
