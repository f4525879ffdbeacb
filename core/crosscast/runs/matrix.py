"""A finished matrix, read from its folder."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from crosscast.plugins import Plugins
from crosscast.report.comparison import Comparison, Labelled
from crosscast.runs.run import Run
from crosscast.store.matrix_folder import MatrixRecord
from crosscast.store.saved_run import SavedRun


class Matrix:
    """What `crosscast.run` and `crosscast.load` return for an experiment with `matrix`."""

    def __init__(self, folder: Path, plugins: Plugins, record: MatrixRecord | None = None) -> None:
        self.folder, self.plugins = folder.absolute(), plugins
        self.record = record or MatrixRecord.read_from(folder)
        self._finished = [each for each in self.record.combinations if not each.error]

    @cached_property
    def runs(self) -> dict[str, Run]:
        """By the name of their folder, in the matrix's order. One that failed as a whole is absent."""
        return {each.folder: Run(self.folder / each.folder, self.plugins) for each in self._finished}

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(
            [
                Labelled(each.labels, SavedRun(self.folder / each.folder, self.plugins))
                for each in self._finished
            ]
        )

    @property
    def table(self) -> pd.DataFrame:
        """The rows of matrix.csv."""
        return self.comparison.table

    @property
    def ranks(self) -> pd.DataFrame:
        return self.comparison.ranks

    @property
    def conclusion(self) -> str:
        """The ranks and their test, in words."""
        return self.comparison.conclusion

    @property
    def failures(self) -> list[str]:
        """A sentence for each combination that failed, and for each model that failed in one."""
        found = []
        for each in self.record.combinations:
            if each.error:
                found.append(f"The run with {each.title} failed: {each.error}")
            else:
                jobs = self.runs[each.folder].manifest.jobs
                for model, error in {job.model: job.error for job in jobs if job.error}.items():
                    found.append(f"With {each.title}, {model} failed: {error}")
        return found

    def __repr__(self) -> str:
        return f"Matrix {self.folder}\n{self.table.to_string(index=False)}\n{self.conclusion}"
