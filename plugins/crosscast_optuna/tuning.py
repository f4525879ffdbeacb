"""A whole `runexp tune`: the searches, best.yaml, one ordinary run of it, and the report."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.storages import RDBStorage
from optuna.trial import TrialState

from crosscast import Run
from crosscast.errors import JobError, UserError
from crosscast.interface.backtests import NoNotes, Resources, check_loss_names
from crosscast.interface.commands import progress_bars
from crosscast.interface.experiments import (
    MANIFEST,
    ExperimentSource,
    check_destination,
    claim,
    dump,
    fingerprint,
    load_experiment,
    read_json,
    run_experiment,
    write_csv,
    write_json,
    write_text,
)
from crosscast.plugins import Plugins, log
from crosscast_optuna.reporting import search_section, trial_table
from crosscast_optuna.search import Search
from crosscast_optuna.spaces import Params, Searchable
from crosscast_optuna.validation import ValidationSplit, narrowed

BEST, STUDY, BASIS, TRIALS = "best.yaml", "search/study.db", "search/search.json", "search/trials.csv"


def tune_experiment(
    source: ExperimentSource, plugins: Plugins, trials: int, prune: bool, out: Path | None, resume: bool
) -> Run:
    searchable = Searchable.read(source)
    folder = check_destination(out, source.name, resume)
    # Once the test part has been touched, more trials could be steered by its score.
    if folder and (folder / MANIFEST).exists():
        if not (folder / BASIS).exists():
            raise UserError(f"{folder} holds a run, not a search. Choose another --out.")
        _check_unchanged(folder, _basis(searchable, prune) | {"number of trials": trials}, "is over")
    else:
        folder = _search(searchable, plugins, trials, prune, folder, resume)
    best = load_experiment(folder / BEST).settings
    best["executor"] = source.settings.get("executor")
    best["data"]["url"] = source.settings["data"].get("url")  # The saved one has no password.
    with _storage(folder) as storage:
        studies = [optuna.load_study(study_name=label, storage=storage) for label in searchable.models]
        write_csv(folder / TRIALS, pd.concat(map(trial_table, studies)))
        sections = [search_section(study) for study in studies]
    with progress_bars(shown=log.isEnabledFor(logging.INFO)) as watcher:
        run = run_experiment(
            ExperimentSource(best, source.path), plugins, None, folder, True, watcher, sections
        )
    log.info("The best settings are in %s", folder / BEST)
    return run


def _search(
    searchable: Searchable, plugins: Plugins, trials: int, prune: bool, out: Path | None, resume: bool
) -> Path:
    source = searchable.filled({})
    experiment = source.experiment
    # As many seeds as trials, so that workers and threads are sized for that many jobs.
    busy = narrowed(source, next(iter(searchable.models))).experiment
    busy = busy.model_copy(update={"seed": list(range(trials))})
    with source.locating():
        resources = Resources.start(busy, plugins, NoNotes())
        with resources.executor:
            validation = ValidationSplit.cut(experiment, plugins, resources)
            for label in (entry.title for entry in experiment.model):
                samples = list(searchable.samples(label)) if label in searchable.models else [source]
                for sample in samples:
                    check_loss_names(sample.experiment, plugins["loss"])
                _check_feasible(samples, label, validation, resources)
            basis = _basis(searchable, prune) | {
                "training or validation rows": fingerprint(validation.data.raw),
                "point forecast, metrics or stride": validation.scoring,
            }
            with claim(out, source.name, resume) as folder, _storage(folder) as storage:
                if (folder / BASIS).exists():
                    _check_unchanged(folder, basis, "cannot be resumed")
                write_json(folder / BASIS, basis | {"number of trials": trials})
                chosen = {}
                with progress_bars(shown=log.isEnabledFor(logging.INFO)) as watcher:
                    for index, label in enumerate(searchable.models):
                        search = Search(label, searchable, validation, storage, resources, prune)
                        for done in search.run(trials):
                            if watcher:
                                watcher(f"search for {label}", done, (index + done) / len(searchable.models))
                        chosen[label] = _best(search.study)
                best = searchable.filled(chosen)
                found = experiment.data.model_dump(include={"path", "url"}, exclude_defaults=True)
                best.settings["data"] |= found  # with absolute paths, and no password
                write_text(folder / BEST, dump(best.settings))
    return folder


def _check_feasible(
    samples: Iterable[ExperimentSource], label: str, validation: ValidationSplit, resources: Resources
) -> None:
    """Some settings may clash. If every sample's do, the file is at fault, and no trial is started."""
    errors = []
    for sample in samples:
        try:
            validation.job(sample, label, resources)
            return
        except UserError as error:
            errors.append(error)
    raise errors[0]


def _best(study: optuna.Study) -> Params:
    if study.get_trials(states=(TrialState.COMPLETE,)):
        return study.best_params
    first = study.trials[0].user_attrs["outcome"]
    problem = f"every trial of {study.study_name} failed, the first because: {first['cause']}"
    raise UserError(problem) if first["mistake"] else JobError(problem)


def _basis(searchable: Searchable, prune: bool) -> dict[str, Any]:
    """What must stay the same for old and new trials to be comparable. The data is compared by value."""
    settings = searchable.source.settings
    kept = {key: value for key, value in settings.items() if key not in ("data", "executor")}
    return {"experiment": dump(kept), "choice of --prune": prune}


def _check_unchanged(folder: Path, basis: dict[str, Any], verdict: str) -> None:
    before = read_json(folder / BASIS)
    for name, value in basis.items():
        if before.get(name) != value:
            raise UserError(
                f"the search in {folder} {verdict}, and its {name} changed. Start anew with another --out."
            )


@contextmanager
def _storage(folder: Path) -> Iterator[RDBStorage]:
    """The file is opened by its path, which in a URL would need escaping."""
    file, verbosity = folder / STUDY, optuna.logging.get_verbosity()
    file.parent.mkdir(exist_ok=True)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = RDBStorage("sqlite:///study.db", {"creator": lambda: sqlite3.connect(file)})
    try:
        yield storage
    finally:
        storage.remove_session()
        storage.engine.dispose()
        optuna.logging.set_verbosity(verbosity)
