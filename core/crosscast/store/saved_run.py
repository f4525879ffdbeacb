"""A finished run, read from its folder as it is needed."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from crosscast.dataset import Dataset
from crosscast.dataset.recent import rejoined
from crosscast.errors import UserError
from crosscast.experiment.loading import load_experiment
from crosscast.experiment.schema import Experiment
from crosscast.metrics.metric import Metric, as_loss
from crosscast.plugins import Plugins
from crosscast.split import Fold
from crosscast.store import table_checks
from crosscast.store.files import RESAVED, read_csv, read_json, reading
from crosscast.store.forecast_table import quantile_columns
from crosscast.store.manifest import JOB_COLUMNS, JobRecord, Manifest
from crosscast.store.retrained import TRAINED
from crosscast.store.state import State, read_rows, updates_so_far
from crosscast.store.stored_data import SPECIFICATION, read_data, read_series

if TYPE_CHECKING:
    from crosscast.store.saved_model import SavedModel


class SavedRun:
    """Tables have the columns of their files."""

    def __init__(self, folder: Path, plugins: Plugins, manifest: Manifest | None = None) -> None:
        self.folder, self.plugins = folder.absolute(), plugins
        self.manifest = manifest or Manifest.read_from(folder)
        self._tables: dict[str, pd.DataFrame] = {}
        if not self.manifest.complete:
            raise UserError(f"{folder} is unfinished. Run its experiment again with: --resume --out {folder}")
        if (folder / TRAINED).exists():
            raise UserError(
                f"{folder} is taking in retrained models. If that was interrupted, repeat the update."
            )

    @cached_property
    def experiment(self) -> Experiment:
        return load_experiment(self.folder / "experiment.yaml").experiment

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self.table("metrics.csv")

    @cached_property
    def metrics_by_series(self) -> pd.DataFrame:
        return self.table("metrics_by_series.csv")

    @cached_property
    def metrics_by_step(self) -> pd.DataFrame:
        return self.table("metrics_by_step.csv")

    @cached_property
    def history(self) -> pd.DataFrame:
        return self.table("history.csv")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        table = self.parquet("predictions.parquet")
        # Jobs were written as they finished, which is not the same order in every run.
        rank = table[JOB_COLUMNS].merge(self.metrics[JOB_COLUMNS].reset_index(), "left", JOB_COLUMNS)["index"]
        return table.iloc[np.argsort(rank.to_numpy(), kind="stable")].reset_index(drop=True)

    @cached_property
    def forecast(self) -> pd.DataFrame:
        return self.table("forecast.csv")

    @cached_property
    def alerts(self) -> pd.DataFrame:
        return self._table_if(self.manifest.format_version > 1 or self.updates, "alerts.csv")

    @cached_property
    def totals(self) -> pd.DataFrame:
        return self._table_if(self.experiment.totals, "totals.csv")

    @cached_property
    def metrics_of_totals(self) -> pd.DataFrame:
        return self._table_if(self.experiment.totals, "metrics_of_totals.csv")

    @cached_property
    def metrics_by_level(self) -> pd.DataFrame:
        return self._table_if(self.experiment.hierarchy, "metrics_by_level.csv")

    @cached_property
    def metrics_by_group(self) -> pd.DataFrame:
        return self._table_if(self.experiment.groups, "metrics_by_group.csv")

    @cached_property
    def track(self) -> pd.DataFrame:
        return self._table_if(self.updates, "track.csv")

    def _table_if(self, written: object, file: str) -> pd.DataFrame:
        return self.table(file) if written else pd.DataFrame(columns=self._columns(file))

    def table(self, file: str) -> pd.DataFrame:
        """One of the folder's CSV files, such as "importance.csv". One that was altered is refused."""
        if file not in self._tables:
            columns = self._columns(file)
            with reading(self.folder / file, RESAVED):
                self._tables[file] = self._checked(read_csv(self.folder / file), columns)
        return self._tables[file]

    def parquet(self, file: str) -> pd.DataFrame:
        """Not kept, since it may be large."""
        with reading(self.folder / file, RESAVED), pq.ParquetFile(self.folder / file) as source:
            table = source.read(use_threads=False).to_pandas(use_threads=False)
            table_checks.require_columns(table, self._columns(file))
        return table

    def _columns(self, file: str) -> list[str]:
        columns = table_checks.expected_columns(file, self.manifest)
        return columns + quantile_columns(self.experiment.levels) if "forecast" in columns else columns

    def _checked(self, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        table_checks.require_columns(table, columns)
        table = table_checks.with_numbers(table, columns)
        for name in (each for each in table_checks.TIMES if each in columns):
            table[name] = table_checks.times(table[name], self._rows.grid)
        if "model" in columns:
            table_checks.require_names(table["model"], {job.model for job in self.manifest.jobs})
        if "series" in columns:
            issued = (
                (name for each in self.state.issued.values() for name in each.names) if self.updates else ()
            )
            table_checks.require_names(table["series"], {*self.series, *issued})
        if "target" in columns:
            table_checks.require_names(table["target"], self._rows.targets)
        if (
            "n" in columns
            and {"by", "steps"}.isdisjoint(columns)
            and not self._has_every_score(table, columns)
        ):
            raise ValueError("rows are missing or repeated")
        return table

    def _has_every_score(self, table: pd.DataFrame, columns: list[str]) -> bool:
        """metrics.csv has a row for each job, and the other tables of scores divide up its targets."""
        if "train_seconds" not in columns:
            return bool(table["n"].sum() == self.metrics["n"].sum())
        finished = sum(not job.error for job in self.manifest.jobs)
        return len(table) >= finished and not table.duplicated(JOB_COLUMNS).any()

    @property
    def data(self) -> Dataset:
        """As it was read, with a horizon of blank rows after each series."""
        return self._stored[0]

    @property
    def _rows(self) -> Dataset:
        """Any that are at hand, for their grid and targets."""
        return self.recent if "state" in vars(self) else self.data

    @cached_property
    def series(self) -> tuple[str, ...]:
        """Those of `data`."""
        return read_series(self.folder)

    @cached_property
    def updates(self) -> int:
        return updates_so_far(self.folder)

    @cached_property
    def state(self) -> State:
        return State.read(self.folder, self.updates)

    @property
    def recent(self) -> Dataset:
        """The rows that a forecast needs, with those of any updates, and without aggregates."""
        return self.state.recent or self.data.without_aggregates()

    @cached_property
    def history_so_far(self) -> Dataset:
        """All its rows, with those of any updates, and without aggregates."""
        if not self.updates:
            return self.data.without_aggregates()
        if not self.recent.earlier_ranges:
            return self.recent
        parts = [self.data, *(read_rows(self.folder, name) for name in self.state.earlier), self.recent]
        return rejoined(parts, self.experiment.data.gaps == "ignore")

    @property
    def has_unlearnt_rows(self) -> bool:
        log = self.state.log
        since = max((place + 1 for place, each in enumerate(log) if each["retrained"]), default=0)
        return any(each["added"] or each["corrected"] for each in log[since:])

    @cached_property
    def metric(self) -> Metric:
        """The one that ranks its models."""
        (name, better), *_ = self.manifest.metrics.items()
        return replace(self.plugins["metric"].get(name), better=better)

    @cached_property
    def followed(self) -> list[str]:
        """The models that updates forecast with, best first: the user's own, and the best baseline."""
        saved = {job.model: job.baseline for job in self.manifest.jobs if job.saved}
        ranked = [label for label in dict.fromkeys(self.leaderboard["model"]) if label in saved]
        named = *ranked[:1], self.rival, self.experiment.model[0].title
        return [label for label in ranked if not saved[label] or label in named]

    @cached_property
    def rival(self) -> str | None:
        """The best baseline, unless that leads the run."""
        board = self.leaderboard
        return None if board["baseline"].iloc[0] else next(iter(board.loc[board["baseline"], "model"]), None)

    @property
    def folds(self) -> list[Fold]:
        return self._stored[1]

    @cached_property
    def _stored(self) -> tuple[Dataset, list[Fold]]:
        return read_data(self.folder)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each model, backend and device, best first, with means over seeds and folds.

        `spread` is the first metric's standard deviation over them, and `gain` its improvement on the best
        baseline, in percent. `point` is blank for a run of format 1.
        """
        (first, better), *_ = self.manifest.metrics.items()
        groups = self.metrics.drop(columns=["seed", "fold", "point"], errors="ignore").groupby(
            ["model", "backend", "device"], sort=False
        )
        board = groups.mean(numeric_only=True).assign(spread=groups[first].std())
        # A model that failed on the hardest fold must not lead on the mean of the others.
        folds = self.metrics.groupby(["model", "backend", "device"], sort=False)["fold"].nunique()
        board.loc[folds < folds.max(), [*self.manifest.metrics, "spread"]] = np.nan
        board = board.reset_index()
        board["baseline"] = board["model"].isin([job.model for job in self.manifest.jobs if job.baseline])
        return ranked(board, first, better).assign(point=self.manifest.point or "")

    @cached_property
    def specification(self) -> dict[str, Any] | None:
        """How its tables were read. Format 1 did not say."""
        file = self.folder / SPECIFICATION
        return read_json(file) if file.exists() else None

    def saved_model(self, job: JobRecord) -> SavedModel:
        from crosscast.store import format_1, saved_model

        reader = format_1 if self.manifest.format_version == 1 else saved_model
        return reader.read_model(self.folder / saved_model.MODELS / Path(str(job.saved)).name)

    def __repr__(self) -> str:
        return f"Run {self.folder}\n{self.leaderboard.to_string(index=False)}"


def ranked(board: pd.DataFrame, metric: str, better: str) -> pd.DataFrame:
    """Best first, with each row's `gain` on the best baseline."""
    board = board.sort_values(
        metric, key=lambda each: as_loss(each, better), kind="stable", ignore_index=True
    )
    losses = as_loss(board[metric], better)
    yardstick = next(iter(losses[board["baseline"]]), np.nan)
    return board.assign(gain=100 * (yardstick - losses) / abs(yardstick or np.nan))
