"""The models that ship with Crosscast, one to a file."""

from crosscast.plugins import Lazy, hookimpl


@hookimpl
def crosscast_models() -> dict[str, Lazy]:
    return {
        "naive": Lazy("crosscast_models.naive:Naive"),
        "seasonal_naive": Lazy("crosscast_models.naive:SeasonalNaive"),
        "lstm": Lazy("crosscast_models.lstm:LSTMNetwork"),
        "gru": Lazy("crosscast_models.gru:GRUNetwork"),
        "cnn_lstm": Lazy("crosscast_models.cnn_lstm:CNNLSTM"),
    }
