"""Figures for papers and notebooks."""

from fnmatch import fnmatch

import pytest

from crosscast import UserError
from crosscast.report import Chart, Trace, static
from crosscast.report.figure_files import CURVES, FigureFiles
from crosscast.report.figure_files import NAMES as FIGURES
from report.pages import NAMES
from support import single


@pytest.fixture
def experiment(here):
    single([float(day % 7) for day in range(60)]).to_csv("sales.csv", index=False)
    (here / "a.yaml").write_text("data: {path: sales.csv, target: sales}\nmodel: naive\nexecutor: inline")
    return "a.yaml"


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml")])
def test_plots_are_written(runexp, experiment, here, suffix, start):
    assert runexp(experiment, "--plots", "figures", "--plot-format", suffix).status == 0
    files = list((here / "figures").iterdir())
    assert {each.stem for each in files} == {"leaderboard", "forecast", "future", "data", "error_by_season"}
    assert all(each.suffix == f".{suffix}" and each.read_bytes().startswith(start) for each in files)


def test_labels_that_come_to_one_file_name_keep_their_own_figures(tmp_path, monkeypatch):
    curves = [Chart("Loss", [Trace("a", [1], [1])], name="loss", view=view) for view in ("a b", "A/b")]
    monkeypatch.setattr(static, "charts_of", lambda study: curves)
    files = FigureFiles(tmp_path, "svg").write(None)
    assert [each.name for each in files] == ["loss-a_b.svg", "loss-A_b.2.svg"]


def test_every_figure_is_among_the_names_that_are_checked_before_training(rich_run):
    for chart in static.charts_of(rich_run.study):
        assert any(fnmatch(chart.name, each) for each in (*FIGURES, *CURVES)), chart.name


def test_a_file_in_the_way_is_refused_before_training(runexp, experiment, here):
    done = runexp(experiment, "--plots", "sales.csv/figures")
    assert done.status == 2 and "is a file" in done.err and not (here / "runs").exists()


@pytest.mark.filterwarnings("ignore:Glyph")  # where no Chinese font is installed
def test_plot_gives_a_figure_that_a_notebook_shows(rich_run):
    figure = rich_run.plot(view=NAMES[1])
    assert figure.axes[0].get_title("right") == NAMES[1]
    assert len(figure.axes[0].lines[0].get_ydata()) == 60
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert len(rich_run.plot("importance").axes[0].patches) == 2


def test_an_unknown_figure_or_series_is_refused(rich_run):
    with pytest.raises(UserError, match='Did you mean "future"'):
        rich_run.plot("futur")
    with pytest.raises(UserError, match='for "Paris"'):
        rich_run.plot("data", "Paris")


def test_a_notebook_shows_the_verdict_and_the_table(rich_run):
    shown = rich_run._repr_html_()
    assert "more than noise" in shown and shown.count("<tr>") == 1 + len(rich_run.leaderboard)
