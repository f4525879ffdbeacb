"""For a tool that plans and runs jobs of its own. It imports no pandas, so that a worker starts quickly."""

from crosscast.evaluate.backtest import backtest
from crosscast.evaluate.job import Job
from crosscast.evaluate.plan import make_plan, screened
from crosscast.execute.resources import Resources
from crosscast.features.screening import ScreenedData
from crosscast.models.losses import check_loss_names
from crosscast.notes import NoNotes
from crosscast.split.folds import make_folds
from crosscast.train.runtime import Progress
from crosscast.windows.origins import scored_origins

__all__ = [
    "Job",
    "NoNotes",
    "Progress",
    "Resources",
    "ScreenedData",
    "backtest",
    "check_loss_names",
    "make_folds",
    "make_plan",
    "scored_origins",
    "screened",
]
