"""A run's table that a spreadsheet has saved again is read as it was, or refused by name."""

import shutil

import pandas as pd
import pytest

import crosscast
from crosscast import UserError
from support import run, shop

TABLES = [
    "metrics.csv",
    "metrics_by_series.csv",
    "metrics_by_step.csv",
    "forecast.csv",
    "history.csv",
    "importance.csv",
    "alerts.csv",
    "data/losses.csv",
]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    frame = shop().replace({"item": {"item0": "007"}})
    frame.loc[69, "sales"] = 1e5  # for an alert
    settings = {"model": "ridge", "data.past": ["visits"], "window.horizon": 2, "report.importance": True}
    return run(frame, settings | {"quantiles": [0.9]}, out=tmp_path_factory.mktemp("saved"))


@pytest.fixture
def resave(saved, here):
    shutil.copytree(saved.folder, "r")

    def resave(file, change=lambda table: table, **dialect):
        table = pd.read_csv(f"r/{file}", dtype={"series": str})
        change(table).to_csv(f"r/{file}", index=False, **dialect)
        return crosscast.load("r")

    return resave


@pytest.mark.parametrize("file", TABLES)
@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"sep": ";", "decimal": ","}, "its cells are separated by semicolons"),
        ({"sep": "\t"}, "its cells are separated by tabs"),
        ({"encoding": "utf-16"}, "it is not in UTF-8"),
        ({"change": lambda table: table.iloc[:, 1:]}, 'it lacks the column "(model|series)"'),
        ({"change": lambda table: table.iloc[:, [0, 0, 1]]}, "it has two columns"),
    ],
)
def test_another_layout_is_refused(resave, file, how, cause):
    with pytest.raises(UserError, match=f"{file}: {cause}.* restore the original"):
        resave(file, **how).table(file)


@pytest.mark.parametrize(
    ("file", "how", "cause"),
    [
        ("metrics.csv", {"decimal": ","}, r'row 2 has "\d+,\d+" under mae, which is not a number'),
        ("importance.csv", {"decimal": ","}, "under score"),
        ("forecast.csv", {"change": lambda table: table.drop(columns="q0.9")}, 'lacks the column "q0.9"'),
        (
            "forecast.csv",
            {"change": lambda table: table.assign(time="01/04/2024")},
            '"01/04/2024" under time',
        ),
        ("alerts.csv", {"change": lambda table: table.assign(time=45382)}, '"45382" under time'),
        ("forecast.csv", {"change": lambda table: table.replace("007", "7")}, "not a series of this run"),
        ("metrics.csv", {"change": lambda table: table.assign(seed=None)}, "not a whole number"),
        ("metrics.csv", {"change": lambda table: table[1:]}, "rows are missing"),
        ("metrics_by_series.csv", {"change": lambda table: table[1:]}, "rows are missing"),
        ("metrics_by_step.csv", {"change": lambda table: pd.concat([table, table])}, "or repeated"),
    ],
)
def test_changed_cells_stop_compare(resave, runexp, file, how, cause):
    with pytest.raises(UserError, match=f"{file}: .*{cause}"):
        resave(file, **how).table(file)
    done = runexp("compare", "r")
    assert done.status == 2 and file in done.err


def test_what_loses_nothing_is_read(saved, resave, runexp):
    for file in TABLES:
        loaded = resave(
            file, lambda table: table.assign(remark="ok"), encoding="utf-8-sig", lineterminator="\r\n"
        )
        pd.testing.assert_frame_equal(loaded.table(file).drop(columns="remark"), saved.table(file))
    pd.testing.assert_frame_equal(loaded.leaderboard, saved.leaderboard)
    assert runexp("compare", "r").status == runexp("predict", "r").status == 0


def test_a_time_that_lost_its_offset_is_refused(here):
    frame = shop().assign(date=lambda table: pd.Timestamp("2024-01-01", tz="Asia/Tokyo"))
    frame["date"] += pd.to_timedelta(frame.index % 70, "h")
    file = run(frame, {"model": "naive"}, out="r").folder / "forecast.csv"
    assert crosscast.load("r").forecast["time"][0] == pd.Timestamp("2024-01-03 22:00+09:00")
    file.write_text(file.read_text().replace("+09:00", ""))
    with pytest.raises(UserError, match="under origin, which is not a time"):
        crosscast.load("r").table("forecast.csv")


def test_predictions_without_a_column_are_refused(saved, resave):
    saved.predictions.drop(columns="seed").to_parquet("r/predictions.parquet")
    with pytest.raises(UserError, match=r'predictions.parquet: it lacks the column "seed"'):
        _ = crosscast.load("r").predictions
