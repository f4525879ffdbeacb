"""What a worker does for a job: fit, forecast the test, refit, and forecast the future."""

import time
from dataclasses import replace

import numpy as np
import psutil

from crosscast.arrays import Floats, Ints
from crosscast.bundle import Bundle, nested
from crosscast.dataset import Dataset
from crosscast.errors import JobError
from crosscast.forecast.finishing import check_finite
from crosscast.jobs import importance
from crosscast.jobs.executor import Send
from crosscast.jobs.job import Job, open_backend
from crosscast.models.kinds import build_model
from crosscast.models.model import Model
from crosscast.models.runtime import Journal, Runtime
from crosscast.models.seeds import SeedStack
from crosscast.models.series import SeriesAdapter
from crosscast.split import Fold

Result = tuple[Bundle, Bundle | None]
"""A job's outcome (raw forecasts under `forecast/`, curves and timings), and the model to save."""


def run_job(data: Dataset, job: Job, send: Send) -> Result:
    return run_seeds(data, (job, [job.seed]), send)[0]


def run_seeds(data: Dataset, argument: tuple[Job, list[int]], send: Send) -> list[Result]:
    """The job with each of those seeds. Only a global network takes more than one."""
    job, seeds = argument
    backend = open_backend(job.backend_class, job.device, job.threads) if job.backend_class else None
    if job.series:
        data = data.select(np.arange(job.series.start, job.series.stop))
    model = SeedStack(job.recipe, backend, seeds) if len(seeds) > 1 else build_model(job.recipe, backend)
    apart = model.apart if isinstance(model, SeedStack) else lambda: [model]
    runtime = Runtime(seeds[0], job.metrics, Journal(send, job.checkpoint))
    everything = Fold.everything(data)
    learns = not isinstance(model, SeriesAdapter)
    refit = learns and job.recipe.refit and "future" in job.origins
    refit = refit and not np.array_equal(job.fold.train, everything.train)
    halfway = 0.6 if refit else 1.0

    started_at, started = time.time(), time.perf_counter()
    earlier = _fit(model, data, job, runtime.stage("fit", 0, halfway), refit)
    seconds = time.perf_counter() - started
    outcomes = [_test(each, data, job, seed, earlier) for each, seed in zip(apart(), seeds, strict=True)]
    # The curves also count the time that was spent before a resumed job's interruption.
    clocks = [each.arrays["epochs"][:, 2].max() for each in outcomes if "epochs" in each.arrays]
    if refit:  # only now: a refitted model never produces a score
        model.refit(data, everything, runtime.stage("refit", halfway, 1))

    results: list[Result] = []
    for each, outcome in zip(apart(), outcomes, strict=True):
        if "future" in job.origins:
            outcome.arrays.update(
                nested("forecast", _forecast(each, data, {"future": job.origins["future"]}))
            )
        outcome.facts.update(
            device=backend.device if backend else "cpu",
            started_at=started_at,
            learns=learns,
            refitted=refit,
            train_seconds=float(max([seconds, *clocks])) / len(seeds),
            peak_megabytes=_peak_memory() / 1e6,
            notes=each.notes,
        )
        results.append((outcome, each.save() if "future" in job.origins else None))
    return results


def _test(model: Model, data: Dataset, job: Job, seed: int, earlier: dict[str, Floats]) -> Bundle:
    """The outcome so far: every forecast but that of the future, and the training curves."""
    started = time.perf_counter()
    rest = {part: rows for part, rows in job.origins.items() if part not in ("future", *earlier)}
    forecasts = earlier | _forecast(model, data, rest)
    facts = {"predict_seconds": time.perf_counter() - started}
    if importance.PART in forecasts:
        for part, shuffled in importance.shuffled_datasets(data, job.recipe, seed):
            forecasts |= _forecast(model, shuffled, {part: job.origins[importance.PART]})
    return Bundle(facts, nested("forecast", forecasts) | model.curves())


def _fit(model: Model, data: Dataset, job: Job, runtime: Runtime, refit: bool) -> dict[str, Floats]:
    """Fits on rows before the test. Returns the forecasts that had to be made before a model caught up."""
    fold, hidden = job.fold, data.hidden_from(job.fold.test_start)
    wanted = len(job.origins.get("test", ())) or ("future" in job.origins and not refit)
    if not (wanted and model.catches_up) or np.array_equal(*fold.validation):
        model.fit(hidden, fold, runtime)
        return {}
    model.fit(hidden, fold, runtime.stage("first", 0, 0.6))
    earlier = {part: rows for part, rows in job.origins.items() if part in ("train", "validation")}
    forecasts = _forecast(model, data, earlier)
    model.refit(hidden, replace(fold, validation_start=fold.test_start), runtime.stage("catch_up", 0.6, 1))
    return forecasts


def _forecast(model: Model, data: Dataset, parts: dict[str, Ints]) -> dict[str, Floats]:
    """All parts in one call, because a model prepares the data anew for each."""
    recipe = model.recipe
    origins = np.unique(np.concatenate([np.zeros(0, int), *parts.values()]))
    if not len(origins):
        return {}
    forecast = model.forecast(data, origins, recipe.horizon).astype(np.float64, copy=False)
    shapes = [(len(origins), recipe.horizon, recipe.targets, each or 1) for each in (1, len(recipe.levels))]
    if forecast.shape not in shapes:
        found = f"the forecast has shape {list(forecast.shape)}"
        raise JobError(f"{found}; it must be [origins, horizon, targets, outputs], here {list(shapes[1])}.")
    check_finite(data, origins, forecast)
    return {name: forecast[np.searchsorted(origins, rows)] for name, rows in parts.items() if len(rows)}


def _peak_memory() -> int:
    """The most that this process has held, in bytes."""
    memory = psutil.Process().memory_info()
    if psutil.WINDOWS:
        return memory.peak_wset  # type: ignore[attr-defined]
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)
