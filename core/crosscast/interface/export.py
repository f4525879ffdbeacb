"""For a plugin that exports a saved network: the stages of its forecast, which are written to be traced."""

from crosscast.dataset.stack import SeriesStack
from crosscast.features.calendar import calendar_terms
from crosscast.features.encoding import Encoding
from crosscast.features.filling import fill_targets
from crosscast.features.outliers import find_events, find_outliers
from crosscast.features.screening import ScreenedData
from crosscast.models.neural import NeuralModel
from crosscast.runs.predictor import Data, Predictor
from crosscast.store.files import atomically
from crosscast.store.folder import file_name
from crosscast.train.numpy_backend import NumpyBackend
from crosscast.windows.layout import WindowLayout, WindowRows
from crosscast.windows.rescaling import Rescaling

__all__ = [
    "Data",
    "Encoding",
    "NeuralModel",
    "NumpyBackend",
    "Predictor",
    "Rescaling",
    "ScreenedData",
    "SeriesStack",
    "WindowLayout",
    "WindowRows",
    "atomically",
    "calendar_terms",
    "file_name",
    "fill_targets",
    "find_events",
    "find_outliers",
]
