"""What a run prints when it is done."""

import os
import sys
from collections.abc import Iterable
from itertools import filterfalse
from pathlib import Path

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table

from crosscast.report.layout import FILE
from crosscast.report.wording import is_hit_rate, point_sentence, score_cells
from crosscast.runs.run import Run
from crosscast.store.manifest import Manifest


def console() -> Console:
    """Users' names are printed as they are, and output that is piped is never wrapped."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 1000)


def print_summary(run: Run) -> None:
    screen = console()
    print_leaderboard(screen, run.leaderboard, list(run.manifest.metrics))
    if run.manifest.agreement:
        screen.print(_agreement(run.manifest))
    screen.print(f"Saved in {shown_path(run.folder)}", soft_wrap=True)
    if (run.folder / FILE).exists():
        screen.print(f"Report: {shown_path(run.folder / FILE)}", soft_wrap=True)
        screen.print(f"\n{run.verdict}")


def shown_path(path: Path) -> str:
    return os.path.relpath(path) if path.absolute().is_relative_to(Path.cwd()) else str(path)


def print_leaderboard(screen: Console, board: pd.DataFrame, metrics: list[str]) -> None:
    """Hit rates get a table of their own, so that neither is too wide."""
    hits, others = (list(each(is_hit_rate, metrics)) for each in (filter, filterfalse))
    rows = board.to_dict("records")
    scores = (
        [f"{row['n']:,.0f}", *score_cells(row, others), f"{row['train_seconds']:.1f} s"] for row in rows
    )
    names = [name for name in ("run", "model", "backend", "device") if name in board]
    names += ["point"] * (board["point"].nunique() > 1)
    print_table(screen, board, names, ["n", *others, "vs baseline", "train"], scores)
    if hits and board["n"].any():
        screen.print("\nPercent of the actual values at or below each quantile:")
        print_table(screen, board, names, hits, (score_cells(row, [others[0], *hits])[1:-1] for row in rows))
    if sentence := point_sentence(board["point"]):
        screen.print(sentence)


def print_table(
    screen: Console, board: pd.DataFrame, names: list[str], headings: list[str], cells: Iterable[list[str]]
) -> None:
    """A narrow terminal loses the backend and device if they tell no rows apart, then gets several tables."""
    columns = dict(zip(headings, zip(*cells, strict=True), strict=True))
    widths = {name: 2 + max(map(cell_len, [name, *board[name]])) for name in names}
    sizes = {name: 2 + max(map(cell_len, [name, *own])) for name, own in columns.items()}
    if sum(widths.values()) + sum(sizes.values()) - 2 > screen.width:
        shown = [name for name in names if name not in ("backend", "device")]
        names = names if board.duplicated(shown).any() else shown
    room, groups = screen.width + 2 - sum(widths[name] for name in names), [headings[:1]]
    for heading in headings[1:]:
        if sum(sizes[each] for each in [*groups[-1], heading]) > room:
            groups.append([])
        groups[-1].append(heading)
    for group in groups:
        if group is not groups[0]:
            screen.print()
        screen.print(_table(board, names, {heading: columns[heading] for heading in group}))


def _table(board: pd.DataFrame, names: list[str], columns: dict[str, tuple[str, ...]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name in names:
        table.add_column(name, overflow="fold")
    for name in columns:
        table.add_column(name, justify="right", overflow="fold")
    for row, *own in zip(board.to_dict("records"), *columns.values(), strict=True):
        table.add_row(*(row[name] for name in names), *own, style="dim" if row.get("baseline") else None)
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
