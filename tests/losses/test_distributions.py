"""Each distribution against SciPy's, from outputs of every size."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from crosscast.losses.distributions import NegativeBinomial, Poisson, StudentT
from crosscast.losses.tweedie import Tweedie
from crosscast.nn.numpy_ops import NumpyOps

OPS, LEVELS = NumpyOps(), np.array([0.01, 0.1, 0.5, 0.9, 0.95, 0.999])


def parameters(family, count=200):
    random = np.random.default_rng(0)
    scale = 10 ** random.uniform(-1, 3, count)
    extras = random.normal(0, 1.5, (family.extras, count))
    return family.parameters(OPS, scale * random.uniform(-3, 8, count), scale, extras)


def with_moments(mean, excess):
    variance = mean * (1 + excess)
    return stats.nbinom(mean**2 / (variance - mean), mean / variance)


@pytest.mark.parametrize(
    ("family", "oracle"),
    [(Poisson(), stats.poisson), (NegativeBinomial(), with_moments), (StudentT(), stats.t)],
)
def test_log_probability_and_quantiles_are_scipys(family, oracle):
    own = parameters(family)
    expected, frozen = oracle(*own), family.frozen(own)
    quantiles = expected.ppf(LEVELS[:, None])
    np.testing.assert_allclose(frozen.ppf(LEVELS[:, None]), quantiles)
    density = expected.logpmf if family.support == "counts" else expected.logpdf
    np.testing.assert_allclose(family.log_probability(OPS, quantiles, own), density(quantiles), 1e-6, 1e-5)


@pytest.mark.parametrize("mean", [1e-3, 1.0, 1e4, 1e8])
def test_the_negative_binomial_holds_in_float32(mean):
    excess, ops = 0.5 + mean / 1e4, NumpyOps(np.float32)
    law = with_moments(mean, excess)
    actual = law.ppf(LEVELS).astype(np.float32)
    found = NegativeBinomial().log_probability(ops, actual, np.float32([mean, excess]))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, law.logpmf(actual.astype(float)), atol=5e-3)


def as_sum(mean, rate, power):
    """SciPy has no Tweedie distribution, but has the Poisson counts and gamma sums that define it."""
    counts, shape = np.arange(1, int(rate + 12 * rate**0.5 + 40)), (2 - power) / (power - 1)
    return stats.poisson.pmf(counts, rate), stats.gamma(counts * shape, scale=mean / rate / shape)


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9])
@pytest.mark.parametrize("rate", [1e-5, 0.03, 0.7, 3.0, 15.0, 21.0, 400.0, 20_000.0])
def test_tweedie_is_a_poisson_sum_of_gammas(power, rate):
    family, own = Tweedie(power=power), (np.array(7.0), np.array(rate))
    chances, sums = as_sum(7.0, rate, power)
    zero, frozen = np.exp(-rate), family.frozen(own)
    levels = zero + (1 - zero) * LEVELS

    def quantile(level):
        return np.exp(optimize.brentq(lambda x: zero + chances @ sums.cdf(np.exp(x)) - level, -200, 30))

    quantiles = np.array([quantile(each) for each in levels])
    np.testing.assert_allclose(frozen.ppf(levels), quantiles, rtol=0.01, atol=1e-12)
    density = [np.log(chances @ sums.pdf(each)) for each in quantiles]
    np.testing.assert_allclose(family.log_probability(OPS, quantiles, own), density, atol=2e-3)
    assert family.log_probability(OPS, np.array(0.0), own) == pytest.approx(-rate)
    assert frozen.ppf(np.array(zero / 2)) == 0
    assert frozen.std() ** 2 == pytest.approx(chances @ (sums.var() + sums.mean() ** 2) - 49, rel=1e-4)


def test_crps_is_the_integral_of_the_squared_error_of_the_steps():
    from crosscast.metrics import Scored
    from crosscast.metrics.builtin import crps

    def score(levels, quantiles, actual):
        cell, ones = np.full((1, 1, 1), actual), np.ones((1, 1, 1))
        return crps.terms(
            Scored(cell, cell, np.array(quantiles)[None, None, None], levels, ones, ones, ones)
        ).item()

    def steps(x):
        return np.array([0, 0.3, 0.725, 1])[np.searchsorted([1, 2, 6], x)]

    integral = integrate.quad(lambda x: (steps(x) - (x >= 3)) ** 2, 0, 7, points=[1, 2, 3, 6])[0]
    assert score((0.1, 0.5, 0.95), [1, 2, 6], 3.0) == pytest.approx(integral)
    fine = np.arange(1, 1000) / 1000
    normal = 0.8 * (2 * stats.norm.cdf(0.8) - 1) + 2 * stats.norm.pdf(0.8) - np.pi**-0.5
    assert score(tuple(fine), stats.norm.ppf(fine), 0.8) == pytest.approx(normal, rel=1e-3)
