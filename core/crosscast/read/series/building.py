"""From rows on a grid to the dataset, over a saved one if there is one."""

import numpy as np
import pandas as pd

from crosscast.arrays import Ints, ranges
from crosscast.dataset import Dataset
from crosscast.dataset.bins import Cadence
from crosscast.experiment.schema import DataSettings
from crosscast.read.parse.rows import Rows
from crosscast.read.series.assemble import assemble
from crosscast.read.series.binning import without_part_periods
from crosscast.read.series.gaps import refuse_omitted_zeros, with_none, with_zeros
from crosscast.read.series.last_rows import with_last_rows
from crosscast.read.series.leaving_out import without_series
from crosscast.read.series.new_rows import first_covered_step, in_second_pass, without_overtaken_plans
from crosscast.read.series.timeline import Timeline, after_saved


def build(
    rows: Rows,
    timeline: Timeline,
    cadence: Cadence | None,
    settings: DataSettings,
    absent: set[str],
    saved: Dataset | None,
    notes: list[str],
) -> Dataset:
    """`absent` names the covariates that new rows did not bring, whose blanks say nothing."""
    by_the_clock = rows.clock is not None and np.isnan(rows.clock.offsets).all()
    if settings.wide:
        rows, timeline = rows.melted(), timeline.repeated(len(rows.targets))
    rows, timeline = without_series(rows, timeline, settings.leave_out, strict=saved is None)
    if saved and not settings.time:
        timeline = after_saved(rows, timeline, saved)
    elif saved and by_the_clock and not saved.bins:
        timeline = in_second_pass(rows, timeline, saved)
    # A file of new series alone does not say that the others sold nothing.
    covers_saved = saved is not None and not set(rows.names).isdisjoint(saved.series)
    if bins := saved.bins if saved and settings.time else None:
        rows, timeline = with_last_rows(rows, timeline, bins)
    assert isinstance(settings.blanks, dict)
    none = [name for name, meaning in settings.blanks.items() if meaning == "none"]
    new, positions = assemble(rows, timeline, settings, [name for name in none if name not in absent], notes)
    first, stop = new.observed
    begun, cut = stop > first, list[int]()
    if cadence:
        new, cut = without_part_periods(
            new, rows, timeline, positions, cadence, bins, settings.aggregate, notes
        )
    data = (
        saved.append(without_overtaken_plans(new, saved), consecutive=settings.gaps == "ignore")
        if saved
        else new
    )

    zeros = settings.gaps == "zero" or (settings.gaps == "auto" and settings.aggregate == "count")
    if zeros and settings.time and begun.any():
        # Only the span that these rows cover is filled: what happened outside it is not known.
        low, high = int(new.steps[first[begun]].min()), int(new.steps[stop[begun] - 1].max())
        low = max(low, first_covered_step(timeline.steps[rows.observed()], saved)) if saved else low
        numbers = pd.Index(data.series).get_indexer(pd.Index(new.series))
        taken: list[tuple[Ints, Ints]] = [(numbers[new.owners[positions]], timeline.steps)]
        if saved:
            known = ranges(saved.starts, saved.observed[1])
            taken.append((saved.owners[known], saved.steps[known]))
        untouched = len(saved.series) if saved and not covers_saved else 0
        data = with_zeros(data, low + (low in cut), high - (high in cut), taken, untouched)
    elif settings.gaps == "auto" and settings.aggregate in ("auto", "sum") and not saved:
        refuse_omitted_zeros(data, positions)
    return with_none(data, none)
