"""The verdict of whole runs."""

import numpy as np
import pandas as pd
import pytest

import crosscast
from crosscast.metrics import Metric
from crosscast.models import SeriesModel
from crosscast.plugins import hookimpl
from report.pages import charts
from support import Echo, of, run, shop, single


class Worse(SeriesModel):
    def predict(self, histories):
        return histories.latest() * 2


class Leaning(SeriesModel):
    """On a random walk, leaning up is as good as leaning down."""

    def predict(self, histories):
        return histories.latest() + 0.5


class LeaningDown(SeriesModel):
    baseline = True

    def predict(self, histories):
        return histories.latest() - 0.5


pytestmark = pytest.mark.usefixtures("here")


def test_a_clear_winner(rich_run):
    verdict, best = rich_run.verdict, rich_run.leaderboard.iloc[0]
    assert (verdict.outcome, verdict.model, verdict.baseline) == ("better", best["model"], "seasonal_naive")
    assert verdict.gain.percent == pytest.approx(best["gain"])
    assert 0 < verdict.gain.low < verdict.gain.percent < verdict.gain.high < 100
    assert "ahead in 3 of 3 series" in str(verdict)
    assert "2 seeds" in verdict.method and "best of 2 models" in verdict.method


@pytest.mark.parametrize("metric", ["rmse", "mase", "wape", "r2"])
def test_any_metric_can_rank(metric):
    result = run(shop(), {"metrics": [metric], "split.test": 20, "data.future": ["price"]})
    assert result.verdict.gain.percent == pytest.approx(result.leaderboard["gain"][0])
    assert result.verdict.outcome == "better"


class Signed:
    """A plugin whose metric does not say that it is signed."""

    @hookimpl
    def crosscast_metrics(self):
        return {"mean_error": Metric(lambda scored: scored.error)}


@pytest.mark.parametrize("metric", ["bias", "mean_error"])
def test_a_signed_metric_ranks_by_nearness_to_zero(metric):
    class Lower(SeriesModel):
        def predict(self, histories):
            return histories.latest() - 20

    frame = single(100 + 0.6 * np.arange(300) + np.random.default_rng(0).normal(0, 0.1, 300))
    settings = {"model": [Lower, Worse, Leaning], "metrics": [metric, "mae"]}
    result = run(frame, settings, plugins=[Signed()])
    board, verdict = result.leaderboard, result.verdict
    assert board["model"][0] == "leaning" and board[metric].abs().is_monotonic_increasing
    assert (verdict.outcome, verdict.model, verdict.baseline) == ("better", "leaning", "naive")
    assert verdict.gain.low < verdict.gain.percent == pytest.approx(board["gain"][0])
    assert verdict.gain.percent == pytest.approx(100 * 0.5 / 0.6, abs=1)
    chart = charts(result)["leaderboard"]
    assert [each.name for each in chart.traces] == list(board["model"])
    assert chart.caption.startswith("Nearer zero is better.")


@pytest.mark.parametrize(("point", "factor", "said"), [("median", 0.5, "less"), ("mean", 2, "more")])
def test_a_large_bias_is_said(point, factor, said):
    class Scaled(SeriesModel):
        def predict(self, histories):
            return histories.latest() * factor

    verdict = str(run(shop(), {"model": Scaled, "point": point}).verdict)
    assert f"{said} than the actual total" in verdict
    assert ("set `point: mean`" in verdict) == (point == "median")


def test_the_influences_are_each_times_share_of_the_error():
    result = run(shop(), {"split": {"test": 10, "folds": 3}})
    rows = of(result.predictions)
    errors = (rows["forecast"] - rows["actual"]).abs().groupby(rows["origin"]).mean()
    candidate = next(each for each in result.study.candidates if each.name == "echo")
    np.testing.assert_allclose(candidate.record.influence, (errors - errors.mean()) / 30, atol=1e-6)


