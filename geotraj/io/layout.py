"""Finding the table among what people put around it: titles, units, blank rows and totals."""

import logging
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.io import names
from geotraj.io.cells import MISSING, from_text, is_value, unguarded

log = logging.getLogger(__name__)
Rows = Sequence[Sequence[str]]
TOP = 200
"""The header is looked for in this many rows."""

_TOTAL = re.compile(r"(grand )?totals?:?$|sum:?$", re.I)
_KNOWN = frozenset().union(
    *names.LONGITUDE, *names.LATITUDE, *names.EASTING, *names.NORTHING, *names.SHAPE, *names.TIME
)


def known_names(row: Sequence[str]) -> int:
    """How many cells of a row are names for a position or a time."""
    return (
        0
        if len(row) < 2 or any(map(is_value, row[:2]))
        else sum(names.key(cell) in _KNOWN for cell in row)
    )


def header_row(rows: Rows) -> int:
    """Which row names the columns: the fullest one of words before the values begin."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(widths):
        raise GeotrajError("The file is empty; export it again.")
    if max(known := list(map(known_names, rows))) >= 2:
        return max(range(len(rows)), key=lambda i: (known[i], widths[i], -i))
    usual = sorted(widths)[len(widths) * 3 // 4]
    full = (i for i, width in enumerate(widths) if width >= usual)
    values = (i for i in full if 4 * sum(map(is_value, rows[i])) > len(rows[i]))
    first_values = next(values, 1 + widths.index(max(widths)))
    if not (above := [i for i in range(first_values) if widths[i] and 2 * widths[i] >= usual]):
        raise GeotrajError(
            "The table begins with values, not with the names of its columns; add a first row such "
            "as id,time,lon,lat."
        )
    return max(above, key=lambda i: (widths[i], -i))


def remarks(table: Any, widths: Array, width: int) -> Array:
    """Which rows of Arrow text are comments or prose, given how many cells each had."""
    is_comment = np.asarray(pc.starts_with(table[0], "#").fill_null(False))
    found = (widths < width) & ((widths == 1) | is_comment) & np.asarray(table[0].is_valid())
    found[found] = [not any(map(is_value, row)) for row in rows_of(table.filter(found))]
    return found


def to_frame(blocks: list[Any], header: list[str], decimal_comma: bool = False) -> pd.DataFrame:
    """The data in Arrow tables, which are taken out of the list to free their memory."""
    cells = unguarded(pa.array([cell.strip() for cell in header], pa.string())).to_pylist()
    labels, table = names.unique(cells, any_case=False), pa.concat_tables(blocks)
    named, n_rows = zip(labels, cells, table.columns, strict=True), len(table)
    text = {name: column for name, cell, column in named if cell or column.null_count < n_rows}
    del table, named, blocks[:]
    return from_text(text, n_rows, decimal_comma)


def filled_rows(table: Any, header: Sequence[str]) -> Any:
    """An Arrow table of text without its blank rows, nor the header that joined files repeat."""
    is_idle = pa.scalar(True)
    for column, cell in zip(table.columns, header, strict=True):
        idle = pa.array([None, "", cell.strip()])
        is_idle = pc.and_(is_idle, pc.is_in(pc.ascii_trim_whitespace(column), idle))
        if not pc.any(is_idle).as_py():
            return table
    return table.filter(pc.invert(is_idle))


def trimmed(table: Any, is_first: bool = True, is_last: bool = True) -> Any:
    """A block of rows without the units that begin the first, and the totals that end the last."""
    while is_first and len(table) > 1 and _is_units(rows_of(table[:20])):
        log.info("Skipped a row of units under the header.")
        table = table[1:]
    if is_last and len(table) > 1 and _is_total(*rows_of(table[-2:])):
        log.info("Skipped a row of totals at the end.")
        table = table[:-1]
    return table


def rows_of(table: Any) -> list[list[str]]:
    """The trimmed cells of an Arrow table of text."""
    return [[(cell or "").strip() for cell in row.values()] for row in table.to_pylist()]


def _is_units(rows: Rows) -> bool:
    """Whether the first row has no value, nor a name from below, and has words above values."""
    columns = [(cell, below) for cell, *below in zip(*rows, strict=True) if cell and cell != "1"]
    if any(
        is_value(cell) or (cell in below and cell.lower() not in MISSING) for cell, below in columns
    ):
        return False
    return any(any(map(is_value, below)) for _, below in columns)


def _is_total(before: Sequence[str], last: Sequence[str]) -> bool:
    found = [
        above
        for cell, above in zip(last, before, strict=True)
        if _TOTAL.match(cell) and cell != above
    ]
    return bool(found) and ("" in last or any(map(is_value, found)))
