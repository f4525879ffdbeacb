"""`runexp tune`: a hyperparameter search on Optuna, followed by an ordinary run of the best settings."""

from crosscast.plugins import Lazy, hookimpl


@hookimpl
def crosscast_commands() -> dict[str, Lazy]:
    return {"tune": Lazy("crosscast_optuna.command:tune", needs="optuna", extra="optuna")}
