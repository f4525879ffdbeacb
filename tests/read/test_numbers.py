import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from crosscast.errors import UserError


@pytest.fixture(scope="session")
def numbers(read):
    def numbers(cells, separator=",", **keys):
        frame = pd.DataFrame({"date": pd.date_range("2021-01-01", periods=len(cells)), "y": cells})
        return read(frame.to_csv(index=False, sep=separator), **keys).dataset.values[:, 0]

    return numbers


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234.5", "12", "1,234,567"], ",", [1234.5, 12, 1234567]),
        (["1,234", "987"], ",", [1234, 987]),
        (["1.234", "2.5"], ";", [1.234, 2.5]),
        (["1.234", "5.678"], ",", [1.234, 5.678]),
        (["1.234,5", "1.000", "0,25"], ";", [1234.5, 1000, 0.25]),
        (["1.234", "987", "2.000", "1.500", "3.210", "1.001"], ";", [1234, 987, 2000, 1500, 3210, 1001]),
        (["1\u202f234,5", "12\xa0000"], ";", [1234.5, 12000]),
        (["1'234.50", "7"], ";", [1234.5, 7]),
        (["12,34,567.5", "1"], ",", [1234567.5, 1]),
        (["$1,200.00", "-$3", "($4.50)", "$-5"], ",", [1200, -3, -4.5, -5]),
        (["12,50 €", "3 €"], ";", [12.5, 3]),
        (["Rs.5.25", "Rs. ١٢"], ",", [5.25, 12]),
        (["12.–", "13.50", "7,-"], ";", [12, 13.5, 7]),
        ([" $1,234.00 ", " $-   ", " $(5.00)", " -   ", " 7 "], ",", [1234, 0, -5, 0, 7]),
        (["(1.5%)", "(3.0)%", '="2"'], ",", [-1.5, -3, 2]),
        (["1.234", "5", "2.340", "3.456", "1.200", "4.000"], "\t", [1.234, 5, 2.34, 3.456, 1.2, 4]),
        (["12.5", "-   ", "7   "], ",", [12.5, np.nan, 7]),
        (["12.5%", "3%"], ",", [12.5, 3]),
        (["5-", "−2", "+3", "１２", "1.5E+3", ".5"], ",", [-5, -2, 3, 12, 1500, 0.5]),
        (["1", "NA", "n/a", "#DIV/0!", "-", "", "null", "2"], ",", [1, *[np.nan] * 6, 2]),
        (["12 u", "***", ": c", "3.5 be", "4", "5", "6"], "\t", [12, np.nan, np.nan, 3.5, 4, 5, 6]),
        (["TRUE", "false", "Yes"], ",", [1, 0, 1]),
    ],
)
def test_spellings(numbers, cells, separator, expected):
    assert_array_equal(numbers(cells, separator), expected)


@given(st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=20), st.sampled_from([",.", ".,", " ,"]))
def test_formatted_amounts_come_back(numbers, cents, marks):
    cells = [f"{each / 100:,.2f}".translate(str.maketrans(",.", marks)) for each in cents]
    assert_array_equal(numbers(cells, ";", missing="none"), np.array(cents) / 100)


def test_a_doubtful_mark_is_settled_by_other_columns_or_by_the_user(read, numbers):
    assert_array_equal(read("date;y;x\n2021-01-01;1.234;0,5\n2021-01-02;5.678;1,5").dataset.values[0], [1234])
    with pytest.raises(UserError, match=r"data.decimal: .*1.234 could be 1234"):
        numbers(["1.234", "5.678"], ";")
    assert_array_equal(numbers(["1.234", "5.678"], ";", decimal=","), [1234, 5678])


@pytest.mark.parametrize("cell", ["inf", "12 kg", "1,5", "1.2.3", "<5"])
def test_a_cell_that_is_no_number_is_named_with_its_row(numbers, cell):
    with pytest.raises(UserError, match=f'data.csv, row 4: "{cell}" in "y" is not a number'):
        numbers(["1.5", "2.5", cell, "4.5"])
    assert_array_equal(numbers(["1.5", "2.5", cell, "4.5"], missing=cell), [1.5, 2.5, np.nan, 4.5])


@pytest.mark.parametrize(
    ("cells", "units"), [(["$1", "€2"], r"\$ and €"), (["12%", "0.13"], "% and fractions")]
)
def test_two_units_are_refused(numbers, cells, units):
    with pytest.raises(UserError, match=f"mixes {units}"):
        numbers(cells)


@pytest.mark.parametrize(
    "cells", [["876000000", "912000000", "1.56 bn"], ["£3.89", "£2", "66 p"], ["380 dr", "298 cr"]]
)
def test_units_are_not_taken_for_flags(numbers, cells):
    with pytest.raises(UserError, match="is not a number"):
        numbers(cells)


def test_stars_and_lettered_numbers_can_be_categories(read):
    data = read("y,stars,room\n1,*,1 b\n2,***,1 c", past=["stars", "room"]).dataset
    assert [each.categories for each in data.covariates] == [("*", "***"), ("1 b", "1 c")]


def test_one_slip_does_not_turn_thousands_into_decimals(numbers):
    with pytest.raises(UserError, match=r'"1,23"|data.decimal'):
        numbers([f"{value:,}" for value in range(900, 9000, 37)] + ["1,23"])


@pytest.mark.parametrize(("marker", "count"), [(-200, 30), (-9999, 1), (-99.9, 5), (9999.9, 2), (-999, 90)])
def test_undeclared_markers_are_never_trained_on(numbers, marker, count):
    values = np.random.default_rng(0).normal(10, 8, 100).round(1)
    values[1 : count + 1] = marker
    with pytest.raises(UserError, match=rf"data.missing: .*`missing: \[{marker}\]`"):
        numbers(values)
    assert np.isnan(numbers(values, missing=marker)).sum() == count
    assert_array_equal(numbers(values, missing="none"), values)


def test_minus_one_among_speeds_is_asked_about(numbers):
    with pytest.raises(UserError, match=r"`missing: \[-1\]`"):
        numbers([52, 61, -1, 48, 70] * 10)


@pytest.mark.parametrize(
    "values",
    [
        [0] * 80 + [500],
        [-1, 0, 1, 2] * 20,
        [-500] * 5 + list(range(-400, 900, 20)),
        [499, 799, 999] * 9,
        [-200] * 9,
    ],
)
def test_ordinary_values_are_not_taken_for_markers(numbers, values):
    assert_array_equal(numbers(values), values)


def test_unquoted_thousands_in_every_row_are_refused(read):
    days = pd.date_range("2021-01-01", periods=40).date
    with pytest.raises(UserError, match="1,000 seems to be one number"):
        read(["date,y,promo", *(f"{day},{1000 + 37 * at:,}" for at, day in enumerate(days))])


def test_numbers_as_the_text_that_pandas_3_holds(read):
    cells = pd.array(["$1.50", "$2.00", "$3.25"], pd.ArrowDtype(pa.large_string()))
    assert read(pd.DataFrame({"y": cells}), target="y").dataset.values[:, 0].tolist() == [1.5, 2, 3.25]
