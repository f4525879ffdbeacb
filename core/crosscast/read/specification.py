"""All that sniffing found out about the tables. With it, parsing them takes no guess."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

from crosscast.dataset import Dataset
from crosscast.experiment.schema import DataSettings, Weeks
from crosscast.read.table import Layout

ORDERS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y/%m/%d"}
"""The `time_format` that states each order of day, month and year."""
LAST_YEAR = 2037
"""Two-digit years lie in the century that ends here, unless the data shows another."""

Period = Literal["", "week", "quarter", "year", "fiscal_year"]


@dataclass(frozen=True)
class ClockFormat:
    """A time of day in columns of its own: a whole clock, or hours, minutes and seconds."""

    columns: tuple[str, ...]
    kind: Literal["text", "digits", "fraction", "periods"] = "text"
    size: int = 0
    """The digits of a clock such as 0930, or the numbered periods in a day."""
    first: int = 0
    """The number of the day's first period."""


@dataclass(frozen=True)
class TimeFormat:
    columns: tuple[str, ...]
    kind: Literal["typed", "text", "pattern", "parts", "digits", "spreadsheet", "epoch", "steps", "unknown"]
    pattern: str | None = None
    """The `time_format` that reads these cells, where they need one."""
    order: str = ""
    """One of `ORDERS`; empty where the spelling leaves no doubt."""
    period: Period = ""
    """What a text counts, if not days or months."""
    parts: tuple[str, ...] = ()
    """What each of the columns holds: year, month, week ..."""
    size: int = 0
    """The digits of a number such as 20240131, or an epoch's units per second."""
    weeks: Weeks = "iso"
    last_year: int = LAST_YEAR
    clock: ClockFormat | None = None
    midnight_ends_day: bool = False


@dataclass(frozen=True)
class Across:
    """Times that run across the top of a table."""

    time: str
    target: str
    """The names that the headings and the cells get as columns."""
    headings: tuple[tuple[str, str], ...]
    """Each heading, with the time that it stands for."""


@dataclass(frozen=True)
class TableFormat:
    name: str
    layout: Layout
    across: Across | None = None
    absent: tuple[str, ...] = ()
    """Named columns that it may lack, and does."""
    time: TimeFormat | None = None
    decimal_commas: tuple[str, ...] = ()
    """The columns whose decimal mark is a comma. In the others it is a point."""


class Earlier(NamedTuple):
    """The run that new rows are for. It settles what a few rows could not show."""

    data: Dataset
    form: TableFormat | None
    """That of its first table; None for a run of format 1."""
    launches: tuple[str, ...] = ()
    """Series that are expected to bring a plan and no value."""

    @classmethod
    def of(cls, data: Dataset, saved: dict[str, Any] | None, launches: tuple[str, ...] = ()) -> Earlier:
        """`saved` is from `Specification.as_json`."""
        return cls(
            data, TypeAdapter(TableFormat).validate_python(saved["tables"][0]) if saved else None, launches
        )


@dataclass(frozen=True)
class Specification:
    settings: DataSettings
    """With each column named as the first table spells it, and the time columns and time zone filled in."""
    tables: tuple[TableFormat, ...]
    categories: tuple[str, ...] = ()
    """The covariates that hold text."""
    known: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For new rows: the ids and categories that each column has held before."""

    def as_json(self) -> dict[str, Any]:
        """Without the settings, which are an experiment's `data`."""
        return {"tables": [asdict(each) for each in self.tables], "categories": self.categories}

    def found_keys(self) -> dict[str, Any]:
        """The keys of `data` that would state how the tables were saved and when they are open."""
        settings, keys = self.settings, {}
        for key in ("encoding", "separator", "sheet"):
            values = {getattr(each.layout, key) for each in self.tables}
            keys[key] = values.pop() if len(values) == 1 else None
        keys["decimal"] = (
            "," if all(settings.target[0] in each.decimal_commas for each in self.tables) else None
        )
        patterns = {each.time.pattern for each in self.tables if each.time}
        keys["time_format"] = patterns.pop() if len(patterns) == 1 else None
        keys |= {key: getattr(settings, key) for key in ("weeks", "timezone", "open")}
        return {key: value for key, value in keys.items() if value and value != "auto"}
