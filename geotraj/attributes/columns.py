"""Picking, checking and scaling the attribute columns of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from geotraj.cluster.dbscan import finite_points
from geotraj.core import checks, defaults
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.io.names import is_id

LABELS = {"track_id", "mover", "route", "origin", "dest", "cluster", "id", "fid", "mmsi"}
"""Columns whose numbers are names, not amounts. Like ids, they are used only when asked for."""
_NORMAL_IQR = 1.349


@dataclass(frozen=True)
class Columns:
    """`values` is (n, d) in the columns' own units, with NaN where one is missing or infinite.

    `left_out` gives the reason for each column of the table that was not picked by default.
    """

    names: tuple[Any, ...]
    values: Array
    index: pd.Index
    left_out: dict[Any, str]

    @property
    def missing(self) -> Array:
        """(n, d): where there is no value."""
        return np.isnan(self.values)

    @property
    def constant(self) -> Array:
        """For each column, whether it has fewer than two different values."""
        lowest = np.fmin.reduce(self.values, initial=np.inf)
        return lowest >= np.fmax.reduce(self.values, initial=-np.inf)

    def left_out_lines(self) -> list[str]:
        """The columns that were not picked, on one line for each reason."""
        names: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            names.setdefault(reason, []).append(str(name))
        return [f"Left out ({reason}): {', '.join(some)}." for reason, some in names.items()]

    def scaled(self, scale: str | None) -> Array:
        """The values in like units. Missing ones stay NaN, and a constant column becomes 0.

        "standard" is standard deviations from the mean. "robust" is the same from the median and
        the quartiles, which no extreme row can stretch. None leaves the values as they are.
        """
        checks.choice("scale", scale, (*defaults.SCALES, None))
        if scale is None:
            return self.values
        scaled = self.values * 0.0
        for column in np.flatnonzero(~self.constant):
            values = self.values[:, column]
            centre, unit = _centre_and_unit(values[~np.isnan(values)], scale)
            scaled[:, column] = (values - centre) / unit
        return scaled


def pick_columns(data: Any, columns: Any = None) -> Columns:
    """The named columns of a frame (positions, of an array), or else all that hold amounts.

    A named column must hold numbers, durations (taken as seconds) or true and false.

    >>> pick_columns(pd.DataFrame({"name": ["a", "b"], "speed": [3, None]})).values.tolist()
    [[3.0], [nan]]
    """
    if isinstance(data, pd.Series):
        data = data.to_frame()
    frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(finite_points(data))
    if columns is None:
        attributes = [item for item in frame.items() if item[1].dtype.name != "geometry"]
        reasons = {name: _why_not(name, column) for name, column in attributes}
        left_out = {name: reason for name, reason in reasons.items() if reason}
        names = [name for name in reasons if name not in left_out]
    else:
        left_out = {}
        names = list(dict.fromkeys(columns)) if types.is_list_like(columns) else [columns]
        checks.columns(frame, names)
    if not names:
        raise GeotrajError(
            "There are no columns of numbers to work on; name some, or make some from tracks "
            "with features."
        )
    values = np.column_stack([_numbers(name, frame[name]) for name in names])
    values[np.isinf(values)] = np.nan
    return Columns(tuple(names), values, frame.index, left_out)


def _why_not(name: Any, column: pd.Series) -> str | None:
    column = column.infer_objects()
    if not (types.is_any_real_numeric_dtype(column) or types.is_timedelta64_dtype(column)):
        return "not numbers"
    is_label = str(name).lower() in LABELS or (types.is_integer_dtype(column) and is_id(name))
    return "identifier" if is_label else None


def _numbers(name: Any, column: Any) -> Array:
    if isinstance(column, pd.DataFrame):
        raise GeotrajError(f"Several columns are called {name!r}; rename all but one.")
    if column.dtype == object:
        column = column.convert_dtypes()
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    is_number = types.is_any_real_numeric_dtype(column) or types.is_bool_dtype(column)
    if not is_number and column.notna().any():
        raise GeotrajError(
            f"Column {name!r} holds values such as {str(column.dropna().iloc[0])[:40]!r}, of type "
            f"{column.dtype}, not numbers; convert it or leave it out."
        )
    return column.to_numpy(float, na_value=np.nan) if is_number else np.full(len(column), np.nan)


def _centre_and_unit(values: Array, scale: str) -> tuple[float, float]:
    if scale == "standard":
        return values.mean(), values.std()
    low, centre, high = np.percentile(values, [25, 50, 75])
    if high > low:
        return centre, (high - low) / _NORMAL_IQR
    return centre, float(np.median(np.abs(values[values != centre] - centre)))
