"""The dataset and its folds inside a run folder, so that a run can predict and be plotted on its own."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from crosscast.bundle import Bundle
from crosscast.dataset import Covariate, Dataset, TimeGrid
from crosscast.split import Fold
from crosscast.store.files import read_bundle, reading, write_bundle

STEM = "data/dataset"


def _bundle(data: Dataset) -> Bundle:
    facts = {
        "grid": asdict(data.grid),
        "series": data.series,
        "targets": data.targets,
        "keys": data.keys,
        "covariates": [
            {"name": each.name, "role": each.role, "categories": each.categories} for each in data.covariates
        ],
    }
    covariates = {f"covariates/{index}": each.values for index, each in enumerate(data.covariates)}
    return Bundle(facts, {"offsets": data.offsets, "steps": data.steps, "values": data.values, **covariates})


def fingerprint(data: Dataset) -> str:
    """Of the values as read, so the same data saved another way has the same one."""
    bundle = _bundle(data)
    digest = hashlib.sha256(json.dumps(bundle.facts).encode())
    for array in bundle.arrays.values():
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def write_data(folder: Path, data: Dataset, folds: list[Fold]) -> None:
    bundle = _bundle(data)
    bundle.arrays["folds"] = np.array([list(vars(fold).values()) for fold in folds])
    write_bundle(folder / STEM, bundle)


def read_data(folder: Path) -> tuple[Dataset, list[Fold]]:
    bundle = read_bundle(folder / STEM)
    facts, arrays = bundle.facts, bundle.arrays
    with reading(folder / STEM):
        covariates = tuple(
            Covariate(
                each["name"],
                each["role"],
                arrays[f"covariates/{index}"],
                None if each["categories"] is None else tuple(each["categories"]),
            )
            for index, each in enumerate(facts["covariates"])
        )
        data = Dataset(
            TimeGrid(**facts["grid"]),
            tuple(facts["series"]),
            arrays["offsets"],
            arrays["steps"],
            tuple(facts["targets"]),
            arrays["values"],
            covariates,
            {name: tuple(keys) for name, keys in facts["keys"].items()},
        )
        return data, [Fold(*bounds) for bounds in arrays["folds"]]
