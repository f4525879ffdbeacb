"""Which files `data.path` names, and what their paths say about their rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from glob import glob
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from crosscast.errors import UserError, some, suggest
from crosscast.read.headings import calendar_part, match_name

PARQUET = (".parquet", ".pq")
PACKED = (".gz", ".bz2")


def find_files(patterns: Iterable[str]) -> list[Path]:
    paths: list[Path] = []
    for pattern in patterns:
        path = Path(pattern)
        found = _parts(path) if path.is_dir() else [path] if path.exists() else _matches(path)
        if not found and path.is_dir():
            problem = (
                f'"{pattern}" is a folder with no Parquet file. Name a file, or several: {path / "*.csv"}'
            )
            raise UserError(problem, "data.path")
        if not found:
            near = suggest(path.name, (each.name for each in path.parent.glob("*") if each.is_file()))
            raise UserError(f'no file "{pattern}". {near}'.strip(), "data.path")
        paths += found
    if not paths:
        raise UserError("name the file to read, or a database in `url`.", "data.path")
    return list(dict.fromkeys(paths))


def _parts(folder: Path) -> list[Path]:
    """The files of a Parquet data set. Its writers start the names of their own records with _ or a dot."""
    paths = (path for path in sorted(folder.rglob("*")) if path.suffix.lower() in PARQUET and path.is_file())
    return [path for path in paths if not any(name[0] in "_." for name in path.relative_to(folder).parts)]


def _matches(pattern: Path) -> list[Path]:
    # The folders that exist are taken literally, since their names may hold [ and ].
    folder = next((parent for parent in pattern.parents if parent.is_dir()), Path())
    paths: list[Path] = []
    for name in sorted(glob(str(pattern.relative_to(folder)), root_dir=folder, recursive=True)):  # noqa: PTH207
        path = folder / name
        # An open workbook's lock file, and such records as _SUCCESS and _temporary.
        if any(part[:2] == "~$" or (part[0] == "_" and "." not in part) for part in Path(name).parts):
            continue
        if path.is_file():
            paths.append(path)
        elif "=" in path.name or path.suffix.lower() in PARQUET:
            paths += _parts(path)
    return paths


def partitions(paths: Sequence[Path], named: Collection[str]) -> list[dict[str, str]]:
    """For each file, the columns that its folders stand for, as in store=007/year=2024/part.parquet.

    A folder that all share may only say when they were saved, so it counts if `named` or part of a date.
    """
    found = [_folders(path) if path.suffix.lower() in PARQUET else {} for path in paths]
    keys = {key for each in found for key in each}
    kept = {key for key in keys if len({each[key] for each in found if key in each}) > 1}
    if any(map(calendar_part, kept)):
        kept.update(filter(calendar_part, keys))
    kept.update(filter(None, (match_name(name, keys) for name in named)))
    return [{key: value for key, value in each.items() if key in kept} for each in found]


def _folders(path: Path) -> dict[str, str]:
    folders = list(takewhile(lambda name: "=" in name, reversed(path.parent.parts)))
    pairs = (map(unquote, name.split("=", 1)) for name in reversed(folders))
    return {key: "" if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def series_names(paths: Sequence[Path], known: Collection[str]) -> list[str]:
    """For `series: file`. A file goes on with the `known` series whose name its path ends with."""
    names = []
    for path, own in zip(paths, short_names(paths, suffix=False), strict=True):
        depths = reversed(range(len(path.parts)))
        endings = (_ending(path, depth, last) for depth in depths for last in (path.name, _stem(path)))
        name = next((each for each in endings if each in known), None)
        alike = [] if name else [each for each in known if _stem(path) in (Path(each).name, Path(each).stem)]
        if alike:
            raise UserError(
                f"{path.name} could go on with {some(sorted(alike))}. Make its path end as one of them does, "
                "or give it another name if it is a new series.",
                "data.series",
            )
        names.append(name or own)
    return names


def _stem(path: Path) -> str:
    return Path(path.stem if path.suffix.lower() in PACKED else path.name).stem


def _ending(path: Path, depth: int, name: str) -> str:
    return "/".join([*path.parts[-1 - depth : -1], name])


def short_names(paths: Sequence[Path], suffix: bool = True) -> list[str]:
    """Each file's name, with as many of its folders as tell it from others of that name."""
    namesakes = defaultdict(list)
    for path in paths:
        namesakes[path.name if suffix else _stem(path)].append(path)
    names: dict[Path, str] = {}
    for name, group in namesakes.items():
        for depth in range(max(len(path.parts) for path in group)):
            told = {path: _ending(path, depth, name) for path in group}
            if len(set(told.values())) == len(group):
                break
        else:  # Only the suffix differs.
            told = dict(zip(group, short_names(group), strict=True))
        names |= told
    return [names[path] for path in paths]
