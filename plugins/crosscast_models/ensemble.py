"""A weighted mean of other models."""

from typing import Any

from crosscast.arrays import Floats
from crosscast.forecast import ValidationLoss
from crosscast.models import Ensemble, MemberChoices
from crosscast_models.weighting import choose_weights


class WeightedEnsemble(Ensemble):
    """The weighted mean of `members`, with weights chosen on the validation rows."""

    def __init__(self, *, members: list[str | dict[str, Any]]) -> None:
        self._members = members

    def members(self, choices: MemberChoices) -> list[str | dict[str, Any]]:
        return self._members

    def weights(self, forecasts: Floats, loss: ValidationLoss) -> Floats:
        return choose_weights(forecasts, loss)
