"""Which metrics a run reports, and whether its point forecast is the mean or the median."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from crosscast.abilities import Statistic
from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.experiment.schema import Experiment
from crosscast.metrics.builtin import hit_rate
from crosscast.metrics.metric import Metric, Scored
from crosscast.plugins import Plugins


def choose_point(experiment: Experiment, plugins: Plugins, median_misses: Callable[[], bool]) -> Statistic:
    """`median_misses` asks the training rows whether the median would miss their total."""
    if experiment.point != "auto":
        return experiment.point
    if experiment.metrics != "auto" and (
        best := _named(experiment.metrics[0], experiment, plugins)[1].rewards
    ):
        return best
    return "mean" if median_misses() else "median"


def choose_metrics(
    experiment: Experiment, data: Dataset, point: Statistic, reaches_zero: bool, plugins: Plugins
) -> dict[str, Metric]:
    """The first one ranks the models. Bias, and the metrics of any quantiles, are always among them."""
    if experiment.metrics != "auto":
        names = list(experiment.metrics)
    elif point == "mean":
        names = ["rmse", "mae", "rmsse"]
    else:
        names = ["mae", "rmse", "mase" if reaches_zero else "mape"]
    names += ["bias", *["pinball", "coverage"][: len(experiment.levels)]]  # the median alone is no interval
    names += [hit_name(level) for level in experiment.levels]
    metrics = dict(_named(name, experiment, plugins) for name in names)
    for name, metric in metrics.items():
        if metric.needs_quantiles and not experiment.quantiles:
            raise UserError(f"{name} needs `quantiles`, such as [0.1, 0.5, 0.9].", "metrics")
    first = next(iter(metrics))
    if metrics[first].better == "neither":
        raise UserError(
            f"the first metric ranks the models, which {first} cannot. Put another first.", "metrics"
        )
    return {
        name: replace(each, better="zero") if _is_signed(each, data) else each
        for name, each in metrics.items()
    }


def hit_name(level: float) -> str:
    return f"hit_{level:g}"


def _named(name: str, experiment: Experiment, plugins: Plugins) -> tuple[str, Metric]:
    name = name if name in plugins["metric"].offers else name.lower()
    hits = {hit_name(level): level for level in experiment.levels}
    if name not in hits and name.startswith("hit_") and name not in plugins["metric"].offers:
        raise UserError(f"{name} needs that level among the `quantiles`.", "metrics")
    return name, hit_rate(hits[name]) if name in hits else plugins["metric"].get(name, "metrics")


def _is_signed(metric: Metric, data: Dataset) -> bool:
    """Whether it scores a perfect forecast 0 and a biased one below that, so that lower cannot be better."""
    if metric.better != "lower" or metric.needs_quantiles:
        return False
    actual, ones = np.arange(1.0, 9).reshape(4, 2, 1), np.ones((4, 1, 1))
    origins = np.full(4, data.starts[0])

    def value(factor: float) -> float:
        forecast = factor * actual
        scales = ones, ones, ones, 0.0
        counts, *sums = metric.tally(
            Scored(actual, forecast, forecast[..., None], (), *scales, data, origins)
        )
        return float(metric.finish(*(each.sum() / counts.sum() for each in sums)))

    try:
        with np.errstate(all="ignore"):
            return abs(value(1)) < 1e-12 and min(value(0.5), value(2)) < 0
    except Exception:  # a plugin's; scoring reports the fault with its job
        return False
