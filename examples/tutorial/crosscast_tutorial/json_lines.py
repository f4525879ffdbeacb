"""A reader."""

from pathlib import Path

import pandas as pd

from crosscast.interface.readers import DataSettings


def read_json_lines(path: Path, settings: DataSettings) -> pd.DataFrame:
    """One JSON object to a line. Crosscast finds the times and numbers in it, as in any other table."""
    return pd.read_json(path, lines=True, encoding=settings.encoding, dtype=False)
