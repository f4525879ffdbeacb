"""Folders of Parquet files, series that are named by their file, and files that may be different series."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import support
from crosscast import run
from crosscast.errors import UserError
from crosscast.read import read_update
from crosscast.read.specification import Earlier


def month(number, level=0, **more):
    days = pd.date_range(f"2021-{number:02}-01", periods=pd.Period(f"2021-{number:02}").days_in_month)
    return pd.DataFrame({"date": days, "y": level + days.day, **more})


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if isinstance(text, str) else text.to_csv(index=False))
    return folder / "**" / "*.*"


def titled(folder, *titles):
    texts = (f"{title}\n\n{month(at).to_csv(index=False)}" for at, title in enumerate(titles, 1))
    return write(folder, {f"{name}.csv": text for name, text in zip("abc", texts, strict=False)})


@pytest.mark.parametrize("pattern", ["", "*", "**", "*/*/*", "**/*.parquet"])
def test_a_partitioned_folder(read, tmp_path, pattern):
    stores = {"007": 100, "7": 200, "a/b c": 300}
    frame = pd.concat(month(m, level, store=store, part=m) for store, level in stores.items() for m in (1, 2))
    frame.to_parquet(tmp_path, partition_cols=["store", "part"], index=False)
    write(tmp_path, {"_SUCCESS": "", "_temporary/0/x.parquet": "", "store=7/part=1/.x.parquet.crc": ""})
    data = read(tmp_path / pattern, series="store").dataset
    assert sorted(zip(data.series, data.values[data.starts, 0], strict=True)) == [
        (store, level + 1) for store, level in stores.items()
    ]
    assert len(data.values) == 3 * 59
    with pytest.raises(UserError, match="series: store"):
        read(tmp_path / pattern)


def test_a_folder_partitioned_by_day(read, tmp_path):
    month(1).astype({"date": str}).to_parquet(tmp_path, partition_cols=["date"], index=False)
    data = read(tmp_path).dataset
    assert list(data.grid.times(data.steps)) == list(month(1)["date"])
    assert_array_equal(data.values[:, 0], range(1, 32))


@pytest.mark.parametrize("folder", ["run=3", "hour=03", "snapshot_date=2024-05-01"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_folder_that_all_files_share_is_no_column(read, tmp_path, folder, suffix):
    (path := tmp_path / folder / f"a.{suffix}").parent.mkdir()
    frame = pd.concat([month(1, store="a"), month(1, store="b")])
    getattr(frame, f"to_{suffix}")(path, index=False)
    data = read(path, wide=True, target="all", series="store").dataset
    assert data.series == ("a / y", "b / y")
    assert list(data.grid.times(data.steps)) == list(frame["date"])


def test_folders_make_a_date_and_no_target(read, tmp_path):
    frame = pd.concat(month(m, year=2021, month=m, part=m) for m in (1, 2))
    days = frame.pop("date")
    frame.assign(day=days.dt.day).to_parquet(tmp_path, partition_cols=["year", "month", "part"], index=False)
    data = read(tmp_path, wide=True, target="all").dataset
    assert data.series == ("y",) and list(data.grid.times(data.steps)) == list(days)
    assert read(tmp_path / "year=2021/month=2", time=["year", "month", "day"]).rows == 28


def test_a_new_file_goes_on_with_the_series_that_its_path_ends_with(read, plugins, tmp_path):
    reading = read(write(tmp_path / "old", {"n/f.csv": month(1), "s/f.csv": month(1)}), series="file")

    def lengths(name):
        write(tmp_path, {name: month(2)})
        settings = reading.settings.model_copy(update={"path": [str(tmp_path / name)]})
        data = read_update(Earlier(reading.dataset, None), settings, plugins).dataset
        return dict(zip(data.series, data.stops - data.starts, strict=True))

    assert lengths("n/f.csv") == {"n/f": 59, "s/f": 31}
    assert lengths("g.csv") == {"n/f": 31, "s/f": 31, "g": 28}
    with pytest.raises(UserError, match=r"f\.csv could go on with .*n/f.*s/f"):
        lengths("f.csv")


def test_a_folder_of_other_files_is_refused(read, tmp_path):
    write(tmp_path, {"a.csv": month(1)})
    with pytest.raises(UserError, match=r"is a folder.*\*\.csv"):
        read(tmp_path)


def test_a_file_names_its_series(read, tmp_path):
    names = {"007.csv": "007", "x/a.csv": "x/a", "y/a.csv": "y/a", "b.1.csv": "b.1"}
    names |= {"c.csv": "c.csv", "c.txt": "c.txt"}
    pattern = write(tmp_path, {name: month(1, 100 * at) for at, name in enumerate(names)})
    data = read(pattern, series="file").dataset
    first = dict(zip(data.series, data.values[data.starts, 0], strict=True))
    assert first == {name: 100 * at + 1 for at, name in enumerate(names.values())}


def test_a_file_among_other_series_columns_and_its_own_column_of_that_name(read, tmp_path):
    lanes = pd.concat([month(1, lane=1), month(1, lane=2)]).to_csv(index=False) + ",,\nSource: a survey\n"
    pattern = write(tmp_path, {"a.csv": lanes, "b.csv": month(1, lane=1, File="own")})
    assert read(pattern, series=["file", "lane"]).dataset.series == ("a / 1", "a / 2", "own / 1")


def test_files_without_times_name_their_series(read, tmp_path):
    pattern = write(tmp_path, {"a.csv": "y,x\n1,0\n,\n2,0\n3,0\n", "b.csv": "y\n4\n\n6\n"})
    data = read(pattern, series="file", time=False).dataset
    assert data.series == ("a", "b")
    assert_array_equal(data.values[:, 0], [1, 2, 3, 4, float("nan"), 6])


@pytest.mark.parametrize(
    "titles",
    [
        ("Site ID,Name\n30012772,A3 northbound", "Site ID,Name\n30013683,A40 eastbound"),
        (
            "TMU ID, Site Name\nC6,TMU Site 5509/2 on link A3",
            "TMU ID, Site Name\nD7,TMU Site 5509/3 on link A3",
        ),
        ("Store: Marlow", "Store: Mayfield"),
        ("Store,Augsburg", "Store,Marburg"),
        ("Site 2001", "Site 2002"),
        ("Site North East", "Site North West"),
        ("Marlow store", "Mayfield store"),
        ("Meter 12; January 2021", "Meter 13; February 2021"),
        ("# station: Kew", "# station: Kew", "# station: Ross"),
    ],
)
def test_other_titles_raise_a_question(read, tmp_path, titles):
    pattern = titled(tmp_path, *titles)
    with pytest.raises(UserError, match=r"data.series: a.csv and .*`series: file`.*`series: \[\]`"):
        read(pattern)
    assert len(read(pattern, series="file").dataset.series) == len(titles)
    assert len(read(pattern, series=[]).dataset.series) == 1


@pytest.mark.parametrize(
    "titles",
    [
        ("Meter 12", "Meter 12"),
        ("Part 1", "Part 2"),
        ("Store: Kew (final)\nReport ID: 88213", "Store: Kew (provisional)\nReport ID: 88377"),
        ("Store,Kew\nDownloaded by,anna", "Store,Kew\nDownloaded by,bob"),
        ("Account 7\nOpening balance: 1200", "Account 7\nOpening balance: 1733"),
        ("Sales by store 2020", "Sales by store 2021"),
        ("Store: Kew January 2021", "Store: Kew February 2021"),
        ("Meter 12; January 2021", "Meter 12; February 2021"),
        ("Zähler 12 Januar 21", "Zähler 12 Februar 21", "Zähler 12 März 21"),
        ("Kew 1 Jan 2021 to 31st Jan 2021", "Kew 1 Feb 2021 to 28th Feb 2021"),
        ("Kew\nExported Mon 01/02/2021 9:05 AM by", "Kew\nExported Tue 02/03/2021 4:45 PM by"),
        ("Kew\n2021-02-01T09:00:01Z\nRows: 31", "Kew\n2021-03-02T10:30:00+01:00\nRows: 28"),
        ("Kew_202101\nCreated by ana", "Kew_202102\nCreated by bo\nProvisional", ""),
    ],
)
def test_monthly_exports_of_one_site_are_joined(read, tmp_path, titles):
    assert read(titled(tmp_path, *titles)).rows == (31, 59, 90)[len(titles) - 1]


def test_a_column_that_names_each_file_raises_a_question(read, tmp_path):
    pattern = write(tmp_path, {"a.csv": month(1, siteName="Kew"), "b.csv": month(2, siteName="Ross")})
    with pytest.raises(UserError, match=r'"siteName" is Kew in one and Ross in the other.*series: siteName'):
        read(pattern)


def test_other_columns_raise_none(read, tmp_path):
    def file(number, site):
        frame = month(number, site_id=site, batch_id=number, month_name=f"m{number}", price=number)
        return frame.assign(
            sheet_name=f"s{number}", statement_id=number, invoice_no=number, id=frame.index + 100 * number
        )

    assert read(write(tmp_path, {"a.csv": file(1, "007"), "b.csv": file(2, "7")})).rows == 59


def test_a_stated_empty_list_and_new_files_for_a_run(here):
    titled(here, "Site Kew", "Site Ross", "Site Bude")
    experiment = {"data": {"path": ["a.csv", "b.csv"], "target": "y"}, "model": support.Echo}
    options = {"report": False, "settings": {"executor": "inline"}}
    with pytest.raises(UserError, match="series: file"):
        run(experiment, **options)
    experiment["data"]["series"] = []
    assert str(run(experiment, **options).predict(["b.csv", "c.csv"])["time"][0].date()) == "2021-04-01"
