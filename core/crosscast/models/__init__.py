"""The kinds of model, and the one interface through which the core fits, calls and saves them."""

from crosscast.abilities import Statistic
from crosscast.bundle import Bundle
from crosscast.features.scaling import natural_unit, signed_exp, signed_log
from crosscast.models.ensemble import Ensemble, MemberChoices
from crosscast.models.histories import Histories, History
from crosscast.models.model import Model
from crosscast.models.recipe import Recipe
from crosscast.models.series import SeriesModel
from crosscast.models.tabular import Regressor, Samples
from crosscast.train.backend import Backend
from crosscast.train.runtime import Runtime

__all__ = [
    "Backend",
    "Bundle",
    "Ensemble",
    "Histories",
    "History",
    "MemberChoices",
    "Model",
    "Recipe",
    "Regressor",
    "Runtime",
    "Samples",
    "SeriesModel",
    "Statistic",
    "natural_unit",
    "signed_exp",
    "signed_log",
]
