"""The graph's inputs: what each holds, and how to make them from a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from crosscast.arrays import Arrays, Floats, Ints
from crosscast.dataset import Covariate, Dataset, Role
from crosscast.errors import UserError, some
from crosscast.interface.export import Data, NumpyBackend, Predictor, calendar_terms
from crosscast.nn import Tensor
from crosscast.plugins import log
from crosscast_onnx.graph import TRACED_BATCH, TRACED_TIME, Graph

CODING = (
    "A category is its place in `categories`, or -1 if it is not there. NaN is missing. "
    'Where "(blank)" is among them, it is the category of a blank cell.'
)


def declare_inputs(graph: Graph, predictor: Predictor) -> dict[str, Tensor]:
    """Those that the model has a use for, by name."""
    recipe = predictor.recipe
    features, lookback, horizon = recipe.features, recipe.lookback, recipe.horizon
    batch, time = ("batch", TRACED_BATCH), ("time", TRACED_TIME)
    longer = "time_and_horizon", TRACED_TIME + horizon
    inputs: dict[str, Tensor] = {}

    def declare(name: str, dtype: type, axes: Sequence[int | tuple[str, int]], about: str) -> None:
        inputs[name] = graph.input(name, dtype, axes, about)

    def covariates(role: Role, axes: list[tuple[str, int]], about: str) -> None:
        if features.of(role):
            declare(role, np.float64, [*axes, len(features.of(role))], f"{about} {CODING}")

    declare(
        "history",
        np.float64,
        [batch, time, recipe.targets],
        "The targets in original units, a row for each step, oldest first. NaN is missing.",
    )
    declare(
        "length",
        np.int64,
        [batch],
        "The rows of `history` up to and including the origin, at least 1. Later ones are ignored.",
    )
    if len(trained_series(predictor)) > 1:
        declare("series", np.int64, [batch], "Each series' place in `series` of the metadata.")
    covariates("past", [batch, time], "Past covariates in original units, for the rows of `history`.")
    covariates(
        "future",
        [batch, longer],
        f"Future covariates in original units, for the history and {horizon} after the origin.",
    )
    covariates("static", [batch], "Static covariates in original units.")
    if features.calendar_channels:
        declare(
            "calendar",
            np.float32,
            [batch, lookback + horizon, features.calendar_channels],
            f"Calendar terms for the {lookback} steps up to the origin and the {horizon} after it. "
            "Steps before the first row of `history` repeat that row's.",
        )
    return inputs


def trained_series(predictor: Predictor) -> list[str]:
    return [name for part in predictor.model.parts.values() for name in part.facts["series"]]


def make_inputs(
    predictor: Predictor, data: Data = None, *, at: object = None, series: str | Sequence[str] | None = None
) -> Arrays:
    """The inputs of the model's ONNX file, a row for each series that `predictor.predict` would forecast."""
    outlook, _, route, view = predictor.prepare(data, at, predictor.recipe.horizon, series)
    rows, stale = view.data.raw, outlook.origins[outlook.latest < outlook.origins]
    # The graph has a fixed horizon, so the model's own forecasts carry a stale series up to the origin.
    values = rows.values.copy()
    for steps, starts in view.requests(route.only(stale)).items():
        bridge = predictor.model.forecast(view.data, starts, steps, NumpyBackend(), predictor.series)
        values[rows.ahead(starts, steps)] = bridge.point
    if len(stale):
        names = some(f'"{rows.series[each]}"' for each in outlook.data.series_of(stale))
        log.warning(
            "Forecasts stand in for the last steps of %s. The file takes them for observations, so its "
            "numbers differ from those of `predict`, and its intervals are narrower.",
            names,
        )
    return inputs_at(predictor, replace(rows, values=values), view.origins(outlook.origins))


def inputs_at(predictor: Predictor, data: Dataset, origins: Ints) -> Arrays:
    recipe, features, owners = predictor.recipe, predictor.recipe.features, data.series_of(origins)
    places = {name: place for place, name in enumerate(trained_series(predictor))}
    names = [data.series[each] for each in owners]
    if strangers := [f'"{name}"' for name in names if name not in places]:
        raise UserError(
            f"the ONNX file has no scaler for {some(strangers)}, which {recipe.label} was not trained on. "
            "Choose the others with `series`, or use `runexp predict`."
        )
    starts = data.starts[owners, None]
    length = origins + 1 - starts[:, 0]
    rows = starts + np.arange(length.max() + recipe.horizon)

    def padded(values: Floats, ahead: int) -> Floats:
        wanted, last = rows[:, : length.max() + ahead], origins[:, None] + ahead
        return np.where((wanted <= last)[..., None], values[np.minimum(wanted, last)], np.nan)

    inputs = {"history": padded(data.values, 0), "length": length.astype(np.int64)}
    if len(places) > 1:
        inputs["series"] = np.array([places[name] for name in names], np.int64)
    for role in filter(features.of, get_args(Role)):
        columns = [_coded(data.covariate(each.name), each.vocabulary) for each in features.of(role)]
        table = np.column_stack(columns).astype(np.float64)
        inputs[role] = (
            table[owners] if role == "static" else padded(table, recipe.horizon * (role == "future"))
        )
    if features.calendar_channels:
        terms, clock = calendar_terms(data, features)
        window = origins[:, None] + np.arange(1 - recipe.lookback, recipe.horizon + 1)
        inputs["calendar"] = terms[clock[np.maximum(window, starts)]]
    return inputs


def _coded(column: Covariate, vocabulary: tuple[str, ...] | None) -> Floats:
    if vocabulary is None:
        return column.values
    places = {name: place for place, name in enumerate(vocabulary)}
    codes = np.array([*(places.get(name, -1) for name in column.categories or ()), np.nan])
    return codes[np.nan_to_num(column.values, nan=-1).astype(int)]
