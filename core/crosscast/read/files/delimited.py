"""CSV, TSV and other delimited text."""

from dataclasses import replace
from pathlib import Path

from crosscast.experiment.schema import DataSettings
from crosscast.read.files.wanted import wanted_columns
from crosscast.read.parse.delimited import load_delimited
from crosscast.read.sniff.delimited import sniff_delimited
from crosscast.read.table import Table


def read_delimited(path: Path, settings: DataSettings) -> Table:
    head = sniff_delimited(path, settings)
    wanted = wanted_columns(head, settings)
    return replace(load_delimited(path, head.layout, wanted), first_cells=head.first_cells)
