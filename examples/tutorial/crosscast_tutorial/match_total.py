"""A post-processing step that is fitted on validation forecasts."""

import numpy as np

from crosscast.forecast import Bundle, Forecast, HistoryStack, Postprocessor, ValidationSet


class MatchTotal(Postprocessor):
    """Scales the forecast by the factor that would have made its validation total right."""

    @classmethod
    def fit(cls, validation: ValidationSet) -> Bundle | None:
        if validation.forecast is None:
            return None
        actual = validation.targets(validation.forecast).actual()
        wanted, given = np.nansum(actual), validation.forecast.point[~np.isnan(actual)].sum()
        return Bundle({"factor": float(wanted / given)}) if min(wanted, given) > 0 else None

    def apply(self, forecast: Forecast, history: HistoryStack) -> Forecast:
        return forecast.map(lambda values: values * self.state.facts["factor"])
