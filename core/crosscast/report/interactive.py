"""Charts as Plotly's JSON. Plain dicts, because importing its graph objects is slower than the report."""

import html
from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crosscast.report.parts import INK, Chart, Trace
from crosscast.report.wording import shortened

DASHES = {"line": "solid", "dashed": "6px,5px", "dotted": "2px,3px"}
FEW_POINTS = 30
SLIDER = {"thickness": 0.1, "yaxis": {"rangemode": "auto"}}


class Figures:
    """Arrays are kept apart, as base64 doubles, so that one which many lines share is stored once."""

    def __init__(self) -> None:
        self.arrays: dict[str, int] = {}

    def figure(self, chart: Chart) -> dict[str, Any]:
        """With `keys` for a legend in HTML, which wraps on a narrow screen where Plotly's covers the plot."""
        colored = chart.colored()
        keys = [
            {"name": trace.name, "color": color, "style": trace.style, "hidden": trace.hidden}
            for trace, color in colored
        ]
        if chart.sideways and [key["name"] for key in keys] == chart.categories:
            keys = []
        shaded = {span.name: _faint(span.color, 0.3) for span in chart.spans}
        keys += [{"name": name, "color": color, "style": "span"} for name, color in shaded.items()]
        # Earlier traces matter more and lie on top, but the actual values must not hide the best forecast.
        ordered = colored if chart.sideways else colored[::-1]
        if len(ordered) > 1 and ordered[-1][0].name == "actual":
            ordered[-2:] = ordered[-1], ordered[-2]
        ordered = sorted(
            ordered, key=lambda each: each[0].style == "dashed"
        )  # what is under it shows through
        data = [part for trace, color in ordered for part in self._traces(trace, color)]
        return {"data": data, "layout": _layout(chart), "keys": keys}

    def _traces(self, trace: Trace, color: str) -> list[dict[str, Any]]:
        x, y = self._array(trace.x), np.asarray(trace.y, float)
        common = {"name": _text(shortened(trace.name)), "key": trace.name, "x": x, "y": self._array(y)}
        main = common | {"marker": {"color": color, "size": 9 if len(y) == 1 else 5 if len(y) > 60 else 6}}
        if trace.style == "bars":
            main |= {"type": "bar", "orientation": "h", "x": common["y"], "y": x, "marker": {"color": color}}
        elif trace.style == "points":
            main["mode"] = "markers"
        else:
            marked = len(y) <= (FEW_POINTS if trace.style == "line" else 1)
            main["mode"] = "lines+markers" if marked else "lines"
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
            axis, tone = ("error_x", INK) if trace.style == "bars" else ("error_y", color)
            return [main | {axis: whiskers | {"color": tone}}]
        # Plotly fills across gaps, so there the band is pinched shut.
        known = np.isfinite(low)
        bridge = np.interp(np.arange(len(y)), np.flatnonzero(known), y[known]) if known.any() else y
        edge = common | {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
        lower, upper = (edge | {"y": self._array(np.where(known, each, bridge))} for each in (low, high))
        return [lower, upper | {"fill": "tonexty", "fillcolor": _faint(color, 0.18)}, main]

    def _array(self, values: ArrayLike) -> Any:
        array = np.asarray(values)
        if array.dtype.kind in "OU":
            return [_text(str(each)) for each in array]
        dates = array.dtype.kind == "M"
        doubles = (array.astype("M8[ms]").view(np.int64) if dates else array).astype("<f8")
        index = self.arrays.setdefault(b64encode(doubles.tobytes()).decode(), len(self.arrays))
        return {"dates" if dates else "numbers": index}


def _layout(chart: Chart) -> dict[str, Any]:
    along = _x_axis(chart)
    across = {
        "title": {"text": _text(shortened(chart.y_title, 60 if chart.sideways else 34))},
        "fixedrange": True,
    }
    if chart.log_y:
        values = np.concatenate([np.ravel(trace.y) for trace in chart.traces])
        ticks = "D2" if np.nanmax(values) < 300 * np.nanmin(values) else 1  # at 1, 2 and 5, or at decades
        across |= {"type": "log", "minorloglabels": "complete", "dtick": ticks}
    if chart.sideways:
        return {
            "xaxis": across | {"zeroline": True},
            "yaxis": along | {"autorange": "reversed", "fixedrange": True, "showline": False},
            "barmode": "group" if chart.grouped else "overlay",
            "height": 70 + 28 * chart.bars,
            "hovermode": "closest",
        }
    shapes = [
        {"type": "rect", "x0": _place(span.start), "x1": _place(span.stop), "yref": "paper", "y0": 0, "y1": 1}
        | {"fillcolor": _faint(span.color, 0.15), "line": {"width": 0}, "layer": "below"}
        for span in chart.spans
    ]
    room = 50 * bool(chart.window) + 100 * any(len(each) > 5 for each in chart.categories)
    return {"xaxis": along, "yaxis": across, "shapes": shapes, "height": (250 if chart.half else 290) + room}


def _x_axis(chart: Chart) -> dict[str, Any]:
    axis: dict[str, Any] = {"title": {"text": _text(chart.x_title)}, "showgrid": False, "showline": True}
    x = np.concatenate([np.ravel(trace.x) for trace in chart.traces] or [np.zeros(0)])
    if names := chart.categories:
        axis |= {"type": "category", "categoryarray": [_text(each) for each in names]}
        axis["labelalias"] = {
            _text(each): _text(shortened(each)) for each in names if shortened(each) != each
        }
    elif x.dtype.kind == "M":
        axis |= {"type": "date", "tickangle": 0}
    elif x.dtype.kind == "i" and x.size:
        axis |= {"tickformat": ",d"} | ({"dtick": 1} if np.ptp(x) < 12 else {})
    if chart.window:
        axis |= {"range": [_place(each) for each in chart.window], "rangeslider": SLIDER}
    return axis


def _text(text: str) -> str:
    """Plotly reads a subset of HTML in every label."""
    return html.escape(text, quote=False)


def _place(value: Any) -> str | float:
    return str(value.astype("M8[ms]")).replace("T", " ") if isinstance(value, np.datetime64) else float(value)


def _faint(color: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(color[1:])
    return f"rgba({red},{green},{blue},{opacity})"
