"""CSV, TSV and other delimited text."""

from dataclasses import replace
from pathlib import Path

from crosscast.read.files.wanted import Request, wanted_columns
from crosscast.read.parse.delimited import load_delimited
from crosscast.read.sniff.commas import refuse_split_numbers
from crosscast.read.sniff.delimited import sniff_delimited
from crosscast.read.table import Table


def read_delimited(path: Path, settings: Request) -> Table:
    head = sniff_delimited(path, settings)
    table, sample = load_delimited(path, head.layout, wanted_columns(head, settings))
    if head.layout.separator == "," and not settings.separator:
        refuse_split_numbers(sample, head.layout.columns, settings, path.name)
    return replace(table, first_cells=head.first_cells)
