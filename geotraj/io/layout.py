"""Finding the table among what people put around it: titles, units, blank rows and totals."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geotraj.core.errors import GeotrajError
from geotraj.io import names
from geotraj.io.cells import is_value, unguarded
from geotraj.io.times import MISSING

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
    return 0 if any(map(is_value, row[:2])) else sum(names.key(cell) in _KNOWN for cell in row)


def header_row(rows: Rows) -> int:
    """Which row names the columns: the fullest one of words before the values begin."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(widths):
        raise GeotrajError("The file is empty; export it again.")
    known = [known_names(row) for row in rows]
    if max(known) >= 2:
        return max(range(len(rows)), key=lambda i: (known[i], widths[i], -i))
    usual = sorted(widths)[len(widths) * 3 // 4]
    values = (i for i, row in enumerate(rows) if widths[i] >= usual and _mostly_values(row))
    first_values = next(values, 1 + widths.index(max(widths)))
    above = [i for i in range(first_values) if widths[i] and 2 * widths[i] >= usual]
    if not above:
        raise GeotrajError(
            "The table begins with values, not with the names of its columns; add a first row such "
            "as id,time,lon,lat."
        )
    return max(above, key=lambda i: (widths[i], -i))


def is_remark(row: Sequence[str]) -> bool:
    """Whether a row that is shorter than the header is blank, a comment or a line of prose."""
    first = row[0].strip() if row else ""
    return (first.startswith("#") or len(row) <= 1) and not any(map(is_value, row))


def without_remarks(table: Any, is_padded: Callable[[str], bool]) -> Any:
    """The columns of text without comments, or lines of prose that are not padded out as rows."""
    if table.num_columns == 1 or not table[-1].null_count:
        return table
    alone = reduce(pc.and_, (column.is_null() for column in table.columns[1:]))
    comments = pc.and_(pc.starts_with(table[0], "#"), table[-1].is_null())
    keep = np.ones(len(table), bool)
    for row in pc.indices_nonzero(pc.or_kleene(alone, comments)).to_pylist():
        cells = [cell for cell in _rows(table[row : row + 1])[0] if cell]
        keep[row] = not cells or not is_remark(cells) or (len(cells) == 1 and is_padded(cells[0]))
    return table if keep.all() else table.filter(keep)


def labels(header: Sequence[str]) -> list[str]:
    """A name of its own for each column."""
    cells = unguarded(pa.array([cell.strip() for cell in header], pa.string()))
    return unique(cells.to_pylist(), any_case=False)


def tidy(table: Any, header: Sequence[str], is_first: bool, is_last: bool) -> dict[str, Any]:
    """The columns of text in the first, the last or another part of a table, with only its data."""
    for column in table.columns[len(header) :]:
        if (at := pc.index(_equals(column, ""), False).as_py()) >= 0:
            row = ";".join(_rows(table[at : at + 1])[0]).rstrip(";").split(";")
            raise GeotrajError(
                f"The row that begins {' '.join(row[:4])[:60]!r} has {len(row)} cells but the "
                f"header has {len(header)}; put quotes round any cell that holds the separator, "
                "such as a number with a decimal comma."
            )
    table = _without(table.select(range(len(header))), [""] * len(header))
    table = _without(table, [cell.strip() for cell in header])  # As joined files repeat it.
    while is_first and len(table) > 1 and _is_units(_rows(table[:20])):
        log.info("Skipped a row of units under the header.")
        table = table[1:]
    if is_last and len(table) > 1 and _is_total(_rows(table[-2:])):
        log.info("Skipped a row of totals at the end.")
        table = table[:-1]
    return dict(zip(labels(header), table.columns, strict=True))


def unique(labels: Sequence[str], limit: int = 1000, *, any_case: bool = True) -> list[str]:
    """Names of at most `limit` bytes that differ; with `any_case`, in more than letter case."""
    fold = str.lower if any_case else str
    reserved, taken = set(map(fold, labels)), set()
    result = []
    for place, label in enumerate(labels):
        stem, number = (label or f"column_{place + 1}").encode(), 1
        name = stem[:limit].decode(errors="ignore").rstrip()
        while fold(name) in taken or (name != label and fold(name) in reserved):
            ending = f"_{(number := number + 1)}"
            name = stem[: limit - len(ending)].decode(errors="ignore") + ending
        taken.add(fold(name))
        result.append(name)
    return result


def _without(table: Any, cells: Sequence[str]) -> Any:
    """The table without the rows that consist of these cells."""
    same: list[Any] = []
    for column, cell in zip(table.columns, cells, strict=True):
        same = [reduce(pc.and_, same, _equals(column, cell))]
        if not pc.any(same[0]).as_py():
            return table
    return table.filter(pc.invert(same[0]))


def _equals(column: Any, cell: str) -> Any:
    return pc.equal(pc.ascii_trim(column, " \t"), cell).fill_null(not cell)


def _rows(table: Any) -> list[list[str]]:
    rows = table.to_pylist()
    return [["" if cell is None else str(cell).strip() for cell in row.values()] for row in rows]


def _mostly_values(row: Sequence[str]) -> bool:
    return 4 * sum(map(is_value, row)) > len(row)


def _is_units(rows: Rows) -> bool:
    """Whether the first row has no value at all, and words where the others have only values."""
    first, *others = rows
    if any(is_value(cell) and cell != "1" for cell in first):
        return False
    if any(
        cell.lower() not in MISSING and cell in below for cell, *below in zip(*rows, strict=True)
    ):
        return False  # It shares a name with the rows below: data, whose values are missing.
    return any(
        cell and not is_value(cell) and is_value(max(below, key=is_value))
        for cell, *below in zip(first, *others, strict=True)
    )


def _is_total(rows: Rows) -> bool:
    before, last = rows
    labels = [(cell, above) for cell, above in zip(last, before, strict=True) if _TOTAL.match(cell)]
    return any(cell != above for cell, above in labels) and (
        "" in last or any(is_value(above) for _, above in labels)
    )
