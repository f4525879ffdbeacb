"""Charts as Plotly's JSON. Plain dicts, because importing its graph objects takes longer than the whole report."""

import html
from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crosscast.report.parts import Chart, Trace

DASHES = {"line": "solid", "dashed": "6px,5px", "dotted": "2px,3px"}
FEW_POINTS = 30
LONGEST_LABEL = 28


class Figures:
    """Arrays are kept apart from the figures, as base64 doubles, so that one shared by many lines is stored once."""

    def __init__(self) -> None:
        self.arrays: dict[str, int] = {}

    def figure(self, chart: Chart) -> dict[str, Any]:
        data = [part for trace, color in chart.colored() for part in self._traces(trace, color, chart)]
        if chart.traces and chart.traces[0].name == "actual":
            data[0]["zorder"] = 1
        data += [
            _span_key(name, color) for name, color in {s.name: s.color for s in chart.spans[::-1]}.items()
        ]
        along: dict[str, Any] = {"title": {"text": _text(chart.x_title)}, "showgrid": False, "showline": True}
        across: dict[str, Any] = {"title": {"text": _text(chart.y_title)}, "fixedrange": True}
        across |= {"type": "log", "minorloglabels": "complete"} if chart.log_y else {"type": "linear"}
        if names := chart.categories:
            along |= {
                "type": "category",
                "categoryorder": "array",
                "categoryarray": [_text(each) for each in names],
            }
            along["labelalias"] = {
                _text(each): _text(shortened(each)) for each in names if shortened(each) != each
            }
        elif chart.traces and (x := np.asarray(chart.traces[0].x)).dtype.kind in "Mi":
            along |= {"type": "date"} if x.dtype.kind == "M" else {"tickformat": ",d", "type": "linear"}
            along |= {"dtick": 1} if x.dtype.kind == "i" and x.size and np.ptp(x) < 12 else {}
        if chart.window:
            along |= {"range": [_place(each) for each in chart.window], "rangeslider": {"thickness": 0.09}}
        shapes = [
            {
                "type": "rect",
                "x0": _place(span.start),
                "x1": _place(span.stop),
                "yref": "paper",
                "y0": 0,
                "y1": 1,
            }
            | {"fillcolor": _faint(span.color), "line": {"width": 0}, "layer": "below"}
            for span in chart.spans
        ]
        layout = {"xaxis": along, "yaxis": across, "shapes": shapes, "height": 300 if chart.half else 330}
        if chart.sideways:
            bars = len(names) * (len(chart.traces) if chart.grouped else 1)
            layout |= {
                "xaxis": across | {"zeroline": True},
                "yaxis": along | {"autorange": "reversed", "fixedrange": True, "showline": False},
                "barmode": "group" if chart.grouped else "overlay",
                "showlegend": chart.grouped or len(names) > len(chart.traces),
                "height": 100 + 28 * bars,
                "hovermode": "closest",
            }
        return {"data": data, "layout": layout}

    def _traces(self, trace: Trace, color: str, chart: Chart) -> list[dict[str, Any]]:
        x, y = self._array(trace.x), np.asarray(trace.y, float)
        name, visible = _text(trace.name), "legendonly" if trace.hidden else True
        common = {"name": name, "legendgroup": name, "visible": visible, "x": x, "y": self._array(y)}
        main = common | {"marker": {"color": color, "size": 5 if len(y) > 60 else 9 if len(y) == 1 else 6}}
        if trace.style == "bars":
            main |= {"type": "bar", "orientation": "h", "x": common["y"], "y": x}
        elif trace.style == "points":
            main["mode"] = "markers"
        else:
            main["mode"] = "lines+markers" if len(y) <= FEW_POINTS else "lines"
            main["line"] = {
                "color": color,
                "dash": DASHES[trace.style],
                "width": 1.3 if len(y) > 300 else 1.8,
            }
        if trace.bounds is None:
            return [main]
        low, high = (np.asarray(each, float) for each in trace.bounds)
        if trace.style in ("bars", "points"):
            whiskers = {"array": self._array(high - y), "arrayminus": self._array(y - low), "thickness": 1.2}
            return [main | {"error_x" if chart.sideways else "error_y": whiskers | {"color": "#1c2430"}}]
        # Plotly fills across gaps, so there the band is pinched shut.
        known = np.isfinite(low)
        bridge = np.interp(np.arange(len(y)), np.flatnonzero(known), y[known]) if known.any() else y
        edge = common | {"mode": "lines", "line": {"width": 0}, "showlegend": False, "hoverinfo": "skip"}
        lower, upper = (edge | {"y": self._array(np.where(known, each, bridge))} for each in (low, high))
        return [lower, upper | {"fill": "tonexty", "fillcolor": _faint(color)}, main]

    def _array(self, values: ArrayLike) -> Any:
        array = np.asarray(values)
        if array.dtype.kind in "OU":
            return [_text(str(each)) for each in array]
        dates = array.dtype.kind == "M"
        doubles = (array.astype("M8[ms]").view(np.int64) if dates else array).astype("<f8")
        index = self.arrays.setdefault(b64encode(doubles.tobytes()).decode(), len(self.arrays))
        return {"dates" if dates else "numbers": index}


def shortened(label: str) -> str:
    """Both ends are kept, since either may be what tells two names apart."""
    half = LONGEST_LABEL // 2
    return label if len(label) <= LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"


def _span_key(name: str, color: str) -> dict[str, Any]:
    marker = {"color": _faint(color, 0.35), "symbol": "square", "size": 13}
    return {"name": _text(name), "x": [None], "y": [None], "mode": "markers", "marker": marker}


def _text(text: str) -> str:
    """Plotly reads a subset of HTML in every label."""
    return html.escape(text, quote=False)


def _place(value: Any) -> str | float:
    return str(value.astype("M8[ms]")) if isinstance(value, np.datetime64) else float(value)


def _faint(color: str, opacity: float = 0.15) -> str:
    red, green, blue = bytes.fromhex(color[1:])
    return f"rgba({red},{green},{blue},{opacity})"
