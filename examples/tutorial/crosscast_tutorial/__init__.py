"""What this package provides. Every command imports this file, so it only names things."""

from crosscast.plugins import Lazy, hookimpl


@hookimpl
def crosscast_models() -> dict[str, Lazy | dict[str, Lazy]]:
    return {
        "skip_mlp": Lazy("crosscast_tutorial.skip_mlp:SkipMLP"),
        "upstream": Lazy("crosscast_tutorial.upstream:Upstream"),
        "small_cnn": {
            "torch": Lazy("crosscast_tutorial.torch_cnn:SmallCNN"),
            "tensorflow": Lazy("crosscast_tutorial.keras_cnn:SmallCNN"),
        },
        "recent_median": Lazy("crosscast_tutorial.recent_median:RecentMedian", plain=True),
        "best_of": Lazy("crosscast_tutorial.best_of:BestOf", parallel=True),
    }


@hookimpl
def crosscast_metrics() -> dict[str, Lazy]:
    return {"shortfall": Lazy("crosscast_tutorial.shortfall:shortfall")}


@hookimpl
def crosscast_losses() -> dict[str, Lazy]:
    return {
        "stockout": Lazy("crosscast_tutorial.stockout:Stockout"),
        "laplace": Lazy("crosscast_tutorial.laplace:Laplace"),
    }


@hookimpl
def crosscast_postprocessors() -> dict[str, Lazy]:
    return {"match_total": Lazy("crosscast_tutorial.match_total:MatchTotal")}


@hookimpl
def crosscast_splits() -> dict[str, Lazy]:
    return {"sliding": Lazy("crosscast_tutorial.sliding:Sliding")}


@hookimpl
def crosscast_readers() -> dict[str, Lazy]:
    return {".jsonl": Lazy("crosscast_tutorial.json_lines:read_json_lines")}
