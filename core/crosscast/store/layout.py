"""What marks a run folder, and the names in it that belong to the run."""

from contextlib import suppress
from pathlib import Path

from crosscast.store import manifest

UNFINISHED = ".unfinished"
UPDATES, ALERTS = "updates", "alerts.csv"
RESERVED = frozenset(
    {
        UNFINISHED,
        manifest.FILE,
        UPDATES,
        ALERTS,
        "data",
        "errors",
        "experiment.yaml",
        "forecast.csv",
        "future.csv",
        "future.previous.csv",
        "history.csv",
        "importance.csv",
        "metrics.csv",
        "metrics_by_group.csv",
        "metrics_by_level.csv",
        "metrics_by_series.csv",
        "metrics_by_step.csv",
        "metrics_of_totals.csv",
        "models",
        "predictions.parquet",
        "predictions_of_totals.parquet",
        "report.html",
        "totals.csv",
        "track.csv",
    }
)


def is_run_folder(folder: Path) -> bool:
    """Finished or not, and of any format. Other programs write a manifest.json too."""
    with suppress(OSError):
        if (folder / UNFINISHED).is_dir():
            return True
        content = (folder / manifest.FILE).read_bytes()
        return b'"format_version"' in content and b'"data_hash"' in content
    return False
