"""What the core provides, through the same hooks as any plugin."""

from crosscast.plugins.hooks import Lazy, Provided, hookimpl


@hookimpl
def crosscast_backends() -> Provided:
    return {"numpy": Lazy("crosscast.nn.numpy_backend:NumpyBackend")}


@hookimpl
def crosscast_readers() -> Provided:
    readers = {
        "crosscast.read.delimited:read_delimited": (".csv", ".tsv", ".txt"),
        "crosscast.read.spreadsheet:read_spreadsheet": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
        "crosscast.read.parquet:read_parquet": (".parquet", ".pq"),
    }
    return {suffix: Lazy(target) for target, suffixes in readers.items() for suffix in suffixes}
