"""Reading delimited text and spreadsheets."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import in_threads
from geotraj.io import layout, names
from geotraj.io.cells import to_pandas, typed
from geotraj.io.formats import TOO_LARGE

log = logging.getLogger(__name__)
_SEPARATORS = ";\t| "
_HEAD_BYTES = 1 << 17
_BLOCK_BYTES = 1 << 22
_KEPT_BYTES = 31 << 20
"""Once glibc has freed so much at once, it reuses the parser's buffers and maps none anew."""
_PARSING: dict[str, Any] = {"header": None, "dtype_backend": "pyarrow", "low_memory": False}
_PARSING |= {"keep_default_na": False, "na_values": [""]}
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


class _Text:
    """Delimited text in UTF-8, whose rows under the header begin at the byte `start`."""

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
        self.is_padded = self.separator == " " or f"{self.separator} " in "".join(lines[n_lines:])

    def frame(self) -> pd.DataFrame:
        """Every row, parsed in blocks of whole lines."""
        marks = range(self.start + _BLOCK_BYTES, size := self.file.size(), _BLOCK_BYTES)
        ends = [(mark, self.file.read_at(_HEAD_BYTES, mark).find(b"\n") + 1) for mark in marks]
        edges = sorted({self.start, *(mark + end for mark, end in ends if end)} - {size})
        np.empty(_KEPT_BYTES, np.uint8)
        frame = partial(_frame, self._cells, self.header, decimal_comma=self.separator == ";")
        with suppress(pd.errors.ParserError):  # A block may end inside a cell of several lines.
            return frame(list(pairwise([*(edges or [size]), size])))
        try:
            return frame([(self.start, size)])
        except pd.errors.ParserError as error:
            line = self._line(self.start) + int(re.findall(r"\d+", f"1 {error}")[-1]) - 1
            raise GeotrajError(f"A quote near line {line} is not closed; mend it.") from error

    def _cells(self, span: tuple[int, int], as_text: bool) -> Any:
        """The Arrow table of some lines: text, or numbers too where the parser can lose nothing."""
        (start, stop), width, separator = span, len(self.header), self.separator
        data = self.file.read_at(stop - start, start)
        if (zero := data.find(b"\0")) >= 0 and (zero := data.find(bytes(2), zero)) >= 0:
            raise GeotrajError(
                f"It is damaged: line {self._line(start + zero)} has zero bytes, as a crash or a "
                "broken download leaves them; fetch it again, or delete that line."
            )
        if not data.isascii():
            data.decode()
        tail = b"" if data.endswith(b"\n") else data[-_HEAD_BYTES:]
        if len(lines := tail.decode(errors="ignore").split("\n")[-2:]) == 2:
            before, last = (next(_rows([line.strip("\r")], separator)) for line in lines)
            if len(last) < width <= len(before) and not layout.is_remark(last, width):
                raise GeotrajError(
                    "It ends in the middle of a row, as a download that was cut short does; fetch "
                    "it again, or delete its last line."
                )
        if not as_text and stop < self.file.size() and start > self.start and self._is_plain(data):
            with suppress(OverflowError, pd.errors.ParserError):
                table = self._parsed(data, width, None)
                kinds = {column.type for column in table.columns} - {pa.string()}
                # A column full of numbers shows that no row is blank, a remark or a header.
                is_data = any(c.type in kinds and not c.null_count for c in table.columns[1:])
                is_whole = len(table) == data.count(b"\n") if b'"' in data else True
                if kinds <= {pa.int64(), pa.float64()} and is_data and is_whole:
                    return table
        table = self._parsed(data, width, pd.ArrowDtype(pa.string()))
        for place in range(table.num_columns, width, -1):
            for row in layout.rows_of(
                table.filter(pc.match_substring_regex(table[place - 1], r"\S"))[:1]
            ):
                raise GeotrajError(
                    f"The row that begins {' '.join(row[:4])[:60]!r} has {place} cells but the "
                    f"header has {width}; put quotes round any cell that holds a separator."
                )
        cells = rf"([^\n{separator}]*[{separator}]){{{min(width - 1, 999)}}}"
        for column in table.columns if b'"' in data and len(table) < data.count(b"\n") else []:
            patterns = rf"\n{cells}[^\n{separator}]*\n", rf"\d[{separator}]-?\d"
            has_row = pc.and_(*(pc.match_substring_regex(column, p) for p in patterns))
            if (at := pc.index(has_row, True).as_py()) >= 0:
                raise pd.errors.ParserError(at + 1)  # Two stray quotes have swallowed rows.
        if table[width - 1].null_count and width > 1:  # The parser has filled out any remark.
            is_short = pc.or_kleene(pc.starts_with(table[0], "#"), table[1].is_null())
            if pc.any(is_short := pc.and_(is_short, table[width - 1].is_null())).as_py():
                lines = re.findall(rf"(?m)^(?:#.*|[^{separator}\n]+)$", data.decode())
                rows = _rows((line.strip("\r") for line in lines), separator)
                remarks = [row[0] for row in rows if row and layout.is_remark(row, width)]
                is_remark = pc.is_in(table[0], pa.array(remarks, pa.string()))
                table = table.filter(pc.invert(pc.and_kleene(is_short, is_remark)))
        return layout.tidy(table, self.header, start == self.start, stop == self.file.size())

    def _is_plain(self, data: bytes) -> bool:
        """Whether no cell begins as 007 does, nor with a space."""
        codes = np.frombuffer(data, np.uint8)
        starts = (codes[:-2] == ord(self.separator)) | (codes[:-2] <= ord('"'))
        at = np.flatnonzero(starts & (codes[1:-1] == ord("0")))
        at = at[(codes[at] != ord(" ")) | (codes[at - 1] == ord(self.separator))]
        is_zeroed = (codes[at + 2] - np.uint8(ord("0")) < 10).any() or re.match(rb"\s*0\d", data)
        return not self.is_padded and not is_zeroed

    def _parsed(self, data: bytes, width: int, dtype: Any) -> Any:
        first = (self.separator.join(width * "1") + "\n").encode()  # It sets the width.
        options = {"sep": self.separator, "skipinitialspace": self.is_padded, **_PARSING}
        try:
            frame = pd.read_csv(io.BytesIO(first + data), dtype=dtype, **options)
        except pd.errors.ParserError as error:
            if dtype and (wider := re.search(r"Expected \d+ fields .* saw (\d+)", str(error))):
                return self._parsed(data, int(wider[1]), dtype)
            raise
        # Copied to Arrow's memory, so that the parser's own serves the next block.
        columns = (
            pa.concat_arrays(pa.chunked_array(pa.array(frame[i].array)).chunks) for i in frame
        )
        return pa.table(list(columns), list(map(str, frame)))[1:]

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
        count, width = (count, width) if count == len(rows) else (0, 0)
    return bool(named), separator != " " and 2 * count > len(rows), count, width


