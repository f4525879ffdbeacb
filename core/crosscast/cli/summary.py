"""What a run prints when it is done."""

import math
import os
import sys

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from crosscast.runs.manifest import Manifest
from crosscast.runs.run import Run


def console() -> Console:
    """Users' names are printed as they are, and output that is piped is never wrapped."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 1000)


def print_summary(run: Run) -> None:
    screen = console()
    screen.print(leaderboard_table(run.leaderboard, list(run.manifest.metrics)))
    if run.manifest.agreement:
        screen.print(_agreement(run.manifest))
    inside = run.folder.is_relative_to(os.getcwd())  # noqa: PTH109
    screen.print(f"Saved in {os.path.relpath(run.folder) if inside else run.folder}", soft_wrap=True)


def leaderboard_table(board: pd.DataFrame, metrics: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    names = [name for name in ("run", "model", "backend", "device") if name in board]
    for name in names:
        table.add_column(name, overflow="fold")
    for name in ("n", *metrics, "vs baseline", "train"):
        table.add_column(name, justify="right", overflow="fold")
    for row in board.to_dict("records"):
        scores = [number(row[name]) for name in metrics]
        scores[0] += "" if math.isnan(row["spread"]) else f" ± {row['spread']:.2g}"
        gain = (
            "" if math.isnan(row["gain"]) or (row["baseline"] and not row["gain"]) else f"{row['gain']:+.1f}%"
        )
        cells = (
            *(row[name] for name in names),
            f"{row['n']:,.0f}",
            *scores,
            gain,
            f"{row['train_seconds']:.1f} s",
        )
        table.add_row(*cells, style="dim" if row["baseline"] else None)
    return table


def number(value: float) -> str:
    """About four significant digits, and no exponent at everyday sizes."""
    if not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:#.4g}"


def _agreement(manifest: Manifest) -> str:
    pairs = dict.fromkeys(each.backends for each in manifest.agreement)
    return " ".join(
        f"{' and '.join(pair)} forecasts differ by at most "
        + ", ".join(
            f"{each.relative:.1e} for {each.model}" for each in manifest.agreement if each.backends == pair
        )
        + " (relative)."
        for pair in pairs
    )
