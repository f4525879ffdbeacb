"""Catches codes such as -9999 that stand for "no value" but were not declared."""

import re

import numpy as np

from crosscast.arrays import Floats, Ints
from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import plural

_NINES = re.compile(r"-?9{2,}(\.9+)?|-?3276[78]|65535|-8{3,}|-7{3,}|-?[\d.]+e\+[23]\d")


class MarkerError(UserError):
    def __init__(self, message: str, key: str | None = None, marker: str = "") -> None:
        super().__init__(message, key)
        self.marker = marker


def refuse_markers(name: str, values: Floats, series: Ints, settings: DataSettings) -> None:
    """A marker is a telling number that is the column's extreme and stands apart from all the rest."""
    if "none" in settings.missing or not len(values):
        return
    for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
        text = f"{extreme:.7g}"
        nines = bool(_NINES.fullmatch(text))
        if not nines and not (extreme == -1 or (extreme < 0 and extreme % 100 == 0)):
            continue
        marked = values == extreme
        others = ~marked & ~np.isnan(values)
        count, rest = int(marked.sum()), values[others]
        low, high = (rest.min(), rest.max()) if len(rest) else (0, 0)
        repeated = count >= max(3, len(values) / 200)
        if not len(rest):
            suspect = nines and extreme <= -999
        elif extreme == -1:
            # Among whole numbers that come down to 0, it may be a return.
            suspect = repeated and high > 1 and (low > 2 or (low >= 0 and np.mean(rest % 1 > 0) > 0.5))
        elif extreme < 0:
            apart = low >= 0 or low - extreme > (high - low) / (4 if nines else 1)
            suspect = apart and (repeated or (nines and extreme <= -999))
        else:
            # A product may really cost 9999, but then it does not also cost 20.
            mixed = np.isin(np.unique(series[marked]), series[others]).any()
            suspect = extreme - high > 2 * (high - low) > 0 and extreme > 3 * high and mixed
            suspect = suspect and (extreme > 999 or repeated)
        if suspect:
            text = repr(float(extreme)).removesuffix(".0") if "e" in text else text
            otherwise = f", and otherwise between {low:g} and {high:g}" if len(rest) else ""
            raise MarkerError(
                f'"{name}" is {text} in {plural(count, "row")}{otherwise}. If that '
                f"stands for no value, add `missing: [{text}]`; if it is real, add `missing: [none]`.",
                "data.missing",
                text,
            )
