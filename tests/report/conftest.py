import pytest

from report.pages import NAMES, run
from support import Echo, shop


@pytest.fixture(scope="session")
def rich_run(tmp_path_factory):
    """Several series with awkward names, a gap, covariates, quantiles, seeds and folds."""
    frame = shop((203, 203, 203)).drop(index=range(50, 55))
    frame["item"] = frame["item"].map(dict(zip(frame["item"].unique(), NAMES, strict=True)))
    frame.loc[frame["date"] > "2024-03-28", "sales"] = None  # so that the price is known ahead
    settings = {
        "model": [{"name": Echo, "label": "<b>echo</b>"}, {"name": Echo, "features": {"covariates": "none"}}],
        "data.future": ["price"],
        "data.past": ["visits"],
        "window.horizon": 3,
        "split": {"test": 30, "folds": 2},
        "seed": [0, 1],
        "quantiles": [0.1, 0.9],
        "report.importance": True,
    }
    return run(frame, settings, out=tmp_path_factory.mktemp("rich"))
