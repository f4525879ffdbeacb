import pytest

from report.pages import content
from support import run, shop

pytestmark = pytest.mark.usefixtures("here")


def test_runs_with_the_same_targets_share_one_verdict(runexp, here):
    run(shop(), {"split.test": 20}, out="plain")
    run(shop(), {"split.test": 20, "data.future": ["price"], "metrics": ["rmse", "mae"]}, out="priced")
    done = runexp("compare", "plain", "priced", "--out", "both.html")
    assert done.status == 0 and "priced · echo beats the best baseline" in done.out
    assert "The forecasts are" not in done.out and {"point", "mean", "median"} <= set(done.out.split())
    assert "<th>Point</th>" in (here / "both.html").read_text("utf-8")
    assert done.out.splitlines()[2].split()[:2] == ["priced", "echo"]
    assert sum(line.split()[1:2] == ["naive"] for line in done.out.splitlines()) == 1
    slots, _ = content(here / "both.html")
    assert {"plain · echo", "priced · echo"} <= {key["name"] for key in slots[1][0]["keys"]}


@pytest.mark.parametrize(
    ("seed", "settings"),
    [(1, {}), (0, {"split.test": 9}), (0, {"window.horizon": 2}), (0, {"split.test": 0})],
)
def test_different_targets_are_not_ranked_together(runexp, here, seed, settings):
    run(shop(), out="one")
    run(shop(seed=seed), settings, out="other")
    done = runexp("compare", "one", "other")
    assert done.status == 0 and "different test targets" in done.out and "beats" not in done.out
    assert "different test targets" in next(here.glob("compare-*.html")).read_text("utf-8")


def test_a_scaled_metric_with_another_scale_is_not_ranked_together(runexp):
    settings = {"split.test": 20, "metrics": "mase"}
    run(shop(), settings, out="one")
    run(shop(), settings | {"data.start": "2024-02-01"}, out="other")
    assert "cannot be compared" in runexp("compare", "one", "other").out


def test_mistakes(runexp):
    run(shop(), {"metrics": "mae"}, out="one")
    run(shop(), {"metrics": "rmse"}, out="other")
    for arguments, message in [
        (["one", "other"], "share no metric"),
        (["one", "nowhere"], "not a run folder"),
        (["one", "--out", "one/metrics.csv"], "belongs to the run"),
        (["one", "--out", "one.pdf"], "must end in .html"),
    ]:
        done = runexp("compare", *arguments)
        assert done.status == 2 and message in done.err
