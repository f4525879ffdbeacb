"""Statistical models, estimated by statsforecast: the `stats` extra."""

from crosscast.plugins import Lazy, hookimpl


@hookimpl
def crosscast_models() -> dict[str, Lazy]:
    classes = {"ets": "ETS", "theta": "Theta", "arima": "ARIMA"}
    return {
        name: Lazy(
            f"crosscast_stats.{name}:{model}", needs="statsforecast", extra="stats", plain=True, parallel=True
        )
        for name, model in classes.items()
    }
