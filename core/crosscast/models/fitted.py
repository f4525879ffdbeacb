"""A trained model as plain data, with its post-processing: what a backtest gives and a run folder keeps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from crosscast.arrays import Ints
from crosscast.bundle import Bundle
from crosscast.errors import JobError, UserError
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.postprocess import Steps, apply_steps
from crosscast.forecast.reconciliation import Reconciliation
from crosscast.models.mixing import mixed
from crosscast.models.recipe import Recipe
from crosscast.models.running import build_model, raw_forecast
from crosscast.plugins.registry import load
from crosscast.train.backend import Backend

MOST_PATHS, MOST_PATH_VALUES, MOST_PATH_WINDOWS = 10_000, 10**8, 200_000

Span = tuple[int, int]
"""The first of a run of series, and the one after its last."""


class StoredParts(Mapping[Span, Bundle]):
    """Each is read only when it is used, since there may be thousands."""

    def __init__(self, spans: Iterable[Span], read: Callable[[Span], Bundle]) -> None:
        self._spans, self._read = list(spans), read

    def __getitem__(self, span: Span) -> Bundle:
        return self._read(span)

    def __iter__(self) -> Iterator[Span]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)


@dataclass(frozen=True, eq=False)
class FittedModel:
    recipe: Recipe
    parts: Mapping[Span, Bundle]
    """The saved state for each run of series. A global model has one, and an ensemble none."""
    steps: Steps
    members: tuple[tuple[float, FittedModel], ...] = ()
    """For an ensemble: each member that it kept, after its weight."""
    last_step: int | None = None
    """The latest step that fitting or calibration saw; None if they saw none."""
    reconciliation: Reconciliation | None = None
    totals: Mapping[int, Steps] = field(default_factory=dict)
    """The post-processing of each total, by its number of steps."""

    def tree(self) -> Iterator[FittedModel]:
        """Itself, its members, and theirs."""
        yield self
        for _, member in self.members:
            yield from member.tree()

    def in_memory(self) -> FittedModel:
        """With its parts read, so that it needs nothing more from wherever they were kept."""
        members = tuple((weight, each.in_memory()) for weight, each in self.members)
        return replace(self, parts=dict(self.parts), members=members)

    def drawing(self, paths: int, steps: int) -> FittedModel:
        """One whose forecasts have that many sample paths, of that many steps over all series."""
        label, training = self.recipe.label, self.recipe.training
        if not (training and training.objective.distribution):
            problem = f"{label} has no distribution to draw paths from"
            raise UserError(f"{problem}. Train a network with one, such as `training.loss: student_t`.")
        if self.reconciliation:
            raise UserError("sample paths cannot be reconciled. Train without `hierarchy` to draw them.")
        most = min(MOST_PATHS, MOST_PATH_VALUES // max(steps * self.recipe.targets, 1))
        if self.recipe.recursive and self.recipe.joint:  # all series of every path are then in one batch
            most = min(most, MOST_PATH_WINDOWS // len(self.recipe.joint))
        if not 1 <= paths <= most:
            raise UserError(f"the number of paths must be from 1 to {most:,} here, not {paths:,}.")
        return replace(self, recipe=replace(self.recipe, paths=paths))

    def forecast(
        self,
        data: ScreenedData,
        origins: Ints,
        horizon: int,
        backend: Backend | None,
        series: tuple[str, ...],
    ) -> Forecast:
        """`series` names those of the dataset that it was fitted on, which its spans count."""
        own = data.under(self.recipe.features)
        if self.members:
            forecast = self._combined(
                data, lambda member: member.forecast(data, origins, horizon, backend, series)
            )
            return apply_steps(self.steps, forecast, own)
        spans, pieces = list(self.parts), []
        home = {name: place for place, span in enumerate(spans) for name in series[slice(*span)]}
        # A new series goes to the first part, which gives it the model's fallback.
        places = np.array([home.get(name, 0) for name in data.raw.series])[data.raw.series_of(origins)]
        for place in np.unique(places):
            model, chosen = build_model(self.recipe, backend), np.flatnonzero(places == place)
            model.load(self.parts[spans[place]])
            pieces.append((chosen, raw_forecast(model, own, origins[chosen], horizon)))
        return apply_steps(self.steps, Forecast.gathered(origins, pieces), own)

    def _combined(self, data: ScreenedData, forecast: Callable[[FittedModel], Forecast]) -> Forecast:
        members, forecasts, notes = [], [], []
        for weight, member in self.members:
            try:
                forecasts.append(forecast(member))
                members.append((weight, member.recipe))
            except JobError as error:
                if not load(self.recipe.model).optional_members:
                    raise
                notes.append(left_out(self.recipe, member.recipe, f"it failed: {error}"))
        if not members:
            raise JobError(" ".join(notes))
        return mixed(self.recipe, members, forecasts, data.raw).noted(*notes)


def left_out(ensemble: Recipe, member: Recipe, cause: str) -> str:
    return f"{ensemble.label} left out {member.label}, because {cause.rstrip('.')}."
