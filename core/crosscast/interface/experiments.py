"""For a search or tracking tool: an experiment's settings, its run, and the files of the run folder."""

from crosscast.cli.summary import print_summary
from crosscast.execute.resources import BASELINES
from crosscast.experiment.loading import ExperimentSource, load_experiment, search_spaces
from crosscast.experiment.presets import combine
from crosscast.experiment.schema import FeatureSettings, SettingsSection, TrainingSettings
from crosscast.experiment.validation import validate
from crosscast.experiment.yaml_text import KeyPath, dump
from crosscast.read import read_dataset
from crosscast.runs.driver import run_experiment
from crosscast.store.files import read_csv, read_json, write_csv, write_json, write_text
from crosscast.store.folder import check_destination, claim
from crosscast.store.manifest import FILE as MANIFEST
from crosscast.store.manifest import JobRecord
from crosscast.store.stored_data import fingerprint

__all__ = [
    "BASELINES",
    "MANIFEST",
    "ExperimentSource",
    "FeatureSettings",
    "JobRecord",
    "KeyPath",
    "SettingsSection",
    "TrainingSettings",
    "check_destination",
    "claim",
    "combine",
    "dump",
    "fingerprint",
    "load_experiment",
    "print_summary",
    "read_csv",
    "read_dataset",
    "read_json",
    "run_experiment",
    "search_spaces",
    "validate",
    "write_csv",
    "write_json",
    "write_text",
]
