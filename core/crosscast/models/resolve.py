"""From a model entry and a fold's training rows to a `Recipe`, refusing early what cannot work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from crosscast.abilities import Abilities, Statistic, is_neutral
from crosscast.errors import UserError, some
from crosscast.experiment.presets import complete, with_model_defaults
from crosscast.experiment.schema import Experiment, ModelEntry, TrainingSettings
from crosscast.experiment.validation import validate
from crosscast.features.choices import choose_features, choose_lookback, for_sparse_amounts
from crosscast.features.evidence import Evidence
from crosscast.forecast.baselines import Baseline, baselines_for
from crosscast.losses.plugin import PluginLoss
from crosscast.models.bounds import target_bounds
from crosscast.models.ensemble import Ensemble, MemberChoices
from crosscast.models.limits import check_network
from crosscast.models.losses import likelihood_for, plugin_loss, row_weights, step_weights
from crosscast.models.recipe import Recipe
from crosscast.models.running import build_model, reads_windows
from crosscast.models.scope import joint_series, links_among
from crosscast.models.unused import for_networks_alone, refuse_unused, unused_notes
from crosscast.models.windowed import WindowModel
from crosscast.plugins import Plugins
from crosscast.plugins.options import checked_options
from crosscast.plugins.registry import Catalog, load
from crosscast.train.choices import choose_training
from crosscast.windows.origins import training_origins

FEWEST_WINDOWS = 3
HOPELESS_SEASON = 1.25
"""Repeating a season is not credible if its error is this many times that of the last value."""


@dataclass(frozen=True)
class Resolver:
    experiment: Experiment
    evidence: Evidence
    plugins: Plugins
    point: Statistic = "median"
    backends: tuple[str, ...] = ()
    pretrained_origins: int = 0
    notes: list[str] = field(default_factory=list)
    unasked: bool = False
    """Its entries are an ensemble's own choice, so every model on windows must earn its say."""
    losses: Catalog | None = None
    """In place of those of `plugins`, for a worker, which has only the installed ones."""

    @property
    def baselines(self) -> tuple[Baseline, ...]:
        return baselines_for(self.evidence.seasons, self.evidence.mean_steps(self.experiment.window.horizon))

    @cached_property
    def credible_baselines(self) -> tuple[Baseline, ...]:
        """The training rows judge one far more surely than the validation rows, which luck can sway."""
        change = partial(self.evidence.change, log=False)
        worst = HOPELESS_SEASON * change((self.experiment.window.horizon + 1) // 2)
        return tuple(each for each in self.baselines if each.season == 1 or change(each.season) <= worst)

    def resolve(self, entry: ModelEntry, item: Any, key: str) -> Recipe:
        """`item` is the entry's class or a reference to it, and `key` its place in the experiment."""
        model = load(item)
        abilities = Abilities.of(model)
        options = checked_options(model, entry.options, key, ModelEntry.model_fields)
        with _pointing_at(entry, key):
            refuse_unused(entry, self.experiment, abilities)
        with _blaming(entry, key):
            entry_in_full = complete(entry, self.experiment)
            for section, defaults in abilities.defaults.items():
                if section not in ("features", "training"):
                    raise ValueError(
                        f'its `defaults` name "{section}", but can only name features and training'
                    )
                settings = with_model_defaults(getattr(entry_in_full, section), dict(defaults))
                entry_in_full = entry_in_full.model_copy(update={section: settings})
        windowed = reads_windows(model)
        with _pointing_at(entry, key):
            recipe = replace(self._recipe(entry_in_full, abilities, options, windowed), model=item)
        if abilities.model_kind == "ensemble":
            with _blaming(entry, key):
                ensemble = model(**options)
            training = entry_in_full.training
            assert training is not None
            with _pointing_at(entry, key):  # or an optional member would be left out for the mistake
                self._loss(training)
                row_weights(training, self.evidence.data)
                step_weights(training, recipe.horizon)
            if ensemble.optional_members and (asked := for_networks_alone(training)):
                self.notes.append(f"In {entry.title}, only the networks use training.{some(asked, 6)}.")
            return self._with_members(recipe, ensemble, entry_in_full, key)
        self.notes.extend(unused_notes(entry, self.experiment, self.evidence, recipe, abilities, windowed))
        with _blaming(entry, key):
            built = build_model(recipe, None)
            if abilities.model_kind == "network" and isinstance(built, WindowModel):
                check_network(model(built.task, **options), built.task, recipe, self.evidence)
        return recipe

    def _with_members(self, recipe: Recipe, ensemble: Ensemble, entry: ModelEntry, key: str) -> Recipe:
        optional = ensemble.optional_members
        window = self.experiment.window.model_copy(update={"lookback": entry.lookback})
        inherited: dict[str, Any] = {
            "features": entry.features,
            "training": entry.training,
            "window": window,
            "postprocess": [],
        }
        # What a member that the user did not name leaves unused is no news.
        resolver = replace(
            self,
            experiment=self.experiment.model_copy(update=inherited),
            notes=[] if optional else self.notes,
            unasked=optional,
        )
        members = []
        with _blaming(entry, key):
            wanted = ensemble.members(self._choices(optional))
        self.notes.extend(f"{recipe.label} {each}" for each in ensemble.notes)
        for settings in wanted:
            member = validate(ModelEntry, settings if isinstance(settings, dict) else {"name": settings}, key)
            item = self.plugins["model"].get(member.name, key)
            if not is_neutral(item):
                raise UserError(f'"{member.name}" is a native model, and cannot be a member of another.', key)
            try:
                if self.backends or not (optional and Abilities.of(item).neural):
                    members.append(_as_member(resolver.resolve(member, item, key)))
            except UserError as error:
                if not optional:
                    raise
                self.notes.append(f"{recipe.label} leaves out {member.title}: {error.message}")
        if leaning := [each.label for each in members if each.leans]:
            problem = (
                f"{recipe.label} weighs its members by the metric, which would undo the loss of {leaning[0]}"
            )
            raise UserError(f"{problem}. Run that network on its own.", key)
        labels = [each.label for each in members]
        if not labels:
            raise UserError(f"{recipe.label}: members must name at least one model.", key)
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise UserError(
                f'{recipe.label}: two members are called "{twice[0]}". Give one another `label`.', key
            )
        return replace(
            recipe,
            members=tuple(members),
            heeds_calendar=True,
            deterministic=all(each.deterministic for each in members),
            framework=next((each.framework for each in members if each.framework), None),
        )

    def _choices(self, optional: bool) -> MemberChoices:
        evidence, data, horizon = self.evidence, self.evidence.data, self.experiment.window.horizon
        baselines = self.credible_baselines if optional else self.baselines
        return MemberChoices(
            installed=tuple(self.plugins["model"].installed()),
            baselines=tuple(each.entry for each in baselines),
            series=len(data.series),
            targets=len(data.targets),
            horizon=horizon,
            seasons=evidence.seasons,
            length=evidence.length,
            rows=int(evidence.lengths.sum()),
            covariates=sum(each.role != "static" for each in data.covariates),
            origins=self.pretrained_origins,
            backends=self.backends,
            links=len(data.links),
        )

    def _recipe(
        self, entry: ModelEntry, abilities: Abilities, options: dict[str, Any], windowed: bool
    ) -> Recipe:
        assert entry.features and entry.training and entry.lookback
        experiment, evidence, training = self.experiment, self.evidence, entry.training
        recursive = windowed and training.strategy == "recursive"
        per_series = abilities.local or (windowed and training.scope == "per_series")
        span = 1 if recursive else experiment.window.horizon
        features = choose_features(entry.features, evidence, span, tuple(abilities.uses), self.point)
        if windowed and per_series:  # a model of one series can learn nothing from what never changes in it
            features = replace(
                features, inputs=tuple(each for each in features.inputs if each.role != "static")
            )
        joint, loss = tuple[str, ...](), None
        if abilities.neural:
            joint = joint_series(evidence.data) if training.scope == "joint" else ()
            training, loss = self._loss(training)
        if loss and loss.has_zeros:
            features = for_sparse_amounts(features, entry.features, evidence)
        loss = loss and replace(loss, log=features.log)
        # Shrinkage judges by the run's metric, which knows nothing of weights or unequal costs.
        own_aim = (loss and loss.leans) or training.row_weights or training.step_weights
        automatic = training.epochs == "auto" and not training.steps and not own_aim
        doubted = automatic if abilities.neural else windowed and self.unasked
        guarded = features.outliers and abilities.model_kind != "ensemble"  # its members are
        steps = {
            "mean": self.point == "mean",
            "shrink": doubted and entry.features.center == "auto",
            "calibrate": bool(experiment.levels),
            "level": guarded,
            "limit": guarded,
            "floor": True,
        }
        bounds = target_bounds(experiment.data, evidence.data, self.notes)
        names = [name for name, wanted in steps.items() if wanted] + experiment.postprocess
        recipe = Recipe(
            entry.name,
            entry.title,
            options,
            choose_lookback(evidence, span, abilities, features)
            if entry.lookback == "auto"
            else entry.lookback,
            experiment.window.horizon,
            len(evidence.data.targets),
            evidence.season,
            experiment.levels,
            self.point,
            per_series,
            recursive,
            training.refit,
            features,
            postprocess=(*names, "bounds") if bounds else tuple(names),  # last, so that no step undoes it
            bounds=bounds,
            baselines=self.credible_baselines,
            local_time=True,
            joint=joint,
            links=links_among(joint, evidence.data) if "links" in abilities.uses else (),
            **{
                name: getattr(abilities, name)
                for name in ("baseline", "learns", "deterministic", "framework")
            },
        )
        return self._for_windows(recipe, span, training, abilities.neural, loss) if windowed else recipe

    def _loss(self, training: TrainingSettings) -> tuple[TrainingSettings, PluginLoss | None]:
        data, entry = self.evidence.data, training.loss_entry
        if entry.name == "likelihood":
            entry = entry.model_copy(update={"name": likelihood_for(data, self.point)})
        loss = plugin_loss(entry, self.losses or self.plugins["loss"], data)
        return training.model_copy(update={"loss": entry}), loss

    def _for_windows(
        self, recipe: Recipe, span: int, training: TrainingSettings, neural: bool, loss: PluginLoss | None
    ) -> Recipe:
        evidence = self.evidence
        if recipe.recursive and recipe.horizon > 1 and (past := recipe.covariates("past")):
            problem = f"a recursive model cannot use the past covariate {some(past)}"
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
        levels = () if recipe.recursive else recipe.levels
        sizes, together = (int(windows), span * recipe.targets), len(recipe.joint) or 1
        chosen = replace(
            choose_training(training, *sizes, levels, self.point == "mean", loss, together),
            row_weights=row_weights(training, evidence.data),
            step_weights=step_weights(training, span),
        )
        return replace(recipe, training=chosen)


def _as_member(recipe: Recipe) -> Recipe:
    """A pretrained member forecasts too few validation rows to be calibrated, and keeps its own quantiles."""
    steps = tuple(each for each in recipe.postprocess if each != "calibrate")
    return replace(recipe, postprocess=steps) if recipe.pretrained else recipe


@contextmanager
def _blaming(entry: ModelEntry, key: str) -> Iterator[None]:
    """A ValueError from a model's own code reaches the user as a message about its entry."""
    try:
        yield
    except (ValueError, ZeroDivisionError) as error:
        if isinstance(error, UserError) and error.key:
            raise
        problem = error.message if isinstance(error, UserError) else f"{error}."
        raise UserError(f"{entry.title}: {problem}", key) from None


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
