"""What a report is made of. A chart is described once, here, and drawn by Plotly or by Matplotlib.

All text is plain text: whatever draws it does the escaping.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crosscast.arrays import Ints
from crosscast.dataset import TimeGrid

if TYPE_CHECKING:
    import pandas as pd

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a51a3", "#8c564b")
GREYS = ("#7b8494", "#b3bac5")
INK = "#1c2430"


@dataclass(frozen=True, eq=False)
class Trace:
    name: str
    x: ArrayLike
    """Numbers, datetime64 values or names."""
    y: ArrayLike
    """NaN breaks a line."""
    style: Literal["line", "dashed", "dotted", "points", "bars"] = "line"
    """Bars lie on their side, with the names in `x` down the left."""
    color: str | None = None
    """As #rrggbb. By default, the next of the palette."""
    bounds: tuple[ArrayLike, ArrayLike] | None = None
    """Low and high: a band around a line, or whiskers on points and bars."""
    hidden: bool = False
    """Left out until the reader clicks its name in the legend."""


@dataclass(frozen=True)
class Span:
    """A shaded stretch of the x axis."""

    name: str
    start: Any
    stop: Any
    color: str


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    traces: Sequence[Trace]
    x_title: str = ""
    y_title: str = ""
    caption: str = ""
    name: str = ""
    """For `Run.plot` and the files of `--plots`."""
    view: str = ""
    """Charts of a section that share a title are alternatives, and a picker chooses among their views."""
    spans: Sequence[Span] = ()
    window: tuple[Any, Any] | None = None
    """The stretch of the x axis that is shown first."""
    log_y: bool = False
    half: bool = False
    """It may share its row with another."""

    @property
    def sideways(self) -> bool:
        return any(trace.style == "bars" for trace in self.traces)

    @property
    def categories(self) -> list[str]:
        """The names along x, in order; none if it holds numbers or times."""
        named = [x for trace in self.traces if (x := np.asarray(trace.x)).dtype.kind in "OU"]
        return list(dict.fromkeys(str(name) for x in named for name in x))

    @property
    def grouped(self) -> bool:
        """Whether bars share a name, and so must lie side by side."""
        return sum(np.size(trace.x) for trace in self.traces) > len(self.categories)

    @property
    def bars(self) -> int:
        return len(self.categories) * (len(self.traces) if self.grouped else 1)

    def colored(self) -> list[tuple[Trace, str]]:
        return [(each, each.color or PALETTE[index % len(PALETTE)]) for index, each in enumerate(self.traces)]


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    text: str | Sequence[str] = ()
    """One paragraph or several."""
    table: pd.DataFrame | None = None
    """Shown without its index. Floats are rounded to about four digits."""
    charts: Sequence[Chart] = ()
    picker: str = "Series"
    """What the charts' views are views of."""

    @property
    def paragraphs(self) -> list[str]:
        return [each for each in ([self.text] if isinstance(self.text, str) else self.text) if each]


def chart_times(grid: TimeGrid, steps: Ints) -> NDArray[Any]:
    """Local times, or the steps themselves for rows without dates."""
    return grid.local(steps) if grid.seconds else steps
