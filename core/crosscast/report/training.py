"""The frameworks side by side: what each job cost, how far their forecasts differ, how training went."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from crosscast.report.parts import PALETTE, Chart, Section, Trace
from crosscast.report.study import Candidate, Study
from crosscast.report.wording import metric_heading, metric_name, number

MOST_EPOCHS = 500
MOST_SEEDS = 10
"""Gaps are between all pairs, so they are measured on the first few."""


def training_section(study: Study) -> Section:
    rows = [row for each in study.candidates if not each.baseline for row in _costs(each)]
    text = (
        "Times are means for one job. Start runs from the job's submission to its first step, so it includes "
        "imports and any wait for a free worker. Memory is the peak of the whole worker process."
    )
    charts = [chart for each in study.drawn for chart in _curves(each)]
    return Section("Training", text, pd.DataFrame(rows), charts, "Model") if rows else Section("Training")


def agreement_section(study: Study) -> Section:
    rows = [row for each in study.candidates for row in _gaps(each)]
    text = (
        "Each framework gets the same first weights and the same batches, so a gap between them is rounding, "
        "which a long training can amplify. (A native model is two different programs, and need not agree.) "
        "Mean gaps are between test forecasts, in the target's units."
    )
    return Section("Frameworks", text, pd.DataFrame(rows)) if rows else Section("Frameworks")


def _costs(candidate: Candidate) -> Iterator[dict[str, str]]:
    jobs = [job for job in candidate.run.manifest.jobs if job.model == candidate.model and not job.error]
    for row in (
        candidate.own(candidate.run.leaderboard).sort_values("backend", ascending=False).to_dict("records")
    ):
        own = [job for job in jobs if (job.backend, job.device) == (row["backend"], row["device"])]
        yield {
            "Model": candidate.name,
            "Backend": row["backend"],
            "Device": row["device"],
            "Start": f"{np.mean([job.start_seconds for job in own]):,.1f} s",
            "Train": f"{row['train_seconds']:,.1f} s",
            "Predict": f"{np.mean([job.predict_seconds for job in own]):,.2f} s",
            "Peak memory": f"{max(job.peak_megabytes for job in own):,.0f} MB",
        }


def _gaps(candidate: Candidate) -> Iterator[dict[str, str]]:
    agreement = [each for each in candidate.run.manifest.agreement if each.model == candidate.model]
    measured = candidate.run.experiment.seed[:MOST_SEEDS] if agreement else []
    samples = {
        key: np.concatenate([each.sample for each in folds])
        for key, folds in candidate.variants.items()
        if key[2] in measured
    }
    pairs = [
        (one, other, np.abs(samples[one] - samples[other]).mean()) for one, other in combinations(samples, 2)
    ]
    seeds = [gap for one, other, gap in pairs if one[:2] == other[:2]]
    for each in agreement:
        gaps = [
            gap for one, other, gap in pairs if one[2] == other[2] and {one[0], other[0]} == {*each.backends}
        ]
        if gaps:
            yield {
                "Model": candidate.name,
                "Mean gap": f"{np.mean(gaps):.1e}",
                "Mean gap between seeds": number(float(np.mean(seeds))) if seeds else "one seed",
                "Largest gap, relative": f"{each.relative:.1e}",
                "Frameworks": " and ".join(each.backends),
            }


def _curves(candidate: Candidate) -> Iterator[Chart]:
    if candidate.baseline:
        return
    losses, history = (
        _one_seed(candidate, candidate.run.table(file)) for file in ("data/losses.csv", "history.csv")
    )
    run = candidate.run
    which = "The first seed" + " and the last fold" * (len(run.folds) > 1) + ". "
    caption = which * (len(run.folds) > 1 or len(run.experiment.seed) > 1) + "In the loss's own units."
    if traces := _overlaid(losses, "step", "loss"):
        steep = all(y.max() > 10 * y.min() > 0 for y in (np.asarray(each.y) for each in traces))
        title = "Training loss per step"
        yield Chart(title, traces, "Step", "Loss", caption, "loss", candidate.name, log_y=steep, half=True)
    for metric in run.manifest.metrics:
        if traces := _overlaid(history, "epoch", f"validation_{metric}"):
            title, name = f"Validation {metric_name(metric)} per epoch", f"validation_{metric}"
            yield Chart(title, traces, "Epoch", metric_heading(metric), "", name, candidate.name, half=True)


def _one_seed(candidate: Candidate, table: pd.DataFrame) -> dict[str, dict[str, np.ndarray]]:
    """The columns for each backend and device, in the last fold."""
    own = {str(name): column.to_numpy() for name, column in candidate.own(table).items()}
    if not len(own["seed"]):
        return {}
    chosen = (own["seed"] == own["seed"][0]) & (own["fold"] == own["fold"].max())
    places = dict.fromkeys(zip(own["backend"][chosen], own["device"][chosen], strict=True))
    devices = len({device for _, device in places})
    return {
        backend + f" · {device}" * (devices > 1): {
            name: column[chosen & (own["backend"] == backend) & (own["device"] == device)]
            for name, column in own.items()
        }
        for backend, device in places
    }


def _overlaid(tables: dict[str, dict[str, np.ndarray]], x: str, y: str) -> list[Trace]:
    """Later lines are dashed, so that one that lies exactly on another leaves it visible."""
    traces = []
    for index, (name, table) in enumerate(tables.items()):
        if y in table and np.isfinite(table[y]).any():
            kept, color = slice(None, None, 1 + len(table[x]) // MOST_EPOCHS), PALETTE[index % len(PALETTE)]
            traces.append(Trace(name, table[x][kept], table[y][kept], "dashed" if index else "line", color))
    return traces
