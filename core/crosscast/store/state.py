"""What a run carries from one update to the next. Each update is one new pair of files, whole or absent."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from crosscast.bundle import Bundle, nested, under
from crosscast.dataset import Dataset
from crosscast.errors import UserError
from crosscast.evaluate.alerts import Alert
from crosscast.evaluate.monitoring import Record
from crosscast.features.screening import Spikes
from crosscast.forecast.forecast import Forecast
from crosscast.forecast.issued import Issued
from crosscast.store.files import DRAFT, read_bundle, reading, write_bundle
from crosscast.store.layout import UPDATES
from crosscast.store.stored_data import pack_dataset, unpack_dataset

FIRST = "data/state"
"""The run's own, from before any update."""
_STATE = re.compile(r"state-(\d+)\.json")
_PARTS = re.compile(r"((?:state|rows|track)-\d+)\.\w+")


@dataclass(frozen=True, eq=False)
class State:
    number: int = 0
    models: str = ""
    """Tells the training that issued its latest forecasts from any other."""
    recent: Dataset | None = None
    """The rows that a forecast needs, without aggregates. None if they are just the run's own."""
    earlier: list[str] = field(default_factory=list)
    """The files of the rows that were cut from `recent`, oldest first."""
    spikes: Spikes | None = None
    issued: dict[str, Issued] = field(default_factory=dict)
    """By model, the latest forecasts."""
    settled: list[dict[str, Any]] = field(default_factory=list)
    """The older ones, in batches: each one's `file`, the `first` and last `step` forecast, and its `rows`."""
    records: dict[str, Record] = field(default_factory=dict)
    alerts: list[Alert] = field(default_factory=list)
    log: list[dict[str, Any]] = field(default_factory=list)
    """An entry for each of the latest updates."""
    restored: bool = False
    """Whether an undo made it."""

    @property
    def files(self) -> set[str]:
        return {f"state-{self.number}", *self.earlier, *(each["file"] for each in self.settled)}

    def write(self, folder: Path) -> None:
        issued = pack_issued(self.issued)
        facts = {
            name: getattr(self, name)
            for name in ("models", "earlier", "settled", "alerts", "log", "restored")
        }
        bundle = Bundle(facts | {"issued": issued.facts, "records": list(self.records)}, issued.arrays)
        for index, record in enumerate(self.records.values()):
            bundle.arrays.update(nested(f"records/{index}", record._asdict()))
        bundle.arrays.update(nested("spikes", self.spikes._asdict() if self.spikes else {}))
        if self.recent:
            recent = pack_dataset(self.recent)
            bundle.facts["recent"] = recent.facts
            bundle.arrays.update(nested("recent", recent.arrays))
        write_bundle(_stem(folder, self.number), bundle)

    @classmethod
    def read(cls, folder: Path, number: int) -> State:
        if not number and not (folder / f"{FIRST}.json").exists():  # an older version wrote this run
            return cls()
        bundle = read_bundle(stem := _stem(folder, number))
        facts, arrays = bundle.facts, bundle.arrays
        with reading(stem):
            return cls(
                number,
                facts["models"],
                unpack_dataset(facts["recent"], under("recent", arrays)) if "recent" in facts else None,
                facts["earlier"],
                Spikes(**spikes) if (spikes := under("spikes", arrays)) else None,
                unpack_issued(Bundle(facts["issued"], arrays)),
                facts["settled"],
                {name: Record(**under(f"records/{at}", arrays)) for at, name in enumerate(facts["records"])},
                [Alert(*each) for each in facts["alerts"]],
                facts["log"],
                facts["restored"],
            )


def updates_so_far(folder: Path) -> int:
    found = (_STATE.fullmatch(each.name) for each in (folder / UPDATES).glob("state-*.json"))
    return max((int(each[1]) for each in found if each), default=0)


def updated_at(folder: Path, number: int) -> float:
    """When that update was made, in seconds; 0 for the run itself."""
    return _stem(folder, number).with_suffix(".json").stat().st_mtime if number else 0


def take_back(folder: Path) -> bool:
    """Makes the state before the latest update the current one. False if that has been done already."""
    if not (latest := State.read(folder, updates_so_far(folder))).number:
        raise UserError("there is no update to undo.")
    if latest.restored:
        return False
    if latest.log[-1]["retrained"]:
        raise UserError("the models have learnt from the latest rows, so those cannot be taken back.")
    replace(State.read(folder, latest.number - 1), number=latest.number + 1, restored=True).write(folder)
    return True


def clear_up(folder: Path, *kept: State) -> None:
    """Removes what no such state needs, and whatever a killed update left."""
    needed = set().union(*(each.files for each in kept))
    for file in (*folder.iterdir(), *(folder / UPDATES).iterdir()):
        part = _PARTS.fullmatch(file.name) if file.parent.name == UPDATES and file.parent != folder else None
        if DRAFT.fullmatch(file.name) or (part and part[1] not in needed):
            file.unlink()


def write_rows(folder: Path, name: str, data: Dataset) -> None:
    write_bundle(folder / UPDATES / name, pack_dataset(data))


def read_rows(folder: Path, name: str) -> Dataset:
    bundle = read_bundle(stem := folder / UPDATES / Path(name).name)
    with reading(stem):
        return unpack_dataset(bundle.facts, bundle.arrays)


def pack_issued(issued: dict[str, Issued]) -> Bundle:
    bundle = Bundle({"models": []})
    for index, (label, each) in enumerate(issued.items()):
        forecast = each.forecast
        bundle.facts["models"].append([label, each.names, forecast.statistic, forecast.levels])
        arrays = forecast.arrays | {"origins": forecast.origins, "series": each.series}
        bundle.arrays.update(nested(f"issued/{index}", arrays))
    return bundle


def unpack_issued(bundle: Bundle) -> dict[str, Issued]:
    found = {}
    for index, (label, names, statistic, levels) in enumerate(bundle.facts["models"]):
        arrays = under(f"issued/{index}", bundle.arrays)
        series = arrays.pop("series")
        found[label] = Issued(
            tuple(names), series, Forecast(statistic=statistic, levels=tuple(levels), notes=(), **arrays)
        )
    return found


def _stem(folder: Path, number: int) -> Path:
    return folder / UPDATES / f"state-{number}" if number else folder / FIRST
