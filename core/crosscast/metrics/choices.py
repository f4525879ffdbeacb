"""Which metrics a run reports."""

from typing import TYPE_CHECKING

from crosscast.arrays import ranges
from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.metrics.metric import Metric
from crosscast.split import Fold

if TYPE_CHECKING:
    from crosscast.experiment.schema import Experiment
    from crosscast.plugins import Plugins


def choose_metrics(
    experiment: "Experiment", data: Dataset, fold: Fold, plugins: "Plugins"
) -> dict[str, Metric]:
    """The first one ranks the models."""
    if experiment.metrics == "auto":
        reaches_zero = (data.values[ranges(*fold.train)] <= 0).any()
        names = ["mae", "rmse", "mase" if reaches_zero else "mape"]
    else:
        names = [name if name in plugins["metric"].offers else name.lower() for name in experiment.metrics]
    names += ["pinball", "coverage"][: len(experiment.levels)]  # the median alone is no interval
    metrics: dict[str, Metric] = {name: plugins["metric"].get(name, "metrics") for name in names}
    for name, metric in metrics.items():
        if metric.needs_quantiles and not experiment.quantiles:
            raise UserError(f"{name} needs `quantiles`, such as [0.1, 0.5, 0.9].", "metrics")
    if metrics[names[0]].better == "neither":
        raise UserError(
            f"the first metric ranks the models, which {names[0]} cannot. Put another first.", "metrics"
        )
    return metrics
