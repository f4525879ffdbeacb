"""`url` and `query`, on SQLite and on a PostgreSQL server that runs in a temporary folder."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import crosscast
from crosscast.errors import UserError
from crosscast.experiment.loading import load_experiment
from crosscast.experiment.schema import Experiment
from crosscast.experiment.yaml_text import dump
from crosscast.read import read_dataset

pytestmark = pytest.mark.extras

PASSWORD = "Zq7@Xv9/Wk3:Jm5%"
PIECES = ["Zq7", "Xv9", "Wk3", "Jm5"]
DAYS = pd.date_range("2024-01-01", periods=60)
SALES = np.arange(60) + 1.125
ROWS = ", ".join(f"('{day.date()}', '007', {y})" for day, y in zip(DAYS, SALES, strict=True))
TABLE = f"CREATE TABLE sales (day DATE, store TEXT, y NUMERIC); INSERT INTO sales VALUES {ROWS}"
QUERY = "SELECT * FROM sales"


@pytest.fixture(scope="module")
def server():
    """Its host, port and database."""
    import psycopg

    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).parent
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # The server refuses to run as root, and another user cannot enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, user=user, check=True)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        call("initdb", "-U", "ana", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off -c timezone=Europe/London"
        call("pg_ctl", "-l", "log", "-o", options, "start")
        try:
            with psycopg.connect(
                f"postgresql://ana@127.0.0.1:{port}/postgres", password=PASSWORD
            ) as connection:
                connection.execute(TABLE)
            yield f"127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def postgresql(server):
    return f"postgresql://ana:{PASSWORD}@{server}"


@pytest.fixture
def sqlite(here):
    with closing(sqlite3.connect(here / "shop.db")) as connection:
        connection.executescript(TABLE)
    return "sqlite:///shop.db"


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def select(plugins):
    def select(url, query=QUERY, **keys):
        settings = {"data": {"url": url, "query": query, "target": "y", **keys}}
        return read_dataset(load_experiment(settings).experiment.data, plugins).dataset

    return select


def experiment(folder, url, **more):
    settings = {"data": {"url": url, "query": QUERY, "target": "y"}, "model": "ridge", "executor": "inline"}
    (folder / "e.yaml").write_text(dump(settings | more))
    return folder / "e.yaml"


def assert_no_password(*texts):
    assert not [piece for piece in PIECES for text in texts if piece in text]


def test_the_rows_of_a_query(select, url):
    data = select(url, series="store")
    assert data.series == ("007",)
    assert list(data.grid.times(data.steps)) == list(DAYS)
    assert_array_equal(data.values[:, 0], SALES)


def test_signs_of_parameters_stay_text(select, url):
    query = "-- the lot\nSELECT day, y, '5% :off %s ?' AS kind FROM sales WHERE store LIKE '0%';"
    assert select(url, query, series="kind").series == ("5% :off %s ?",)


@pytest.mark.parametrize(
    "query",
    [
        "DROP TABLE sales",
        "DELETE FROM sales RETURNING *",
        "WITH gone AS (DELETE FROM sales RETURNING *) SELECT * FROM gone",
        "SELECT * FROM sales; COMMIT; DELETE FROM sales; COMMIT",
    ],
)
def test_a_query_changes_nothing(select, url, query):
    with pytest.raises(UserError, match=r"data\.query: .*one SELECT"):
        select(url, query)
    assert len(select(url).values) == 60


def test_mistakes_in_a_query(select, url):
    with pytest.raises(UserError, match=r"data\.query: .*sails"):
        select(url, "SELECT * FROM sails")
    with pytest.raises(UserError, match="no rows"):
        select(url, f"{QUERY} WHERE y < 0")


def test_postgresql_types(select, postgresql):
    query = """SELECT timestamptz '2024-10-26 22:00Z' + n * interval '1 hour' AS at,
        CASE n WHEN 2 THEN NULL WHEN 3 THEN 'NaN' ELSE n + 1.234 END::numeric AS y,
        CASE WHEN n <> 1 THEN n % 2 = 0 END AS sale, 12345678901234567891::numeric AS id,
        ARRAY[n, n] AS list, '{"a": 1}'::jsonb AS more, NULL::int AS nothing FROM generate_series(0, 5) n"""
    data = select(postgresql, query, past="sale", series="id")
    assert data.series == ("12345678901234567891",)
    assert list(data.grid.times(data.steps)) == list(pd.date_range("2024-10-26 22:00Z", periods=6, freq="h"))
    assert_array_equal(data.values[:, 0], [1.234, 2.234, np.nan, np.nan, 5.234, 6.234])
    assert_array_equal(data.covariates[0].values, [1, np.nan, 1, 0, 1, 0])


def test_sqlite_may_mix_text_with_numbers(select, sqlite):
    data = select(sqlite, "SELECT day, CASE WHEN y < 3 AND y > 2 THEN 'NA' ELSE y END AS y FROM sales")
    assert_array_equal(data.values[:3, 0], [1.125, np.nan, 3.125])


def test_a_sqlite_file_lies_beside_the_experiment_and_is_never_created(runexp, here, sqlite):
    (folder := here / "50%25 off?").mkdir()
    file = experiment(folder, sqlite)
    assert "no file" in runexp("inspect", file).err and not (folder / "shop.db").exists()
    (here / "shop.db").rename(folder / "shop.db")
    assert "Read 60 rows" in runexp("inspect", file).out


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://ana:${SECRET}@SERVER",
        "postgresql://SERVER?user=ana&password=${SECRET}",
        "${WHOLE}",
        f"postgres://ana:{quote(PASSWORD, '')}@SERVER",
    ],
)
def test_ways_to_give_a_password(select, server, monkeypatch, form):
    monkeypatch.setenv("SECRET", PASSWORD)
    monkeypatch.setenv("WHOLE", f"postgresql://ana:{quote(PASSWORD, '')}@{server}")
    assert len(select(form.replace("SERVER", server)).values) == 60


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"url": "sqlite:///${NOT_SET}"}, "variable NOT_SET is not set"),
        ({"url": "nosuch:///shop"}, 'no kind of database "nosuch"'),
        ({"url": "sqlite:///a.db", "path": "a.csv"}, "`path` is for a file"),
        ({"url": "sqlite:///a.db", "sheet": "a"}, "`sheet` is for a file"),
        ({"url": "sqlite:///a.db", "query": None}, "go together"),
        ({"url": None, "path": "a.csv"}, "go together"),
    ],
)
def test_refusals(select, keys, message):
    with pytest.raises(UserError, match=message):
        select(**keys)


@pytest.mark.parametrize("package", ["sqlalchemy", "psycopg"])
def test_a_missing_package_gives_the_install_command(select, postgresql, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UserError, match=r'pip install "\.\[sql\]"'):
        select(postgresql)


def test_a_file_or_frame_takes_the_place_of_the_database(runexp, here):
    frame, file = pd.DataFrame({"day": DAYS[:40], "y": SALES[:40]}), experiment(here, "sqlite:///absent.db")
    frame.to_csv("new.csv")
    assert "Read 40 rows from new.csv" in runexp("inspect", file, "--data", "new.csv").out
    result = crosscast.run(file, frame, report=False)
    assert np.nansum(result.data.values) == SALES[:40].sum() and result.experiment.data.url is None


@pytest.mark.parametrize("form", ["ana:PASSWORD@SERVER", "SERVER?password=PASSWORD&user=ana"])
@pytest.mark.parametrize("command", ["run", "tune"])
def test_nothing_that_is_written_holds_the_password(runexp, here, server, monkeypatch, form, command):
    url = "postgresql://" + form.replace("PASSWORD", PASSWORD).replace("SERVER", server)
    window = {"lookback": {"search": [3, 7]} if command == "tune" else 7}
    file = experiment(here, url, window=window, report={"mlflow": command == "run"})
    pd.DataFrame({"day": ["2024-03-01"], "y": [61]}).to_csv("new.csv")
    trials = ["--trials", 2] * (command == "tune")
    results = [
        runexp(command, file, "--out", "r", *trials),
        runexp(command, file, "--out", "r", *trials, "--resume"),
        runexp("predict", "r", "--data", "new.csv"),
    ]
    assert [each.status for each in results] == [0, 0, 0] and "2024-03-02" in results[-1].out
    # The report's scripts hold nearly every three letters.
    written = [
        path.read_bytes().decode("latin-1") for path in here.rglob("*") if path.is_file() and path != file
    ]
    assert not [text for text in written if "Zq7@Xv9" in text or "Zq7%40" in text]
    assert_no_password(*(each.out + each.err for each in results), Path("r/experiment.yaml").read_text())
    assert "DB_PASSWORD is not set" in runexp("inspect", "r/experiment.yaml").err
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    assert "Read 60 rows" in runexp("inspect", "r/experiment.yaml").out


@pytest.mark.parametrize(
    "text",
    [
        "data: {target: y, query: SELECT 1, url: 'postgresql://ana:PASSWORDx@SERVER'}",
        "data: {target: y, query: nonsense, url: 'postgresql://ana:PASSWORD@SERVER'}",
        "data: {target: y, query: SELECT 1, url: 'postgresql://ana:PASSWORD@SERVER?colour=red'}",
        "data: {target: y, query: SELECT 1, url: 'postgresql//ana:PASSWORD@SERVER'}",
        "data: {target: y, query: SELECT 1, url: 'user=ana password=PASSWORD'}",
        "data: {target: y, query: SELECT 1, url: {password: 'PASSWORD'}}",
        "data: {target: y, query: SELECT 1, url: ['postgresql://ana:PASSWORD@SERVER']}",
        "data: {target: y, url: 'postgresql://ana:PASSWORD@SERVER'}",
        "data: {target: y, path: 'postgresql://ana:PASSWORD@SERVER'}",
        "data: {target: y, url:postgresql://ana:PASSWORD@SERVER}",
        "data: {target: y, url: 'postgresql://ana:PASSWORD@SERVER}",
        f"data: postgresql://ana:PASSWORD{'x' * 80}@SERVER",
    ],
)
def test_no_error_holds_the_password(here, server, text):
    (here / "e.yaml").write_text(text.replace("PASSWORD", PASSWORD).replace("SERVER", server))
    with pytest.raises(UserError) as caught:
        crosscast.run("e.yaml", settings={} if "{" not in text else {"executor": "inline", "model": "ridge"})
    assert_no_password("".join(traceback.format_exception(caught.value)))


@pytest.mark.parametrize(
    "url", ["host=db password=Zq7", "ana:Zq7@db/shop", "postgresql://ana:Zq7/shop", "${START}ana:Zq7@db/shop"]
)
def test_a_url_whose_password_could_not_be_hidden_is_refused(url):
    with pytest.raises(ValueError, match="not a URL") as caught:
        Experiment(data={"url": url, "query": QUERY, "target": "y"})
    assert "Zq7" not in str(caught.value)


@pytest.mark.parametrize("url", ["${KIND}://ana:Zq7@[::1]:${PORT}/shop", "postgresql://db/shop password=Zq7"])
def test_an_odd_url_is_dumped_without_its_password(url):
    dumped = Experiment(data={"url": url, "query": QUERY, "target": "y"}).model_dump()
    assert dumped["data"]["url"] == url.replace("Zq7", "${DB_PASSWORD}")


def test_the_command_line_and_python_objects_show_no_password(runexp, here, postgresql, plugins):
    file = experiment(here, "sqlite:///absent.db")
    query = "data.query=SELECT *, 'a: b #c' AS kind FROM sales"
    good = runexp("inspect", file, "--json", "--set", f"data.url={postgresql}", "--set", query)
    bad = [runexp("inspect", file, option, postgresql) for option in ("--set", "--data")]
    bad += [runexp("init", postgresql), runexp("inspect", postgresql)]
    assert [each.status for each in (good, *bad)] == [0, 2, 2, 2, 2]
    built = Experiment(data={"url": postgresql, "query": QUERY, "target": "y"})
    assert read_dataset(load_experiment(built).experiment.data, plugins).rows == 60
    assert_no_password(repr(built), built.model_dump_json(), *(each.out + each.err for each in (good, *bad)))
