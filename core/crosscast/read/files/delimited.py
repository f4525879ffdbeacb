"""CSV, TSV and other delimited text. Cells are returned as text: their meaning is settled later."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import Column, is_value
from crosscast.read.sniff.header import HEAD, Layout, find_layout, typical_rows, usual_width
from crosscast.read.table import Table
from crosscast.text import detect_encoding

if TYPE_CHECKING:
    from _csv import Reader

SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}
BLOCK = 1 << 22


def read_delimited(path: Path, settings: DataSettings) -> Table:
    encoding = _encoding(path, settings.encoding)
    try:
        with _open(path, encoding) as stream:
            head = _first_lines(stream)
        separator = _given_separator(settings.separator) if settings.separator else _find_separator(head)
        records = list(_split(head, separator))
        if len(head) >= HEAD:
            records.pop()  # A quoted cell may have been cut short.
        layout = find_layout(records, settings, path.name)
        # Arrow cannot skip the spaces that align columns or stand before a quote.
        spaced = separator == " " or any(f'{separator} "' in line for line in head)
        columns = None if spaced else _read_even_rows(path, encoding, separator, layout)
        return layout.table(columns or _read_any_rows(path, encoding, separator, layout), separator)
    except UnicodeError as error:
        problem = f"{path.name} is not {encoding} text. Name its encoding, such as `encoding: cp1252`."
        raise UserError(problem, "data.encoding") from error


def _encoding(path: Path, given: str | None) -> str:
    # The detector reads only megabytes a second, and ASCII tells it nothing.
    blocks = (block for block in _blocks(path) if not block.isascii())
    lines = (line for block in blocks for line in block.splitlines(keepends=True) if not line.isascii())
    name = given or detect_encoding(b"".join(islice(lines, 100)))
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


def _blocks(path: Path, encoding: str = "utf-8") -> Iterator[bytes]:
    """Whole lines, many at a time."""
    with io.BufferedReader(pa.transcoding_input_stream(pa.input_stream(path), encoding, "utf-8")) as stream:
        while block := stream.read(BLOCK):
            yield block + stream.readline()


def _open(path: Path, encoding: str) -> TextIO:
    return io.TextIOWrapper(pa.input_stream(path), "utf-8-sig" if encoding == "utf-8" else encoding)


def _first_lines(stream: TextIO) -> list[str]:
    """Any comments at the top, however many, and `HEAD` lines more."""
    comments = []
    while (line := stream.readline()).startswith("#"):
        comments.append(line)
    return [*comments, line, *islice(stream, HEAD - 1)]


def _split(lines: Iterable[str], separator: str) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _given_separator(given: str) -> str:
    separator = SEPARATOR_NAMES.get(given.lower(), given)
    if len(separator) != 1 or separator in '"\r\n':
        raise UserError(f'"{given}" is not one character, such as ";" or "\\t".', "data.separator")
    return separator


def _find_separator(head: list[str]) -> str:
    if declared := re.match(r'"?sep=(.)', head[0]):
        return declared[1]
    lines = [line for line in head if line.strip()]
    middle = typical_rows(lines)[:10]

    def merit(separator: str) -> tuple[bool, int]:
        """Whether it splits the header too, as a decimal comma would not, and how many values it gives."""
        try:
            records = list(_split(middle, separator))
            width = usual_width(records)
            above = _split(lines[-HEAD - 5 :][:50] if width > 1 else (), separator)
            splits_header = any(len(record) == width and not any(map(is_value, record)) for record in above)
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


def _read_even_rows(path: Path, encoding: str, separator: str, layout: Layout) -> list[Column] | None:
    """The quick way, for one record on each line and all of one width. None for any other file."""
    width = len(layout.first_row)
    if not max(layout.needed) < width <= len(layout.names) or not separator.isascii():
        return None
    names = [layout.names[position] for position in layout.needed]
    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=layout.names[:width],
                skip_rows=layout.start,
                encoding=encoding,
                block_size=BLOCK,
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    # An unclosed quote swallows the lines below it without an error.
    lines = sum(map(_count_lines, _blocks(path, encoding)))
    return table.columns if len(table) == lines - layout.start else None


def _count_lines(block: bytes) -> int:
    ends = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")) or block.count(b"\r")
    return int(ends) + (block[-1:] not in b"\r\n")


def _read_any_rows(path: Path, encoding: str, separator: str, layout: Layout) -> list[Column]:
    chunks: list[list[pa.Array]] = [[] for _ in layout.needed]
    with _open(path, encoding) as stream:
        records = _checked_records(stream, separator, layout)
        while batch := list(islice(records, 500)):
            cells = list(zip_longest(layout.names, *batch, fillvalue=""))
            for column, position in zip(chunks, layout.needed, strict=True):
                column.append(pa.array(cells[position][1:], pa.string()))
    return [pa.chunked_array([pa.chunked_array(each, pa.string()).combine_chunks()]) for each in chunks]


def _checked_records(stream: TextIO, separator: str, layout: Layout) -> Iterator[list[str]]:
    records, width = _split(stream, separator), len(layout.names)
    number = line = 0
    try:
        for number, record in enumerate(records, 1):
            line, previous = records.line_num, line
            if number <= layout.start:
                continue
            if line > previous + 1 and any(_holds_rows(cell, separator, width) for cell in record):
                raise csv.Error
            if len(record) != width and (advice := _misfit(record, separator, layout)):
                raise UserError(
                    f"{layout.file}, row {number} has {len(record)} cells but there are {width} columns: "
                    f"{separator.join(record)[:80]}. {advice}",
                    "data.path",
                )
            yield record
    except csv.Error:
        raise UserError(
            f'{layout.file}, near row {number}: a quote (") is never closed.', "data.path"
        ) from None


def _misfit(record: list[str], separator: str, layout: Layout) -> str | None:
    """The remedy, if the cells of a long or short row may have slid into the wrong columns."""
    width = len(layout.names)
    if len(record) < width:
        slid = separator == " " and 1 < len(record) < len(layout.first_row)
        slid = slid and is_value(record[0]) and is_value(layout.first_row[-1])
        return "Spaces cannot show which cell is blank; write NA in it." if slid else None
    # A blank cell too many is harmless, unless the comma in a number pushed it out of the last column.
    moved = record[width - 1] and list(layout.first_row[width - 1 :]) in ([], [""])
    pushed = moved and re.search(r"(^|,)\W?\d{1,3},\d{3}\b", separator.join(record))
    if (any(record[width:]) or pushed) and any(map(is_value, record[:width])):
        if not any(map(is_value, layout.first_row)):
            return f"The header must lie within the first {HEAD} lines."
        return "Put quotes around a cell that holds a separator."
    return None


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether an unclosed quote has swallowed the rows below it."""
    rows = (line.split(separator) for line in cell.splitlines()[1:])
    return any(len(row) >= width and any(map(is_value, row)) for row in rows)
