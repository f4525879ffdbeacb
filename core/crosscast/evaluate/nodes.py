"""Turns finished tasks into a job's forecasts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

from crosscast.arrays import Arrays
from crosscast.evaluate import importance
from crosscast.evaluate.cache import Cache
from crosscast.evaluate.job import Job
from crosscast.evaluate.outcome import Outcome, Usage
from crosscast.evaluate.scheduler import Scheduler
from crosscast.evaluate.translation import FUTURE
from crosscast.evaluate.work import Stage, Work
from crosscast.execute.executor import Failed
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import Steps, apply_steps, fit_steps, learns_from_data
from crosscast.models.fitted import FittedModel, StoredParts

BEFORE_REFIT = ("validation", "in_sample", "fitted")


class Node(ABC):
    """A job, or a member of one."""

    def __init__(self, job: Job, data: ScreenedData) -> None:
        self.job, self.recipe, self.data, self._whole = job, job.recipe, job.view(data), data
        self._step_notes: list[str] = []

    @abstractmethod
    def reach(self, stage: Stage, scheduler: Scheduler) -> bool:
        """Whether that stage is over. It asks for the tasks that are still needed."""

    @abstractmethod
    def failure(self, stage: Stage) -> Failed | None:
        """Once that stage is over."""

    @abstractmethod
    def raw(self, name: str) -> Forecast | None:
        """From the origins of that name, before its own post-processing."""

    @abstractmethod
    def works(self) -> Iterator[Work]: ...

    @abstractmethod
    def usage(self) -> Usage: ...

    @abstractmethod
    def model(self) -> FittedModel: ...

    def curves(self) -> list[Arrays]:
        return []

    def notes(self) -> list[str]:
        """Beside those that its forecasts carry."""
        return self._step_notes

    @abstractmethod
    def release(self) -> None:
        """Lets go of the forecasts that it holds. They can be read again from the cache."""

    def forecast(self, name: str) -> Forecast | None:
        raw = self.raw(name)
        return raw and apply_steps(
            self.steps, raw, self.job.view(self._whole, scored=not name.startswith(FUTURE))
        )

    @cached_property
    def steps(self) -> Steps:
        job = self.job
        validation = job.validation_set(
            self.data, self.raw("validation"), self.raw("in_sample"), self._step_notes
        )
        return fit_steps({name: job.postprocessors[name] for name in self._step_names()}, validation)

    def _step_names(self) -> Sequence[str]:
        return self.recipe.postprocess

    def _last_step(self, refitted: bool, learns: bool) -> int | None:
        data = self.data.raw
        stops = data.observed[1] if refitted else self.job.learning.test_start
        if not (learns or any(learns_from_data(type(each)) for each in self.steps.values())):
            return None
        return int(data.steps[stops[stops > data.starts] - 1].max())


class Single(Node):
    def __init__(self, job: Job, data: ScreenedData, work: Work, cache: Cache) -> None:
        super().__init__(job, data)
        self.work, self.cache = work, cache
        self._read: dict[Stage, list[Outcome]] = {}

    def reach(self, stage: Stage, scheduler: Scheduler) -> bool:
        return scheduler.require(self.work, stage)

    def failure(self, stage: Stage) -> Failed | None:
        return self.work.failures.get(Stage.FIT) or self.work.failures.get(stage)

    def raw(self, name: str) -> Forecast | None:
        if name.startswith(importance.PREFIX) and name not in importance.shuffles(self.data.raw, self.recipe):
            test = self.raw("test")  # a member that does not read that covariate
            return test and test.at(self.job.origins.importance)
        outcomes = self._outcomes(Stage.FIT if name in BEFORE_REFIT else Stage.REFIT)
        pieces = [each.forecasts[name] for each in outcomes if name in each.forecasts]
        return Forecast.joined(pieces) if pieces else None

    def works(self) -> Iterator[Work]:
        yield self.work

    def usage(self) -> Usage:
        stages = [each for each, left in self.work.waiting.items() if not left and not self.failure(each)]
        return Usage.total([Usage(), *(each.usage for stage in stages for each in self._outcomes(stage))])

    def model(self) -> FittedModel:
        work, cache = self.work, self.cache
        parts = StoredParts(work.spans, lambda span: cache.get(work.state_key(Stage.REFIT, span)))
        last_step = self._last_step(self._outcomes(Stage.REFIT)[0].refitted, self.recipe.learns)
        return FittedModel(self.recipe, parts, self.steps, (), last_step)

    def heat(self) -> Forecast | None:
        """Its raw validation forecasts, for the series of its heat at least. That must be over."""
        keys = (self.work.key(Stage.FIT, span) for span in self.work.heat or self.work.spans)
        pieces = [
            own for key in keys if (own := Outcome.unpack(self.cache.get(key)).forecasts.get("validation"))
        ]
        return Forecast.joined(pieces) if pieces else None

    def curves(self) -> list[Arrays]:
        return [each.curves for each in self._outcomes(Stage.FIT) if each.curves]

    def release(self) -> None:
        self._read.clear()

    def _outcomes(self, stage: Stage) -> list[Outcome]:
        work, stage = self.work, self.work.task_stage(stage)
        if stage not in self._read:
            self._read[stage] = [Outcome.unpack(self.cache.get(work.key(stage, span))) for span in work.spans]
        return self._read[stage]
