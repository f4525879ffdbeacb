"""What a run prints when it is done."""

import os
import sys
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from crosscast.report.page import FILE
from crosscast.report.wording import score_cells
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
    screen.print(f"Saved in {shown_path(run.folder)}", soft_wrap=True)
    if (run.folder / FILE).exists():
        screen.print(f"Report: {shown_path(run.folder / FILE)}", soft_wrap=True)
        screen.print(f"\n{run.verdict}")


def shown_path(path: Path) -> str:
    return os.path.relpath(path) if path.absolute().is_relative_to(Path.cwd()) else str(path)


def leaderboard_table(board: pd.DataFrame, metrics: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    names = [name for name in ("run", "model", "backend", "device") if name in board]
    for name in names:
        table.add_column(name, overflow="fold")
    for name in ("n", *metrics, "vs baseline", "train"):
        table.add_column(name, justify="right", overflow="fold")
    for row in board.to_dict("records"):
        cells = (
            *(row[name] for name in names),
            f"{row['n']:,.0f}",
            *score_cells(row, metrics),
            f"{row['train_seconds']:.1f} s",
        )
        table.add_row(*cells, style="dim" if row["baseline"] else None)
    return table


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
