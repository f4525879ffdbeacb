"""Settings that a model cannot act on are refused or pointed out, and never silently ignored."""

from collections.abc import Iterator, Sequence

from crosscast.abilities import Abilities
from crosscast.errors import UserError, some
from crosscast.experiment.presets import combine
from crosscast.experiment.schema import (
    STANDARD_LOSSES,
    Experiment,
    FeatureSettings,
    ModelEntry,
    TrainingSettings,
)
from crosscast.features.choices import requested_covariates
from crosscast.features.evidence import Evidence
from crosscast.models.recipe import Recipe


def refuse_unused(entry: ModelEntry, experiment: Experiment, abilities: Abilities) -> None:
    """For scaling, a transform or centring that the entry asks of its own model."""
    general, own = (combine(experiment.features, each) for each in (None, entry.features))
    for key in _stated(own):
        if key not in abilities.preprocessing and getattr(own, key) != getattr(general, key):
            raise UserError(f"this has no effect on {entry.title}. Remove it.", f"features.{key}")
    for key in abilities.defaults.get("features", ()):
        if key in Abilities.preprocessing and key not in abilities.preprocessing:
            raise UserError(
                f"{entry.title}: its `defaults` name features.{key}, which has no effect on it.", "model"
            )


def refuse_unused_by_all(experiment: Experiment, models: Sequence[Abilities]) -> None:
    """The same, where the experiment asks it of all its models."""
    for key in _stated(experiment.features):
        if models and not any(key in each.preprocessing for each in models):
            raise UserError("this has no effect on any of the models. Remove it.", f"features.{key}")


def unused_notes(
    entry: ModelEntry,
    experiment: Experiment,
    evidence: Evidence,
    recipe: Recipe,
    abilities: Abilities,
    windowed: bool,
) -> Iterator[str]:
    if recipe.baseline and not (entry.features or entry.training or entry.lookback):
        return
    features = combine(experiment.features, entry.features)
    unused = [
        each.name for each in requested_covariates(features, evidence) if each.name not in recipe.covariates()
    ]
    if not {"past", "future"} & set(abilities.uses):
        unused += ["holidays"] * (features.holidays != "none") + ["lags"] * isinstance(features.lags, list)
    unused += ["data.links"] * bool(evidence.data.links and not recipe.links)
    if unused and not recipe.baseline:
        yield f"{entry.title} cannot use {some(unused, 6)}, and runs without."
    if entry.lookback not in (None, experiment.window.lookback) and not abilities.has_lookback:
        yield f"{entry.title} chooses how far back to read, and runs without its lookback."
    general, own = (combine(experiment.training, each) for each in (None, entry.training))
    heeded = ("preset", "refit", *(("scope", "strategy") if windowed else ()))
    unused = [name for name, value in own if name not in heeded and value != getattr(general, name)]
    if unused and not (abilities.neural or own.preset):
        yield f"{entry.title} is no network, and runs without its training.{some(unused, 6)}."
    elif not (abilities.neural or recipe.baseline) and (asked := for_networks_alone(own)):
        yield f"{entry.title} is no network, and runs without training.{some(asked, 6)}."
    needs_joint = abilities.joint or "scope" in abilities.defaults.get("training", {})
    if recipe.joint and abilities.model_kind == "network" and not needs_joint:
        yield f"{entry.title} reads each series alone, so `scope: joint` changes only its batches."


def for_networks_alone(training: TrainingSettings) -> list[str]:
    """The keys that change what a network aims at or sees, which other models cannot follow."""
    asked = [name for name in ("row_weights", "step_weights") if getattr(training, name)]
    asked += ["loss"] * (training.loss_entry.name not in ("auto", *STANDARD_LOSSES))
    return asked + ["scope"] * (training.scope == "joint")


def _stated(features: FeatureSettings) -> list[str]:
    """The keys that ask for something. A preset asks only for what applies."""
    keys = () if features.preset else Abilities.preprocessing
    return [key for key in keys if getattr(features, key) not in ("auto", "none")]
