"""Reading delimited text and spreadsheets."""

import codecs
import csv
import io
import logging
import re
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.io import layout
from geotraj.io.cells import likely_type, typed
from geotraj.io.contents import TOO_LARGE

log = logging.getLogger(__name__)
_SEPARATORS = ",;\t| "
_HEAD_BYTES = 1 << 18
_LONGEST_CELL = 2**31 - 1
_MARKS = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def read_text(path: Path, encoding: str | None) -> pd.DataFrame:
    """The table in a CSV file, whatever its separator."""
    checks.fits(3 * path.stat().st_size, "Reading it", TOO_LARGE)
    is_small = path.stat().st_size <= _HEAD_BYTES
    mapped = path.read_bytes() if is_small else np.memmap(path, mode="r")
    data = as_utf8(pa.py_buffer(mapped), encoding)
    csv.field_size_limit(_LONGEST_CELL)  # A track written as WKT outgrows the usual limit.
    head = data[:_HEAD_BYTES].to_pybytes().decode(errors="ignore")
    if "\0" in head[:10]:
        raise GeotrajError("It is not a text table; save it as CSV in UTF-8, or give encoding=.")
    lines = list(islice(io.StringIO(head, newline=""), 2 * layout.TOP))
    separator = max(_SEPARATORS, key=lambda separator: _fit(lines, separator))
    reader = _reader(lines, separator)
    top = [(row, reader.line_num) for row in islice(reader, layout.TOP)]
    header = layout.header_row([row for row, _ in top])
    names, n_lines = top[header]
    columns = _quickly(data[len("".join(lines[:n_lines]).encode()) :], separator, names)
    if columns is None:
        columns = layout.from_rows(_all_rows(data.to_pybytes(), separator, header), 0)
    del data, mapped
    return typed(columns, decimal_comma=separator == ";")


