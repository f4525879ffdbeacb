"""Ensemble weights from validation forecasts: bagged forward selection (Caruana et al., 2004)."""

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.forecast import ValidationLoss

BAGS, PICKS, BLOCKS = 40, 8, 32
SMALLEST_WEIGHT = 0.03
# With this many independent errors, the selection and the prior have an equal say.
PRIOR_ERRORS = 30
# In the prior, a member whose error is this much larger than the best one's gets half its weight.
HALVING_EXCESS = 0.2


def choose_weights(forecasts: Floats, loss: ValidationLoss) -> Floats:
    """`forecasts` is [members, origins, horizon, targets].

    Each bag is a random half of the validation rows, drawn in blocks because neighbouring errors are alike.
    The bags' mean is then drawn towards a prior that favours no lucky mixture, only each member's own error.
    """
    excess = _excess(forecasts, loss)
    # A member with twice the best error would be picked only to cancel a bias that may not last.
    fit = np.minimum(excess, _excess(forecasts, loss.plain())) <= 1
    random, blocks = np.random.default_rng(0), _blocks(loss.series)
    selected, count = np.zeros(len(forecasts)), blocks.max() + 1
    for _ in range(BAGS):
        bag = np.isin(blocks, random.permutation(count)[: (count + 1) // 2])
        selected[fit] += _select(forecasts[fit][:, bag], loss.part(bag)) / BAGS
    prior = fit * 0.5 ** (excess / HALVING_EXCESS)
    best = forecasts[np.argmin(excess)]
    independent = loss.independent_windows(best)
    say = independent / (independent + PRIOR_ERRORS)
    weights = say * selected + (1 - say) * prior / prior.sum()
    weights[weights < min(SMALLEST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()


def _blocks(series: Ints) -> Ints:
    """Each origin's block: its series where there are many, else a stretch of time."""
    owners = np.unique(series, return_inverse=True)[1]
    if owners[-1] >= BLOCKS // 4:
        return owners
    return np.arange(len(series)) * min(BLOCKS, len(series)) // len(series)


def _select(forecasts: Floats, loss: ValidationLoss) -> Floats:
    """Adds, again and again, the member that most helps the mean, and keeps the best mixture on the way."""
    picks, total, stages = np.zeros(len(forecasts)), np.zeros_like(forecasts[0]), []
    for size in range(1, PICKS + 1):
        losses = [loss((total + each) / size) for each in forecasts]
        best = int(np.argmin(losses))
        picks[best] += 1
        total += forecasts[best]
        stages.append((losses[best], picks / size))
    return min(stages, key=lambda stage: stage[0])[1]


def _excess(forecasts: Floats, loss: ValidationLoss) -> Floats:
    """How much larger each member's error is than the best one's, as a share of that."""
    errors = loss.above_perfect(np.array([loss(each) for each in forecasts]))
    best = errors.min()
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(errors > best, (errors - best) / best, 0.0)
