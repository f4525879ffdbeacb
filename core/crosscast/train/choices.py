"""Resolves each `auto` of `training`."""

from dataclasses import replace

from crosscast.errors import UserError
from crosscast.experiment.schema import DecaySettings, TrainingSettings
from crosscast.losses.plugin import PluginLoss
from crosscast.train.backend import Objective
from crosscast.train.schedule import Training

PATIENCE, LEAST_GAIN = 3, 0.01
VALUES_PER_BATCH = 256
MANY_WINDOWS = 20_000
JOINT_WINDOWS, FEWEST_JOINT_TIMES = 1024, 4
"""Series at one time err alike, so a joint batch needs more windows, from a few times at least."""
JOINT_PATIENCE = 2 * PATIENCE
"""For the same reason it learns less from each epoch."""
# A narrow Huber loss is nearer the median that MAE rewards. On few windows it mostly makes training erratic.
WIDE_HUBER, NARROW_HUBER = 0.3, 0.1
WEIGHT_AVERAGE = 0.999


def choose_training(
    settings: TrainingSettings,
    windows: int,
    values: int,
    levels: tuple[float, ...],
    squared: bool,
    plugin: PluginLoss | None = None,
    together: int = 1,
) -> Training:
    """One model trains on `windows` that have `values` to forecast each; if `squared`, for their mean.

    A joint model's batch size counts times, each with `together` windows.
    """
    length = Training(epochs=None if settings.epochs == "auto" else settings.epochs, steps=settings.steps)
    if length.automatic and settings.patience == "none":
        raise UserError(
            "without early stopping (`preset: plain`, `patience: none`), state `epochs` or `steps`.",
            "training.epochs",
        )
    # Training that stops by itself gets there sooner in bolder steps. Of a stated length, it is in no hurry.
    rate, values = (4e-3, values) if length.automatic else (2e-3, 1)
    sizes = {"auto": _batch_size(windows, values, together), "full": None}
    patience = JOINT_PATIENCE if together > 1 else PATIENCE
    patiences = {"auto": patience if length.automatic else None, "none": None}
    training = replace(
        length,
        objective=_objective(settings, windows // together, levels, squared, plugin),
        batch_size=sizes[settings.batch_size]
        if isinstance(settings.batch_size, str)
        else settings.batch_size,
        learning_rate=rate if settings.learning_rate == "auto" else settings.learning_rate,
        keep_best=settings.patience != "none",
        patience=patiences[settings.patience] if isinstance(settings.patience, str) else settings.patience,
        least_gain=LEAST_GAIN * (settings.patience == "auto"),
        cosine=settings.schedule == "cosine",
    )
    if isinstance(settings.schedule, DecaySettings):
        return replace(training, decay=settings.schedule.decay, decay_after=settings.schedule.after)
    return training


def _batch_size(windows: int, values: int, together: int) -> int:
    """A window with many values to forecast already averages out the noise that a large batch would."""
    most = 32 if windows < 1_000 else 64 if windows < MANY_WINDOWS else 128
    size = next((size for size in (32, 64) if size * values >= VALUES_PER_BATCH or size == most), most)
    return min(size, max(JOINT_WINDOWS // together, FEWEST_JOINT_TIMES))


def _objective(
    settings: TrainingSettings,
    windows: int,
    levels: tuple[float, ...],
    squared: bool,
    plugin: PluginLoss | None,
) -> Objective:
    optimizer, loss = settings.optimizer, settings.loss_entry.name
    loss = loss if loss != "auto" else "pinball" if levels else "mse" if squared else "huber"
    clips = {"auto": 1.0, "none": None}
    options = optimizer.model_dump(exclude_none=True, exclude={"name"})
    options.setdefault("weight_decay", 0.01 * (optimizer.name == "adamw"))
    return Objective(
        loss=loss,
        huber_delta=WIDE_HUBER if windows < MANY_WINDOWS else NARROW_HUBER,
        levels=levels if loss == "pinball" else (),
        mean=squared and loss == "pinball",
        optimizer=optimizer.name,
        clip=clips[settings.clip] if isinstance(settings.clip, str) else settings.clip,
        average=WEIGHT_AVERAGE if settings.average else None,
        precision=settings.precision,
        plugin=plugin,
        **options,
    )
