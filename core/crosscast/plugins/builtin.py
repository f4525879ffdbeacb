"""What the core provides, through the same hooks as any plugin."""

from crosscast.plugins.hooks import Lazy, Provided, hookimpl


@hookimpl
def crosscast_backends() -> Provided:
    return {"numpy": Lazy("crosscast.train.numpy_backend:NumpyBackend")}


@hookimpl
def crosscast_readers() -> Provided:
    readers = {
        "crosscast.read.files.delimited:read_delimited": (".csv", ".tsv", ".txt"),
        "crosscast.read.files.spreadsheet:read_spreadsheet": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
        "crosscast.read.files.frame:read_parquet": (".parquet", ".pq"),
    }
    return {suffix: Lazy(target) for target, suffixes in readers.items() for suffix in suffixes}


@hookimpl
def crosscast_metrics() -> Provided:
    names = (
        "mae rmse mse mape smape wape mase rmsse r2 mae_z mse_z geh geh_below_5 bias pinball crps coverage"
    )
    return {name: Lazy(f"crosscast.metrics.builtin:{name}") for name in names.split()}


@hookimpl
def crosscast_losses() -> Provided:
    classes = {
        "poisson": "distributions:Poisson",
        "negative_binomial": "distributions:NegativeBinomial",
        "tweedie": "tweedie:Tweedie",
        "student_t": "distributions:StudentT",
    }
    return {name: Lazy(f"crosscast.losses.{target}") for name, target in classes.items()}


@hookimpl
def crosscast_postprocessors() -> Provided:
    classes = {
        "mean": "mean:MeanCorrection",
        "shrink": "shrink:Shrinkage",
        "calibrate": "calibrate:Calibration",
        "level": "limits:FollowLevel",
        "limit": "limits:Limit",
        "floor": "limits:Floor",
        "bounds": "limits:Bounds",
    }
    return {name: Lazy(f"crosscast.forecast.steps.{target}") for name, target in classes.items()}


@hookimpl
def crosscast_splits() -> Provided:
    return {"holdout": Lazy("crosscast.split.holdout:Holdout")}


@hookimpl
def crosscast_executors() -> Provided:
    return {
        "local": Lazy("crosscast.execute.local:LocalExecutor"),
        "inline": Lazy("crosscast.execute.executor:InlineExecutor"),
    }


@hookimpl
def crosscast_commands() -> Provided:
    return {
        "run": Lazy("crosscast.cli.run:run"),
        "init": Lazy("crosscast.cli.init:init"),
        "inspect": Lazy("crosscast.cli.inspect:inspect"),
        "predict": Lazy("crosscast.cli.predict:predict"),
        "update": Lazy("crosscast.cli.update:update"),
        "compare": Lazy("crosscast.cli.compare:compare"),
        "plugins": Lazy("crosscast.cli.plugins:plugins"),
        "new-plugin": Lazy("crosscast.cli.new_plugin:new_plugin"),
        "check": Lazy("crosscast.cli.check:check"),
        "schema": Lazy("crosscast.cli.schema:schema"),
    }
