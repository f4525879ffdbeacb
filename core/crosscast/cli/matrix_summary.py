"""What a matrix prints when it is done."""

import pandas as pd
from rich.console import Console

from crosscast.cli.summary import console, print_table, shown_path
from crosscast.report.comparison_files import KINDS, rank_table, score_table
from crosscast.report.layout import PageTable
from crosscast.runs.matrix import Matrix


def print_matrix(matrix: Matrix) -> None:
    screen = console()
    for table in filter(None, (score_table(matrix.comparison), rank_table(matrix.comparison))):
        _print(screen, table)
        screen.print()
    screen.print(matrix.conclusion, *matrix.failures, sep="\n")
    files = ", ".join(f"matrix{suffix}" for suffix in KINDS)
    screen.print(f"Saved in {shown_path(matrix.folder)}, with the tables in {files}", soft_wrap=True)


def _print(screen: Console, table: PageTable) -> None:
    first = table.numeric.index(True)
    names = table.headings[:first]
    board = pd.DataFrame([row[:first] for row in table.rows], columns=names)
    print_table(screen, board, names, table.headings[first:], (row[first:] for row in table.rows))
