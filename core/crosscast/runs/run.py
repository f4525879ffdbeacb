"""A finished run, with its verdict, its figures and its models."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from crosscast.errors import UserError
from crosscast.plugins import Plugins
from crosscast.store.manifest import Manifest
from crosscast.store.matrix_folder import is_matrix_folder
from crosscast.store.saved_run import SavedRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from crosscast.report.study import Study
    from crosscast.report.verdict import Verdict
    from crosscast.runs.predictor import Data, Predictor
    from crosscast.runs.updating import Update


class Run(SavedRun):
    """What `crosscast.run` and `crosscast.load` return. Tables have the columns of their files."""

    def __init__(self, folder: Path, plugins: Plugins, manifest: Manifest | None = None) -> None:
        if is_matrix_folder(folder):
            raise UserError(f"{folder} holds a matrix. Name one of the run folders in it.")
        super().__init__(folder, plugins, manifest)

    @cached_property
    def study(self) -> Study:
        """What the report, the verdict and the figures are made from."""
        from crosscast.report.study import Study

        return Study([self])

    @property
    def verdict(self) -> Verdict:
        """The best model, its gain on the best baseline, and whether that is more than noise."""
        return self.study.verdict

    def plot(self, name: str | None = None, view: str | None = None) -> Figure:
        """A figure of the report, in Matplotlib. `view` is a series or, for a training curve, a model."""
        from crosscast.report.static import plot

        return plot(self.study, name, None if view is None else str(view))

    def predictor(
        self, model: str | None = None, backend: str | None = None, seed: int | None = None
    ) -> Predictor:
        """A saved model, held in memory. By default the best one, with the first seed."""
        from crosscast.runs.predictor import Predictor

        return Predictor.from_run(self, model, backend, seed, self.history_so_far)

    def predict(
        self,
        data: Data = None,
        *,
        at: object = None,
        horizon: int | None = None,
        series: str | Sequence[str] | None = None,
        model: str | None = None,
        backend: str | None = None,
        seed: int | None = None,
        scenario: str | Sequence[str] | None = None,
        like: Mapping[str, str] | None = None,
        totals: bool = False,
        paths: int = 0,
        out: str | Path | None = None,
    ) -> pd.DataFrame:
        """Dated forecasts, from the run's own rows and any new ones in `data`, seeing nothing after `at`.

        `scenario` changes `future` covariates, as in "price*=0.9". `like` gives each launch a series to
        follow. With `totals` the table is that of the experiment's totals. `paths` adds that many sample
        paths, from a model with a distribution. `out` also writes a file.
        """
        from crosscast.runs.delivery import deliver, output_for

        output = output_for(self, out, data) if out else None
        prediction = self.predictor(model, backend, seed).prediction(
            data,
            at=at,
            horizon=horizon,
            series=series,
            scenario=scenario,
            like=like,
            paths=paths,
            plugins=self.plugins,
        )
        table = prediction.totals_table() if totals else prediction.table()
        if output:
            deliver(output, self, prediction, totals)
        return table

    def update(
        self, data: Data = None, *, retrain: bool = False, undo: bool = False, out: str | Path | None = None
    ) -> Update:
        """Keep these rows in the run, score its earlier forecasts and write the next: `runexp update`."""
        from crosscast.runs.updating import update_run

        try:
            return update_run(self.folder, self.plugins, data, retrain, out, undo)
        finally:  # what it had read is out of date
            with suppress(UserError):  # an interrupted retraining, whose own error matters more
                self.__dict__ = vars(Run(self.folder, self.plugins))

    def _repr_html_(self) -> str | None:
        from crosscast.report.page import notebook_html

        with suppress(UserError):  # such as a metric whose plugin is not loaded: the plain text is shown
            return notebook_html(self.study)
        return None
