"""Ensemble weights from validation forecasts: bagged forward selection (Caruana et al., 2004)."""

from dataclasses import dataclass, replace

import numpy as np

from crosscast.arrays import Flags, Floats, Ints
from crosscast.metrics.builtin import mae
from crosscast.metrics.metric import Metric, Scored

BAGS, PICKS, BLOCKS = 40, 8, 32
SMALLEST_WEIGHT = 0.03
# With this many independent errors, the selection and the prior have an equal say.
PRIOR_ERRORS = 30
# In the prior, a member whose error is this much larger than the best one's gets half its weight.
HALVING_EXCESS = 0.2


@dataclass(frozen=True, eq=False)
class Judge:
    """Scores many candidate forecasts of the same targets, quickly."""

    scored: Scored
    metric: Metric
    series: Ints
    """[origins] In order."""

    def loss(self, forecast: Floats) -> float:
        """The metric, signed so that lower is better; infinite if it is undefined."""
        scored, metric = self.scored, self.metric
        firsts = np.flatnonzero(np.diff(self.series, prepend=-1))

        def total(values: np.ndarray) -> Floats:
            return np.add.reduceat(values.sum(axis=1), firsts) if metric.per_series else values.sum()[None]

        quantiles = np.broadcast_to(forecast[..., None], (*forecast.shape, max(len(scored.levels), 1)))
        counts, *sums = map(total, metric.tally(replace(scored, forecast=forecast, quantiles=quantiles)))
        with np.errstate(all="ignore"):
            values = metric.finish(*(each / counts for each in sums))
        values = values[np.isfinite(values)]
        return float(values.mean()) * (-1 if metric.better == "higher" else 1) if len(values) else np.inf

    def part(self, origins: Flags) -> "Judge":
        rows = {name: getattr(self.scored, name)[origins] for name in ("actual", "naive_error", "deviation")}
        return Judge(replace(self.scored, **rows), self.metric, self.series[origins])


def choose_weights(forecasts: Floats, judge: Judge) -> Floats:
    """`forecasts` is [members, origins, horizon, targets].

    Each bag is a random half of the validation rows, drawn in blocks because neighbouring errors are alike.
    The bags' mean is then drawn towards a prior that favours no lucky mixture, only each member's own error.
    """
    excess = _excess(forecasts, judge)
    # A member with twice the best error would be picked only to cancel a bias that may not last.
    fit = np.minimum(excess, _excess(forecasts, replace(judge, metric=mae))) <= 1
    random, blocks, horizon = np.random.default_rng(0), _blocks(judge.series), forecasts.shape[2]
    selected, count = np.zeros(len(forecasts)), blocks.max() + 1
    for _ in range(BAGS):
        bag = np.isin(blocks, random.permutation(count)[: (count + 1) // 2])
        selected[fit] += _select(forecasts[fit][:, bag], judge.part(bag)) / BAGS
    prior = fit * 0.5 ** (excess / HALVING_EXCESS)
    # Origins less than a horizon apart forecast the same rows.
    independent = np.ceil(np.unique(judge.series, return_counts=True)[1] / horizon).sum()
    trust = independent / (independent + PRIOR_ERRORS)
    weights = trust * selected + (1 - trust) * prior / prior.sum()
    weights[weights < min(SMALLEST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()


def _blocks(series: Ints) -> Ints:
    """Each origin's block: its series where there are many, else a stretch of time."""
    owners = np.unique(series, return_inverse=True)[1]
    if owners[-1] >= BLOCKS // 4:
        return owners
    return np.arange(len(series)) * min(BLOCKS, len(series)) // len(series)


def _select(forecasts: Floats, judge: Judge) -> Floats:
    """Adds, again and again, the member that most helps the mean, and keeps the best mixture on the way."""
    picks, total, stages = np.zeros(len(forecasts)), np.zeros_like(forecasts[0]), []
    for size in range(1, PICKS + 1):
        losses = [judge.loss((total + each) / size) for each in forecasts]
        best = int(np.argmin(losses))
        picks[best] += 1
        total += forecasts[best]
        stages.append((losses[best], picks / size))
    return min(stages, key=lambda stage: stage[0])[1]


def _excess(forecasts: Floats, judge: Judge) -> Floats:
    """How much larger each member's error is than the best one's, as a share of that."""
    losses = np.array([judge.loss(each) for each in forecasts])
    best, perfect = losses.min(), judge.loss(judge.scored.actual)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(losses > best, (losses - best) / (best - (perfect if perfect <= best else 0)), 0.0)
