"""`data.bounds` for each target, checked against the training rows."""

import numpy as np

from crosscast.dataset import Dataset
from crosscast.errors import UserError, suggest
from crosscast.experiment.schema import DataSettings
from crosscast.forecast.postprocess import TargetBounds

KEY = "data.bounds"


def target_bounds(settings: DataSettings, data: Dataset, notes: list[str]) -> TargetBounds:
    """Nothing where none are stated."""
    if not (stated := settings.bounds):
        return ()
    if isinstance(stated, list):
        stated = dict.fromkeys(data.targets, stated)
    elif settings.wide:
        raise UserError("the columns of a wide table share one pair of bounds, such as [0, 100].", KEY)
    found: dict[str, list[float | None]] = {name.casefold(): [None, None] for name in data.targets}
    for name, pair in stated.items():
        if name.casefold() not in found:
            raise UserError(f'"{name}" is not a target. {suggest(name, data.targets)}', KEY)
        found[name.casefold()] = pair
    columns = data.without_aggregates().values.T
    for name, values, (low, high) in zip(data.targets, columns, found.values(), strict=True):
        outside = sum(
            np.count_nonzero(past(values, at))
            for past, at in ((np.less, low), (np.greater, high))
            if at is not None
        )
        if not outside:
            continue
        span = f"They run from {np.nanmin(values):g} to {np.nanmax(values):g}."
        if 2 * outside > np.count_nonzero(~np.isnan(values)):  # as with fractions for percentages
            raise UserError(f'most training values of "{name}" lie outside the bounds. {span}', KEY)
        notes.append(f'The training values of "{name}" pass data.bounds in {outside:,} rows. {span}')
    return tuple((low, high) for low, high in found.values())
