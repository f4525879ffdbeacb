"""`runexp inspect FILE.yaml`"""

import json
from collections import defaultdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from crosscast.cli.options import Assignments, DataFiles, ExperimentFile, PluginFiles, open_experiment
from crosscast.errors import some

if TYPE_CHECKING:
    from crosscast.arrays import Ints
    from crosscast.dataset import Dataset
    from crosscast.experiment.loading import ExperimentSource
    from crosscast.plugins import Plugins
    from crosscast.read import Reading
    from crosscast.split import Fold

PARTS = ("train", "validation", "test")


def inspect(
    file: ExperimentFile,
    data: DataFiles = None,
    assignments: Assignments = None,
    plugin: PluginFiles = None,
    as_json: Annotated[bool, Option("--json", help="Print the same facts as JSON.")] = False,
) -> None:
    """Show what is read and how it will be split, without training."""
    from crosscast.experiment.matrix import combinations
    from crosscast.plugins.local import load_plugins

    source, plugins = open_experiment(file, data, assignments), load_plugins(plugin or ())
    if not source.axes:
        facts, text = _inspected(source, plugins)
        print(json.dumps(facts, indent=2) if as_json else text)
        return
    listed, titles = [], defaultdict(list)
    for each in combinations(source):
        with each.naming():
            facts, text = _inspected(each.source, plugins)
        listed.append({"combination": each.labels, "folder": each.name} | facts)
        titles[text].append(f"With {each.title}")
    texts = ("\n".join([*own, text]) for text, own in titles.items())
    print(json.dumps(listed, indent=2) if as_json else "\n\n".join(texts))


def _inspected(source: ExperimentSource, plugins: Plugins) -> tuple[dict[str, Any], str]:
    from crosscast.read import read_dataset
    from crosscast.split.folds import make_folds

    experiment = source.experiment
    with source.locating():
        reading = read_dataset(experiment.data, plugins)
        folds = make_folds(reading.dataset, experiment, plugins)
    facts = _facts(reading, folds)
    return facts, _text(facts, reading.summary)


def _time(dataset: Dataset, step: int) -> str | int:
    import numpy as np

    time = dataset.grid.times(np.array([step]))[0]
    return int(time) if dataset.grid.unit == "row" else time.isoformat()


def _part(dataset: Dataset, starts: Ints, stops: Ints) -> dict[str, Any] | None:
    import numpy as np

    from crosscast.arrays import ranges

    held = stops > starts
    if not held.any():
        return None
    return {
        "start": _time(dataset, int(dataset.steps[starts[held]].min())),
        "end": _time(dataset, int(dataset.steps[stops[held] - 1].max())),
        "values": int(np.isfinite(dataset.values[ranges(starts, stops)]).sum()),
    }


def _facts(reading: Reading, folds: list[Fold]) -> dict[str, Any]:
    import numpy as np

    dataset = reading.dataset
    first = dataset.values[dataset.starts[0] : dataset.stops[0], 0]
    known = first[~np.isnan(first)]
    targets = {}
    for name, values in zip(dataset.targets, dataset.values.T, strict=True):
        targets[name] = {"min": np.nanmin(values), "mean": np.nanmean(values), "max": np.nanmax(values)}
    return {
        "rows": reading.rows,
        "series": len(dataset.series),
        "start": _time(dataset, reading.span[0]),
        "end": _time(dataset, reading.span[1]),
        "frequency": dataset.grid.frequency,
        "timezone": dataset.grid.timezone,
        "missing": reading.missing,
        "first_value": float(known[0]) if len(known) else None,
        "time": reading.settings.time or [],
        "series_names": list(dataset.series),
        "targets": targets,
        "covariates": {
            each.name: {
                "role": each.role,
                "categories": each.categories,
                "missing": int(np.isnan(each.values).sum()),
            }
            for each in dataset.covariates
        },
        "folds": [{part: _part(dataset, *getattr(fold, part)) for part in PARTS} for fold in folds],
        "notes": reading.notes,
        "specification": reading.specification.as_json() | {"keys": reading.specification.found_keys()},
    }


def _text(facts: dict[str, Any], summary: str) -> str:
    rows = [("Series", some(facts["series_names"], 6))] if facts["series"] > 1 else []
    if keys := facts["specification"]["keys"]:
        rows.append(
            (
                "Read with",
                ", ".join(f"{key}: {json.dumps(each, ensure_ascii=False)}" for key, each in keys.items()),
            )
        )
    for name, target in facts["targets"].items():
        rows.append(
            ("Target", f"{name}: {target['min']:.7g} to {target['max']:.7g}, mean {target['mean']:.6g}")
        )
    if facts["first_value"] is not None:
        rows.append(("First value", f"{facts['first_value']:.10g}"))
    for name, each in facts["covariates"].items():
        kind = f"categories {some(each['categories'], 5)}" if each["categories"] else "numbers"
        missing = f"; {each['missing']:,} missing" if each["missing"] else ""
        rows.append((each["role"].capitalize(), f"{name}: {kind}{missing}"))
    for number, fold in enumerate(facts["folds"], 1):
        for name, part in fold.items():
            span = f"{part['start']} to {part['end']}, {part['values']:,} values" if part else "none"
            span = span.replace("T00:00:00", "") if span.count("T00:00:00") == 2 else span
            label = name.capitalize() + (f" {number}" if len(facts["folds"]) > 1 else "")
            rows.append((label, span.replace("T", " ")))
    return "\n".join([summary, *facts["notes"], "", *(f"{label:<14}{text}" for label, text in rows)])
