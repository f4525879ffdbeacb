"""The experiment file. The descriptions here become the reference page and the editors' JSON Schema."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    field_validator,
    model_validator,
)

from crosscast.passwords import checked_url, hide_passwords

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    """Let Python callers pass a path, a date or a numeric column name where the file would hold text."""
    return value if value is None or isinstance(value, bool | list | dict) else str(value)


def _as_size(value: Any) -> Any:
    """20% is a fraction, and a Python caller's date is the text that the file would hold."""
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)? ?%", value):
        return float(value[:-1]) / 100
    return str(value) if isinstance(value, date) else value


def _as_whole(value: Any) -> Any:
    return int(value) if isinstance(value, str) and re.fullmatch(r"\d{1,18}", value) else value


def _as_bound(value: Any) -> Any:
    """12% is 12, as it is in a table."""
    return value.removesuffix("%") if isinstance(value, str) else value


def _checked_bounds(bounds: list[float | None]) -> list[float | None]:
    if len(bounds) != 2:
        raise ValueError("expected the lowest and the highest value, as in [0, 100] or [0, null]")
    if bounds[0] is not None and bounds[1] is not None and bounds[0] >= bounds[1]:
        raise ValueError(f"the lowest value comes first, and {bounds[0]:g} is not below {bounds[1]:g}")
    return bounds


def _as_spans(value: Any) -> Any:
    """Two times in a plain list could be one span or two, so neither is guessed."""
    if not isinstance(value, list | tuple) or any(
        not isinstance(each, list | tuple) or len(each) not in (1, 2) for each in value
    ):
        raise ValueError(
            "expected each span in brackets of its own, as in [[2020-03, 2020-05], [2021-12-24]]"
        )
    return value


def _choices(annotation: Any) -> list[Any]:
    """The words that a key of this type may take."""
    parts = get_args(annotation)
    return list(parts) if get_origin(annotation) is Literal else [w for each in parts for w in _choices(each)]


def _lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _as_named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str | type) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
OneOrMore = Annotated[list[T], Field(min_length=1), BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1, strict=True), BeforeValidator(_as_whole)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Size = Annotated[
    Annotated[int, Field(ge=0, strict=True)] | Fraction | Annotated[str, Field(pattern=r"^\d")],
    BeforeValidator(_as_size),
]
Bound = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_as_bound)]
Bounds = Annotated[list[Bound | None], AfterValidator(_checked_bounds)]
Auto = Literal["auto"]
Off = Literal["none"]
Weeks = Literal["iso", "epidemiological", "retail", "january"]
Blanks = Literal["none", "unknown"]
STANDARD_LOSSES = ("mse", "mae", "huber")
DECILES = tuple(each / 10 for each in range(1, 10))


class SettingsSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)

    @field_validator("*", mode="before")
    @classmethod
    def _ignore_the_case_of_a_choice(cls, value: Any, info: ValidationInfo) -> Any:
        choices = _choices(cls.model_fields[str(info.field_name)].annotation)
        return value.lower() if isinstance(value, str) and value.lower() in choices else value


