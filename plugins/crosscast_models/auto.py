"""An ensemble that chooses its own members."""

from typing import Any

from crosscast.models import MemberChoices
from crosscast_models.ensemble import WeightedEnsemble

# The quick come first, so that a short budget still buys a varied ensemble.
POOL = ("ridge", "theta", "gradient_boosting", "ets", "lstm", "nhits", "mlp", "arima")
# A damped trend is the safer one, and leaves a third of the forms to estimate.
OPTIONS = {"ets": {"damped": True}}
MOST_ARIMA_SERIES = 10
"""It takes seconds for each."""
# The rest of the budget is for the two later fits, which are of fewer members and need no early stopping.
TRIAL_SHARE = 0.45


class Auto(WeightedEnsemble):
    """Tries a pool of the installed models for up to `minutes`, and forecasts with their ensemble."""

    optional_members = True

    def __init__(self, *, minutes: float = 15.0, pretrained: bool = False) -> None:
        if not minutes > 0:
            raise ValueError(f"minutes must be above 0, not {minutes}")
        self.seconds, self.pretrained = TRIAL_SHARE * 60 * minutes, pretrained

    def members(self, choices: MemberChoices) -> list[str | dict[str, Any]]:
        many = choices.series * choices.targets > MOST_ARIMA_SERIES
        pool = [name for name in POOL if name in choices.installed and not (many and name == "arima")]
        pool += ["chronos"] * self.pretrained
        return [*choices.baselines, *({"name": name, **OPTIONS.get(name, {})} for name in pool)]
