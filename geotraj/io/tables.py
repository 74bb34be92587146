"""Reading delimited text and spreadsheets."""

import csv
import io
import logging
import re
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_threads
from geotraj.io import layout, names
from geotraj.io.cells import as_type, plain_type
from geotraj.io.formats import TOO_LARGE

log = logging.getLogger(__name__)
_SEPARATORS = ";\t| "
_HEAD_BYTES = 1 << 17
_BLOCK_BYTES = 1 << 21
_MOST_BYTES = 1 << 30  # Arrow counts the bytes of a block in 31 bits.
_END = "\x04"
"""Fills a row that is put after each block, and that a quote left open would swallow."""
_WESTERN = "Windows-1252"
_NMEA = re.compile(r"[$!][A-Z]{5},.*\*[0-9A-F]{2}\b")


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    """Text in UTF-8, from the named encoding or else from the one that it seems to be in."""
    try:
        return data.decode(encoding or guess_encoding(data)).encode()
    except (LookupError, UnicodeError) as error:
        raise GeotrajError(f"Its text cannot be read ({error}); give encoding=.") from error


def guess_encoding(data: bytes) -> str:
    """The encoding of text, with a warning if it is a code page, of which no guess is sure."""
    import chardet

    try:
        if b"\0" not in (sample := data[:4096])[:8]:
            data.decode()
            return "utf-8"
    except UnicodeDecodeError as error:  # Among digits and commas, the few words would be lost.
        words = re.findall(rb'[^,;\t\r\n"\d]+', data[max(0, error.start - 99) :][: 1 << 20])
        sample = b" ".join(dict.fromkeys(word for word in words if not word.isascii()))
    guesses = chardet.detect_all(sample, True, encoding_era=chardet.EncodingEra.MODERN_WEB)
    if (best := guesses[0])["encoding"] is None:
        raise GeotrajError("It is not a text table; check that its ending says what it is.")
    western = sum(guess["confidence"] for guess in guesses if guess["encoding"] == _WESTERN)
    # A name or two fit many code pages about as well, and then the commonest is the best bet.
    encoding = best["encoding"] if best["confidence"] > 2 * western + 0.005 else _WESTERN
    tell = log.info if encoding.lower().startswith("utf") else log.warning
    tell("The text is not UTF-8 and was read as %s; encoding= names another.", encoding)
    return encoding


def read_text(file: Any, encoding: str | None) -> pd.DataFrame:
    """The table in an Arrow file of delimited text."""
    checks.fits(3 * file.size(), "Reading it", TOO_LARGE)
    if encoding is None and b"\0" not in file.read_at(8, 0):
        with suppress(UnicodeDecodeError):
            return _Text(file).frame()
    return _Text(pa.BufferReader(as_utf8(file.read_at(file.size(), 0), encoding))).frame()


class _OpenQuoteError(GeotrajError):
    """A cell that runs on past the end of its block, or over other rows."""


