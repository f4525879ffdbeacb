"""The report in Chromium, offline."""

import shutil

import pytest

import crosscast
from report.pages import NAMES
from support import shop

pytestmark = pytest.mark.extras
FORECAST = "figure[data-name=forecast]"


@pytest.fixture(scope="module")
def opened(rich_run):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(offline=True, timezone_id="Asia/Tokyo", viewport={"width": 390, "height": 800})
        address, faults = (rich_run.folder / "report.html").as_uri(), []
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("request", lambda request: request.url != address and faults.append(request.url))
        tab.goto(address, timeout=120_000)
        yield tab, faults


@pytest.fixture
def tab(opened):
    tab, faults = opened
    yield tab
    assert tab.evaluate("window.injected") is None and not faults


def actual(tab):
    return tab.eval_on_selector(f"{FORECAST} .plot", "plot => plot.data.find(each => each.key == 'actual')")


def test_every_plot_is_drawn_and_fits_a_phone(tab):
    figures = tab.locator("figure").all()
    assert len(figures) == 8
    assert all(each.locator(".plot .trace path").count() for each in figures)
    assert tab.evaluate("document.documentElement.scrollWidth") == 390


def test_the_picker_changes_the_series_and_dates_stay_as_they_were(tab, rich_run):
    for name in NAMES:
        tab.select_option("select", name)
        rows = rich_run.predictions.query("series == @name").drop_duplicates("time").sort_values("time")
        assert actual(tab)["y"] == rows["actual"].tolist()
        assert actual(tab)["x"][-1] == "2024-03-28 00:00:00.000"


def test_names_show_as_text(tab):
    assert set(tab.locator("option").all_text_contents()) == set(NAMES)
    ticks = tab.locator("figure[data-name=error_by_series] .xtick").all_text_contents()
    assert NAMES[1] in ticks and any(each.startswith("</script><scr") for each in ticks)
    assert "<b>echo</b>" in tab.locator("figure[data-name=leaderboard] .ytick").all_text_contents()


def test_zooming_fits_the_height_to_what_is_in_view(tab):
    zoom = """async plot => {
        const before = plot.layout.yaxis.range[1] - plot.layout.yaxis.range[0];
        await Plotly.relayout(plot, {"xaxis.range": ["2024-03-26 12:00", "2024-03-29"]});
        return (plot.layout.yaxis.range[1] - plot.layout.yaxis.range[0]) / before;
    }"""
    assert tab.eval_on_selector("figure[data-name=data] .plot", zoom) < 0.8


def test_the_legend_hides_a_line_for_every_series(tab):
    tab.locator(FORECAST).get_by_role("button", name="actual").click()
    assert actual(tab)["visible"] is False
    tab.select_option("select", NAMES[1])
    assert actual(tab)["visible"] is False


def test_an_update_draws_its_charts_beside_the_backtest_s(tab, here):
    frame = shop()
    keys = {"data": {"target": "sales", "series": "item"}, "model": "ridge", "executor": "inline"}
    result = crosscast.run(keys, frame[frame["date"] < "2024-03-31"])
    result.update(frame)
    page = tab.context.browser.new_page(offline=True)
    page.goto((result.folder / "report.html").as_uri(), timeout=120_000)
    page.locator("section[data-content=updates] select").select_option("item2")
    latest = page.eval_on_selector("figure[data-name=latest] .plot", "plot => plot.data.map(each => each.y)")
    assert frame["sales"].iloc[-1] in [each[-1] for each in latest]
    assert page.locator(f"{FORECAST} .main-svg").count()
