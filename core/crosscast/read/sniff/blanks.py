"""What a blank cell of each covariate means: that there was none, or that its value is unknown."""

import numpy as np

from crosscast.arrays import Flags, Floats
from crosscast.errors import UserError, some, suggest
from crosscast.experiment.schema import Blanks, DataSettings
from crosscast.read.headings import match_name
from crosscast.read.parse.rows import Rows
from crosscast.read.series.timeline import Timeline

FEWEST_BLANKS = 0.05
"""A smaller share of a covariate's cells has only been lost."""
SIGNIFICANT = 5.0
"""Standard errors."""


def sniff_blanks(
    rows: Rows, timeline: Timeline, settings: DataSettings, notes: list[str]
) -> dict[str, Blanks]:
    """For each `past` and `future` covariate."""
    names, stated = [*settings.past, *settings.future], settings.blanks
    if isinstance(stated, str):
        return dict.fromkeys(names, stated)
    if wrong := next((name for name in stated if not match_name(name, names)), None):
        raise UserError(f'"{wrong}" is not in data.past or future. {suggest(wrong, names)}', "data.blanks")
    meanings = {match_name(name, names): meaning for name, meaning in stated.items()}
    found = {name: meanings.get(name) or _meaning(rows, timeline, name) for name in names}
    if none := [f'"{name}"' for name in names if found[name] == "none" and name not in meanings]:
        notes.append(
            f"A blank in {some(none)} is read as none; set `blanks: unknown` to keep the last value."
        )
    return found


def _meaning(rows: Rows, timeline: Timeline, name: str) -> Blanks:
    blank = np.isnan(rows.covariates[name])
    if not blank.any():
        return "unknown"
    observed = rows.observed()
    share, filled = np.mean(blank[observed]) if observed.any() else 0, rows.covariates[name][~blank]
    if share < FEWEST_BLANKS or not len(filled):
        return "unknown"
    # A column that holds one number can say something only by where it is blank.
    if name in rows.categories or filled.min() == filled.max() != 0:
        return "none"
    order = np.lexsort((timeline.steps, rows.series))
    if filled.min() == filled.max() or not _moves_target(
        blank[order], next(iter(rows.targets.values()))[order], rows.series[order]
    ):
        return "unknown"
    raise UserError(
        f'"{name}" is blank in {share:.0%} of the rows, and the target is different there. If a blank '
        "means 0, set `blanks: none`; if the last value still holds, set `blanks: unknown`.",
        "data.blanks",
    )


def _moves_target(blank: Flags, target: Floats, series: np.ndarray) -> bool:
    """Whether the target jumps one way wherever a series' blanks begin, and back where they end.

    A price is often blank where nothing was sold, so a target of 0 is no evidence.
    """
    kept = ~np.isnan(target) & (target != 0)
    turns = np.diff(blank[kept].astype(np.int8)) * (np.diff(series[kept]) == 0)
    signs = np.sign(np.diff(target[kept])) * turns
    return bool(abs(signs.sum()) > SIGNIFICANT * np.sqrt(np.count_nonzero(signs)))
