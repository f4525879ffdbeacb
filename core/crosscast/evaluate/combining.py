"""An ensemble's job: its members raced, weighed and mixed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from crosscast.arrays import Floats
from crosscast.evaluate.budget import OUT_OF_TIME
from crosscast.evaluate.job import Job
from crosscast.evaluate.judging import Judge
from crosscast.evaluate.nodes import Node
from crosscast.evaluate.outcome import Usage
from crosscast.evaluate.race import Race
from crosscast.evaluate.scheduler import Scheduler
from crosscast.evaluate.work import Stage, Work
from crosscast.execute.executor import Failed, attempt_here
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast, weighted_mean
from crosscast.models.ensemble import Ensemble
from crosscast.models.fitted import FittedModel, left_out
from crosscast.models.mixing import mixed

LEAST_LEAD = 0.02
"""Over a baseline, for it to be beaten. On few windows it takes more, since luck gives more."""
LEAST_PRETRAINED_SHARE = 0.25
"""With less, an optional one would change too little to repay its time."""


class Combine(Node):
    """The task that weighs an ensemble's members by their stored validation forecasts. The driver runs it."""

    def __init__(self, job: Job, data: ScreenedData, ensemble: Ensemble, members: list[Node]) -> None:
        super().__init__(job, data)
        self.ensemble, self.members = ensemble, members
        self.weights: dict[Node, float] = {}
        self._reason = ""
        self._failed: dict[Node, Failed] = {}
        self._failure: Failed | None = None
        self._judge = Judge(job, self.data)
        self._race = Race(self._judge, members if ensemble.optional_members and ensemble.seconds else [])

    def reach(self, stage: Stage, scheduler: Scheduler) -> bool:
        """If an optional member fails after it was given weight, the others are weighed again."""
        if not self._race.run(scheduler):
            return False
        while not self._failure:
            awaited = stage if self.weights else Stage.FIT
            members = list(self.weights) or [each for each in self._runners if each not in self._failed]
            if not all([each.reach(awaited, scheduler) for each in members]):  # noqa: C419
                return False
            if failed := {each: failure for each in members if (failure := each.failure(awaited))}:
                self._leave_out(failed)
            elif self.weights:
                break
            else:
                self._failure = attempt_here(self.recipe.label, partial(self._weigh, members))
        return True

    @property
    def _runners(self) -> list[Node]:
        return [each for each in self.members if each not in self._race.beaten]

    def failure(self, stage: Stage) -> Failed | None:
        return self._failure

    def raw(self, name: str) -> Forecast | None:
        assert self.weights
        if name in ("in_sample", "fitted"):
            return None
        weights = self.weights
        if name == "validation":  # a trial is too few origins to fit any step on
            weights = {each: share for each, share in weights.items() if not each.job.trial} or weights
        # A member that lacks a series' future covariates leaves the ensemble without that series.
        origins = [own.origins if (own := each.raw(name)) else np.zeros(0, int) for each in weights]
        if not len(shared := reduce(np.intersect1d, origins)):
            return None
        members = [(share, each.recipe) for each, share in weights.items()]
        forecasts = (own.at(shared) for each in weights if (own := each.forecast(name)))
        mean = mixed(self.recipe, members, forecasts, self.data.raw)
        # The fallbacks of members that the user did not name are no news.
        return replace(mean, notes=()) if self.ensemble.optional_members else mean

    def works(self) -> Iterator[Work]:
        return (work for each in self.members for work in each.works())

    def usage(self) -> Usage:
        return Usage.total([each.usage() for each in self.members])

    def model(self) -> FittedModel:
        assert self.weights
        members = tuple((weight, each.model()) for each, weight in self.weights.items())
        seen = [self._last_step(False, True), *(each.last_step for _, each in members)]
        recipe = replace(self.recipe, members=tuple(each.recipe for _, each in members))
        return FittedModel(recipe, {}, self.steps, members, max(each for each in seen if each is not None))

    def notes(self) -> list[str]:
        ranked = sorted(self.weights.items(), key=lambda each: -each[1])
        shares = " + ".join(f"{weight:.0%} {each.recipe.label}" for each, weight in ranked)
        stopped = " and ".join(each.recipe.label for each in self.members if each in self._race.beaten)
        blend = f"{self.recipe.label} is {shares}, {self._reason}."
        return [
            *self._left_out(),
            blend + (f" It stopped {stopped} early, for being far behind." if stopped else ""),
            *(note for each in self.weights for note in each.notes()),
            *super().notes(),
        ]

    def release(self) -> None:
        self._judge.release()
        for each in self.members:
            each.release()

    def _step_names(self) -> Sequence[str]:
        """Shifts that suit the others' mixture would spoil the quantiles that a pretrained member brings."""
        brought = any(
            own.levels for each in self.weights if each.job.trial and (own := each.raw("validation"))
        )
        return [name for name in self.recipe.postprocess if not (brought and name == "calibrate")]

    def _weigh(self, members: list[Node]) -> None:
        origins = self.job.origins
        if len(origins.selection):
            pretrained = [each for each in members if each.recipe.pretrained]
            trained = self._worth_mixing([each for each in members if each not in pretrained])
            weights = self._choose(self._judge.forecasts(trained, origins.selection))
            if pretrained:
                mixture = zip(weights, self._judge.forecasts(trained, origins.trial), strict=True)
                forecasts = [weighted_mean(mixture)] if trained else []
                shares = self._choose(forecasts + self._judge.forecasts(pretrained, origins.trial))
                if self.ensemble.optional_members and trained:
                    shares[1:] *= shares[1:] >= LEAST_PRETRAINED_SHARE
                weights = np.append(weights * shares[0], shares[len(forecasts) :])
            members = trained + pretrained
        else:
            skipped = self.ensemble.optional_members
            weights = np.array([not (skipped and each.recipe.baseline) for each in members], float)
            weights, self._reason = (
                weights + (not weights.any()),
                "equally, since there are no validation rows",
            )
        shares = weights / weights.sum()
        self.weights = {each: float(share) for each, share in zip(members, shares, strict=True) if share}
        self.release()

    def _worth_mixing(self, members: list[Node]) -> list[Node]:
        """A beaten baseline would only hedge against errors that the others lose once they catch up."""
        if not (self.ensemble.optional_members and members):
            return members
        forecasts = self._judge.forecasts(members, self.job.origins.selection)
        loss = self._judge.loss(forecasts)
        errors = loss.errors(forecasts)
        windows = loss.independent_windows(forecasts[errors.argmin()].point)
        beaten = errors > (1 + max(LEAST_LEAD, max(windows, 1) ** -0.5)) * errors.min()
        return [
            each for each, lost in zip(members, beaten, strict=True) if not (lost and each.recipe.baseline)
        ]

    def _choose(self, forecasts: list[Forecast]) -> Floats:
        if not forecasts:
            return np.zeros(0)
        loss, (name, metric) = self._judge.loss(forecasts), next(iter(self.job.metrics.items()))
        self._reason = f"by validation {name if loss.metric is metric else 'error'}"
        weights = self.ensemble.weights(np.array([loss.judged(each) for each in forecasts]), loss)
        return weights / weights.sum()

    def _leave_out(self, failed: dict[Node, Failed]) -> None:
        self._failed |= failed
        self.weights = {}
        vars(self).pop("steps", None)  # they were fitted to the earlier mixture
        if not self.ensemble.optional_members:
            member, failure = next(iter(failed.items()))
            self._failure = failure._replace(cause=f"in its member {member.recipe.label}: {failure.cause}")
        elif len(self._failed) == len(self._runners):
            self._failure = Failed("", " ".join(["no member could be fitted.", *self._left_out()]))

    def _left_out(self) -> Iterator[str]:
        for member, (_, cause, *_) in self._failed.items():
            yield left_out(
                self.recipe, member.recipe, cause if cause == OUT_OF_TIME else f"it failed: {cause}"
            )
