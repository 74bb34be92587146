"""Which columns tell movers apart: by their names, or else by how the fixes lie."""

from typing import Any

import numpy as np
import pandas as pd

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.io import names
from geotraj.io.times import first_value, looks_dated

_GLANCE = 2_000
_SAMPLE = 200_000
_JUMP = 5
"""A step this many times the usual one is a change of mover, not a move."""


def id_columns(table: pd.DataFrame, xy: Array, times: pd.Series | None) -> list[Any]:
    """The trip's id, or else the vehicle's, or else a bare id; no column for a lone mover.

    A second column follows where the first alone would join movers, as when each vehicle numbers
    its trips from 1.
    """
    columns = [name for name in table.columns if not _is_course(table, name)]
    trip, vehicle = _best(table, columns, names.TRIP), _best(table, columns, names.VEHICLE)
    bare = _best(table, columns, names.BARE_ID[:1])
    ids = trip or vehicle or _best(table, columns, names.BARE_ID)
    if trip:
        owners = vehicle or [name for name in bare if _lasts(table[trip[0]], table[name])]
        ids = trip + [name for name in owners if not _decides(table[trip[0]], table[name])]
    elif vehicle and bare and names.key(vehicle[0]) in names.THINGS:
        # A column "aircraft" or "animal" may hold the kind, of which each id is one.
        is_kind = _decides(table[bare[0]], table[vehicle[0]])
        ids = bare if is_kind and _lasts(table[vehicle[0]], table[bare[0]]) else vehicle
    if not ids:
        # In a snapshot each vehicle has one row, and still they are not one mover.
        snapshot = [name for rank in names.ranked(columns, names.VEHICLE) for name in rank]
        ids = [name for name in snapshot if table[name].notna().any()][:1]
    files = None if vehicle else table.get(names.SOURCE_FILE)
    in_files = files is not None and _could_be_id(files)
    if in_files and (not ids or _restarts(table[ids[0]], files, xy, times)):
        return [*ids, names.SOURCE_FILE]
    if not ids:
        return _by_behaviour(table, xy, times, split_at_text=True)
    is_vague = names.key(ids[0]) in names.THINGS or not (trip or vehicle)
    if is_vague and table[ids[0]].iloc[:_GLANCE].nunique() == 1 == table[ids[0]].nunique():
        return _by_behaviour(table, xy, times, split_at_text=False) or ids  # A study's name, say.
    return ids


def _restarts(ids: pd.Series, files: pd.Series, xy: Array, times: pd.Series | None) -> bool:
    """Whether the same id stands for another mover in each file, going by the first few ids."""
    restarts = []
    for label in ids.iloc[:_SAMPLE].dropna().unique()[:3]:
        rows = _in_order(xy, times, (ids == label).to_numpy(bool, na_value=False))
        labels = pd.factorize(files.iloc[rows])[0]
        if labels.any():
            is_run = (np.diff(labels) != 0).sum() == labels.max()
            # Runs that follow in time are one mover's days, or else a gap will part them.
            apart = _length_apart(xy[rows], labels, False) is not None
            restarts.append(apart and (times is None or not is_run))
    return any(restarts) and all(restarts)


def _in_order(xy: Array, times: pd.Series | None, chosen: Array | bool = True) -> Array:
    """The chosen rows that have a position and a time, in time order."""
    present = np.isfinite(xy[:, 0]) & np.isfinite(xy[:, 1]) & chosen
    if times is None:
        return np.flatnonzero(present)
    rows = np.flatnonzero(present & times.notna().to_numpy())
    return rows[times.iloc[rows].argsort(kind="stable").to_numpy()]


def _is_course(table: pd.DataFrame, name: Any) -> bool:
    """Whether a column is an aircraft's course, and not a count of tracks."""
    if not names.may_be_course(name, table.columns):
        return False
    column = table[name].dropna()
    if column.dtype.kind not in "iuf" or column.empty or column.max() > 360:
        return False
    return bool(column.max() > min(column.nunique(), 358))


def _best(table: pd.DataFrame, columns: list[Any], ranks: names.Ranks) -> list[Any]:
    """The first rank's usable column, in a list, or an empty list."""
    for rank in names.ranked(columns, ranks):
        if usable := [name for name in rank if _could_be_id(table[name])]:
            return [_only(table, usable)]
    return []


