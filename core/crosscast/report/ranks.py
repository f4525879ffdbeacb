"""Average ranks over data sets, and whether they differ by more than chance (Demšar, 2006)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from crosscast.errors import some
from crosscast.report.wording import counted

LEVEL = 0.05
FEWEST_DATA_SETS, ENOUGH_DATA_SETS = 3, 10


@dataclass(frozen=True, eq=False)
class Ranking:
    """Models in columns and tasks in rows, with no gap. Tasks on one data set count once between them."""

    losses: pd.DataFrame
    data_sets: list[int]
    """That of each task."""

    @cached_property
    def by_data_set(self) -> pd.DataFrame:
        return self.losses.rank(axis=1).groupby(np.array(self.data_sets)).mean()

    @cached_property
    def average(self) -> pd.Series[float]:
        """Best first. Rounded, so that a tie does not depend on the order of a sum."""
        return self.by_data_set.mean().round(12).sort_values(kind="stable")

    @property
    def wins(self) -> pd.Series[int]:
        return self.losses.eq(self.losses.min(axis=1), axis=0).sum()

    @cached_property
    def p_value(self) -> float | None:
        """Friedman's, or for two models that of the sign test. None with too few data sets."""
        from scipy import stats  # slow to import, and `compare` seldom needs it

        ranks = self.by_data_set.to_numpy()
        if len(ranks) < FEWEST_DATA_SETS:
            return None
        if not np.ptp(ranks, axis=1).any():
            return 1.0
        if ranks.shape[1] > 2:
            return float(stats.friedmanchisquare(*ranks.T).pvalue)
        one, other = ranks.T
        return float(stats.binomtest(int((one < other).sum()), int((one != other).sum())).pvalue)

    @cached_property
    def critical_difference(self) -> float:
        """Nemenyi's. Ranks averaged within a data set vary less than it assumes, which is the safe side."""
        from scipy import stats

        data_sets, models = self.by_data_set.shape
        studentized = stats.studentized_range.ppf(1 - LEVEL, models, np.inf)
        return float(studentized * np.sqrt(models * (models + 1) / (12 * data_sets)))

    @cached_property
    def behind(self) -> list[str]:
        """The models that are shown to be worse than the leader."""
        if self.p_value is None or self.p_value >= LEVEL:
            return []
        least = self.critical_difference if len(self.average) > 2 else 0
        return list(self.average.index[self.average - self.average.min() > least])

    def paragraphs(self, metric: str) -> list[str]:
        best, count, tasks = self.average.min(), len(self.by_data_set), len(self.losses)
        leaders = list(self.average.index[self.average == best])
        lead = f"By {metric}, {some(leaders)} {'share' if len(leaders) > 1 else 'has'} the best average rank"
        found = [f"{lead}, {best:.2f} of {len(self.average)}, over {counted(count, 'data set')}."]
        if tasks > count:
            found.append(
                f"Some of the {tasks} tasks share their data, and so are not independent. "
                "Their ranks are averaged first, so that each data set counts once."
            )
        if self.p_value is None:
            return [
                *found,
                f"A test across data sets needs at least {FEWEST_DATA_SETS}, "
                "so these ranks do not show that the order would hold on other data.",
            ]
        test = self._test(self.p_value, leaders[0])
        if count < ENOUGH_DATA_SETS:
            test.append(f"With fewer than {ENOUGH_DATA_SETS} data sets, only large differences can show.")
        return [*found, " ".join(test)]

    def _test(self, p_value: float, leader: str) -> list[str]:
        several = len(self.average) > 2
        figure = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
        test = f"({'Friedman' if several else 'sign'} test, {figure})"
        if p_value >= LEVEL:
            return [f"The differences in rank could be chance {test}."]
        found = [f"The models differ by more than chance {test}."]
        if several:
            found.append(
                f"Two of them differ if their average ranks are more than {self.critical_difference:.2f} "
                f"apart (Nemenyi test at {LEVEL:.0%})."
            )
        if self.behind:
            found.append(f"{leader} is ahead of {some(self.behind, 6)}.")
        if close := [name for name in self.average.index if name not in (leader, *self.behind)]:
            found.append(f"The test cannot tell {leader} from {some(close, 6)}.")
        return found
