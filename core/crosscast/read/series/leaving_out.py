"""`data.leave_out`: series that are not read, such as rows that are sums of the others."""

import numpy as np

from crosscast.dataset.names import key_of
from crosscast.errors import UserError, suggest
from crosscast.read.parse.labels import plain_spelling
from crosscast.read.parse.rows import Rows
from crosscast.read.series.timeline import Timeline

KEY = "data.leave_out"


def without_series(rows: Rows, timeline: Timeline, names: list[str], strict: bool) -> tuple[Rows, Timeline]:
    """A name is a whole series', or one of its ids. If `strict`, each must occur."""
    if not names:
        return rows, timeline
    known = [{name, *key_of(name), *key} for name, key in zip(rows.names, rows.keys, strict=True)]
    wanted = set(map(plain_spelling, names))
    if strict:
        spellings = {plain_spelling(each): each for own in known for each in own}
        if wrong := next((name for name in names if plain_spelling(name) not in spellings), None):
            raise UserError(f'no series or id "{wrong}". {suggest(wrong, sorted(spellings.values()))}', KEY)
    keep = np.array([wanted.isdisjoint(map(plain_spelling, own)) for own in known])[rows.series]
    if not keep.any():
        raise UserError("it leaves none of these rows.", KEY)
    return rows.filter(keep), timeline.filter(keep)
