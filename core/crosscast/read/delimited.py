"""CSV, TSV and other delimited text. Cells are returned as text: their meaning is settled later."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from crosscast.errors import UserError
from crosscast.experiment.schema import DataSettings
from crosscast.read.cells import Column, is_value
from crosscast.read.layout import HEAD, Layout, find_layout, typical_rows
from crosscast.text import detect_encoding

SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";"}
BLOCK = 1 << 22
EVIDENCE = 1 << 15


def read_delimited(path: Path, settings: DataSettings) -> pd.DataFrame:
    evidence, lines = _scan(path)
    encoding = _encoding(evidence, settings.encoding, path.name)
    try:
        with _open(path, encoding) as stream:
            head = _first_lines(stream)
        separator = _separator(head, settings.separator)
        records = list(_split(head, separator))
        if len(head) >= HEAD:
            records.pop()  # A quoted cell may have been cut short.
        layout = find_layout(records, settings, path.name)
        columns = None
        if separator != " " and not any(f'{separator} "' in line for line in head):
            width = len(records[min(layout.start, len(records) - 1)])
            columns = _read_even_rows(path, encoding, separator, layout, width, lines)
        if columns is None:
            columns = _read_any_rows(path, encoding, separator, layout)
    except UnicodeError as error:
        problem = f"{path.name} is not {encoding} text. Name its encoding, such as `encoding: cp1252`."
        raise UserError(problem, "data.encoding") from error
    return layout.frame(columns, separator=separator)


def _scan(path: Path) -> tuple[bytes, int]:
    """The lines that can tell one encoding from another, and the number of lines."""
    evidence, feeds, returns, last = b"", 0, 0, b"\n"
    with pa.input_stream(path) as stream:
        while block := stream.read(BLOCK):
            if not evidence and block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                return block[:EVIDENCE], -1
            if len(evidence) < EVIDENCE and not block.isascii():
                whole = block.splitlines(keepends=True)
                whole = whole[bool(feeds or returns) : -1 if len(block) == BLOCK else None]
                evidence += b"".join(islice((line for line in whole if not line.isascii()), 200))
            feeds += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            returns += 0 if feeds else block.count(b"\r")
            last = block[-1:]
    return evidence, (feeds or returns) + (last not in b"\r\n")


def _encoding(evidence: bytes, given: str | None, file: str) -> str:
    if given:
        try:
            return codecs.lookup(given).name
        except LookupError:
            raise UserError(f'no encoding "{given}". Try utf-8, cp1252 or gbk.', "data.encoding") from None
    found = detect_encoding(evidence)
    if found is None:
        raise UserError(
            f"{file} is not text in a common encoding. If it is text, name its `encoding`; "
            "a workbook needs the suffix .xlsx, and an archive must be unpacked.",
            "data.path",
        )
    return codecs.lookup(found).name


def _open(path: Path, encoding: str) -> TextIO:
    return io.TextIOWrapper(pa.input_stream(path), "utf-8-sig" if encoding == "utf-8" else encoding)


def _first_lines(stream: TextIO) -> list[str]:
    """Any comments at the top, however many, and `HEAD` lines more."""
    comments = []
    while (line := stream.readline()).startswith("#"):
        comments.append(line)
    return [*comments, line, *islice(stream, HEAD - 1)]


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(head: list[str], given: str | None) -> str:
    if given is not None:
        separator = SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            raise UserError(f'"{given}" is not one character, such as ";" or "\\t".', "data.separator")
        return separator
    if head and (declared := re.match(r'"?sep=(.)', head[0])):
        return declared[1]
    lines = [line for line in head if line.strip()]
    middle = typical_rows(lines)[:10]

    def values(separator: str) -> int:
        records = [record for record in _split(middle, separator) if len(record) > 1]
        return len(records) and 1 + sum(is_value(cell) for record in records for cell in record[:20])

    # A comma may be a decimal mark and a space part of a date, so the header must be split by them too.
    def splits_header(separator: str) -> bool:
        widths = Counter(map(len, _split(middle, separator)))
        usual = widths.most_common(1)[0][0] if widths else 0
        headings = (
            record for record in _split(lines[-HEAD - 5 :][:50], separator) if not any(map(is_value, record))
        )
        return usual > 1 and any(len(record) == usual for record in headings)

    best = max("\t;|,", key=lambda separator: (splits_header(separator), values(separator)))
    if splits_header(best):
        return best
    if splits_header(" ") and values(" ") > values(best):
        return " "
    one_column = (
        lines and "," not in lines[0] and all(re.fullmatch(r"-?\d*(,\d+)?\s*", line) for line in lines[1:])
    )
    return ";" if one_column else best if values(best) else ","


def _read_even_rows(
    path: Path, encoding: str, separator: str, layout: Layout, width: int, lines: int
) -> list[Column] | None:
    """The quick way, for one record on each line and all of one width. None for any other file."""
    if not max(layout.needed, default=0) < width <= len(layout.names) or not separator.isascii():
        return None
    names = [layout.names[position] for position in layout.needed]
    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=layout.names[:width], skip_rows=layout.start, encoding=encoding, block_size=BLOCK
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.columns if len(table) == lines - layout.start else None


def _read_any_rows(path: Path, encoding: str, separator: str, layout: Layout) -> list[Column]:
    chunks: list[list[pa.Array]] = [[] for _ in layout.needed]
    with _open(path, encoding) as stream:
        rows = _padded_rows(stream, separator, layout, path.name)
        while batch := list(islice(rows, 5_000)):
            for column, position in zip(chunks, layout.needed, strict=True):
                column.append(pa.array([row[position] for row in batch], pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def _padded_rows(stream: TextIO, separator: str, layout: Layout, file: str) -> Iterator[list[str]]:
    width, number = len(layout.names), layout.start
    records = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    line = 0
    try:
        for number, record in enumerate(records, 1):
            spanned, line = records.line_num - line, records.line_num
            if number <= layout.start:
                continue
            # An unclosed quote swallows the rows below it, which are full of separators.
            if spanned > 1 and any(_holds_rows(cell, separator, width) for cell in record):
                raise csv.Error
            if len(record) > width and any(record[width:]) and any(map(is_value, record[:width])):
                raise UserError(
                    f"{file}, row {number} has {len(record)} cells but there are {width} columns: "
                    f"{separator.join(record)[:80]}. Put quotes around a cell that holds a separator.",
                    "data.path",
                )
            yield record + [""] * (width - len(record))
    except csv.Error:
        raise UserError(f'{file}, near row {number}: a quote (") is never closed.', "data.path") from None


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    rows = (line.split(separator) for line in cell.splitlines()[1:])
    return any(len(row) >= width and any(map(is_value, row)) for row in rows)
