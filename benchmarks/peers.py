"""Trains one workload with another tool, and prints its test MAE: peers.py TOOL WORKLOAD.

Each tool gets the same layers, batch size and steps, with its logging and progress bars off. Darts and
NeuralForecast have no place for the weather recipe's convolution, and run without it.
"""

import itertools
import logging
import os
import sys
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from recipes import WORKLOADS, Network, Recipe

SILENT = dict.fromkeys(
    ("enable_progress_bar", "enable_model_summary", "enable_checkpointing", "logger"), False
)

Predict = Callable[[np.ndarray], np.ndarray]


def with_windows(train: Callable[[Recipe, np.ndarray, np.ndarray], Predict]) -> Callable[..., np.ndarray]:
    """Adds the scaling, windows and recursion that a bare framework leaves to its user."""

    def forecast(recipe: Recipe, values: np.ndarray) -> np.ndarray:
        known = values[: -recipe.held_out]
        floor, width = known.min(), (known.max() - known.min()) or 1
        unit = np.float32((values - floor) / width)

        def before(rows: np.ndarray) -> np.ndarray:
            return unit[rows[:, None] - np.arange(recipe.lookback, 0, -1), None]

        rows = np.arange(recipe.lookback, len(known))
        predict = train(recipe, before(rows), unit[rows, None])
        test = np.arange(len(known), len(values))
        for rows in test[:, None] if recipe.series else [test]:
            unit[rows] = predict(before(rows)).ravel()
        return unit[test] * width + floor

    return forecast


