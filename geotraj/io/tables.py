"""Reading delimited text and spreadsheets."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, pairwise, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import in_threads
from geotraj.io import formats, layout, names
from geotraj.io.cells import joined, to_pandas, typed
from geotraj.io.contents import TOO_LARGE

log = logging.getLogger(__name__)
_SEPARATORS = ",;\t| "
_HEAD_BYTES = 1 << 16
_BLOCK_BYTES = 1 << 23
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
            return _Text.of(file).frame()
    return _Text.of(pa.BufferReader(as_utf8(file.read_at(file.size(), 0), encoding))).frame()


@dataclass(frozen=True)
class _Text:
    """Delimited text in UTF-8, whose rows under the header begin at the byte `start`."""

    file: Any
    start: int
    separator: str
    header: list[str]
    is_padded: bool

    @classmethod
    def of(cls, file: Any) -> "_Text":
        head = file.read_at(_HEAD_BYTES, 0).decode(errors="surrogateescape")
        lines = list(islice(io.StringIO(head.removeprefix("\ufeff"), newline=""), 2 * layout.TOP))
        if 2 * sum(bool(_NMEA.search(line)) for line in lines) > len(lines):
            raise GeotrajError(formats.NMEA)
        separator = max(_SEPARATORS, key=lambda separator: _fit(lines, separator))
        reader = _rows(lines, separator)
        top = [(row, reader.line_num) for row in islice(reader, layout.TOP)]
        header, n_lines = top[layout.header_row([row for row, _ in top])]
        above = "\ufeff" * head.startswith("\ufeff") + "".join(lines[:n_lines])
        (raw := above.encode(errors="surrogateescape")).decode()
        return cls(file, len(raw), separator, header, separator == " " or f'{separator} "' in head)

    def frame(self) -> pd.DataFrame:
        """Every row, parsed and typed in blocks of whole lines."""
        size = self.file.size()
        self._check_end()
        marks = range(self.start + _BLOCK_BYTES, size, _BLOCK_BYTES)
        ends = [(mark, self.file.read_at(_HEAD_BYTES, mark).find(b"\n")) for mark in marks]
        edges = [self.start, *(mark + end + 1 for mark, end in ends if end >= 0), size]
        with suppress(pd.errors.ParserError):  # A block may end inside a cell of several lines.
            return self._frame(list(pairwise(edges)))
        try:
            return self._frame([(self.start, size)])
        except pd.errors.ParserError as error:
            row = re.search(r"row (\d+)", str(error))
            line = self._line(self.start) + (int(row[1]) - 1 if row else 0)
            raise GeotrajError(
                f"A quote near line {line} is not closed; close it or remove it."
            ) from error

    def _frame(self, spans: list[tuple[int, int]]) -> pd.DataFrame:
        labels = layout.labels(self.header)

        def convert(name: str, text: Any) -> Any:
            return typed(text, names.is_id(name, labels), decimal_comma=self.separator == ";")

        def block(span: tuple[int, int], raw: Collection[str] = ()) -> dict[str, Any]:
            text = self._cells(*span)
            return {n: text[n] if raw else convert(n, text[n]) for n in raw or labels}

        blocks = in_threads(block, spans, "Reading" if len(spans) > 1 else None)
        columns = {name: joined([block.pop(name) for block in blocks]) for name in labels}
        if torn := [name for name in labels if columns[name] is None]:
            blocks = in_threads(lambda span: block(span, torn), spans)
            columns |= {n: convert(n, joined([block[n] for block in blocks])) for n in torn}
        return _named_frame(columns, self.header)

    def _cells(self, start: int, stop: int) -> dict[str, Any]:
        """The columns of text in some lines."""
        data, width = self.file.read_at(stop - start, start), len(self.header)
        if (zero := data.find(b"\0")) >= 0:
            raise GeotrajError(
                f"It is damaged: there are zero bytes in line {self._line(start + zero)}, as a "
                "crash or a broken download leaves them; fetch it again, or delete that line."
            )
        if not data.isascii():
            data.decode()
        while True:
            try:
                table = self._parsed(data, width)
                break
            except pd.errors.ParserError as error:
                if not (wider := re.search(r"Expected \d+ fields in .* saw (\d+)", str(error))):
                    raise
                width = max(int(wider[1]), 2 * width)
        for column in table.columns if b'"' in data and len(table) < data.count(b"\n") else []:
            row = rf"\n([^\n{self.separator}]*[{self.separator}]){{{max(1, width - 1)}}}[^\n]*\n"
            if (at := pc.index(pc.match_substring_regex(column, row), True).as_py()) >= 0:
                raise pd.errors.ParserError(f"row {at + 1}")  # Two stray quotes hold whole rows.
        table = layout.without_remarks(
            table, lambda cell: f"\n{cell}{self.separator}".encode() in data
        )
        return layout.tidy(table, self.header, start == self.start, stop == self.file.size())

    def _parsed(self, data: bytes, width: int) -> Any:
        first = (self.separator.join(width * ["-"]) + "\n").encode()  # It sets the width.
        frame = pd.read_csv(
            io.BytesIO(first + data),
            sep=self.separator,
            header=None,
            dtype=pd.ArrowDtype(pa.string()),
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=self.is_padded,
            low_memory=False,
        )
        return pa.table([pa.array(frame[i].array) for i in frame], list(map(str, frame)))[1:]

    def _check_end(self) -> None:
        start = max(self.start, self.file.size() - _HEAD_BYTES)
        tail = self.file.read_at(_HEAD_BYTES, start).decode(errors="ignore")
        if len(lines := tail.splitlines()) > 1 and not tail.endswith(("\n", "\r")):
            before, last = (next(_rows([line], self.separator)) for line in lines[-2:])
            if len(last) < len(self.header) <= len(before) and not layout.is_remark(last):
                raise GeotrajError(
                    "It ends in the middle of a row, as a download that was cut short does; fetch "
                    "it again, or delete its last line."
                )

    def _line(self, byte: int) -> int:
        return self.file.read_at(byte, 0).count(b"\n") + 1


def _rows(lines: Any, separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _fit(lines: list[str], separator: str) -> tuple[bool, bool, int, int]:
    """How well a separator parts the lines: into known names, and into rows of one width.

    csv.Sniffer is misled by titles and by decimal commas.
    """
    rows = [row for row in islice(_rows(lines, separator), layout.TOP) if any(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    named = [row for row in rows if layout.known_names(row) >= 2]
    if separator == " ":  # Any line of prose splits at spaces.
        named = [row for row in named if len(row) == width]
        count = count if count == len(rows) else 0
    return bool(named), separator != " " and 2 * count > len(rows), count, width


def _named_frame(columns: dict[str, Any], header: list[str]) -> pd.DataFrame:
    """The frame of the columns that have a heading or a value."""
    n_rows, pairs = len(next(iter(columns.values()))), zip(columns, header, strict=True)
    used = [name for name, cell in pairs if cell.strip() or columns[name].null_count < n_rows]
    return to_pandas(used, columns.pop, n_rows)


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
    cells = [
        pa.array([c or None for c in col[1:]], pa.string()) for col in zip_longest(header, *body)
    ]
    text = layout.tidy(pa.table(cells, list(map(str, range(len(cells))))), header, True, True)
    return _named_frame({name: typed(text[name], names.is_id(name, text)) for name in text}, header)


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
