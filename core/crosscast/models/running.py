"""Builds any kind of single model from its recipe, and gets a checked forecast from it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from crosscast.abilities import Abilities, Kind
from crosscast.arrays import Floats, Ints
from crosscast.dataset import Dataset
from crosscast.errors import JobError, UserError, some
from crosscast.features.screening import ScreenedData
from crosscast.forecast.forecast import Forecast
from crosscast.models.joint import JointModel
from crosscast.models.model import Model
from crosscast.models.neural import NeuralModel
from crosscast.models.recipe import Recipe
from crosscast.models.series import SeriesAdapter
from crosscast.models.tabular import TabularModel
from crosscast.models.windowed import WindowModel
from crosscast.plugins.registry import load
from crosscast.train.backend import Backend

ADAPTERS: dict[Kind, type[Model]] = {
    "network": NeuralModel,
    "native": NeuralModel,
    "series": SeriesAdapter,
    "regressor": TabularModel,
}
VALUES_AT_ONCE = 2**22
PRETRAINED_ORIGINS_AT_ONCE = 128


def adapter(model: type) -> type:
    """The class that runs this one: itself, unless the core wraps its kind."""
    return ADAPTERS.get(Abilities.of(model).model_kind, model)


def reads_windows(model: Any) -> bool:
    """Whether it is given scaled windows. Only a native class is still a reference, or a backend's."""
    return not isinstance(model, type) or issubclass(adapter(model), WindowModel)


def check_horizon(recipe: Recipe, horizon: int) -> None:
    """A model on windows goes further than it was trained to only in order to bridge missing steps."""
    for each in recipe.tree() if horizon > recipe.horizon else ():
        if each.members or not reads_windows(each.model):
            continue
        if not each.recursive:
            trained = f'"{each.label}" was trained to forecast {each.horizon} steps at once'
            raise UserError(
                f"{trained}. For more, train with a longer window.horizon or `strategy: recursive`."
            )
        if past := each.covariates("past"):
            raise UserError(f'"{each.label}" reads the past covariate {some(past)}, so it forecasts 1 step.')


def build_model(recipe: Recipe, backend: Backend | None) -> Model:
    model = load(recipe.model)
    if adapter(model) is model:
        return model(recipe, backend, **recipe.options)
    return (JointModel if recipe.joint else adapter(model))(recipe, backend)


def raw_forecast(
    model: Model, data: ScreenedData, origins: Ints, horizon: int, tick: Callable[[], None] = lambda: None
) -> Forecast:
    """Before post-processing. It is made in batches, with a `tick` between them."""
    recipe = model.recipe
    if isinstance(model, JointModel):
        forecast = model.forecast_together(data, origins, horizon)
        return _checked(model, forecast, data.raw, origins, horizon).noted(*model.notes)
    size = max(VALUES_AT_ONCE // (horizon * recipe.targets * max(len(recipe.levels), 1)), 1)
    size = min(size, PRETRAINED_ORIGINS_AT_ONCE) if recipe.framework else size

    def pieces() -> Iterator[tuple[Ints, Forecast]]:
        for start in range(0, len(origins), size):
            if start:
                tick()
            own, rows = data.around(origins[start : start + size])
            for places, view, local in own.views(rows):
                yield (
                    start + places,
                    _checked(model, model.forecast(view, local, horizon), view, local, horizon),
                )

    return Forecast.gathered(origins, pieces()).noted(*model.notes)


def _checked(
    model: Model, forecast: Forecast | Floats, data: Dataset, origins: Ints, horizon: int
) -> Forecast:
    recipe = model.recipe
    shape, outputs = (len(origins), horizon, recipe.targets), len(recipe.levels) or 1
    if not isinstance(forecast, Forecast):
        if forecast.shape not in ((*shape, 1), (*shape, outputs)):
            found = f"the forecast has shape {list(forecast.shape)}"
            raise JobError(
                f"{found}; it must be [origins, horizon, targets, outputs], here {[*shape, outputs]}."
            )
        forecast = Forecast.from_outputs(origins, forecast, model.statistic, recipe.levels)
    if forecast.point.shape != shape or forecast.levels not in ((), recipe.levels):
        raise JobError(
            f"the forecast must have shape {list(shape)}, and no quantiles or those of the recipe."
        )
    broken = np.any(
        [~np.isfinite(each).reshape(len(origins), -1).all(1) for each in forecast.arrays.values()], 0
    )
    if broken.any():
        series = data.series[data.series_of(origins[broken])[0]]
        raise JobError(
            f'the forecast is not finite for {broken.sum():,} origins, the first in series "{series}".'
        )
    if (
        recipe.point == "median" and forecast.statistic == "mean"
    ):  # the median if it has one, else its best guess
        return replace(
            forecast, point=forecast.quantile(0.5) if forecast.levels else forecast.point, statistic="median"
        )
    return forecast