def test_copies_of_a_series_add_no_certainty():
    one = shop((90,))
    many = pd.concat([one.assign(item=f"copy{index}") for index in range(20)])
    alone, together = (run(each, {"model": Leaning}).verdict.gain for each in (one, many))
    assert alone.known and vars(together) == pytest.approx(vars(alone), rel=1e-5)


def test_equal_forecasters_of_series_that_move_together_are_within_noise():
    random = np.random.default_rng(0)
    walks = 100 + (random.standard_normal(300) + 0.2 * random.standard_normal((30, 300))).cumsum(axis=1)
    frame = pd.concat([single(walk).assign(item=f"s{index}") for index, walk in enumerate(walks)])
    study = run(frame, {"model": [Leaning, LeaningDown]}).study
    study.candidates[:] = [each for each in study.candidates if each.name.startswith("leaning")]
    result = crosscast.report.verdict.judge(study).gain
    assert result.low < 0 < result.high


def test_nothing_beats_the_baseline():
    verdict = run(shop(), {"model": Worse, "split.test": 30}).verdict
    assert (verdict.outcome, verdict.headline) == ("baseline", "Nothing beats the baseline.")
    assert verdict.gain.high < 0


@pytest.mark.parametrize(("test", "folds", "enough"), [(24, 1, False), (25, 1, True), (9, 3, True)])
def test_five_horizons_are_enough_however_the_windows_overlap(test, folds, enough):
    verdict = run(shop(), {"window.horizon": 5, "split": {"test": test, "folds": folds}}).verdict
    assert verdict.gain.lasting == enough


def test_one_origin_of_a_few_series_is_too_few():
    settings = {"window.horizon": 10, "split.test": 10, "data.future": ["price"]}
    verdict = run(shop((120,) * 12), settings).verdict
    assert verdict.outcome == "too_few" and "too few to tell" in verdict.headline
    assert "split.folds" in str(verdict)
    assert run(shop((200,) * 3), settings | {"split.folds": 5}).verdict.outcome == "better"


@pytest.mark.parametrize("metric", ["mae", "mase", "r2"])
def test_one_origin_of_many_series_speaks_only_for_its_own_period(metric):
    settings = {"window.horizon": 10, "split.test": 10, "data.future": ["price"], "metrics": metric}
    verdict = run(shop((120,) * 30), settings).verdict
    assert verdict.outcome == "better_here" and 0 < verdict.gain.low < verdict.gain.high
    assert "30 series as the sample" in str(verdict) and "split.folds" in str(verdict)


@pytest.mark.parametrize("metric", ["rmse", "mase"])
def test_leaving_a_series_out_is_scoring_the_others(metric):
    table, settings = shop(), {"model": "naive", "metrics": metric}
    candidate = next(each for each in run(table, settings).study.candidates if each.name == "naive")
    others = of(run(table.query("item != 'item1'"), settings).metrics, "naive")
    assert candidate.record.without_each[1] == pytest.approx(others[metric][0])


def test_copies_of_a_series_are_no_sample():
    many = pd.concat([shop((120,)).assign(item=f"copy{index}") for index in range(30)])
    settings = {"window.horizon": 10, "split.test": 10, "data.future": ["price"]}
    assert not run(many, settings).verdict.gain.known


def test_a_constant_series_ties():
    verdict = run(single(np.full(100, 5.0)), {"model": [Echo, Worse]}).verdict
    assert verdict.outcome == "baseline" and "nan" not in str(verdict)


def test_the_terminal_gives_the_verdict_and_the_report(runexp, here):
    single(np.arange(100.0) % 7).to_csv("sales.csv", index=False)
    (here / "a.yaml").write_text("data: {path: sales.csv, target: sales}\nmodel: naive\nexecutor: inline")
    done = runexp("a.yaml", "--out", "run")
    assert "No model other than the baselines" in done.out and "seasonal_naive is best" in done.out
    assert "Report: run/report.html" in done.out
