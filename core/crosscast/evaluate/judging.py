"""Compares the members of an ensemble by their stored validation forecasts."""

from crosscast.arrays import Ints
from crosscast.evaluate.job import Job
from crosscast.evaluate.nodes import Node
from crosscast.features.screening import SPIKES, ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.scoring import Targets
from crosscast.forecast.selection import ValidationLoss


class Judge:
    def __init__(self, job: Job, data: ScreenedData) -> None:
        self.job, self.data = job, data
        self._read: dict[Node, Forecast] = {}

    def forecasts(self, members: list[Node], origins: Ints) -> list[Forecast]:
        for each in members:
            if each not in self._read and (own := each.forecast("validation")):
                self._read[each] = own
        return [self._read[each].at(origins) for each in members]

    def loss(self, forecasts: list[Forecast]) -> ValidationLoss:
        """By the first metric. The forecasts share their origins."""
        job, first = self.job, forecasts[0]
        seen = self.data.before(job.learning.test_start, SPIKES)
        targets = Targets(seen, job.learning, first.origins, first.horizon)
        return ValidationLoss.of(targets, next(iter(job.metrics.values())), forecasts)

    def release(self) -> None:
        self._read.clear()
