"""Resolves `training.loss` and the weights, refusing what does not suit the data."""

import numpy as np

from crosscast.abilities import Statistic
from crosscast.dataset import Dataset
from crosscast.errors import UserError, suggest
from crosscast.experiment.schema import STANDARD_LOSSES, Experiment, LossEntry, TrainingSettings
from crosscast.losses import Distribution, Loss
from crosscast.losses.plugin import PluginLoss
from crosscast.plugins.options import checked_options
from crosscast.plugins.registry import Catalog
from crosscast.train.trial.running import try_loss

KEY = "training.loss"
SUPPORTS = {
    "non-negative": "values from 0 up",
    "positive": "values above 0",
    "counts": "whole numbers from 0 up",
}


def likelihood_for(data: Dataset, point: Statistic) -> str:
    """What `loss: likelihood` means. Student's t cannot put weight on 0, or give the mean of skewed data."""
    values = data.actual
    if (values < 0).any() or (point == "median" and not (values == 0).any()):
        return "student_t"
    return "tweedie" if (values % 1 > 0).any() else "negative_binomial"


def check_loss_names(experiment: Experiment, catalog: Catalog) -> None:
    """Also where no model would use one, since a slip should never pass unseen."""
    _check_name(experiment.training.loss_entry.name, catalog, KEY)
    for index, entry in enumerate(experiment.model):
        if entry.training:
            _check_name(entry.training.loss_entry.name, catalog, f"model.{index}.{KEY}")


def _check_name(name: str, catalog: Catalog, key: str) -> None:
    if name not in (names := ["auto", *STANDARD_LOSSES, "likelihood", *catalog.offers]):
        raise UserError(f'no loss "{name}". {suggest(name, names)}', key)


def plugin_loss(entry: LossEntry, catalog: Catalog, data: Dataset) -> PluginLoss | None:
    """None for a standard loss."""
    if entry.name in ("auto", *STANDARD_LOSSES):
        if entry.options:
            raise UserError(f"{entry.name} has no options.", KEY)
        return None
    _check_name(entry.name, catalog, KEY)
    item = catalog.get(entry.name, KEY)
    if not (isinstance(item, type) and issubclass(item, Loss | Distribution)):
        raise UserError(
            f'"{entry.name}" must be a subclass of Loss or Distribution, from crosscast.losses.', KEY
        )
    options = checked_options(item, entry.options, KEY, ["name"])
    if issubclass(item, Distribution):
        loss = PluginLoss(options, 1 + item.extras, True, support=item.support, item=item)
        _check_support(entry.name, loss, data)
    else:
        loss = PluginLoss(options, 1, False, item.estimates, item=item)
    try:
        item(**options)
        try_loss(loss)
    except ValueError as error:
        problem = error.message if isinstance(error, UserError) else f"{error}."
        raise UserError(f"{entry.name}: {problem}", KEY) from None
    return loss


def row_weights(settings: TrainingSettings, data: Dataset) -> str | None:
    """The name of their covariate."""
    if settings.row_weights is None:
        return None
    key, names = "training.row_weights", {each.name.casefold(): each.name for each in data.covariates}
    if not (name := names.get(settings.row_weights.casefold())):
        hint = suggest(settings.row_weights, names.values())
        raise UserError(f'list "{settings.row_weights}" in data.past, future or static. {hint}'.strip(), key)
    values = data.by_row(name)[~np.isnan(data.actual).all(axis=1)]
    if data.covariate(name).categories is not None or not (values >= 0).all() or not values.any():
        raise UserError(f'"{name}" must hold a number from 0 up beside every target, and some above 0.', key)
    return name


def step_weights(settings: TrainingSettings, horizon: int) -> tuple[float, ...]:
    weights, key = settings.step_weights, "training.step_weights"
    if weights and settings.strategy == "recursive":
        raise UserError("a recursive model learns one step ahead only. Use `strategy: direct`.", key)
    if weights and (len(weights) != horizon or not any(weights)):
        raise UserError(f"give one weight for each of the {horizon:,} steps ahead, and one above 0.", key)
    return tuple(each / max(weights) for each in weights)


def _check_support(name: str, loss: PluginLoss, data: Dataset) -> None:
    fractions = (data.actual % 1 > 0) & (loss.support == "counts")
    if len(found := np.argwhere(loss.impossible(data.actual) | fractions)):
        row, target = found[0]
        series = data.series[data.series_of(row)]
        where = f'"{data.targets[target]}" is {data.actual[row, target]:g} in the series "{series}"'
        fix = "tweedie takes any value from 0 up, and student_t any at all."
        raise UserError(f"{name} is for {SUPPORTS[loss.support]}, but {where}. {fix}", KEY)
