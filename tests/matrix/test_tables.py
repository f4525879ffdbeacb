"""The table of a matrix, and of `compare`."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy import stats

import crosscast
from support import BASELINES, Echo, run, shop

DATA = "data: [{path: a.csv}, {path: b.csv}, {path: c.csv, target: units}]"


def matrix(file, **settings):
    return crosscast.run(file, settings=settings, report=False, plugins=[Echo])


def test_scores_and_ranks_match_the_runs(write):
    result = matrix(write(f"{DATA}\nwindow.lookback: [3, 7]"), split={"folds": 2}, metrics=["mae", "rmse"])
    table = pd.read_csv(result.folder / "matrix.csv")
    assert len(table) == 3 * 2 * 4
    for row in table.itertuples():
        jobs = result.runs[row.folder].metrics.query("model == @row.model")
        assert (row.rmse, row.rmse_std) == pytest.approx(
            (np.mean(jobs["rmse"]), np.std(jobs["rmse"], ddof=1))
        )

    # Each baseline is ranked once, and ridge once for each lookback.
    scores = table.drop_duplicates(["data", "model", "mae"])["mae"].to_numpy().reshape(3, 5)
    names = ["ridge (lookback: 3)", *BASELINES, "ridge (lookback: 7)"]
    ranks = dict(zip(names, stats.rankdata(scores, axis=1).mean(axis=0), strict=True))
    assert result.ranks.set_index("model")["average_rank"].to_dict() == pytest.approx(ranks)
    assert f"Friedman test, p = {stats.friedmanchisquare(*scores.T).pvalue:.3f}" in result.conclusion

    rows = [line.split(" | ") for line in (result.folder / "matrix.md").read_text("utf-8").splitlines()]
    bold = [row[3].startswith("**") for row in rows if row[0].endswith(".csv")]
    assert bold == list(table["mae"] == table.groupby("data")["mae"].transform("min"))
    pd.testing.assert_frame_equal(crosscast.load(result.folder).table, result.table)


def test_horizons_and_copies_are_not_separate_data_sets(write):
    Path("study/copy.csv").write_bytes(Path("study/a.csv").read_bytes())
    result = matrix(write("data.path: [a.csv, copy.csv, b.csv]\nwindow.horizon: [1, 2]"))
    assert "over 2 data sets" in result.conclusion and "Friedman" not in result.conclusion
    assert "not independent" in result.conclusion


def test_covariates_and_models_compete_within_a_task(write):
    result = matrix(write("data.future: [[], [price]]\nmodel: [ridge, echo]"))
    names = {f"{model} (future: {value})" for model in ("ridge", "echo") for value in ("[]", "[price]")}
    assert set(result.ranks["model"]) == names | set(BASELINES)


def test_an_axis_of_seeds_gives_what_a_list_of_seeds_does(write):
    columns = ["model", "jobs", "mae", "mae_std"]
    listed = matrix(write("seed: [[0, 1, 2]]", model="echo")).table
    pooled = matrix(write("seed: [0, 1, 2]", model="echo")).table
    pd.testing.assert_frame_equal(pooled[columns], listed[columns])
    assert listed["jobs"].tolist() == [3, 1, 1, 1]


def test_a_metric_where_higher_is_better(write):
    table = matrix(write("window.lookback: [7]"), metrics="r2").table
    assert table["r2"].idxmax() == table["rank"].idxmin()


@pytest.mark.parametrize(
    ("axis", "message"),
    [
        ("metrics: [mae, rmse]", "share no metric"),
        ("split.test: [0]", "No two models"),
        ("split.test: [0, 9]", "1 task"),
    ],
)
def test_what_cannot_be_ranked_is_said(write, axis, message):
    assert message in matrix(write(axis)).conclusion


def test_users_text_stays_text(write):
    label = "=1+1 <script>x</script> | *a* _b_ [c](http://d) `e` &amp; 5% $f$ \\input{g} #h ~i^"
    folder = matrix(write("window.horizon: [1]"), model={"name": "ridge", "label": label}).folder
    assert pd.read_csv(folder / "matrix.csv")["model"][0] == f"'{label}"
    page = (folder / "matrix.html").read_text("utf-8")
    rendered = MarkdownIt().enable("table").render((folder / "matrix.md").read_text("utf-8"))
    for each in (page, rendered):
        assert "<script" not in each and label in map(html.unescape, re.findall("<td>([^<]*)</td>", each))
    assert (
        r"=1+1 \textless{}script\textgreater{}x\textless{}/script\textgreater{} \textbar{} {*}a{*} \_b\_ "
        r"{[}c{]}(http://d) \textasciigrave{}e\textasciigrave{} \&amp; 5\% \$f\$ "
        r"\textbackslash{}input\{g\} \#h \textasciitilde{}i\textasciicircum{} &"
    ) in (folder / "matrix.tex").read_text("utf-8")


@pytest.mark.parametrize("suffix", ["csv", "md", "tex"])
def test_compare_writes_the_same_tables_and_replaces_only_its_own(runexp, suffix):
    run(shop(), out="plain")
    run(shop(), {"data.future": ["price"]}, out="priced")
    out = Path(f"table.{suffix}")
    for runs in (["plain"], ["plain", "priced"]):
        assert runexp("compare", *runs, "--out", out).status == 0
    assert "priced" in out.read_text("utf-8")
    if suffix == "csv":
        assert pd.read_csv(out).query("rank == 1")[["run", "model"]].to_numpy().tolist() == [
            ["priced", "echo"]
        ]
    out.write_text("mine")
    assert runexp("compare", "plain", "--out", out).status == 2 and out.read_text() == "mine"
