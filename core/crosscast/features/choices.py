"""Resolves each `auto` of `features` and `lookback` from the frequency and the training rows."""

from dataclasses import replace

import numpy as np

from crosscast.abilities import Abilities, Statistic
from crosscast.arrays import ranges
from crosscast.dataset import Covariate
from crosscast.dataset.grid import occurring
from crosscast.errors import UserError, suggest
from crosscast.experiment.schema import FeatureSettings
from crosscast.features.calendar import PERIOD_SECONDS, check_holidays
from crosscast.features.evidence import Evidence
from crosscast.features.spec import Cycle, Features, Input, Lag
from crosscast.features.special_days import find_special_days

MOST_CATEGORIES = 64
RECENT_STEPS = 12
SPARSE_ZEROS, FEW_SALES = 0.25, 30
MOST_HARMONICS = {"day": 6, "week": 3, "year": 2}


def choose_lookback(evidence: Evidence, horizon: int, abilities: Abilities, features: Features) -> int:
    wanted = max(RECENT_STEPS, min(horizon, 4 * RECENT_STEPS))
    if seasons := abilities.context_seasons:
        wanted = min(max(wanted, 2 * horizon, round(seasons * evidence.season)), max(720, horizon))
    elif abilities.neural and features.lags:  # these bring the seasons, and a network pays for every step
        wanted = max(RECENT_STEPS, wanted // 2)
    return max(1, min(wanted, (evidence.length - horizon) // 2))


def choose_features(
    settings: FeatureSettings, evidence: Evidence, horizon: int, uses: tuple[str, ...], point: Statistic
) -> Features:
    """`horizon` is that of one forward pass; `uses` are the inputs that the model reads."""
    timed = "past" in uses or "future" in uses
    automatic = settings.transform == "auto"
    log = settings.transform == "log1p"
    if automatic and evidence.multiplicative:
        # Logarithms give a median. Where the mean is far from that, it is better learnt than corrected.
        log = point == "median" or not evidence.median_misses_total(horizon)
    center = "last" if settings.center == "auto" else settings.center
    scale = "standard" if settings.scale == "auto" else settings.scale
    rescale = center == "last" and scale == "standard"
    cyclic, place = (
        timed and settings.calendar == "auto",
        _holidays(settings.holidays, evidence) if timed else None,
    )
    # A level that drifts leaves the range that a network has seen, and the size of its changes drifts too.
    drifts = settings.center == "auto" and evidence.drift(log) >= 1
    return Features(
        uses=uses,
        scale=scale,
        log=log,
        relative=automatic,
        outliers=settings.outliers == "auto",
        fill=evidence.seasonal_fill if settings.lags != "none" else None,
        center=center,
        gain=float(np.clip(1 / evidence.change((horizon + 1) // 2, log), 1, 100)) if rescale else 1.0,
        level="static" in uses and settings.center == "auto" and not drifts,
        adaptive=rescale and drifts,
        calendar=_calendar(evidence) if cyclic else (),
        holidays=place,
        special_days=find_special_days(evidence, cyclic, place),
        lags=_lags(settings, evidence) if timed else (),
        inputs=tuple(
            _input(each, evidence) for each in requested_covariates(settings, evidence) if each.role in uses
        ),
    )


def for_sparse_amounts(features: Features, settings: FeatureSettings, evidence: Evidence) -> Features:
    """For a distribution that gives 0 a chance of its own, where zeros are common and sales few.

    A scale from a few sales would tell training how large they are going to be, and the network would come
    to trust it. Logarithms bring series to one size without it, but do worse where there are many sales.
    """
    values = evidence.data.values[ranges(*evidence.fold.train)]
    zeros = np.mean(values[~np.isnan(values)] == 0)
    sales = np.count_nonzero(values > 0) / np.count_nonzero(evidence.lengths) / values.shape[1]
    if zeros < SPARSE_ZEROS or sales >= FEW_SALES or not settings.scale == settings.transform == "auto":
        return features
    return replace(features, scales_targets=False, log=True, gain=1.0, adaptive=False)


def requested_covariates(settings: FeatureSettings, evidence: Evidence) -> list[Covariate]:
    declared = {each.name.casefold(): each for each in evidence.data.covariates}
    if isinstance(settings.covariates, str):
        return list(declared.values()) if settings.covariates == "all" else []
    for name in settings.covariates:
        if name.casefold() not in declared:
            hint = suggest(name, (each.name for each in declared.values()))
            raise UserError(f'"{name}" is not in data.past, future or static. {hint}', "features.covariates")
    return [each for name, each in declared.items() if name in map(str.casefold, settings.covariates)]


def _input(covariate: Covariate, evidence: Evidence) -> Input:
    rows = evidence.lengths > 0 if covariate.role == "static" else ranges(*evidence.fold.train)
    seen = covariate.values[rows]
    seen = seen[~np.isnan(seen)]
    if covariate.categories is None:
        return Input(covariate.name, covariate.role, flag=bool(np.isin(seen, (0, 1)).all() and seen.any()))
    counts = np.bincount(seen.astype(int))
    commonest = np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))]
    return Input(
        covariate.name, covariate.role, tuple(sorted(covariate.categories[code] for code in commonest))
    )


def _calendar(evidence: Evidence) -> tuple[Cycle, ...]:
    """The cycles that are longer than a step and that the training rows go round often enough to learn."""
    grid = evidence.data.grid
    if (step := grid.seconds) is None:
        return ()
    shortest = grid.size / 1e6 if grid.within_day else step  # closed nights lengthen the mean step
    return tuple(
        Cycle(period, min(MOST_HARMONICS[period], int(seconds / shortest / 2 + 0.01)))
        for period, seconds in PERIOD_SECONDS.items()
        if seconds >= 1.99 * shortest and evidence.length * step >= 1.9 * seconds
    )


def _holidays(place: str, evidence: Evidence) -> str | None:
    if place == "none":
        return None
    if evidence.data.grid.seconds is None:
        raise UserError("holidays need dates, and these rows have none.", "features.holidays")
    steps = evidence.data.steps[ranges(evidence.fold.train_start, evidence.data.stops)]
    check_holidays(place, evidence.data.grid, occurring(steps)[0])
    return place


def _lags(settings: FeatureSettings, evidence: Evidence) -> tuple[Lag, ...]:
    if settings.lags == "none":
        return ()
    if settings.lags != "auto":
        if max(settings.lags) >= evidence.lengths.max():
            rows = f"{evidence.lengths.max():,} training steps"
            raise UserError(f"a lag of {max(settings.lags):,} is longer than the {rows}.", "features.lags")
        return tuple(Lag(steps) for steps in sorted(set(settings.lags)))
    lags = []
    for steps in evidence.data.grid.seasons:
        cycles = evidence.length // steps
        if cycles >= 2:
            lags.append(Lag(steps, seasonal=True))
        if cycles >= 3:
            lags.append(Lag(steps, min(cycles - 1, 7), seasonal=True))
    return tuple(lags)