def _frame(
    cells: Callable[..., Any], header: list[str], blocks: list[Any], decimal_comma: bool = False
) -> pd.DataFrame:
    """The frame of the text that `cells` gives for each block, without its blank columns."""
    labels = layout.labels(header)
    are_ids = [names.is_id(name, labels) for name in labels]

    def convert(column: Any, is_id: bool) -> Any:
        if column.type == pa.string():
            return typed(column, is_id, decimal_comma)
        return None if is_id and column.type == pa.float64() else column  # 1.10 is not 1.1.

    parts = in_threads(
        lambda b: list(map(convert, cells(b, False).columns, are_ids)), blocks, "Reading"
    )
    columns = list(map(_joined, zip(*parts, strict=True)))
    del parts
    if torn := [place for place, column in enumerate(columns) if column is None]:
        text = pa.concat_tables(in_threads(lambda block: cells(block, True).select(torn), blocks))
        for place, column in zip(torn, text.columns, strict=True):
            columns[place] = convert(column, are_ids[place])
    n_rows, named = len(columns[0]), zip(labels, header, columns, strict=True)
    used = {
        name: column for name, cell, column in named if cell.strip() or column.null_count < n_rows
    }
    columns.clear()
    return to_pandas(used, n_rows)


def _joined(parts: tuple[Any, ...]) -> Any:
    """The parts of a column, each typed alone, as one; None if their types do not agree."""
    if any(part is None for part in parts):
        return None
    blank = [pa.nulls(len(p)) if p.null_count == len(p) else p for p in parts]
    with suppress(pa.ArrowException):
        whole = pa.concat_tables(
            [pa.table({"": part}) for part in blank], promote_options="permissive"
        )[0]
        return whole.cast(pa.float64()) if whole.type == pa.null() else whole
    return None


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
    return _frame(lambda *_: layout.tidy(table, header, True, True), header, [None])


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