def _only(table: pd.DataFrame, rivals: list[Any]) -> Any:
    """The first of columns that all group the rows alike; any other choice is the user's."""
    if len(rivals) > 1:
        rivals = [name for name in rivals if table[name].nunique() > 1] or rivals
    first = table[rivals[0]]
    if not all(_decides(first, table[n]) and _decides(table[n], first) for n in rivals[1:]):
        listed = " or ".join(map(repr, rivals))
        raise GeotrajError(f"The mover's id could be {listed}; choose with id=.")
    return rivals[0]


def _could_be_id(column: pd.Series) -> bool:
    """Whether a column holds labels, some of which repeat."""
    value = first_value(column)
    if value is None or column.dtype.kind in "bMm" or not pd.api.types.is_hashable(value):
        return False
    if column.dtype.kind == "f" and (column % 1 > 0).any():
        return False
    return any(not column.iloc[:n].dropna().is_unique for n in (_GLANCE, _SAMPLE, None))


def _decides(first: pd.Series, second: pd.Series) -> bool:
    """Whether rows that agree in the first column always agree in the second."""
    (groups, _), (values, _) = pd.factorize(first), pd.factorize(second)
    seen = np.empty(groups.max(initial=0) + 2, dtype=values.dtype)
    groups, values = groups[values >= 0], values[values >= 0]
    seen[groups] = values
    return bool((seen[groups] == values).all())


def _lasts(groups: pd.Series, labels: pd.Series) -> bool:
    """Whether most labels recur within their group, as a fix's number does not."""
    pairs = pd.DataFrame({"group": groups.array[:_SAMPLE], "label": labels.array[:_SAMPLE]})
    return bool(pairs.duplicated().mean() >= 0.5)


def _by_behaviour(
    table: pd.DataFrame, xy: Array, times: pd.Series | None, split_at_text: bool
) -> list[Any]:
    """The column of unknown name whose values keep to their own paths, if there is one."""
    rows = _in_order(xy, times)
    if len(rows) < 3:
        return []
    path = xy[rows]
    lengths = {}
    for name in table.columns:
        column = table[name]
        if names.NOT_ID_WORDS & set(names.words(name)) or looks_dated(column):
            continue
        if _could_be_id(column) and not _is_coordinate(column, xy):
            labels = pd.factorize(column)[0][rows]
            length = _length_apart(path, labels, split_at_text and column.dtype.kind == "O")
            if length is not None:
                lengths[name] = length
    if lengths:
        shortest = min(lengths.values())
        return [_only(table, [name for name in lengths if lengths[name] <= 2 * shortest])]
    if times is not None and _in_two_places(path, times.iloc[rows]):
        raise GeotrajError(
            "The fixes are of several movers (far apart at the same times), but no column is "
            'recognised as their id; name it with id=, or say id="none" if there is one mover.'
        )
    return []


def _length_apart(path: Array, labels: Array, is_text: bool) -> float | None:
    """The summed length of each label's own path, if the labels behave as movers do.

    Movers that report in turn make a zigzag, which their labels undo. Movers that follow one
    another each have one run of rows; a counter has too, so numbers must also show a jump.
    """
    changes, n_labels = labels[1:] != labels[:-1], len(pd.unique(labels))
    if not 1 < n_labels <= len(labels) / 2:
        return None
    steps, order = _steps(path), np.argsort(labels, kind="stable")
    own = _steps(path[order])[np.diff(labels[order]) == 0]
    if changes.sum() >= n_labels:
        return float(own.sum()) if own.mean() < steps.mean() / 1.5 else None
    jumps = np.median(steps[changes]) > min(_JUMP * own.mean(), 1.5 * own.max())
    return float(own.sum()) if is_text or jumps else None


def _in_two_places(path: Array, times: pd.Series) -> bool:
    """Whether many fixes share their time with another that is much of the map away."""
    steps = _steps(path)
    at_once = (times.diff().iloc[1:] == pd.Timedelta(0)).to_numpy()
    if at_once.sum() < max(2, len(steps) / 4):
        return False
    zigzag = steps.sum() > 1.5 * _steps(path[::2]).sum()
    return bool(zigzag and np.median(steps[at_once]) > np.hypot(*np.ptp(path, axis=0)) / 100)


def _is_coordinate(column: pd.Series, xy: Array) -> bool:
    if column.dtype.kind not in "iuf":
        return False
    values = column.to_numpy(float, na_value=np.nan)
    return any(np.array_equal(values, axis, equal_nan=True) for axis in xy.T)


def _steps(path: Array) -> Array:
    return np.hypot(*np.diff(path, axis=0).T)
