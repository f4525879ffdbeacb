"""A finished run, read from its folder as it is needed."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.experiment.loading import load_experiment
from crosscast.experiment.schema import Experiment
from crosscast.plugins import Plugins
from crosscast.runs.files import read_csv, reading
from crosscast.runs.manifest import Manifest
from crosscast.runs.stored_data import read_data
from crosscast.split import Fold

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from crosscast.report.study import Study
    from crosscast.report.verdict import Verdict
    from crosscast.runs.predictor import Data, Predictor


class Run:
    """What `crosscast.run` and `crosscast.load` return. Tables have the columns of their files."""

    def __init__(self, folder: Path, plugins: Plugins, manifest: Manifest | None = None) -> None:
        self.folder, self.plugins = folder.absolute(), plugins
        self.manifest = manifest or Manifest.read_from(folder)
        if not self.manifest.complete:
            raise UserError(f"{folder} is unfinished. Run its experiment again with: --resume --out {folder}")

    @cached_property
    def experiment(self) -> Experiment:
        return load_experiment(self.folder / "experiment.yaml").experiment

    @cached_property
    def metrics(self) -> pd.DataFrame:
        table = read_csv(self.folder / "metrics.csv")
        with reading(self.folder / "metrics.csv"):
            if len(table) < sum(not job.error for job in self.manifest.jobs):
                raise ValueError("rows are missing")
            numbers = dict.fromkeys([*self.manifest.metrics, "train_seconds"], float)
            return table.astype(
                {"model": str, "backend": str, "device": str, "seed": int, "fold": int} | numbers
            )

    @cached_property
    def metrics_by_series(self) -> pd.DataFrame:
        return read_csv(self.folder / "metrics_by_series.csv")

    @cached_property
    def metrics_by_step(self) -> pd.DataFrame:
        return read_csv(self.folder / "metrics_by_step.csv")

    @cached_property
    def history(self) -> pd.DataFrame:
        return read_csv(self.folder / "history.csv")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        with reading(self.folder / "predictions.parquet"):
            table = pd.read_parquet(self.folder / "predictions.parquet")
        # Jobs were written as they finished, which is not the same order in every run.
        job = ["model", "backend", "device", "seed", "fold"]
        rank = table[job].merge(self.metrics[job].reset_index(), how="left", on=job)["index"]
        return table.iloc[np.argsort(rank.to_numpy(), kind="stable")].reset_index(drop=True)

    @cached_property
    def forecast(self) -> pd.DataFrame:
        table, grid = read_csv(self.folder / "forecast.csv"), self.data.grid
        for column in ("origin", "time") if grid.seconds else ():
            with reading(self.folder / "forecast.csv"):
                times = pd.to_datetime(table[column], utc=bool(grid.timezone), format="ISO8601")
            times = times.dt.tz_convert(grid.timezone) if grid.timezone else times
            table[column] = times.astype(grid.times(np.zeros(1, int)).dtype)
        return table

    @property
    def data(self) -> Dataset:
        """As it was read, with a horizon of blank rows after each series."""
        return self._stored[0]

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
        baseline, in percent.
        """
        (first, better), *_ = self.manifest.metrics.items()
        groups = self.metrics.drop(columns=["seed", "fold"]).groupby(
            ["model", "backend", "device"], sort=False
        )
        board = groups.mean().assign(spread=groups[first].std())
        # A model that failed on the hardest fold must not lead on the mean of the others.
        folds = self.metrics.groupby(["model", "backend", "device"], sort=False)["fold"].nunique()
        board.loc[folds < folds.max(), [*self.manifest.metrics, "spread"]] = np.nan
        board = board.reset_index()
        board["baseline"] = board["model"].isin([job.model for job in self.manifest.jobs if job.baseline])
        return ranked(board, first, better)

    @cached_property
    def study(self) -> "Study":
        """What the report, the verdict and the figures are made from."""
        from crosscast.report.study import Study

        return Study([self])

    @property
    def verdict(self) -> "Verdict":
        """The best model, its gain on the best baseline, and whether that is more than noise."""
        return self.study.verdict

    def plot(self, name: str | None = None, view: str | None = None) -> "Figure":
        """A figure of the report, in Matplotlib. `view` is a series or, for a training curve, a model."""
        from crosscast.report.static import plot

        return plot(self.study, name, None if view is None else str(view))

    def predictor(
        self, model: str | None = None, backend: str | None = None, seed: int | None = None
    ) -> "Predictor":
        """A saved model, held in memory. By default the best one, with the first seed."""
        from crosscast.runs.predictor import Predictor

        return Predictor.from_run(self, model, backend, seed)

    def predict(
        self,
        data: "Data" = None,
        *,
        at: object = None,
        horizon: int | None = None,
        series: str | Sequence[str] | None = None,
        model: str | None = None,
        backend: str | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Dated forecasts, from the run's own rows and any new ones in `data`, seeing nothing after `at`."""
        return self.predictor(model, backend, seed).predict(
            data, at=at, horizon=horizon, series=series, plugins=self.plugins
        )

    def __repr__(self) -> str:
        return f"Run {self.folder}\n{self.leaderboard.to_string(index=False)}"

    def _repr_html_(self) -> str | None:
        from crosscast.report.page import notebook_html

        with suppress(UserError):  # such as a metric whose plugin is not loaded: the plain text is shown
            return notebook_html(self.study)
        return None


def ranked(board: pd.DataFrame, metric: str, better: str) -> pd.DataFrame:
    """Best first, with each row's `gain` on the best baseline."""
    board = board.sort_values(metric, ascending=better == "lower", kind="stable", ignore_index=True)
    yardstick = next(iter(board.loc[board["baseline"], metric]), np.nan)
    change = (board[metric] - yardstick) / abs(yardstick or np.nan)
    return board.assign(gain=change * (-100 if better == "lower" else 100))
