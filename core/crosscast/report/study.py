"""One run, or several side by side, as the report sees them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle, product

import numpy as np
import pandas as pd

from crosscast.arrays import Floats, spread_out
from crosscast.errors import UserError, some
from crosscast.metrics.metric import Better, as_loss
from crosscast.report.breakdown import Breakdown, Digest, View
from crosscast.report.parts import GREYS, PALETTE
from crosscast.report.significance import Record
from crosscast.report.verdict import Verdict, judge
from crosscast.report.wording import metric_name
from crosscast.store.manifest import Manifest
from crosscast.store.saved_run import SavedRun, ranked

MOST_VIEWS, MOST_DRAWN, MOST_POINTS = 50, 8, 10_000
VALUE_BUDGET = 300_000
"""Values in the charts of series. Each takes 11 bytes, beside 5 MB of Plotly."""


@dataclass(eq=False)
class Candidate:
    """One model of one run, over all its backends, devices, seeds and folds."""

    name: str
    model: str
    run: SavedRun
    baseline: bool
    color: str = ""
    digests: list[Digest] = field(default_factory=list)

    @cached_property
    def variants(self) -> dict[tuple[str, str, int], list[Digest]]:
        """The folds of each backend, device and seed. One that lacks a fold is left out."""
        jobs = (job for job in self.run.manifest.jobs if job.model == self.model)
        found: dict[tuple[str, str, int], list[Digest]] = {(j.backend, j.device, j.seed): [] for j in jobs}
        for each in sorted(self.digests, key=lambda each: each.fold):
            found[each.backend, each.device, each.seed].append(each)
        return {key: folds for key, folds in found.items() if len(folds) == len(self.run.folds)}

    @cached_property
    def record(self) -> Record | None:
        by_seed, influences = defaultdict(list), []
        for (_, _, seed), folds in self.variants.items():
            score = np.mean([each.score for each in folds])
            by_seed[seed].append(score)
            # Within a fold the influences sum to 0, so how the folds differ is added to them.
            influences += [each.influence + each.share * (each.score - score) for each in folds]
        scores = np.array([np.mean(each) for each in by_seed.values()])
        if not (by_seed and np.isfinite(scores).all()):
            return None
        without_each = [each.without_each for folds in self.variants.values() for each in folds]
        return Record(scores, np.mean(influences, axis=0), np.mean(without_each, axis=0))

    @property
    def one_draw(self) -> bool:
        """Whether it is a network that was trained from a single seed."""
        return len(self.run.experiment.seed) == 1 and any(each.backend != "none" for each in self.digests)

    def own(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["model"] == self.model).to_numpy()]


def shared_metrics(manifests: Sequence[Manifest]) -> dict[str, Better]:
    """Those that all the runs have, led by the one to rank by. Empty if none can rank."""
    shared = {
        name: better
        for name, better in manifests[0].metrics.items()
        if all(name in each.metrics for each in manifests)
    }
    # Every run has `bias`, which is no measure of accuracy unless the user chose to rank by it.
    unranked = {name for name, better in shared.items() if better == "neither"}
    unranked |= {"bias"} - {next(iter(each.metrics)) for each in manifests}
    first = next((name for name in shared if name not in unranked), None)
    return {first: shared[first]} | shared if first else {}


def same_scale(one: Floats, other: Floats) -> bool:
    """For the yardsticks of two runs with the same targets."""
    return np.allclose(one, other, rtol=1e-9, atol=0, equal_nan=True)


class Study:
    def __init__(self, runs: Sequence[SavedRun]) -> None:
        first, several = runs[0], len(runs) > 1
        self.metrics = shared_metrics([run.manifest for run in runs])
        if not self.metrics:
            found = some(f"{run.folder.name} has {', '.join(run.manifest.metrics)}" for run in runs)
            raise UserError(f"these runs share no metric to rank by: {found}. Give them the same `metrics`.")
        self.metric, self.better = next(iter(self.metrics.items()))
        self.runs = [self._with_shared_metrics(run) for run in runs] if several else [first]
        self.first, self.several = self.runs[0], several
        names = [run.folder.name for run in runs]
        self.labels = names if len(set(names)) == len(names) else [str(run.folder) for run in runs]
        self.backtests = [Breakdown(run) for run in self.runs]
        self.backtest = self.backtests[0]
        self._metric = first.plugins["metric"].get(self.metric)
        self.difference = self._difference() if several else None
        """Why the runs' scores cannot be compared, if they cannot."""
        self.comparable = not self.difference

    def _with_shared_metrics(self, run: SavedRun) -> SavedRun:
        return SavedRun(run.folder, run.plugins, run.manifest.model_copy(update={"metrics": self.metrics}))

    def _difference(self) -> str | None:
        if len({each.fingerprint for each in self.backtests}) > 1:
            return "have different test targets"
        first, *others = (each.yardstick(self._metric) for each in self.backtests)
        if not all(same_scale(first, each) for each in others):
            return f"measure {metric_name(self.metric)} on different scales"
        return None

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """Across runs it has a `run` column, and is ranked as a whole only if they are comparable."""
        if not self.several:
            return self.first.leaderboard
        boards = [
            run.leaderboard.assign(run=label) for run, label in zip(self.runs, self.labels, strict=True)
        ]
        board = pd.concat(boards, ignore_index=True)
        if not self.comparable:
            return board
        repeated = board["baseline"] & board.duplicated(["model", self.metric])
        return ranked(board[~repeated], self.metric, self.better)

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Best first; last, any that have no score."""
        candidates: list[Candidate] = []
        for run, label, backtest in zip(self.runs, self.labels, self.backtests, strict=True):
            own = {}
            board = self.leaderboard
            listed = set(board.loc[board["run"] == label, "model"] if self.several else board["model"])
            for model, baseline in {job.model: job.baseline for job in run.manifest.jobs}.items():
                if model in listed:
                    name = f"{label} · {model}" if self.several else model
                    own[model] = Candidate(name, model, run, baseline)
                    candidates.append(own[model])
            for model, digest in backtest.digests(self._metric, self.views if self.comparable else []):
                if model in own:
                    own[model].digests.append(digest)
        candidates.sort(key=lambda each: as_loss(each.record.score, self.better) if each.record else np.inf)
        colors = {True: cycle(GREYS), False: cycle(PALETTE)}
        for each in candidates:
            each.color = next(colors[each.baseline])
        return candidates

    @cached_property
    def verdict(self) -> Verdict:
        verdict, held_up = judge(self), None if self.several else self.first.manifest.held_up
        return replace(verdict, details=(*verdict.details, held_up)) if held_up else verdict

    @property
    def drawn(self) -> list[Candidate]:
        """Those that get a line in the charts: the best few models, and then the baselines."""
        baselines = [each for each in self.candidates if each.baseline][:2]
        return [each for each in self.candidates if not each.baseline][: MOST_DRAWN - 2] + baselines

    @cached_property
    def views(self) -> list[View]:
        """The series that can be picked: all, or the first, the worst forecast and a draw of the rest."""
        data = self.first.data
        views = list(product(data.series, data.targets))
        most = min(max(self._values // max(self.backtest.horizon, 150), 1), MOST_VIEWS)
        if len(views) <= most:
            return views
        scores = self.first.metrics_by_series
        scores = scores[scores["model"].isin(self.first.leaderboard["model"][:1])]
        worst = scores.sort_values(self.metric, key=lambda each: -as_loss(each, self.better))
        worst = worst.drop_duplicates(["series", "target"])[: most // 5]
        chosen = {*views[: 2 * most // 5], *zip(worst["series"], worst["target"], strict=True)}
        rest = np.flatnonzero([view not in chosen for view in views])
        chosen |= {views[index] for index in spread_out(rest, most - len(chosen))}
        return [view for view in views if view in chosen]

    @property
    def most_points(self) -> int:
        """In one line of one series' chart."""
        return min(self._values // len(self.views), MOST_POINTS)

    @property
    def _values(self) -> int:
        """The budget for one line, over all views. Each view has about ten, and three for each model."""
        models = sum(len({job.model for job in run.manifest.jobs}) for run in self.runs)
        return VALUE_BUDGET // (10 + 3 * min(models, MOST_DRAWN))

    def view_name(self, view: View) -> str:
        data = self.first.data
        varies = len(data.series) > 1, len(data.targets) > 1
        return " · ".join(name for name, shown in zip(view, varies, strict=True) if shown)
