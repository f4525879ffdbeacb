"""An ensemble that keeps one member."""

from typing import Any

import numpy as np

from crosscast.arrays import Floats
from crosscast.forecast import ValidationLoss
from crosscast.models import Ensemble, MemberChoices


class BestOf(Ensemble):
    """Whichever of `models` and the baselines does best on the validation rows."""

    def __init__(self, *, models: tuple[str, ...] = ("ridge",)) -> None:
        self.models = models

    def members(self, choices: MemberChoices) -> list[str | dict[str, Any]]:
        return [*self.models, *choices.baselines]

    def weights(self, forecasts: Floats, loss: ValidationLoss) -> Floats:
        return np.eye(len(forecasts))[np.argmin([loss(each) for each in forecasts])]
