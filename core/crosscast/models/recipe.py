"""One model entry with every `auto` resolved for one fold: all that is needed to build the model."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from crosscast.abilities import Statistic
from crosscast.features.spec import Features
from crosscast.forecast.baselines import Baseline
from crosscast.forecast.postprocess import TargetBounds
from crosscast.train.schedule import Training


@dataclass(frozen=True)
class Recipe:
    name: str
    label: str
    options: dict[str, Any]
    lookback: int
    horizon: int
    targets: int = 1
    season: int = 1
    levels: tuple[float, ...] = ()
    point: Statistic = "median"
    per_series: bool = False
    recursive: bool = False
    refit: bool = True
    features: Features = field(default_factory=Features)
    training: Training | None = None
    """For networks."""
    postprocess: tuple[str, ...] = ()
    """The names of its post-processing steps, in order."""
    bounds: TargetBounds = ()
    baselines: tuple[Baseline, ...] = ()
    """Those that suit the data."""
    baseline: bool = False
    learns: bool = True
    deterministic: bool = False
    framework: str | None = None
    """These four are as in `Abilities`. An ensemble's follow from its members'."""
    local_time: bool = False
    """Whether it counts steps on the local clock. Models that older versions saved count them in UTC."""
    heeds_calendar: bool = False
    """For an ensemble: see `mixed`. Those that older versions saved mix alike on every day."""
    joint: tuple[str, ...] = ()
    """With `scope: joint`: the series, in the order in which a batch holds them."""
    links: tuple[tuple[int, int, float], ...] = ()
    """See `Task.links`."""
    paths: int = 0
    """The sample paths to draw, which only a prediction asks for."""
    members: tuple[Recipe, ...] = ()
    """For an ensemble."""
    model: Any = None
    """The class, or a `Lazy` reference to it. It is never saved: a run folder holds only `name`."""

    def tree(self) -> Iterator[Recipe]:
        """Itself, its members, and theirs."""
        yield self
        for member in self.members:
            yield from member.tree()

    @property
    def pretrained(self) -> bool:
        """Whether it is a single model that runs a framework itself, and so pays dearly for each origin."""
        return bool(self.framework) and not self.members

    @property
    def needs_backend(self) -> bool:
        return any(each.training for each in self.tree())

    @property
    def leans(self) -> bool:
        """Whether its loss makes its point forecast neither a mean nor a median."""
        loss = self.training and self.training.objective.plugin
        return bool(loss and loss.leans)

    def with_loss(self, item: Any) -> Recipe:
        """With that as the class of its plugin's loss, if it has one."""
        if not (self.training and (objective := self.training.objective).plugin):
            return self
        objective = replace(objective, plugin=replace(objective.plugin, item=item))
        return replace(self, training=replace(self.training, objective=objective))

    def covariates(self, *roles: str) -> list[str]:
        """The names of those that it reads: all, or those with these roles."""
        inputs = (each for recipe in self.tree() for each in recipe.features.inputs)
        return list(dict.fromkeys(each.name for each in inputs if each.role in roles or not roles))