class _Text:
    """Delimited text in UTF-8, whose rows under the header begin at the byte `start`.

    Arrow parses every cell as text, since its own inference would make 7 of 007. Casting the text
    afterwards takes no longer than parsing with given types.
    """

    def __init__(self, file: Any) -> None:
        head = file.read_at(_HEAD_BYTES, 0).decode(errors="surrogateescape")
        lines = list(islice(io.StringIO(head.removeprefix("\ufeff"), newline=""), 2 * layout.TOP))
        if 2 * sum(bool(_NMEA.search(line)) for line in lines) > len(lines):
            raise GeotrajError("It holds raw NMEA sentences; decode them to CSV or GPX first.")
        present = [",", *(sign for sign in _SEPARATORS if sign in re.sub(r"SRID=\d+;", "", head))]
        self.file, self.separator = file, max(present, key=partial(_fit, lines))
        reader = _rows(lines, self.separator)
        top = [(row, reader.line_num) for row in islice(reader, layout.TOP)]
        self.header, n_lines = top[layout.header_row([row for row, _ in top])]
        above = "".join(lines[:n_lines]).encode(errors="surrogateescape").decode()
        self.start = len(above.encode()) + 3 * head.startswith("\ufeff")
        self.width = max(len(self.header), median_low(len(row) for row, _ in top))

    def frame(self) -> pd.DataFrame:
        """Every row, parsed in blocks of whole lines."""
        size = self.file.size()
        step = max(_BLOCK_BYTES, min(size // 32, 8 * _BLOCK_BYTES))  # Large ones free memory whole.
        marks = range(self.start + _BLOCK_BYTES, size - _BLOCK_BYTES // 2, step)
        ends = [(mark, self.file.read_at(_HEAD_BYTES, mark).find(b"\n") + 1) for mark in marks]
        edges = sorted({self.start, *(mark + end for mark, end in ends if end)} - {size})
        try:
            blocks = self._blocks(list(pairwise([*(edges or [size]), size])))
        except _OpenQuoteError:  # A block may end inside a cell of several lines.
            blocks = [self._cells((self.start, size))]
        return layout.to_frame(blocks, self.header, decimal_comma=self.separator == ";")

    def _blocks(self, spans: list[tuple[int, int]]) -> list[Any]:
        """Arrow tables in the types of the first, to spare memory; as text if one does not fit."""

        def typed(table: Any) -> Any:
            return pa.table(list(map(as_type, table.columns, kinds)), table.column_names)

        if not spans[1:]:
            return [self._cells(spans[0])]
        first, are_ids = self._cells(spans[0]), (names.is_id(n, self.header) for n in self.header)
        kinds = list(map(plain_type, first.columns, are_ids))
        with suppress(pa.ArrowInvalid):
            rest = in_threads(lambda span: typed(self._cells(span)), spans[1:], "Reading")
            return [typed(first), *rest]
        return in_threads(self._cells, spans, "Reading")

    def _cells(self, span: tuple[int, int]) -> Any:
        """The data in some lines, as an Arrow table of text."""
        (start, stop), width = span, len(self.header)
        data = self.file.read_at(stop - start, start)
        if (zero := data.find(b"\0")) >= 0 and (zero := data.find(bytes(2), zero)) >= 0:
            raise GeotrajError(
                f"It is damaged: line {self._line(start + zero)} has zero bytes, as a crash or a "
                "broken download leaves them; fetch it again, or delete that line."
            )
        if not data.isascii():
            data.decode()
        table = self._table(data, start)
        for place in range(table.num_columns, width, -1):
            filled = pc.match_substring_regex(table[place - 1], r"\S")
            for row in layout.rows_of(table.filter(filled)[:1]):
                raise GeotrajError(
                    f"The row that begins {' '.join(row[:4])[:60]!r} has {place} cells but the "
                    f"header has {width}; put quotes round any cell that holds a separator."
                )
        table = layout.filled_rows(table.select(range(width)), self.header)
        return layout.trimmed(table, start == self.start, stop == self.file.size())

    def _table(self, data: bytes, start: int) -> Any:
        """A row for each line but a remark, as wide as the widest."""
        sign, table, widths = self.separator, None, None
        if sign != " " and not (b'"' in data and b' "' in data):
            table = _parsed(data, sign, self.width)
        if table is None:
            even, widths = _evened(data, sign.encode(), self.width)
            table = _parsed(even, sign, widths.max(initial=self.width))
        if table is None or (b'"' in data and len(table) <= data.count(b"\n", 0, -1)):
            at = _stray_quote(data, sign.encode(), len(self.header))
            if table is None or at >= 0:
                line = self._line(start + max(at, 0))
                raise _OpenQuoteError(f"A quote near line {line} is not closed; mend it.")
        if widths is None:
            return table
        remarks = layout.remarks(table, widths, len(self.header))
        is_short = (widths < len(self.header)) & ~remarks
        if data[-1:] not in b"\r\n" and is_short[-2:].tolist() == [False, True]:
            raise GeotrajError(
                "It ends in the middle of a row, as a download that was cut short does; fetch it "
                "again, or delete its last line."
            )
        return table.filter(~remarks) if remarks.any() else table

    def _line(self, byte: int) -> int:
        return self.file.read_at(byte, 0).count(b"\n") + 1


def _parsed(data: bytes, separator: str, width: int) -> Any:
    """Lines as an Arrow table of text; None if one has another width, or a quote is left open."""
    text, quote = dict.fromkeys(map(str, range(width)), pa.string()), b'"' in data and '"'
    data += b"\n" * (data[-1:] not in b"\r\n") + separator.join(width * _END).encode()
    size = min(len(data) + 1, _MOST_BYTES)
    with suppress(pa.ArrowInvalid):
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(use_threads=False, block_size=size, column_names=list(text)),
            pa.csv.ParseOptions(
                delimiter=separator,
                quote_char=quote,
                newlines_in_values=size == _MOST_BYTES,
                ignore_empty_lines=False,
            ),
            pa.csv.ConvertOptions(
                check_utf8=False, column_types=text, null_values=[""], strings_can_be_null=True
            ),
        )
        if table[-1][-1].as_py() == _END:
            return table[:-1]
    return None


def _evened(data: bytes, sign: bytes, width: int) -> tuple[bytes, Array]:
    """Lines unpadded and filled out to the width, or the widest's; and how many cells each had."""
    data = b"\n" + data + b"\n" * (data[-1:] not in b"\r\n")
    quoted = rb'("(?<![^%b \r\n]")[^"]*+(?:""[^"]*+)*+")' % sign
    parts = re.split(quoted, data) if b'"' in data else [data]
    bare = b"\0\0".join(parts[::2])  # What is between quotes waits aside.
    bare = bare.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in bare else bare
    text = np.frombuffer(bare, np.uint8)
    while True:
        is_first = np.append(False, (text[:-1] == ord("\n")) | (text[:-1] == ord(sign)))
        if not (is_padding := is_first & (text == ord(" "))).any():
            break
        text = text[~is_padding]
    ends = np.flatnonzero((text := text[1:]) == ord("\n"))
    widths = 1 + np.diff(np.flatnonzero(text == ord(sign)).searchsorted(ends), prepend=0)
    text = np.insert(text, ends.repeat(widths.max(initial=width) - widths), ord(sign))
    parts[::2] = text.tobytes().split(b"\0\0") if parts[1:] else [text.tobytes()]
    return b"".join(parts), widths


def _stray_quote(data: bytes, sign: bytes, width: int) -> int:
    """Where a cell of several lines opens that is not properly closed, or holds a row; or -1."""
    others = rb'(?:[^"]++|(?<=[^%b \r\n])"|"[^"\n]*+(?:""[^"\n]*+)*+")*+' % sign
    cell = re.compile(others + rb'("[^"]*+(?:""[^"]*+)*+)(" *(?:[%b\r\n]|\Z))?' % sign)
    gap, text = rb"[%b] *+" % sign, rb"[^\n%b]*" % sign
    row = rb"\n(?=.*\d%b-?\d)(?:%b%b){%d}%b\n" % (gap, text, gap, width - 1, text)
    at = 0
    while found := cell.match(data, at):
        if not found[2] or re.search(row, found[1]):
            return found.start(1)
        at = found.end()
    return -1


def _rows(lines: Any, separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _fit(lines: list[str], separator: str) -> tuple[bool, bool, int, bool]:
    """How well a separator parts the lines: into known names, and into rows of one width.

    The sniffers of csv, CleverCSV and DuckDB are each misled by titles, padding or EWKT.
    """
    rows = [row for row in islice(_rows(lines, separator), layout.TOP) if any(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    count = max(widths.values(), default=0)
    named = [row for row in rows if layout.known_names(row) >= 2]
    if separator == " ":  # Any line of prose splits at spaces.
        named = [row for row in named if 4 * widths[len(row)] > count]
        count *= count == len(rows)
    # A comma is the only one that also comes in every row for other reasons: "Lon, deg" and 10,5.
    return bool(named), separator != " " and 2 * count > len(rows), count, separator in ";\t|"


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
            name: _sheet_rows(book.get_sheet_by_name(name, load_merged_cells=merges))
            for name in (book.sheet_names if layer is None else [layer])
        }
    except CalamineError as error:
        raise GeotrajError(f"It is not a readable workbook ({error}); save it again.") from error
    tops = {name: rows[: layout.TOP] for name, rows in sheets.items() if rows}
    placed = [name for name, rows in tops.items() if max(map(layout.known_names, rows)) >= 2]
    if len(choices := placed or list(tops) or list(sheets)[:1]) > 1:
        listed = ", ".join(map(repr, choices))
        raise GeotrajError(f"It has the sheets {listed}; choose one with layer=.")
    rows = sheets[choices[0]]
    header, *body = rows[layout.header_row(rows[: layout.TOP]) :]
    columns = ([cell or None for cell in column[1:]] for column in zip(header, *body, strict=True))
    table = pa.table({str(i): pa.array(cells, pa.string()) for i, cells in enumerate(columns)})
    return layout.to_frame([layout.trimmed(layout.filled_rows(table, header))], header)


def _sheet_rows(sheet: Any) -> list[list[str]]:
    """The rows as text. A cell that is merged downwards, such as a name, stands in each."""
    rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1] if left == right else []:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return cell.isoformat() if isinstance(cell, datetime) else str(cell)
