"""An ensemble that chooses its own members."""

from typing import Any, Literal

from crosscast.errors import require_above_zero
from crosscast.models import MemberChoices
from crosscast_models.ensemble import WeightedEnsemble

DEFAULT_MINUTES = 15.0
# The rest of the budget is for the two later fits, which are of fewer members and need no early stopping.
TRIAL_SHARE = 0.45
SHORT_SERIES, FEW_ROWS = 1500, 5000
"""With more to learn from, the statistical models, and `ridge`, seldom earn a weight."""
LONG_SERIES, LONG_HORIZON = 500, 12
"""From here `tide` repays its time: it errs less like `lstm` than `mlp` does."""
OPTIONS: dict[str, dict[str, Any]] = {
    "ets": {"damped": True},  # the safer trend, which leaves a third of the forms to estimate
    "tide": {"hidden": 48, "dropout": 0.0},  # as good in a mixture, in half the time
}
MANY_SERIES, MOST_ARIMA_SERIES = 100, 10

# Chronos' time goes with the patches that it reads and writes.
PATCH_STEPS, PATCHES_PER_SECOND = 16, 250
PATCHES, PATCHES_PER_ROW = 10_000, 0.3
"""What it may take by default: so many, and so many more for each training row."""
MOST_FOR_COVARIATES = 2.5
"""Times as many, since it reads each like a target and gains most with them."""
SHORTEST_CONTEXT, USUAL_CONTEXT, LONGEST_CONTEXT = 256, 1024, 2048


class Auto(WeightedEnsemble):
    """An ensemble of the installed models that suit the data; with `minutes`, of all that fit in them."""

    optional_members = True

    def __init__(self, *, minutes: float | None = None, pretrained: bool | Literal["auto"] = "auto") -> None:
        require_above_zero(minutes=minutes)
        self.thorough, self.pretrained = minutes is not None, pretrained
        self.seconds: float = TRIAL_SHARE * 60 * (minutes or DEFAULT_MINUTES)

    def members(self, choices: MemberChoices) -> list[str | dict[str, Any]]:
        pool = [
            {"name": name, **OPTIONS.get(name, {})}
            for name in self.pool(choices)
            if name in choices.installed
        ]
        if choices.links and not choices.backends:
            self.notes.append("cannot use data.links without PyTorch or TensorFlow, and runs without.")
        return [*choices.baselines, *self._chronos(choices), *pool]

    def pool(self, choices: MemberChoices) -> list[str]:
        """The quick come first, so that a short budget still buys a varied ensemble."""
        thorough, statistical = self.thorough, self.thorough or choices.length <= SHORT_SERIES
        # Among many series, the shape of a long window says more than the calendar does.
        shapes = choices.series >= MANY_SERIES and not choices.covariates
        long = choices.length >= LONG_SERIES and choices.horizon >= LONG_HORIZON
        wanted = {
            "lightgbm": True,
            "ridge": thorough or not choices.backends or choices.rows <= FEW_ROWS,
            "theta": statistical,
            "lstm": True,
            "mlp": thorough or not (shapes or long),
            "tide": thorough or (long and not shapes),
            "graph_wavenet": bool(choices.links),
            "ets": statistical,
            "nhits": thorough or shapes,
            "gradient_boosting": thorough,
            "arima": thorough and choices.series * choices.targets <= MOST_ARIMA_SERIES,
        }
        return [name for name in wanted if wanted[name]]

    def _chronos(self, choices: MemberChoices) -> list[dict[str, Any]]:
        """With the longest context that it can afford. It counts patches, since a clock would vary."""
        usable = "chronos" in choices.installed and set(choices.backends) <= {"torch"}
        if not (self.pretrained is True or (self.pretrained and usable)):
            return []
        variates = choices.targets + choices.covariates
        affordable, extra = self.seconds * PATCHES_PER_SECOND, min(variates, MOST_FOR_COVARIATES)
        if not self.thorough:
            affordable = min(affordable, extra * (PATCHES + PATCHES_PER_ROW * choices.rows))

        def patches(context: int) -> float:
            steps = min(context, choices.length) + choices.horizon
            return choices.origins * variates * (steps / PATCH_STEPS + 2)

        context = max(USUAL_CONTEXT, 3 * max(choices.seasons, default=1))
        cheap = patches(LONGEST_CONTEXT) <= affordable / extra  # more than the seasons call for gains little
        context = LONGEST_CONTEXT if self.thorough or cheap else min(context, LONGEST_CONTEXT)
        while patches(context) > affordable and context > SHORTEST_CONTEXT:
            context = max(context // 2, SHORTEST_CONTEXT)
        if patches(context) > affordable and self.pretrained is not True:
            minutes = patches(context) / PATCHES_PER_SECOND / 60
            self.notes.append(
                f"leaves out chronos, which would take about {minutes:,.1f} minutes on one core for "
                f"{choices.origins:,} forecasts. Set `pretrained: true` to use it."
            )
            return []
        return [{"name": "chronos", "context": context, "precision": "auto"}]
