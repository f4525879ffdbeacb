"""An ensemble that chooses its own members."""

import copy
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from crosscast.dataset import Dataset
from crosscast.jobs.executor import Cancelled
from crosscast.models import Recipe, Runtime
from crosscast.models.runtime import Progress
from crosscast.split import Fold
from crosscast.train.backend import Backend
from crosscast_models.ensemble import Ensemble

if TYPE_CHECKING:
    from crosscast.plugins import Plugins

# The quick come first, so that a short budget still buys a varied ensemble.
POOL = (
    "naive",
    "seasonal_naive",
    "ridge",
    "theta",
    "gradient_boosting",
    "ets",
    "lstm",
    "nhits",
    "mlp",
    "arima",
)
NETWORKS = ("lstm", "nhits", "mlp")
# A damped trend is the safer one, and leaves a third of the forms to estimate.
OPTIONS = {"ets": {"damped": True}}
MOST_ARIMA_SERIES = 10
# The rest of the budget is for the two later fits, which are of fewer members and need no early stopping.
TRIAL_SHARE = 0.45
# After this share of the budget, a member that goes series by series has shown its pace.
PACE_SHARE = 0.03


class _OutOfTimeError(Exception):
    pass


class Auto(Ensemble):
    """Tries a pool of the installed models for up to `minutes`, and forecasts with their ensemble."""

    optional_members = True

    def __init__(
        self,
        recipe: Recipe,
        backend: Backend | None,
        *,
        minutes: float = 15.0,
        pretrained: bool = False,
        catch_up: bool = True,
    ) -> None:
        if not minutes > 0:
            raise ValueError(f"minutes must be above 0, not {minutes}")
        super().__init__(recipe, backend, members=[], catch_up=catch_up)
        self.minutes, self.deadline = minutes, math.inf

    @classmethod
    def members(cls, options: Mapping[str, Any], plugins: "Plugins") -> list[Any]:
        from crosscast.jobs.resources import training_backends

        installed, trainable = plugins["model"].installed(), bool(training_backends(plugins))
        pool = [name for name in POOL if name in installed and (trainable or name not in NETWORKS)]
        if options["pretrained"]:
            plugins["model"].offer("chronos")
            pool.append("chronos")
        return [{"name": name, **OPTIONS.get(name, {})} for name in pool]

    def candidates(self, data: Dataset) -> list[Recipe]:
        needless = {
            "seasonal_naive": self.recipe.season == 1,
            "arima": len(data.series) * len(data.targets) > MOST_ARIMA_SERIES,  # it takes seconds for each
        }
        return [each for each in self.recipe.members if not needless.get(each.name)]

    def fit(self, data: Dataset, fold: Fold, runtime: Runtime) -> None:
        self.deadline = time.monotonic() + TRIAL_SHARE * 60 * self.minutes
        super().fit(data, fold, runtime)
        self.deadline = math.inf

    def attempt(self, member: Recipe, work: Callable[[Runtime], None], runtime: Runtime) -> bool:
        started, (first, last) = time.monotonic(), runtime.span

        def send(message: object) -> None:
            runtime.journal.send(message)
            needed = time.monotonic() - started
            # One that cannot finish must not use up the time of those after it.
            steady = member.per_series and not member.training and needed > PACE_SHARE * 60 * self.minutes
            if steady and isinstance(message, Progress) and message.done > first:
                needed *= (last - first) / (message.done - first)
            if started + needed > self.deadline and not member.baseline:
                raise _OutOfTimeError

        journal = copy.copy(runtime.journal)
        journal.send = send
        watched = replace(runtime, journal=journal)
        try:
            watched.report(0)
            work(watched)
        except Cancelled:
            raise
        except _OutOfTimeError:
            cause = f"time ran out (`minutes: {self.minutes:g}`), so a rerun may differ."
        except Exception as error:
            cause = f"it failed: {str(error).rstrip('.') or type(error).__name__}."
        else:
            return True
        self.notes.append(f"{self.recipe.label} left out {member.label}, because {cause}")
        return False
