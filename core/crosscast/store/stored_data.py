"""The dataset and its folds inside a run folder, so that a run can predict and be plotted on its own."""

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from crosscast.arrays import Arrays
from crosscast.bundle import Bundle, nested, under
from crosscast.dataset import Covariate, Dataset, TimeGrid
from crosscast.dataset.bins import Bins, Cadence
from crosscast.dataset.grid import business_days
from crosscast.split import Fold
from crosscast.store.files import read_bundle, read_json, reading, write_bundle

STEM = "data/dataset"
SPECIFICATION = "data/specification.json"
OPTIONAL = ("excluded_until", "members", "sparse_plans", "earlier_ranges", "links")
"""The fields of a dataset that are saved as they are, unless empty."""


def fingerprint(data: Dataset) -> str:
    """Of the values as read, so the same data saved another way has the same one."""
    bundle = pack_dataset(replace(data, bins=None))
    digest = hashlib.sha256(json.dumps(bundle.facts).encode())
    for array in bundle.arrays.values():
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def write_data(folder: Path, data: Dataset, folds: list[Fold]) -> None:
    bundle = pack_dataset(data)
    bundle.arrays["folds"] = np.array([list(vars(fold).values()) for fold in folds])
    write_bundle(folder / STEM, bundle)


def read_data(folder: Path) -> tuple[Dataset, list[Fold]]:
    bundle = read_bundle(folder / STEM)
    with reading(folder / STEM):
        return unpack_dataset(bundle.facts, bundle.arrays), [
            Fold(*bounds) for bounds in bundle.arrays["folds"]
        ]


def read_series(folder: Path) -> tuple[str, ...]:
    """Their names, without reading their rows."""
    with reading(file := folder / f"{STEM}.json"):
        return tuple(read_json(file)["series"])


def pack_dataset(data: Dataset) -> Bundle:
    facts: dict[str, Any] = {
        "grid": asdict(data.grid),
        "series": data.series,
        "targets": data.targets,
        "keys": data.keys,
        "covariates": [
            {"name": each.name, "role": each.role, "categories": each.categories} for each in data.covariates
        ],
    }
    arrays: Arrays = {"offsets": data.offsets, "steps": data.steps, "values": data.values}
    arrays |= {f"covariates/{index}": each.values for index, each in enumerate(data.covariates)}
    facts |= {name: value for name in ("closures", *OPTIONAL) if (value := getattr(data, name))}
    arrays |= {} if data.recorded is None else {"recorded": data.recorded}
    if bins := data.bins:
        facts["bins"] = {"cadence": asdict(bins.cadence), "parts": bins.parts}
        for name, inner in {
            "counts": pack_dataset(bins.counts),
            "last_rows": pack_dataset(bins.last_rows),
        }.items():
            facts["bins"][name] = inner.facts
            arrays |= nested(name, inner.arrays)
    return Bundle(facts, arrays)


def unpack_dataset(facts: dict[str, Any], arrays: Arrays) -> Dataset:
    covariates = tuple(
        Covariate(
            each["name"],
            each["role"],
            arrays[f"covariates/{index}"],
            None if each["categories"] is None else tuple(each["categories"]),
        )
        for index, each in enumerate(facts["covariates"])
    )
    return Dataset(
        _grid(facts["grid"]),
        tuple(facts["series"]),
        arrays["offsets"],
        arrays["steps"],
        tuple(facts["targets"]),
        arrays["values"],
        covariates,
        {name: tuple(keys) for name, keys in facts["keys"].items()},
        _bins(facts["bins"], arrays) if "bins" in facts else None,
        {name: tuple(map(tuple, spans)) for name, spans in facts.get("closures", {}).items()},
        recorded=arrays.get("recorded"),
        **{name: facts[name] for name in OPTIONAL if name in facts},
    )


def _grid(facts: dict[str, Any]) -> TimeGrid:
    if facts["unit"] == "business_day":  # as format 1 called a week with its weekend closed
        return replace(
            business_days(np.datetime64(facts["first"]), facts["size"]), timezone=facts["timezone"]
        )
    return TimeGrid(**facts)


def _bins(facts: dict[str, Any], arrays: Arrays) -> Bins:
    source = facts["cadence"]["source"]
    return Bins(
        Cadence(**facts["cadence"] | {"source": _grid(source) if source else None}),
        unpack_dataset(facts["counts"], under("counts", arrays)),
        unpack_dataset(facts["last_rows"], under("last_rows", arrays)),
        tuple(map(tuple, facts["parts"])),
    )
