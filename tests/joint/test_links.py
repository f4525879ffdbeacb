"""The same links, as people save them."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from crosscast import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read import read_dataset
from crosscast.read.files.links import read_links

SERIES = ("North", "East", "South", "West")
LINKS = [("East", "South", 2.0), ("North", "East", 0.5), ("West", "North", 1.0)]
MATRIX = "0,0.5,0,0\n0,0,2,0\n0,0,0,0\n1,0,0,0\n"
LISTED = "North,East,0.5\nEast,South,2\nWest,North,1\n"


def read(folder, text, series=SERIES, wide=True, encoding="utf-8"):
    (path := folder / "links.csv").write_text(text, encoding)
    return read_links(path, series, series if wide else (), [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        MATRIX.replace(",", ";").replace(".", ","),
        MATRIX.replace(",", "  "),
        "Road links\n\n" + MATRIX.replace("\n", ",\r\n") + ",,,\n",
        "North,East,South,West\n" + MATRIX,
        ",West,East,North,South\nnorth,,0.5,,\nEAST,,,,2\nSouth,,,,\nWest,,,1,\n",
        "North,East,sensor,South,note,West\n0,.5,North,0,a,0\n0,0,East,2,,0\n0,0,South,0,,0\n1,0,West,0,,0\n",
        LISTED,
        "Link,Link,Measured\nfrom,to,weight\n" + LISTED.replace("West", "west."),
        "From\tTo\tWeight\n" + LISTED.replace(",", "\t") + "South\tWest\t0\nSouth\tGone\t3\n",
        "weight,target,source\n0.5,East,North\n2,South,East\n1,North,West\n1,North,West\n",
        "to,from,weight,road\nEast,North,0.5,A1\nSouth,East,2,A2\nNorth,West,1,A3\n",
    ],
)
def test_every_form_gives_the_same_links(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding=encoding) == LINKS


def test_a_workbook_with_numbers_for_names(tmp_path):
    book = openpyxl.Workbook()
    for row in ["from", "to"], [7, 12], [12, 30]:
        book.active.append(row)
    book.save(tmp_path / "links.xlsx")
    assert read_links(tmp_path / "links.xlsx", ("7", "12", "30"), (), []) == [
        ("12", "30", 1),
        ("7", "12", 1),
    ]


def test_a_row_number_is_no_weight(tmp_path):
    assert read(tmp_path, ",from,to\n0,North,East\n1,East,West\n") == [
        ("East", "West", 1),
        ("North", "East", 1),
    ]


def test_a_bare_matrix_follows_the_columns_that_are_empty_or_left_out(here):
    (here / "links.csv").write_text(MATRIX)
    frame = pd.DataFrame(np.random.default_rng(0).random((9, 4)), columns=SERIES).assign(South=np.nan)
    settings = DataSettings(target="all", wide=True, time=False, leave_out="West", links="links.csv")
    data = read_dataset(settings, Plugins(), frame).dataset
    assert (data.series, data.links) == (("North", "East"), [("North", "East", 0.5)])


def test_a_longer_distance_is_a_weaker_link(tmp_path):
    weights = [each[2] for each in read(tmp_path, "from,to,distance_km\n" + LISTED)]
    np.testing.assert_allclose(weights, np.exp(-((np.array([2, 0.5, 1]) / (3.5 / 3)) ** 2)))


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        (MATRIX, {"wide": False}, "does not say which row is which"),
        (MATRIX, {"series": (*SERIES, "Hub")}, "4 rows of 4 cells, and the data has 5 series"),
        ("0,1,1\n1,2,1\n2,0,1\n", {"series": ("0", "1", "2")}, "a matrix or a list"),
        (LISTED + "North,East,3\n", {}, "two weights"),
        (LISTED.replace("2", "-2"), {}, '"-2" for a weight'),
        (LISTED.replace("2", ""), {}, "no weight"),
        ("from,to\na,b\n", {}, "links none of the series. It names a, b"),
        ('from,to,km\nNorth,East,"1,200"\nEast,West,800\n', {}, "could mark thousands or decimals"),
        ("", {}, "neither a matrix nor rows"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, more, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text, **more)