class DataSettings(SettingsSection):
    path: Texts = Field(
        [], description="CSV, a workbook or Parquet, relative to this file; a list or glob is joined."
    )
    # Whatever is saved or logged is dumped first, so this keeps a password out of it all.
    url: Annotated[Text, AfterValidator(checked_url), PlainSerializer(hide_passwords)] | None = Field(
        None,
        repr=False,
        description="In place of `path`: postgresql://host/shop. ${NAME} is an environment variable.",
    )
    query: Text | None = Field(None, description="The SQL that selects the rows from `url`.")
    target: OneOrMore[Text] = Field(description="The column to forecast, or several to forecast jointly.")
    time: Literal[False] | OneOrMore[Text] | None = Field(
        None,
        description="One column, date + time, or year/month/day/hour. Omitted: found. `false`: row order.",
    )
    series: Texts = Field([], description="The columns that name each series in a long table.")
    wide: bool = Field(
        False, description="Each target column is its own series; `target: all` takes every one."
    )
    past: Texts = Field([], description="Covariates known only up to the forecast origin.")
    future: Texts = Field([], description="Covariates known ahead, such as a price or a promotion.")
    static: Texts = Field([], description="Covariates with one value per series.")
    links: Text | None = Field(
        None, description="A file of links between series: a square matrix, or rows of from, to, weight."
    )
    frequency: Text = Field(
        "auto", description="15min, h, D, B, W, SMS, MS ... Coarser than the rows: bins them."
    )
    aggregate: Literal["auto", "sum", "mean", "last", "count"] = Field(
        "auto",
        description="For targets that share a step. `auto` merges them if they agree, else refuses. "
        "`count`: the target is the number of rows.",
    )
    gaps: Literal["auto", "mask", "zero", "ignore"] = Field(
        "auto",
        description="Absent steps are missing values (`mask`), are 0, or are skipped (`ignore`). "
        "`auto` leaves out regular closures, and masks the rest.",
    )
    open: Texts = Field([], description='The open days and hours, such as ["Mon-Fri 08:00-18:00", Sat].')
    blanks: Blanks | dict[Text, Blanks] = Field(
        {}, description="What a blank covariate means: `none` (0, or a category) or `unknown`; or by column."
    )
    missing: Texts = Field([], description="Extra markers of a missing value, compared as numbers too.")
    start: Text | None = Field(
        None, description="Keep rows from this time. With `time: false`, the first row's date."
    )
    end: Text | None = Field(None, description="Keep rows up to this time.")
    exclude: Annotated[list[list[Text]], BeforeValidator(_as_spans)] = Field(
        [], description="Spans that are neither learnt from nor scored, such as [[2020-03, 2020-05]]."
    )
    leave_out: Texts = Field([], description="Series not to read, by name or by one of their ids: [TotalUS].")
    bounds: Bounds | dict[Text, Bounds] | None = Field(
        None, description="No forecast lies outside these, such as [0, 100] or [0, null]; or by target."
    )
    columns: Texts = Field([], description="Names for the columns of a file with no header.")
    time_format: Text | None = Field(None, description="A strptime format, such as `%d/%m/%Y`.")
    weeks: Auto | Weeks = Field("auto", description="How week numbers are counted.")
    timezone: Text | None = Field(None, description="The zone of the stamps, such as Europe/London.")
    separator: Text | None = Field(None, description="The character between fields.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    encoding: Text | None = Field(None, description="The text encoding, such as cp1252.")
    sheet: Text | None = Field(None, description="The worksheet to read.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.url) != bool(self.query):
            raise ValueError("`url` and `query` go together: the database, and the SQL that selects its rows")
        for key in ("path", "columns", "separator", "encoding", "sheet") if self.url else ():
            if getattr(self, key):
                raise ValueError(f"`{key}` is for a file and `url` for a database; keep one of them")
        return self

    @model_validator(mode="before")
    @classmethod
    def _name_the_count(cls, keys: Any) -> Any:
        counts = isinstance(keys, dict) and str(keys.get("aggregate")).lower() == "count"
        return {"target": "count"} | keys if counts else keys


class WindowSettings(SettingsSection):
    lookback: Auto | Count = Field("auto", description="Steps of history that a model sees.")
    horizon: Count = Field(1, description="Steps to forecast.")
    stride: Auto | Count = Field(
        "auto", description="Steps between scored origins. `auto`: 1, unless the backtest would be huge."
    )


class SplitSettings(SettingsSection):
    test: Auto | Size = Field(
        "auto",
        description="A fraction, a number of steps or the first time; 0 trains on everything. "
        "`auto`: a fifth, and at least a horizon.",
    )
    validation: Auto | Size = Field(
        "auto", description="The same forms, from the end of what precedes the test."
    )
    folds: Count = Field(
        1, description="Consecutive test-sized blocks up to the end; all is refitted for each."
    )
    by: Literal["time", "series"] = Field(
        "time", description="One cutoff for all series, or counted back from each series' own end."
    )
    catch_up: bool = Field(
        True, description="Every model learns from the validation rows before it is tested, or none does."
    )
    method: str = Field("holdout", description="The split plugin that places the parts.")
    options: dict[str, Any] = Field({}, description="That plugin's own options.")


class FeatureSettings(SettingsSection):
    preset: Literal["plain"] | None = Field(None, description="`plain`: min-max scaling and no other input.")
    scale: Literal["auto", "standard", "minmax", "robust", "none"] = Field(
        "auto", description="Per series, fitted on training rows only. `auto`: standard."
    )
    transform: Auto | Literal["log1p"] | Off = Field(
        "auto", description="`auto` takes logarithms for a median, when changes grow with the level."
    )
    center: Auto | Literal["last", "mean"] | Off = Field(
        "auto", description="Subtract each window's last value or mean, and add it back to the forecast."
    )
    calendar: Auto | Off = Field(
        "auto", description="Time of day, week and year, and the days of the month that stand out."
    )
    holidays: Off | Text = Field(
        "none", description="A country or region, such as US or GB-ENG. Days around its holidays count too."
    )
    lags: Auto | Off | OneOrMore[Count] = Field(
        "auto", description="Seasonal lags in steps, such as [96, 672]."
    )
    outliers: Auto | Off = Field(
        "auto",
        description="Leave out spikes, follow changes of level, and limit extreme inputs and forecasts.",
    )
    covariates: Literal["all"] | Off | Texts = Field(
        "all", description="Which of the declared covariates to use."
    )


class OptimizerSettings(SettingsSection):
    name: Literal["adam", "adamw", "sgd", "rmsprop"] = Field("adam", description="As in `torch.optim`.")
    betas: tuple[Fraction, Fraction] | None = Field(None, description="adam, adamw: default [0.9, 0.999].")
    momentum: Fraction | None = Field(None, description="sgd: default 0.")
    alpha: Fraction | None = Field(None, description="rmsprop: default 0.99.")
    weight_decay: Annotated[float, Field(ge=0)] | None = Field(None, description="Default 0; 0.01 for adamw.")

    @model_validator(mode="after")
    def _refuse_foreign_options(self) -> Self:
        for option, owners in {"betas": "adam adamw", "momentum": "sgd", "alpha": "rmsprop"}.items():
            if getattr(self, option) is not None and self.name not in owners.split():
                raise ValueError(f"{self.name} has no {option}")
        return self


class DecaySettings(SettingsSection):
    decay: Annotated[float, Field(gt=0, le=1)] = Field(
        description="The factor on the rate at each new epoch."
    )
    after: Count = Field(1, description="Epochs at the full rate.")


class LossEntry(SettingsSection):
    """Keys other than `name` are the loss's own options."""

    model_config = ConfigDict(extra="allow")

    name: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class TrainingSettings(SettingsSection):
    preset: Literal["plain"] | None = Field(
        None, description="`plain`: MSE, Adam at 0.001, batches of 32, the last weights, and nothing else."
    )
    epochs: Auto | Count = Field("auto", description="`auto` stops early on the validation rows.")
    steps: Count | None = Field(None, description="A number of batches, instead of `epochs`.")
    batch_size: Auto | Literal["full"] | Count = Field("auto", description="Windows per step.")
    learning_rate: Auto | Positive = Field("auto", description="The optimiser's step size.")
    optimizer: Annotated[OptimizerSettings, BeforeValidator(_as_named)] = Field(
        {"name": "adam"},
        validate_default=True,
        description="adam, adamw, sgd or rmsprop; or a mapping with `name` and options.",
    )
    loss: Annotated[str, BeforeValidator(_lower_case)] | LossEntry = Field(
        "auto",
        description="mse, mae, huber, poisson, negative_binomial, tweedie, student_t, likelihood or a "
        "plugin's; or a mapping with `name` and options. "
        "`auto`: pinball for `quantiles`, mse for a mean, and else huber.",
    )
    row_weights: Text | None = Field(None, description="A covariate that says how much each row counts.")
    step_weights: list[Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field(
        [], description="How much each step ahead counts, such as [3, 2, 1]."
    )
    scope: Literal["auto", "global", "per_series", "joint"] = Field(
        "auto",
        description="One model in all, one for each series, or one that sees all series at the same times. "
        "`auto`: joint for `stid` and `graph_wavenet`, else global.",
    )
    strategy: Literal["direct", "recursive"] = Field(
        "direct", description="Forecast all steps at once, or feed a one-step model its own forecasts."
    )
    refit: bool = Field(
        True, description="After scoring, learn from the test rows too, for the saved model and the forecast."
    )
    patience: Auto | Off | Count = Field(
        "auto",
        description="Epochs without a better validation loss before stopping. `none` keeps the last weights.",
    )
    schedule: Auto | Off | Literal["cosine"] | DecaySettings = Field(
        "auto", description="How the rate falls: `cosine`, or `{decay: 0.5, after: 1}`. `auto`: it does not."
    )
    clip: Auto | Off | Positive = Field("auto", description="The largest gradient norm. `auto`: 1.")
    average: Auto | bool = Field(
        "auto", description="Forecast with a moving average of the weights. `auto`: yes."
    )
    precision: Literal["float32", "bfloat16"] = Field(
        "float32",
        description="Of the matrix products in training. Weights, optimiser and forecasts stay in float32.",
    )

    @property
    def loss_entry(self) -> LossEntry:
        return LossEntry(name=self.loss) if isinstance(self.loss, str) else self.loss


class ModelEntry(SettingsSection):
    """Keys other than these are the model's own options."""

    model_config = ConfigDict(extra="allow")

    name: str = Field(description="A model that `runexp plugins` lists.")
    label: Text | None = Field(
        None, description="Its name in the results; needed when a model appears twice."
    )
    lookback: Auto | Count | None = Field(None, description="Overrides `window.lookback`.")
    features: FeatureSettings | None = Field(None, description="Overrides keys of `features`.")
    training: TrainingSettings | None = Field(None, description="Overrides keys of `training`.")

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class ExecutorEntry(SettingsSection):
    """Keys other than `name` are the executor's own options."""

    model_config = ConfigDict(extra="allow")

    name: str = "local"


class ReportSettings(SettingsSection):
    """Any other key is one that a plugin adds."""

    model_config = ConfigDict(extra="allow")

    importance: bool = Field(False, description="Measure which covariates matter, by shuffling each in turn.")


class Experiment(SettingsSection):
    """What to forecast, with which models, and how to score them."""

    data: DataSettings
    window: WindowSettings = Field(default_factory=WindowSettings.model_construct)
    split: SplitSettings = Field(default_factory=SplitSettings.model_construct)
    features: FeatureSettings = Field(default_factory=FeatureSettings.model_construct)
    model: OneOrMore[Annotated[ModelEntry, BeforeValidator(_as_named)]] = Field(
        ["auto"],
        validate_default=True,
        description="A name, a mapping, or a list of either. The baselines join every run.",
    )
    training: TrainingSettings = Field(default_factory=lambda: TrainingSettings.model_validate({}))
    backend: OneOrMore[str] | None = Field(
        None, description="torch, tensorflow or both. Default: the first installed."
    )
    device: OneOrMore[Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]] = Field(
        ["auto"], description="auto, cpu, cuda or cuda:1; one or a list."
    )
    seed: OneOrMore[Annotated[int, Field(ge=0, strict=True)]] = Field([0], description="One or a list.")
    point: Literal["auto", "mean", "median"] = Field(
        "auto",
        description="What `forecast` holds. `auto` follows the first metric that you name, or else the data.",
    )
    metrics: Auto | OneOrMore[str] = Field(
        "auto",
        description="The first ranks the models; bias is always added. `auto`: mae, rmse and mape or mase "
        "for a median, and rmse, mae and rmsse for a mean.",
    )
    quantiles: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], BeforeValidator(_as_list)] = Field(
        [], description="Such as [0.1, 0.5, 0.9]; calibrated on the validation rows."
    )
    totals: Annotated[list[Count], BeforeValidator(_as_list)] = Field(
        [],
        description="Also forecast the sum of the next so many steps, such as [4], with its own quantiles.",
    )
    hierarchy: Annotated[list[OneOrMore[Text]], BeforeValidator(_as_list)] = Field(
        [], description="Levels to sum and reconcile: `total`, an id or static column, or a list of columns."
    )
    groups: Annotated[list[dict[Text, OneOrMore[Text]] | Text], BeforeValidator(_as_list)] = Field(
        [], description='Also score by an id or static column, `holiday`, or {peak: "Mon-Fri 07:00-10:00"}.'
    )
    postprocess: Texts = Field([], description="Plugins' post-processing steps, run after the built-in ones.")
    executor: Annotated[ExecutorEntry, BeforeValidator(_as_named)] = Field(
        "local",
        validate_default=True,
        description="local, inline or ray; or a mapping with `name` and options.",
    )
    report: ReportSettings = Field(default_factory=ReportSettings.model_construct)
    matrix: dict[Text, OneOrMore[Any]] = Field(
        {}, description="Dotted keys, each with a list of values. Every combination runs."
    )

    @field_validator("backend", "device", "seed", "metrics", "quantiles", "totals", "postprocess")
    @classmethod
    def _drop_repeats(cls, value: Any) -> Any:
        return list(dict.fromkeys(value)) if isinstance(value, list) else value

    @model_validator(mode="before")
    @classmethod
    def _deciles_for_crps(cls, keys: Any) -> Any:
        wanted = isinstance(keys, dict) and "crps" in map(_lower_case, _as_list(keys.get("metrics")))
        return keys | {"quantiles": list(DECILES)} if wanted and not keys.get("quantiles") else keys

    @property
    def levels(self) -> tuple[float, ...]:
        """The quantiles to forecast, in order and with the median; none for a point forecast."""
        return tuple(sorted({0.5, *self.quantiles})) if self.quantiles else ()