@with_windows
def bare_torch(recipe: Recipe, inputs: np.ndarray, targets: np.ndarray) -> Predict:
    import torch

    class Net(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            size = recipe.lookback
            self.first = torch.nn.Conv1d(size, size, 1) if recipe.mixes_steps else torch.nn.Identity()
            self.body = torch.nn.LSTM(
                1, recipe.hidden, recipe.layers, dropout=recipe.dropout, batch_first=True
            )
            self.last = torch.nn.Linear(recipe.hidden, 1)

        def forward(self, windows: torch.Tensor) -> torch.Tensor:
            states, _ = self.body(self.first(windows))
            return self.last(states[:, -1])

    net, pairs = Net(), torch.utils.data.TensorDataset(torch.from_numpy(inputs), torch.from_numpy(targets))
    adam = torch.optim.Adam(net.parameters(), lr=recipe.rate, betas=(recipe.beta, 0.999))
    loader = torch.utils.data.DataLoader(pairs, recipe.batch, shuffle=True)
    epochs = itertools.repeat(loader if len(loader) > 1 else [pairs.tensors])
    for windows, wanted in itertools.islice(itertools.chain.from_iterable(epochs), recipe.steps):
        adam.zero_grad()
        (net(windows) - wanted).square().mean().backward()
        adam.step()
    return lambda windows: net.eval()(torch.from_numpy(windows)).numpy(force=True)


@with_windows
def keras_fit(recipe: Recipe, inputs: np.ndarray, targets: np.ndarray) -> Predict:
    import keras

    net = keras.Sequential()
    if recipe.mixes_steps:
        for layer in (
            keras.layers.Permute((2, 1)),
            keras.layers.Dense(recipe.lookback),
            keras.layers.Permute((2, 1)),
        ):
            net.add(layer)
    for remaining in reversed(range(recipe.layers)):
        net.add(keras.layers.LSTM(recipe.hidden, return_sequences=bool(remaining)))
        if recipe.dropout:
            net.add(keras.layers.Dropout(recipe.dropout))
    net.add(keras.layers.Dense(1))
    net.compile(loss="mse", optimizer=keras.optimizers.Adam(recipe.rate, recipe.beta))
    limit = recipe.steps if recipe.epochs == 1 else None
    net.fit(inputs, targets, recipe.batch, recipe.epochs, verbose=0, steps_per_epoch=limit)
    return lambda windows: net.predict(windows, verbose=0)


def darts_fit(recipe: Recipe, values: np.ndarray) -> np.ndarray:
    import darts
    from darts.dataprocessing.transformers import Scaler
    from darts.models import BlockRNNModel

    series, scaler = darts.TimeSeries.from_values(np.float32(values)), Scaler()
    model = BlockRNNModel(
        input_chunk_length=recipe.lookback,
        output_chunk_length=1,
        model="LSTM",
        hidden_dim=recipe.hidden,
        n_rnn_layers=recipe.layers,
        dropout=recipe.dropout,
        n_epochs=recipe.epochs,
        batch_size=recipe.batch,
        optimizer_kwargs={"lr": recipe.rate},
        pl_trainer_kwargs={**SILENT, "max_steps": recipe.steps},
    ).fit(scaler.fit_transform(series[: -recipe.held_out]))
    if recipe.series:
        return scaler.inverse_transform(model.predict(recipe.held_out)).values()
    settings = {
        "start": len(values) - recipe.held_out,
        "retrain": False,
        "predict_kwargs": {"batch_size": 1024},
    }
    return scaler.inverse_transform(model.historical_forecasts(scaler.transform(series), **settings)).values()


def neuralforecast_fit(recipe: Recipe, values: np.ndarray) -> np.ndarray:
    import neuralforecast
    from neuralforecast.losses.pytorch import MSE

    ahead, origins = (recipe.held_out, 1) if recipe.series else (1, recipe.held_out)
    model = neuralforecast.models.LSTM(
        ahead,
        recipe.lookback,
        encoder_hidden_size=recipe.hidden,
        encoder_n_layers=recipe.layers,
        encoder_dropout=recipe.dropout,
        decoder_layers=1,
        recurrent=bool(recipe.series),
        windows_batch_size=recipe.batch,
        learning_rate=recipe.rate,
        max_steps=recipe.steps,
        loss=MSE(),
        **SILENT,
    )
    frame = pd.DataFrame({"y": values, "unique_id": "series"}).reset_index(names="ds")
    return (
        neuralforecast.NeuralForecast([model], 1)
        .cross_validation(frame, n_windows=origins)["LSTM"]
        .to_numpy()
    )


def neuralforecast_network(network: Network) -> np.ndarray:
    """Each column is a series there, so a batch has as many more windows."""
    import neuralforecast
    from neuralforecast.losses.pytorch import MSE

    model = getattr(neuralforecast.models, network.peer_model)(
        network.horizon,
        network.lookback,
        batch_size=1,  # far quicker than its default: each step copies every window of this many series
        valid_batch_size=network.columns,
        windows_batch_size=network.batch * network.columns,
        inference_windows_batch_size=1024,
        learning_rate=1e-3,
        num_lr_decays=-1,
        max_steps=network.steps,
        loss=MSE(),
        **network.peer_options,
        **SILENT,
    )
    table = pd.read_csv(*network.paths, nrows=network.rows, parse_dates=["date"])
    frame = table.melt("date", var_name="unique_id", value_name="y").rename(columns={"date": "ds"})
    runner = neuralforecast.NeuralForecast([model], "h", local_scaler_type="standard")
    scored = runner.cross_validation(frame, n_windows=network.held_out - network.horizon + 1)
    return (scored[network.peer_model] - scored["y"]).to_numpy()


def recipe_errors(recipe: Recipe, tool: str) -> np.ndarray:
    tools = {
        "torch": bare_torch,
        "keras": keras_fit,
        "darts": darts_fit,
        "neuralforecast": neuralforecast_fit,
    }
    table = pd.concat(
        pd.read_csv(path, skiprows=recipe.title_rows, skipinitialspace=True) for path in recipe.paths
    )
    if recipe.unsorted_time:
        table = table.sort_values(recipe.unsorted_time, key=pd.to_datetime)
    parts = [part for _, part in table.groupby(list(recipe.series))] if recipe.series else [table]
    columns = [part[recipe.target].to_numpy(float) for part in parts]
    return np.array([np.ravel(tools[tool](recipe, each)) - each[-recipe.held_out :] for each in columns])


def main(tool: str, name: str) -> None:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    warnings.simplefilter("ignore")
    logging.disable()
    workload = WORKLOADS[name]
    errors = (
        recipe_errors(workload, tool) if isinstance(workload, Recipe) else neuralforecast_network(workload)
    )
    print(f"mae={np.abs(errors).mean():.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
