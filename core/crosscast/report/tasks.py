"""Which runs were set the same task, and which tasks share a data set. The runs' test targets decide."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crosscast.arrays import Floats
from crosscast.errors import UserError
from crosscast.read.files.paths import find_files
from crosscast.report.breakdown import Breakdown
from crosscast.report.study import same_scale
from crosscast.store.saved_run import SavedRun


@dataclass(frozen=True, eq=False)
class Test:
    """What a run was scored on."""

    fingerprint: str
    yardstick: Floats
    sources: frozenset[Hashable]

    @classmethod
    def of(cls, run: SavedRun, metric: str | None) -> Test:
        # Opened anew, so that its data is freed before the next run's is read.
        run = SavedRun(run.folder, run.plugins, run.manifest)
        backtest, data = Breakdown(run), run.experiment.data
        files = [Path(each) for each in data.path]
        with suppress(UserError):  # they may have gone since
            files = find_files(data.path)
        sources: set[Hashable] = {(each.resolve(), data.sheet) for each in files} or {(data.url, data.query)}
        if backtest.count:
            sources.add(backtest.fingerprint)  # a copy under another name is no new evidence
        yardstick = backtest.yardstick(run.plugins["metric"].get(metric)) if metric else np.zeros(0)
        return cls(backtest.fingerprint, yardstick, frozenset(sources))

    def matches(self, other: Test) -> bool:
        return self.fingerprint == other.fingerprint and same_scale(self.yardstick, other.yardstick)


def model_axes(labels: Sequence[dict[str, str]], tests: Sequence[Test]) -> list[str]:
    """Those of `model`, and any other that never changes the test when it alone is changed."""
    found = []
    for axis in labels[0]:
        alike = defaultdict(list)
        for own, test in zip(labels, tests, strict=True):
            alike[tuple(label for key, label in own.items() if key != axis)].append(test)
        pairs = [first.matches(other) for first, *others in alike.values() for other in others]
        if axis.partition(".")[0] == "model" or (pairs and all(pairs)):
            found.append(axis)
    return found


def task_numbers(labels: Sequence[dict[str, str]], tests: Sequence[Test], varied: list[str]) -> list[int]:
    """For each run, the place of the first with the same task. `varied` are the axes that vary the model."""
    keys = [[label for key, label in own.items() if key not in varied] for own in labels]
    return [
        next(place for place, other in enumerate(keys) if other == key and tests[place].matches(test))
        for key, test in zip(keys, tests, strict=True)
    ]


def data_set_numbers(tests: Sequence[Test]) -> list[int]:
    """Tests that share a source, directly or through others, get the same number."""
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(source for test in tests for source in test.sources)
    for first, *others in (test.sources for test in tests):
        for other in others:
            groups.merge(first, other)
    roots = [groups[next(iter(test.sources))] for test in tests]
    return [roots.index(root) for root in roots]
