"""The shipped networks, each with small options that reach its optional parts."""

NETWORKS = {
    "lstm": {"hidden": 8, "layers": 2, "dropout": 0.1, "bidirectional": True},
    "gru": {"hidden": 8},
    "cnn_lstm": {"hidden": 8},
    "mlp": {},
    "tcn": {},
    "dlinear": {},
    "nbeats": {"basis": "interpretable", "blocks": 1, "layers": 1},
    "nhits": {"layers": 1},
    "tide": {},
    "patchtst": {"layers": 1},
    "segrnn": {"segment": 4},
    "sparsetsf": {},
    "itransformer": {"hidden": 16, "layers": 1},
    "tsmixer": {"hidden": 8},
    "stid": {"hidden": 8},
    "graph_wavenet": {"hidden": 8, "dropout": 0.1},
    "tft": {"hidden": 16},
    "deepar": {"hidden": 16, "layers": 2, "dropout": 0.1},
}
