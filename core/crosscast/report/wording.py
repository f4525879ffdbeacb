"""Numbers and names, as the page and the terminal show them."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

ACRONYMS = {name: name.upper() for name in ("mae", "rmse", "mse", "mape", "wape", "mase", "rmsse", "geh")}
ACRONYMS |= {
    "smape": "sMAPE",
    "r2": "R²",
    "mae_z": "MAE (z)",
    "mse_z": "MSE (z)",
    "geh_below_5": "GEH below 5",
}
IN_PERCENT = ("mape", "smape", "wape", "bias", "coverage", "geh_below_5")


def number(value: float) -> str:
    """About four significant digits, and no exponent at everyday sizes."""
    if not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else f"{value:#.4g}"


def percent(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 100 else 1}f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def is_hit_rate(metric: str) -> bool:
    return re.fullmatch(r"hit_\d[\d.e-]*", metric) is not None


def point_sentence(points: Iterable[str | None]) -> str:
    """What the runs' point forecasts estimate. Where they differ, the leaderboard has a column for it."""
    first, *others = set(points)
    return f"The forecasts are {first}s." if first and not others else ""


def metric_name(metric: str) -> str:
    return ACRONYMS.get(metric, metric)


def metric_heading(metric: str) -> str:
    return metric_name(metric) + (" (%)" if metric in IN_PERCENT or is_hit_rate(metric) else "")


def score_cells(row: Mapping[Any, Any], metrics: list[str]) -> list[str]:
    """A leaderboard row's metrics, the first with its spread, and then its gain on the best baseline."""
    cells = [score_cell(name, row[name]) for name in metrics]
    cells[0] += plus_minus(row["spread"])
    yardstick = row["baseline"] and not row["gain"]
    return [*cells, "" if math.isnan(row["gain"]) or yardstick else f"{row['gain']:+.1f}%"]


def plus_minus(spread: float) -> str:
    if math.isnan(spread):
        return ""
    return f" ± {spread:,.0f}" if 10 <= spread < 1e12 else f" ± {spread:.2g}"


def score_cell(metric: str, value: float) -> str:
    if math.isfinite(value) and abs(value) < 1e6 and (metric == "bias" or is_hit_rate(metric)):
        return f"{round(value, 1) + 0.0:{'+' * (metric == 'bias')},.1f}"
    return number(value)


def shortened(label: str, most: int = 28) -> str:
    """Both ends are kept, since either may be what tells two names apart."""
    return label if len(label) <= most else f"{label[: most // 2 - 1]}…{label[-(most // 2) :]}"
