"""From a model entry and a fold's training rows to a `Recipe`, refusing early what cannot work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crosscast.errors import UserError, some
from crosscast.experiment.presets import combine, complete, with_model_defaults
from crosscast.experiment.schema import Experiment, FeatureSettings, ModelEntry, TrainingSettings
from crosscast.experiment.validation import validate
from crosscast.features.choices import choose_features, choose_lookback, requested_covariates
from crosscast.features.evidence import Evidence
from crosscast.models.kinds import adapter, build_model, is_neutral
from crosscast.models.limits import check_fits_in_memory
from crosscast.models.model import Model
from crosscast.models.neural import NeuralModel
from crosscast.models.recipe import Recipe
from crosscast.models.traits import trait
from crosscast.models.windowed import WindowModel
from crosscast.nn.network import Network
from crosscast.notes import log
from crosscast.plugins import Plugins
from crosscast.plugins.options import checked_options
from crosscast.plugins.registry import load
from crosscast.train.choices import choose_training
from crosscast.windows.origins import training_origins

FEWEST_WINDOWS = 4
SQUARED_METRICS = ("mse", "rmse", "mse_z", "r2")


@dataclass(frozen=True)
class Settler:
    experiment: Experiment
    evidence: Evidence
    plugins: Plugins
    quiet: bool = False
    """For members that the user did not name, whose unused covariates are no news."""

    def settle(self, entry: ModelEntry, item: Any, key: str) -> Recipe:
        """`item` is the entry's class or a reference to it, and `key` its place in the experiment."""
        model = load(item)
        options = checked_options(model, entry.options, key, ModelEntry.model_fields)
        with _pointing_at(entry, key):
            recipe = self._recipe(complete(entry, self.experiment), model, options)
        if issubclass(model, Model):
            recipe = self._with_members(recipe, model, entry, key)
        recipe = replace(recipe, model=item)
        if entry.training and not recipe.needs_backend and not recipe.members:
            self._note_untrained(entry, issubclass(adapter(model), WindowModel))
        if entry.lookback not in (None, self.experiment.window.lookback) and not trait(model, "has_lookback"):
            log.warning("%s chooses how far back to read, and runs without its lookback.", entry.title)
        try:
            built = build_model(recipe, None)
            if isinstance(built, NeuralModel) and issubclass(model, Network):
                check_fits_in_memory(model(built.task, **options), built.task, recipe, self.evidence)
        except (ValueError, ZeroDivisionError) as error:
            problem = error.message if isinstance(error, UserError) else f"{error}."
            raise UserError(f"{entry.title}: {problem}", key) from None
        return recipe

    def _with_members(self, recipe: Recipe, model: type[Model], entry: ModelEntry, key: str) -> Recipe:
        members, settler = [], replace(self, quiet=model.optional_members)
        for settings in model.members(recipe.options, self.plugins):
            try:
                members.append(settler._member(settings, entry, key))
            except UserError as error:
                if not model.optional_members:
                    raise
                name = settings["name"] if isinstance(settings, dict) else settings
                log.warning("%s leaves out %s: %s", entry.title, name, error.message)
        if not members:
            return recipe
        return replace(
            recipe,
            members=tuple(members),
            deterministic=all(each.deterministic for each in members),
            framework=next((each.framework for each in members if each.framework), recipe.framework),
        )

    def _member(self, settings: Any, parent: ModelEntry, key: str) -> Recipe:
        entry = validate(ModelEntry, settings if isinstance(settings, dict) else {"name": settings}, key)
        inherited = complete(parent, self.experiment)
        window = self.experiment.window.model_copy(update={"lookback": inherited.lookback})
        within = {"features": inherited.features, "training": inherited.training, "window": window}
        settler = replace(self, experiment=self.experiment.model_copy(update=within))
        item = self.plugins["model"].get(entry.name, key)
        if not (isinstance(item, type) and is_neutral(item)):
            raise UserError(f'"{entry.name}" is a native model, and cannot be a member of another.', key)
        return settler.settle(entry, item, key)

    def _recipe(self, entry: ModelEntry, model: type, options: dict[str, Any]) -> Recipe:
        assert entry.features and entry.training and entry.lookback
        experiment, evidence, defaults = self.experiment, self.evidence, trait(model, "defaults")
        features = with_model_defaults(entry.features, defaults.get("features", {}))
        training = with_model_defaults(entry.training, defaults.get("training", {}))
        windowed = issubclass(adapter(model), WindowModel)
        recursive = windowed and training.strategy == "recursive"
        span = 1 if recursive else experiment.window.horizon
        automatic = choose_lookback(evidence, span, trait(model, "context_seasons"))
        recipe = Recipe(
            entry.name,
            entry.title,
            options,
            automatic if entry.lookback == "auto" else entry.lookback,
            experiment.window.horizon,
            len(evidence.data.targets),
            evidence.season,
            experiment.levels,
            per_series=trait(model, "local") or (windowed and training.scope == "per_series"),
            recursive=recursive,
            refit=training.refit,
            features=choose_features(features, evidence, span, tuple(trait(model, "uses"))),
            **{name: trait(model, name) for name in ("baseline", "deterministic", "framework")},
        )
        if not (self.quiet or recipe.baseline or _combines(model, options, self.plugins)):
            self._note_unused(recipe, features)
        if windowed:
            recipe = self._for_windows(recipe, span, training, adapter(model) is NeuralModel)
        if recipe.training and recipe.training.automatic and features.center == "auto":
            recipe = replace(recipe, training=replace(recipe.training, cautious=True))
        return recipe

    def _for_windows(self, recipe: Recipe, span: int, training: TrainingSettings, neural: bool) -> Recipe:
        evidence = self.evidence
        if recipe.recursive and recipe.horizon > 1 and (past := recipe.features.of("past")):
            problem = f"a recursive model cannot use the past covariate {some(each.name for each in past)}"
            fix = "Use `strategy: direct`, or leave it out with features.covariates."
            raise UserError(f"{problem}, whose later values are unknown. {fix}", "training.strategy")
        origins = training_origins(evidence.data, evidence.fold.train, recipe.lookback, span)
        longest = evidence.lengths.max()
        if longest < recipe.lookback + span or len(origins) < FEWEST_WINDOWS:
            needed = recipe.lookback + span + FEWEST_WINDOWS - 1
            raise UserError(
                f'too little data for "{recipe.label}": a lookback of {recipe.lookback:,} and a horizon of '
                f"{span:,} need {needed:,} training steps, and the longest series has {longest:,} once the "
                "test and validation parts are set aside. Add data, or shorten the window or the split.",
                "window.lookback",
            )
        if not neural:
            return recipe
        if isinstance(training.patience, int) and np.array_equal(*evidence.fold.validation):
            raise UserError("early stopping needs validation rows, and there are none.", "training.patience")
        windows = len(origins) // np.count_nonzero(evidence.lengths) if recipe.per_series else len(origins)
        squared = self.experiment.metrics[0].lower() in SQUARED_METRICS
        levels = () if recipe.recursive else recipe.levels
        return replace(recipe, training=choose_training(training, int(windows), levels, squared))

    def _note_untrained(self, entry: ModelEntry, windowed: bool) -> None:
        general, own = (combine(self.experiment.training, each) for each in (None, entry.training))
        heeded = ("preset", "refit", *(("scope", "strategy") if windowed else ()))
        unused = [name for name, value in own if name not in heeded and value != getattr(general, name)]
        if unused and not own.preset:
            log.warning("%s is no network, and runs without its training.%s.", entry.title, some(unused, 6))

    def _note_unused(self, recipe: Recipe, settings: FeatureSettings) -> None:
        features = recipe.features
        unused = [
            each.name
            for each in requested_covariates(settings, self.evidence)
            if each.role not in features.uses
        ]
        if not {"past", "future"} & set(features.uses):
            unused += ["holidays"] * (settings.holidays != "none") + ["lags"] * isinstance(
                settings.lags, list
            )
        if unused:
            log.warning("%s cannot use %s, and runs without.", recipe.label, some(unused, 6))


def _combines(model: type, options: dict[str, Any], plugins: Plugins) -> bool:
    return issubclass(model, Model) and bool(model.members(options, plugins))


@contextmanager
def _pointing_at(entry: ModelEntry, key: str) -> Iterator[None]:
    """An error about a setting that the entry overrides belongs to the entry's line."""
    try:
        yield
    except UserError as error:
        section, _, name = (error.key or "").partition(".")
        own = getattr(entry, section, None) if section in ("features", "training") else None
        if own and (name in own.model_fields_set or own.preset):
            raise UserError(error.message, f"{key}.{error.key}") from None
        if error.key == "window.lookback" and entry.lookback:
            raise UserError(error.message, f"{key}.lookback") from None
        raise
