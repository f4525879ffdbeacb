import json
import shutil
from datetime import datetime

import pandas as pd
import pytest

import crosscast
from crosscast import UserError
from crosscast.store import folder as folders
from support import Echo, run, scores, shop

JOB = ["model", "backend", "device", "seed", "fold"]
FORECAST = [*JOB, "series", "target", "origin", "time", "step", "forecast", "q0.1", "q0.5", "q0.9", "point"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    shop().to_csv(folder / "shop.csv", index=False)
    experiment = {
        "data": {"path": folder / "shop.csv", "target": "sales", "series": "item", "past": ["sky"]},
        "window": {"horizon": 2},
        "model": [Echo, {"name": Echo, "label": "010", "lookback": 3, "features": {"preset": "plain"}}],
        "features": {"holidays": "NO"},
        "quantiles": [0.1, 0.9],
        "executor": "inline",
    }
    return crosscast.run(experiment, out=folder / "run")


@pytest.fixture
def copy(saved, here):
    return shutil.copytree(saved.folder, here / "copy")


def test_the_tables_have_their_documented_columns(saved):
    metrics = ["n", "mae", "rmse", "mape", "bias", "pinball", "coverage", "hit_0.1", "hit_0.5", "hit_0.9"]
    assert list(saved.metrics) == [*JOB, *metrics, "train_seconds", "point"]
    assert list(saved.metrics_by_series) == [*JOB, "series", "target", *metrics]
    assert list(saved.metrics_by_step) == [*JOB, "step", *metrics]
    assert list(saved.forecast) == FORECAST
    assert list(saved.predictions) == [*FORECAST[:10], "actual", *FORECAST[10:]]
    assert list(saved.alerts) == ["series", "time", "kind", "detail"]
    assert saved.alerts["kind"].str.len().empty
    assert list(saved.history)[:10] == [*JOB, "epoch", "step", "seconds", "train_loss", "validation_loss"]


def test_nothing_is_pickled_or_left_over(saved):
    assert {each.suffix for each in (saved.folder / "models").rglob("*.*")} == {".json", ".safetensors"}
    assert not list(saved.folder.rglob(".*"))


def test_the_saved_experiment_gives_the_same_numbers(saved, here):
    again = crosscast.run(saved.folder / "experiment.yaml", plugins=Echo)
    pd.testing.assert_frame_equal(again.predictions, saved.predictions, check_exact=True)
    assert again.experiment == saved.experiment
    assert again.manifest.data_hash == saved.manifest.data_hash


def test_a_run_on_a_table_names_no_file_that_it_never_read(saved, here):
    result = crosscast.run(saved.folder / "experiment.yaml", shop(seed=1), plugins=Echo)
    assert result.experiment.data.path == []


def test_a_moved_folder_still_predicts(saved, copy):
    pd.testing.assert_frame_equal(crosscast.load(copy, plugins=[Echo]).predict(), saved.predict())


def test_a_model_that_is_not_installed_is_asked_for(copy):
    with pytest.raises(UserError, match='needs the model "echo"'):
        crosscast.load(copy).predict(model="echo")


def test_a_folder_that_holds_something_is_never_overwritten(here):
    (here / "out").mkdir()
    (here / "out/manifest.json").write_text('{"name": "a web page"}')
    for resume in (False, True):
        with pytest.raises(UserError, match=r"never overwritten|damaged"):
            run(shop(), out="out", resume=resume)
    assert [each.name for each in (here / "out").iterdir()] == ["manifest.json"]


def test_runs_of_the_same_second_get_their_own_folders(here, monkeypatch):
    class Stopped(datetime):
        now = staticmethod(lambda: datetime(2024, 1, 2, 3, 4, 5))

    monkeypatch.setattr(folders, "datetime", Stopped)
    with folders.claim(None, "../a b", False) as first, folders.claim(None, "../a b", False) as second:
        assert (first.name, second.name) == ("_a_b-20240102-030405", "_a_b-20240102-030405-2")


def test_a_newer_format(copy):
    manifest = json.loads((copy / "manifest.json").read_text())
    (copy / "manifest.json").write_text(
        json.dumps(manifest | {"format_version": 99, "jobs": "another shape"})
    )
    with pytest.raises(UserError, match="format 99, from a newer Crosscast"):
        crosscast.load(copy)


DAMAGES = {
    "missing": lambda content: None,
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2].rstrip(b"\n"),
    "other": lambda content: b"[1]\n",
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(
    "pattern",
    [
        "manifest.json",
        "metrics.csv",
        "forecast.csv",
        "predictions.parquet",
        "data/dataset.json",
        "data/dataset.safetensors",
        "models/0-*/model.json",
        "models/0-*/series-*.safetensors",
    ],
)
def test_a_damaged_file_is_named(copy, pattern, damage):
    (file,) = copy.glob(pattern)
    content = DAMAGES[damage](file.read_bytes())
    file.unlink() if content is None else file.write_bytes(content)

    def use():
        loaded = crosscast.load(copy, plugins=[Echo])
        return loaded.leaderboard, loaded.forecast, loaded.predictions, loaded.predict(model="echo")

    with pytest.raises(UserError, match=file.name):
        use()


def test_one_changed_bit_in_the_weights_is_noticed(copy):
    (file,) = copy.glob("models/0-*/series-*.safetensors")
    content = bytearray(file.read_bytes())
    content[-3] ^= 1
    file.write_bytes(content)
    with pytest.raises(UserError, match="damaged"):
        crosscast.load(copy, plugins=[Echo]).predict(model="echo")


def test_names_stay_text(here):
    names = {"item0": "=1+1", "item1": "../x", "item2": "NA"}
    frame = shop().replace({"item": names})
    result = run(
        frame, {"model": {"name": Echo, "label": "@../../up"}, "training.scope": "per_series"}, out="a/out"
    )
    assert set(result.forecast["series"]) == set(result.metrics_by_series["series"]) == set(names.values())
    assert "\n'@../../up,none,cpu,0,0,'=1+1," in (result.folder / "forecast.csv").read_text()
    assert [each.name for each in (here / "a").iterdir()] == ["out"]
    assert scores(crosscast.load("a/out"))["model"][0] == "@../../up"
