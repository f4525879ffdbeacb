"""Sniffing settles everything, and parsing follows it."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pydantic import TypeAdapter

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.files.loading import load_tables
from crosscast.read.parse.rows import parse
from crosscast.read.sniff.tables import sniff
from crosscast.read.specification import TableFormat

HOURS = pd.date_range("2021-01-01", periods=500, freq="h")
FRAME = pd.DataFrame(
    {"day": HOURS.strftime("%d.%m.%y"), "time": HOURS.strftime("%H%M"), "y": np.arange(500) + 0.125}
)


@pytest.fixture
def tables(save, plugins):
    return lambda text: load_tables(DataSettings(path=save(text), target="y"), plugins)


@pytest.fixture
def specification(tables):
    """By way of JSON."""
    found = sniff(
        tables(FRAME.assign(x=0.5).to_csv(index=False, sep=";", decimal=",")), DataSettings(target="y"), []
    )
    saved = json.loads(json.dumps(found.as_json()))
    forms = TypeAdapter(tuple[TableFormat, ...]).validate_python(saved["tables"])
    assert forms == found.tables
    return replace(found, tables=forms)


def test_it_reads_rows_that_could_not_be_read_alone(tables, specification):
    rows = parse(tables("day;time;y\n01.02.03;30;1,125"), specification, [])
    assert_array_equal(rows.clock.wall, [np.datetime64("2003-02-01T00:30")])
    assert_array_equal(rows.targets["y"], [1.125])


@pytest.mark.parametrize(("row", "cell"), [("01.13.21;0000;1,5", "01.13.21"), ("01.01.21;0000;1.5", "1.5")])
def test_parsing_tries_no_other_reading(tables, specification, row, cell):
    with pytest.raises(UserError, match=f'row 2: "{cell}'):
        parse(tables(f"day;time;y\n{row}"), specification, [])
