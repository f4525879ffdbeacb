import pandas as pd
import pytest

from crosscast.experiment.schema import DataSettings
from crosscast.plugins import Plugins
from crosscast.read import read_dataset, read_update
from crosscast.read.specification import Earlier


@pytest.fixture(scope="session")
def plugins():
    return Plugins()


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Writes text, bytes or a list of lines to a file in a new folder."""

    def save(content, name="data.csv"):
        path = tmp_path_factory.mktemp("read") / name
        content = "\n".join(content) + "\n" if isinstance(content, list) else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def read(save, plugins):
    """Reads a DataFrame, a path or a file's content. The target is "y" unless another is named."""

    def read(data, **keys):
        keys = {"target": "y"} | keys
        if isinstance(data, pd.DataFrame):
            return read_dataset(DataSettings(**keys), plugins, data)
        path = save(data) if isinstance(data, str | bytes | list) else data
        return read_dataset(DataSettings(path=path, **keys), plugins)

    return read


@pytest.fixture(scope="session")
def update(save, plugins):
    def update(reading, data):
        earlier = Earlier.of(reading.dataset, reading.specification.as_json())
        if isinstance(data, pd.DataFrame):
            return read_update(earlier, reading.settings, plugins, data).dataset
        settings = reading.settings.model_copy(update={"path": [str(save(data))]})
        return read_update(earlier, settings, plugins).dataset

    return update
