"""The models that ship with Crosscast, one to a file."""

from crosscast.plugins import Lazy, hookimpl


@hookimpl
def crosscast_models() -> dict[str, Lazy]:
    return {
        "naive": Lazy("crosscast_models.naive:Naive", plain=True),
        "seasonal_naive": Lazy("crosscast_models.naive:SeasonalNaive", plain=True),
        "recent_mean": Lazy("crosscast_models.naive:RecentMean", plain=True),
        "lstm": Lazy("crosscast_models.lstm:LSTMNetwork"),
        "gru": Lazy("crosscast_models.gru:GRUNetwork"),
        "cnn_lstm": Lazy("crosscast_models.cnn_lstm:CNNLSTM"),
        "mlp": Lazy("crosscast_models.mlp:MLP"),
        "tcn": Lazy("crosscast_models.tcn:TCN"),
        "dlinear": Lazy("crosscast_models.dlinear:DLinear"),
        "nbeats": Lazy("crosscast_models.nbeats:NBeats"),
        "nhits": Lazy("crosscast_models.nhits:NHits"),
        "tide": Lazy("crosscast_models.tide:TiDE"),
        "patchtst": Lazy("crosscast_models.patchtst:PatchTST"),
        "segrnn": Lazy("crosscast_models.segrnn:SegRNN"),
        "sparsetsf": Lazy("crosscast_models.sparsetsf:SparseTSF"),
        "stid": Lazy("crosscast_models.stid:STID"),
        "graph_wavenet": Lazy("crosscast_models.graph_wavenet:GraphWaveNet"),
        "itransformer": Lazy("crosscast_models.itransformer:ITransformer"),
        "tsmixer": Lazy("crosscast_models.tsmixer:TSMixer"),
        "tft": Lazy("crosscast_models.tft:TFT"),
        "deepar": Lazy("crosscast_models.deepar:DeepAR"),
        "ridge": Lazy("crosscast_models.ridge:Ridge", plain=True),
        "gradient_boosting": Lazy("crosscast_models.gradient_boosting:GradientBoosting", plain=True),
        "lightgbm": Lazy("crosscast_models.light_gbm:LightGBM", plain=True),
        "ensemble": Lazy("crosscast_models.ensemble:WeightedEnsemble", parallel=True),
        "auto": Lazy("crosscast_models.auto:Auto", parallel=True),
    }
