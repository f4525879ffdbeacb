"""How well totals hold, and what reconciling a hierarchy costs each level.

python benchmarks/planning.py SUITE_FOLDER [MODEL]

The folder is that of suite.py, and CROSSCAST_DATA must name the public files.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from measure import RUNEXP, measure

STEPS, LEVEL = 4, "q0.95"


def workloads(suite: Path) -> dict[str, dict]:
    def task(name: str, **roles: list[str]) -> dict:
        path = str(suite.resolve() / f"{name}.parquet")
        return {"path": path, "time": "time", "series": "series", "target": "y", "gaps": "mask", **roles}

    sales = str(Path(os.environ["CROSSCAST_DATA"], "weekly_sales_44sku.csv").resolve())
    return {
        "dominicks_juice": {
            "data": task("dominicks_juice", future=["price", "deal", "feat"], static=["store", "brand"]),
            "split": {"test": 8, "folds": 6},
        },
        "favorita_transactions": {
            "data": task(
                "favorita_transactions",
                future=["national_holiday", "local_holiday"],
                static=["city", "store_type"],
            ),
            "split": {"test": 70, "folds": 4},
        },
        "sales": {
            "data": {
                "path": sales,
                "series": "sku",
                "target": "weekly_sales",
                "future": ["price", "feat_main_page"],
            },
            "split": {"test": 8, "folds": 4},
        },
    }


def run(experiment: dict, folder: Path) -> Path:
    file = folder.with_suffix(".yaml")
    file.write_text(json.dumps(experiment | {"training": {"refit": False}}))
    measure([RUNEXP, file, "--out", folder])
    return folder


def own_rows(file: Path) -> pd.DataFrame:
    """Those of the experiment's model, which comes before the baselines."""
    table = pd.read_csv(file) if file.suffix == ".csv" else pd.read_parquet(file)
    return table[table["model"] == pd.read_csv(file.with_name("metrics.csv"))["model"][0]]


def totals(name: str, folder: Path) -> None:
    keys = ["fold", "series", "origin"]
    steps = own_rows(folder / "predictions.parquet").groupby(keys)[LEVEL].sum().rename("summed")
    rows = own_rows(folder / "predictions_of_totals.parquet").join(steps, on=keys)
    held = 100 * (rows["actual"] <= rows[LEVEL])
    folds = held.groupby(rows["fold"]).mean()
    summed, size = 100 * (rows["actual"] <= rows["summed"]).mean(), rows[LEVEL].mean() / rows["summed"].mean()
    cells = (
        f"`{name}` | {len(folds)} | {held.mean():.1f} | {folds.min():.1f} to {folds.max():.1f}",
        f"{summed:.1f} | {size:.2f}",
    )
    print("|", " | ".join(cells), "|", flush=True)


def levels(folder: Path, source: str) -> None:
    scores = own_rows(folder / "metrics_by_level.csv")
    means = scores.groupby("level", sort=False)[["mae", "unreconciled"]].mean()
    worst = (scores["mae"] / scores["unreconciled"]).groupby(scores["level"]).max()
    print("\n| Level | MAE before | After | Ratio | In the worst fold |\n" + "|---" * 5 + "|")
    for level, (after, before) in means.iterrows():
        print(f"| {level} | {before:,.1f} | {after:,.1f} | {after / before:.3f} | {worst[level]:.3f} |")
    stores = pd.read_parquet(source).astype(str).groupby("series")[["city", "store_type"]].first()
    rows = own_rows(folder / "predictions.parquet")
    bottom, rows = rows.join(stores, on="series", how="inner"), rows.set_index(["series", "origin", "time"])
    names = "* / * / *", "* / " + bottom["city"] + " / *", "* / * / " + bottom["store_type"]
    sums = pd.concat(bottom.assign(series=each).groupby(rows.index.names)["forecast"].sum() for each in names)
    gaps = (rows["forecast"] / sums - 1).dropna()
    print(f"\n{len(gaps):,} aggregates differ from their members' sum by {np.abs(gaps).max():.0e} at most.")


def main(suite: str, model: str = "{name: auto, pretrained: false}") -> None:
    found, shared = workloads(Path(suite)), {"model": yaml.safe_load(model)}
    print(
        "| Data | Folds | Holds, % | By fold | The steps' sum holds, % | Size beside that sum |\n"
        + "|---" * 6
        + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name, each in found.items():
            keys = {"window": {"horizon": STEPS}, "totals": [STEPS], "quantiles": [0.95]}
            totals(name, run(each | shared | keys, Path(scratch, name)))
        stores = found["favorita_transactions"]
        keys = {"window": {"horizon": 14}, "hierarchy": ["total", "city", "store_type"], "metrics": ["mae"]}
        levels(run(stores | shared | keys, Path(scratch, "levels")), stores["data"]["path"])


if __name__ == "__main__":
    main(*sys.argv[1:])
