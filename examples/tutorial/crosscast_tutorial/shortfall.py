"""A metric: the percentage of demand that stock equal to the forecast would not have met."""

import numpy as np

from crosscast.metrics import Metric

shortfall = Metric(
    terms=lambda scored: (np.maximum(scored.actual - scored.forecast, 0), scored.actual),
    finish=lambda unmet, demand: 100 * unmet / demand,
)
