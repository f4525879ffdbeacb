import numpy as np
import pandas as pd
import pytest
from scipy import stats

from crosscast.report.ranks import Ranking


def ranking(losses, data_sets=None):
    frame = pd.DataFrame(losses).rename(columns=lambda place: "abcde"[place])
    return Ranking(frame, data_sets or list(range(len(frame))))


def text(found):
    return " ".join(found.paragraphs("MAE"))


def test_a_unanimous_order_by_hand():
    found = ranking([[1, 2, 3]] * 10)
    # Friedman's statistic is N (k - 1) = 20, and its tail with two degrees of freedom is exp(-x / 2).
    assert found.p_value == pytest.approx(np.exp(-10))
    assert found.critical_difference == pytest.approx(2.343 * np.sqrt(3 * 4 / 60), abs=1e-3)
    assert found.behind == ["c"] and "a is ahead of c. The test cannot tell a from b." in text(found)


def test_ties_agree_with_scipy():
    losses = np.random.default_rng(0).integers(0, 4, (12, 5))
    found = ranking(losses)
    assert found.p_value == pytest.approx(stats.friedmanchisquare(*losses.T).pvalue)
    assert found.average.sort_index().tolist() == pytest.approx(stats.rankdata(losses, axis=1).mean(axis=0))


def test_tasks_on_one_data_set_count_once():
    found = ranking([[1, 2, 3]] * 9 + [[3, 2, 1]], [0] * 9 + [1])
    assert found.average.tolist() == [2, 2, 2] and found.p_value is None
    assert "not independent" in text(found) and "needs at least 3" in text(found)


def test_two_models_get_a_sign_test():
    found = ranking([[1, 2]] * 6 + [[1, 1]])
    assert found.p_value == pytest.approx(2 / 2**6) and found.behind == ["b"] and "sign test" in text(found)


def test_equal_models_do_not_differ():
    assert "could be chance (Friedman test, p = 1.000)" in text(ranking([[1, 1, 1]] * 4))