def read_sheet(path: Path, layer: str | None) -> pd.DataFrame:
    """The table on the named sheet, or else on the only one that has positions or any data."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        merges = path.suffix.lower() != ".ods"
        if layer is not None:
            checks.choice("layer", layer, book.sheet_names)
        sheets = {
            name: _cells(book.get_sheet_by_name(name, load_merged_cells=merges))
            for name in (book.sheet_names if layer is None else [layer])
        }
    except CalamineError as error:
        raise GeotrajError(f"It is not a readable workbook ({error}); save it again.") from error
    tops = {name: _as_text(rows[: layout.TOP]) for name, rows in sheets.items() if rows}
    placed = [name for name, rows in tops.items() if max(map(layout.known_names, rows)) >= 2]
    if len(choices := placed or list(tops) or list(sheets)[:1]) > 1:
        listed = ", ".join(map(repr, choices))
        raise GeotrajError(f"It has the sheets {listed}; choose one with layer=.")
    rows = _as_text(sheets[choices[0]])
    return typed(layout.from_rows(rows, layout.header_row(rows[: layout.TOP])))


def as_utf8(data: Any, encoding: str | None) -> Any:
    """An Arrow buffer of text, in UTF-8 with no byte-order mark.

    Bytes do not say which code page they are in, and a guess from a few names is often wrong. So
    text that is not Unicode is Windows-1252, unless that makes nonsense of it.
    """
    if encoding := encoding or _MARKS.get(data[:2].to_pybytes()):
        try:
            data = pa.py_buffer(str(data, encoding).encode())
        except (LookupError, UnicodeError) as error:
            raise GeotrajError(
                f"It cannot be read as {encoding} ({error}); give another encoding=."
            ) from error
    data = data[3:] if data[:3].to_pybytes() == codecs.BOM_UTF8 else data
    with suppress(pa.ArrowInvalid):
        ends = pa.array([0, len(data)], pa.int64()).buffers()[1]
        pa.LargeStringArray.from_buffers(1, ends, data).validate(full=True)
        return data
    text = str(data, "cp1252", errors="replace")
    if odd := re.search(r"[^\x00-\x7f]{4,}|\ufffd", text):
        raise GeotrajError(
            f"It is neither UTF-8 nor Western European text (it would read {odd[0][:20]!r}); save "
            'it as UTF-8, or name its code page, such as encoding="cp1251".'
        )
    log.warning("The file is not UTF-8 and was read as Windows-1252; encoding= names another.")
    return pa.py_buffer(text.encode())


def _reader(lines: Any, separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _fit(lines: list[str], separator: str) -> tuple[bool, bool, int, int]:
    """How well a separator parts the lines: into known names, and into rows of one width."""
    rows = [row for row in islice(_reader(lines, separator), layout.TOP) if any(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    named = [row for row in rows if layout.known_names(row) >= 2]
    if separator == " ":  # Any line of prose splits at spaces.
        named = [row for row in named if len(row) == width]
        count = count if count == len(rows) else 0
    return bool(named), separator != " " and 2 * count > len(rows), count, width


def _quickly(body: Any, separator: str, header: list[str]) -> dict[str, Any] | None:
    """The columns through Arrow, or None if the rows or quotes are too irregular for that."""
    quotes, padded = _quotes(body, separator)
    if separator == " " or padded or quotes % 2:
        return None
    as_text = [pa.string()] * len(header)
    if len(body) > _HEAD_BYTES:
        with suppress(pa.ArrowInvalid):
            head = body[: body[:_HEAD_BYTES].to_pybytes().rfind(b"\n") + 1]
            sample = _parse(head, separator, as_text, quotes > 0)
            types = list(map(likely_type, header, sample.columns))
            return layout.tidy(_parse(body, separator, types, quotes > 0), header)
    with suppress(pa.ArrowInvalid):
        return layout.tidy(_parse(body, separator, as_text, quotes > 0), header)
    return None


def _quotes(body: Any, separator: str) -> tuple[int, bool]:
    """How many quotes there are, and whether any stands apart from the separator before it."""
    codes, count, padded = np.frombuffer(body, np.uint8), 0, False
    for start in range(0, len(codes), _HEAD_BYTES):
        at = start + np.flatnonzero(codes[start : start + _HEAD_BYTES] == ord('"'))
        count += len(at)
        spaced = at[(codes[at - 1] == ord(" ")) & (at > 1)]
        padded |= (
            bool(np.isin(codes[spaced - 2], [ord(separator), ord(" ")]).any())
            if len(spaced)
            else False
        )
    return count, padded


def _parse(body: Any, separator: str, types: list[Any], quoted: bool) -> Any:
    def on_odd_row(row: Any) -> str:
        return "skip" if layout.is_remark(row.text.split(separator)) else "error"

    columns = {str(place): kind for place, kind in enumerate(types)}
    return pa.csv.read_csv(
        pa.BufferReader(body),
        pa.csv.ReadOptions(column_names=list(columns), block_size=1 << 22),
        pa.csv.ParseOptions(
            delimiter=separator, newlines_in_values=quoted, invalid_row_handler=on_odd_row
        ),
        pa.csv.ConvertOptions(
            check_utf8=False, column_types=columns, null_values=[""], strings_can_be_null=True
        ),
    )


def _all_rows(data: bytes, separator: str, header: int) -> list[list[str]]:
    """Every row from the header on, through the csv module: slow, but it takes ragged rows."""
    checks.fits(20 * len(data), "Reading its uneven rows", "give every row all its cells")
    lines = io.StringIO(data.decode(), newline="")
    skipped = _reader(lines, separator)
    list(islice(skipped, header))
    reader, rows = _reader(lines, separator, strict=True), []
    try:
        for row in reader:
            rows.append(row)
    except csv.Error as error:
        raise GeotrajError(
            f"A quote near line {skipped.line_num + len(rows) + 1} is not closed properly "
            f"({error}); close it or remove it."
        ) from error
    is_cut = len(rows) > 2 and len(rows[-1]) < len(rows[0]) <= len(rows[-2])
    if is_cut and not data.endswith((b"\n", b"\r")) and not layout.is_remark(rows[-1]):
        raise GeotrajError(
            "It ends in the middle of a row, as a download that was cut short does; fetch it "
            "again, or delete its last line."
        )
    return rows


def _cells(sheet: Any) -> list[list[Any]]:
    """The rows of a sheet. A cell that is merged downwards, such as a name, stands in each."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1] if left == right else []:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _as_text(rows: list[list[Any]]) -> list[list[str]]:
    return [[_cell_text(cell) for cell in row] for row in rows]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return cell.isoformat() if isinstance(cell, datetime) else str(cell)
