import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosscast.errors import UserError
from crosscast.experiment.loading import load_experiment
from crosscast.experiment.yaml_text import MOST_CHARACTERS, Document, dump

HEAD = "data:\n  path: d.csv\n  target: y\n"


@pytest.fixture
def load(here):
    def load(text, encoding="utf-8"):
        (here / "e.yaml").write_bytes(text.encode(encoding))
        return load_experiment("e.yaml").experiment

    return load


def test_scalars_are_what_people_mean(load):
    experiment = load(
        "data: {path: d.csv, target: 773869, past: [1.10, 007]}\n"
        "training: {learning_rate: 1e-3}\nfeatures: {holidays: NO}\n"
        "split: {test: 2016-03-04, validation: 10%}\n"
    )
    assert experiment.training.learning_rate == 0.001
    assert (experiment.data.target, experiment.data.past) == (["773869"], ["1.10", "007"])
    assert experiment.features.holidays == "NO"
    assert (experiment.split.test, experiment.split.validation) == ("2016-03-04", 0.1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "  target: z\n", 'e.yaml:4: "target" is given twice; the first is on line 3'),
        ("data:\n  path: d.csv\n  target: #Passengers\n", 'e.yaml:3: .*Quote the value: "#Passengers"'),
        (HEAD + "window:\n  horizn: 3\n", 'e.yaml:5: window.horizn: unknown key. Did you mean "horizon"'),
        (HEAD + "horizon: 3\n", 'e.yaml:4: horizon: unknown key. It belongs under "window"'),
        ("data:\n  path: d.csv\n  targt: y\n", 'e.yaml:3: data.targt: unknown key. Did you mean "target"'),
        ("data:\n  path: d.csv\n", "data.target: this key is required"),
        (HEAD + "model:\n- gru\n- name: lstm\n  training: {epoch: 3}\n", "e.yaml:7: model.training.epoch: "),
        (HEAD + "window: {horizon: 0}\n", "e.yaml:4: window.horizon: expected a number greater than"),
        (HEAD + "training: {schedule: {decay: 2}}\n", "training.schedule.decay: expected a number less"),
        (HEAD + "training: {schedule: {decy: 0.5}}\n", 'unknown key. Did you mean "decay"'),
        (HEAD + "training: {optimizer: {name: sgd, betas: [0.5, 0.9]}}\n", "sgd has no betas"),
        (HEAD + "device: gpu\n", "expected auto, cpu, cuda or cuda:N, found 'gpu'"),
        ("data:\n\tpath: d.csv\n", "e.yaml:2: .*spaces, not tabs"),
        ("", "not an experiment"),
        ("- a list\n", "not an experiment"),
        ("a\0b", "not text"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


def test_a_python_tag_runs_nothing(load, here):
    with pytest.raises(UserError, match="are not allowed"):
        load(HEAD + "seed: !!python/object/apply:os.mkdir [made]\n")
    assert not (here / "made").exists()


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
        "a: &a [*a]\n",
        "a: " + "[" * 600 + "]" * 600,
        "#" * (MOST_CHARACTERS + 1),
    ],
    ids=["aliases", "cycle", "depth", "size"],
)
def test_limits(load, text):
    with pytest.raises(UserError, match=r"exceeds|at most|nested too deeply"):
        load(text)


def test_as_people_type_and_paste_it(load):
    experiment = load(
        "data:\n\xa0\xa0path:\xa0d.csv\n\xa0\xa0target: Auto\nwindow: {horizon: '12'}\n"
        "training: {loss: MSE, optimizer: Adam}\nfeatures: {lags: None, holidays: None}\n"
    )
    assert (experiment.data.target, experiment.window.horizon) == (["Auto"], 12)
    assert (experiment.training.loss, experiment.training.optimizer.name) == ("mse", "adam")
    assert (experiment.features.lags, experiment.features.holidays) == ("none", "none")


def test_anchors_and_merges(load):
    experiment = load(HEAD + "model:\n- &base {name: lstm, hidden: 8}\n- {<<: *base, label: b, layers: 2}\n")
    assert experiment.model[1].options == {"hidden": 8, "layers": 2}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_as_windows_saves_it(load, encoding):
    text = "data:\r\n  path: d.csv\r\n  target: Température à Genève\r\ntraining:\r\n  # epochs: 3\r\n"
    assert load(text, encoding).data.target == ["Température à Genève"]


WORDS = st.sampled_from(["1e3", "010", "NO", "null", "True", "tRue", "1.10", "#a", " a ", "~", "2020-01-01"])


@given(st.dictionaries(st.just("key"), st.lists(WORDS | st.text() | st.floats(-1e30, 1e30) | st.booleans())))
def test_what_is_written_reads_back(value):
    assert Document(dump(value), "saved").value == value
