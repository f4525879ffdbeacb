import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from crosscast import JobError, UserError
from crosscast.execute.resources import Resources
from crosscast.experiment.loading import load_experiment
from crosscast.metrics import Metric
from crosscast.notes import Notes
from crosscast.plugins import Lazy, Plugins, Setting, hookimpl, registry
from crosscast.plugins.local import load_plugins
from crosscast.split import Fold, Split
from support import of, run, shop

pytestmark = pytest.mark.usefixtures("here")


class Plugin:
    """Offers whatever it is given, by kind."""

    def __init__(self, **kinds):
        self.kinds = kinds

    @hookimpl
    def crosscast_metrics(self):
        return self.kinds.get("metrics")

    @hookimpl
    def crosscast_splits(self):
        return self.kinds.get("splits")

    @hookimpl
    def crosscast_backends(self):
        return self.kinds.get("backends")


@pytest.fixture
def install(here, monkeypatch):
    """Installs a distribution of one module, as pip would."""

    def install(name, code):
        (here / f"{name}.py").write_text(f"from crosscast.plugins import Lazy, hookimpl\n{code}\n")
        info = here / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}-package\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[crosscast]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(here)
        monkeypatch.delitem(sys.modules, name, raising=False)
        monkeypatch.setattr(registry, "_installed", cache(registry._installed.__wrapped__))

    return install


def test_a_duplicate_name_is_an_error_naming_both_providers(install):
    install("rival", "@hookimpl\ndef crosscast_models():\n    return {'lstm': object}")
    with pytest.raises(UserError, match='"lstm" is provided by') as error:
        run(shop(), {"model": "lstm"})
    assert "rival-package" in str(error.value) and "crosscast_models" in str(error.value)
    assert len(run(shop()).metrics) == 4


@pytest.mark.parametrize(
    "code",
    [
        "import not_there",
        "@hookimpl\ndef crosscast_models(unknown): ...",
        "@hookimpl\ndef crosscast_models(): 1 / 0",
        "@hookimpl\ndef crosscast_job_finished(metrics): 1 / 0",
    ],
)
def test_a_broken_plugin_is_named_and_stops_nothing(install, caplog, code):
    install("broken", code)
    Plugins()
    assert len(run(shop()).metrics) == 4
    assert caplog.text.count("broken-package") == 1


def test_a_model_that_cannot_be_imported_names_its_package(install):
    install("late", "@hookimpl\ndef crosscast_models():\n    return {'late': Lazy('not_there:Model')}")
    with pytest.raises(UserError, match=r"late-package .* could not load"):
        run(shop(), {"model": "late"})


def test_a_missing_framework_gets_its_install_command(caplog):
    backends = {"absent": Lazy("a:B", needs="not_there", extra="absent"), "present": object}
    plugins = load_plugins([Plugin(backends=backends)])

    def chosen(*names):
        experiment = load_experiment(
            {"data": {"target": "y"}, "backend": names, "executor": "inline"}
        ).experiment
        return list(Resources.start(experiment, plugins, Notes()).backends)

    with pytest.raises(UserError, match=r'pip install "\.\[absent\]"'):
        chosen("absent")
    with pytest.raises(UserError, match='Did you mean "absent"'):
        chosen("present", "absnt")
    assert chosen("absent", "present") == ["present"]
    assert 'pip install ".[absent]"' in caplog.text


def test_a_network_with_no_framework_at_all(monkeypatch):
    monkeypatch.setattr(Lazy, "installed", property(lambda lazy: lazy.needs is None))
    with pytest.raises(UserError, match=r'neither is installed.*pip install "\.\[torch\]"'):
        run(shop(), {"model": "lstm"})


def test_listing_imports_nothing_heavy():
    code = (
        "import sys; from crosscast.plugins import Plugins\n"
        "for kind in 'model backend reader metric postprocessor setting split executor command'.split():\n"
        "    Plugins()[kind].installed()\n"
        "print(*{'torch', 'tensorflow', 'pandas', 'pydantic', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_a_metric_and_a_split_from_a_plugin():
    class Last(Split):
        def __init__(self, *, rows: int):
            self.rows = rows

        def folds(self, data, settings, horizon):
            stop = data.observed[1]
            return [Fold(data.starts, stop - self.rows, stop - self.rows, stop)]

    plugin = Plugin(metrics={"error": Metric(lambda scored: scored.error)}, splits={"last": Last})
    settings = {"metrics": ["mae", "error"], "split.method": "last", "split.options.rows": 4}
    result = run(shop(), settings, plugins=[plugin])
    error = of(result.predictions).eval("forecast - actual").mean()
    assert of(result.metrics).loc[0, ["n", "error"]].tolist() == pytest.approx([12, error])
    with pytest.raises(UserError, match="overlap or leave their series"):
        run(shop(), settings | {"split.options.rows": 500}, plugins=[plugin])


def test_a_metric_that_raises_is_named():
    with pytest.raises(JobError, match='the metric "odd" failed'):
        run(
            shop(),
            {"metrics": "odd"},
            plugins=[Plugin(metrics={"odd": Metric(lambda scored: scored.nothing)})],
        )


def test_events_arrive_in_order():
    events = []

    class Observer:
        @hookimpl
        def crosscast_run_started(self, experiment):
            events.append(experiment.data.target)

        @hookimpl
        def crosscast_job_finished(self, metrics):
            events.append(metrics["n"])

        @hookimpl
        def crosscast_run_finished(self, run):
            events.append(run.manifest.complete)

    run(shop(), plugins=[Observer()])
    assert events == [["sales"], 42, 42, 42, 42, True]


def test_a_plugins_setting_is_checked_and_reaches_its_hooks():
    seen = []

    class Notifier:
        @hookimpl
        def crosscast_settings(self):
            return {"retries": Setting(int, 2, "How often to try again.")}

        @hookimpl
        def crosscast_run_started(self, experiment):
            seen.append(experiment.report.retries)

    run(shop(), plugins=[Notifier()])
    run(shop(), {"report.retries": 5}, plugins=[Notifier()])
    assert seen == [2, 5]
    with pytest.raises(UserError, match=r"report\.retries"):
        run(shop(), {"report.retries": "often"}, plugins=[Notifier()])
    with pytest.raises(UserError, match="retries"):
        run(shop(), {"report.retries": 5})


def test_a_reader_from_a_file_serves_predict_too():
    Path("reader.py").write_text(
        "import pandas\nfrom crosscast.plugins import hookimpl\n"
        "@hookimpl\ndef crosscast_readers():\n"
        "    return {'.rows': lambda path, settings: pandas.read_json(path)}\n"
    )
    Path("new.rows").write_text('[{"date": "2024-04-01", "item": "item0", "sales": 33}]')
    assert run(shop(), plugins="reader.py").predict("new.rows", model="naive")["forecast"][0] == 33


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\nx.y", r"mine.py:2: AttributeError"),
        ("import crosscast_models", "defines no model class"),
        ("def crosscast_models(): ...", "put @hookimpl"),
        ("@hookimpl\ndef crosscast_model(): ...", 'Did you mean "crosscast_models"'),
        ("@hookimpl\ndef crosscast_models(extra): ...", "extra"),
    ],
)
def test_mistakes_in_a_plugin_file(code, message):
    Path("mine.py").write_text(f"from crosscast.plugins import hookimpl\n{code}" if "@" in code else code)
    with pytest.raises(UserError, match=message):
        load_plugins(["mine.py"])
