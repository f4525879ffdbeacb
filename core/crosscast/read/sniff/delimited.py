"""Finds the layout of delimited text: its encoding, its separator and its table."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import filterfalse, islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import is_value
from crosscast.read.headings import dates_across
from crosscast.read.parse.delimited import open_text, scan, split
from crosscast.read.sniff.header import find_table, typical_rows, usual_width
from crosscast.read.table import HEAD, Layout, Table
from crosscast.text import detect_encoding

SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def sniff_delimited(path: Path, settings: DataSettings) -> Table:
    """The first rows of the file's table, with its layout."""
    encoding = text_encoding(path, settings.encoding)
    with open_text(path, encoding) as stream:
        head = _first_lines(stream)
    separator = _given_separator(settings.separator) if settings.separator else _find_separator(head)
    records = list(split(head, separator))
    if len(head) >= HEAD:
        records.pop()  # A quoted cell may have been cut short.
    padded = separator == " " or any(f'{separator} "' in line for line in head)
    return find_table(
        records, settings, path.name, Layout(encoding=encoding, separator=separator, padded=padded)
    )


def text_encoding(path: Path, given: str | None) -> str:
    name = given or detect_encoding(b"".join(islice(_lines_beyond_ascii(path), 100)))
    if name is None:
        raise UserError(
            f"{path.name} is not text in a common encoding. If it is text, name its `encoding`; "
            "a workbook needs the suffix .xlsx, and an archive must be unpacked.",
            "data.path",
        )
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise UserError(f'no encoding "{name}". Try utf-8, cp1252 or gbk.', "data.encoding") from None


def _lines_beyond_ascii(path: Path) -> Iterator[bytes]:
    """The detector reads only megabytes a second, and ASCII tells it nothing."""
    with io.BufferedReader(pa.input_stream(path)) as stream:
        for block in filterfalse(bytes.isascii, scan(stream)):
            yield from filterfalse(bytes.isascii, (block + stream.readline()).splitlines(keepends=True))


def _first_lines(stream: TextIO) -> list[str]:
    """Any comments at the top, however many, and `HEAD` lines more."""
    comments = []
    while (line := stream.readline()).startswith("#"):
        comments.append(line)
    return [*comments, line, *islice(stream, HEAD - 1)]


def _given_separator(given: str) -> str:
    separator = SEPARATOR_NAMES.get(given.lower(), given)
    if len(separator) != 1 or separator in '"\r\n':
        raise UserError(f'"{given}" is not one character, such as ";" or "\\t".', "data.separator")
    return separator


def _is_header(record: list[str]) -> bool:
    return not any(map(is_value, record)) or bool(dates_across(record))


def _find_separator(head: list[str]) -> str:
    if declared := re.match(r'"?sep=(.)', head[0]):
        return declared[1]
    lines = [line for line in head if line.strip()]
    middle = typical_rows(lines)[:10]

    def merit(separator: str) -> tuple[bool, int]:
        """Whether it splits the header too, as a decimal comma would not, and how many values it gives."""
        try:
            records = list(split(middle, separator))
            width = usual_width(records)
            above = split(lines[-HEAD - 5 :][:50] if width > 1 else (), separator)
            splits_header = any(len(record) == width and _is_header(record) for record in above)
        except csv.Error:  # a long line, taken as one cell
            return False, 0
        records = [record for record in records if len(record) > 1]
        return splits_header, len(records) and 1 + sum(is_value(c) for record in records for c in record[:20])

    merits = {separator: merit(separator) for separator in "\t;|,"}
    best = max(merits, key=merits.__getitem__)
    splits_header, values = merits[best]
    if splits_header:
        return best
    if merit(" ") > (True, values):
        return " "
    if lines and "," not in lines[0] and all(re.fullmatch(r"-?\d*(,\d+)?\s*", line) for line in lines[1:]):
        return ";"  # one column, perhaps with decimal commas
    return best if values else ","
