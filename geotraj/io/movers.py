"""Which columns tell movers and trips apart: by their names, or else by how the fixes lie."""

from typing import Any

import numpy as np
import pandas as pd

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.io import names
from geotraj.io.times import first_value, looks_dated

_GLANCE = 2_000
_SAMPLE = 50_000
_JUMP = 5
"""A step this many times the usual one is a change of mover, not a move."""


def id_columns(table: pd.DataFrame, xy: Array, times: Any) -> tuple[list[Any], list[Any]]:
    """The columns that name the mover (none for a lone one), and the trip's if there is one."""
    columns = [name for name in table.columns if not _is_course(table, name)]
    trip, vehicle = _best(table, columns, names.TRIP), _best(table, columns, names.VEHICLE)
    bare = _best(table, columns, names.BARE_ID[:1])
    if vehicle and bare and names.key(vehicle[0]) in names.THINGS:
        # A column "aircraft" or "animal" may hold the kind, of which each id is one.
        is_kind = _decides(table[bare[0]], table[vehicle[0]])
        if is_kind and _lasts(table[vehicle[0]], table[bare[0]]):
            vehicle = bare
    if trip and vehicle:
        is_patchy = table[vehicle[0]].count() < table[trip[0]].count()
        return trip if is_patchy and _decides(table[trip[0]], table[vehicle[0]]) else vehicle, trip
    head = _in_order(xy[:_SAMPLE], times)
    if trip and bare and _owns(table[bare[0]], table[trip[0]], xy, head):
        return bare, trip
    ids = trip or vehicle or _best(table, columns, names.BARE_ID)
    if ids and not trip and not vehicle:
        ids = _unless_row_number(table, ids[0], xy, times, head)
    # In a snapshot each vehicle has one row, and still they are not one mover.
    snapshot = (name for rank in names.ranked(columns, names.VEHICLE) for name in rank)
    ids = ids or [name for name in snapshot if table[name].notna().any()][:1]
    files = None if vehicle else table.get(names.SOURCE_FILE)
    in_files = files is not None and _could_be_id(files)
    if in_files and (not ids or _restarts(table[ids[0]], files, xy, times)):
        return [*ids, names.SOURCE_FILE], trip
    if names.SEGMENT in table.columns:
        return ids, trip
    is_vague = ids and (names.key(ids[0]) in names.THINGS or not (trip or vehicle))
    if not ids or (is_vague and table[ids[0]][:_GLANCE].nunique() == 1 == table[ids[0]].nunique()):
        return _by_behaviour(table, xy, times, is_named=bool(ids)) or ids, trip  # A study's name?
    return ids, trip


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
    parts = [column.iloc[:n] for n in (_GLANCE, _SAMPLE, None)]
    if column.dtype.kind == "f" and any((part % 1 > 0).any() for part in parts):
        return False
    return any(not part.dropna().is_unique for part in parts)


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


def _owns(ids: pd.Series, trips: pd.Series, xy: Array, rows: Array) -> bool:
    """Whether ids stand for vehicles. A feed's row numbers would make each trip several times."""
    trip, own = _codes(trips, rows), _codes(ids, rows)
    both = _steps(xy[rows], trip * (own.max(initial=0) + 2) + own)
    return _lasts(trips, ids) and both.sum() <= 1.01 * _steps(xy[rows], trip).sum()


def _unless_row_number(table: pd.DataFrame, name: Any, xy: Array, times: Any, rows: Array) -> Any:
    """The column, or another whose movers cover the same hours by far shorter paths."""
    clock = rows if times is None else pd.DatetimeIndex(times.iloc[rows]).asi8

    def travel(name: Any) -> tuple[float, float]:
        labels = _codes(table[name], rows)
        return _steps(xy[rows], labels).sum(), _steps(clock[:, None].astype(float), labels).sum()

    length, hours = travel(name)
    others = {other: travel(other) for other in _unnamed(table.iloc[:_SAMPLE], xy[:_SAMPLE])}
    better = [n for n, (d, t) in others.items() if 3 * d < length and 0.8 < t / (hours or 1) < 1.25]
    return [_only(table, better) if better else name]


def _restarts(ids: pd.Series, files: pd.Series, xy: Array, times: Any) -> bool:
    """Whether the same id stands for another mover in each file, going by the first few ids."""
    restarts = []
    for label in ids.iloc[:_SAMPLE].dropna().unique()[:3]:
        rows = _in_order(xy, times, (ids == label).to_numpy(bool, na_value=False))
        if (labels := _codes(files, rows)).any():
            is_run = (np.diff(labels) != 0).sum() == labels.max()
            # Runs that follow in time are one mover's days, or else a gap will part them.
            restarts.append(_leap(xy[rows], labels) > 1.5 and (times is None or not is_run))
    return any(restarts) and all(restarts)


def _by_behaviour(table: pd.DataFrame, xy: Array, times: Any, is_named: bool) -> list[Any]:
    """The column of unknown name whose values keep to their own paths, if the fixes need one."""
    rows = _in_order(xy, times)
    if len(rows) < 3:
        return []
    path, lengths = xy[rows], {}
    doubtful: list[Any] = []
    ticks = None if times is None else pd.DatetimeIndex(times.iloc[rows]).asi8.astype(float)
    at_once = ticks is not None and _in_two_places(path, ticks)
    for name in _unnamed(table, xy):
        labels = _codes(table[name], rows)
        n_labels, changes = len(pd.unique(labels)), np.diff(labels) != 0
        if not 1 < n_labels <= len(labels) / 2:
            continue
        leap, own = _leap(path, labels), _steps(path, labels)
        if changes.sum() < n_labels:  # One after another, as a counter's values are too.
            is_text = table[name].dtype.kind == "O" and not is_named
            pauses = ticks is None or _leap(ticks[:, None], labels) > _JUMP
            is_id = leap > _JUMP or (is_text and pauses)
        else:
            is_id = leap > (1.5 if at_once else _JUMP) and _several_move(path, labels)
            if is_id and not at_once and changes.mean() < 1 / 4:
                is_id, doubtful = False, [*doubtful, name]  # As "home" and "work" would.
        if is_id:
            lengths[name] = own.sum()
    if lengths:
        shortest = min(lengths.values())
        return [_only(table, [name for name in lengths if lengths[name] <= 2 * shortest])]
    if at_once:
        raise GeotrajError(
            "The fixes are of several movers (far apart at the same times), but no column is "
            'recognised as their id; name it with id=, or say id="none" if there is one mover.'
        )
    if doubtful and not is_named:
        raise GeotrajError(
            f"The fixes jump whenever {doubtful[0]!r} changes; if it is the mover's id, name it "
            'with id=, or say id="none" if there is one mover.'
        )
    return []


def _unnamed(table: pd.DataFrame, xy: Array) -> list[Any]:
    """The columns of labels that are not known to be something other than an id."""
    return [
        name
        for name, column in table.items()
        if not names.NOT_ID_WORDS & set(names.words(name))
        and _could_be_id(column)
        and not looks_dated(column)
        and not (column.dtype.kind in "iuf" and _is_coordinate(column, xy))
    ]


def _is_coordinate(column: pd.Series, xy: Array) -> bool:
    values = column.to_numpy(float, na_value=np.nan)
    return any(np.array_equal(values, axis, equal_nan=True) for axis in xy.T)


def _in_order(xy: Array, times: Any, chosen: Array | bool = True) -> Array:
    """The chosen rows that have a time and a position other than 0, 0, in time order."""
    x, y = xy.T
    rows = np.flatnonzero(np.isfinite(x + y) & ((x != 0) | (y != 0)) & chosen)
    if times is None:
        return rows
    stamps = pd.DatetimeIndex(times.iloc[rows])
    return rows[stamps.notna()][stamps.dropna().argsort(kind="stable")]


def _codes(column: pd.Series, rows: Array) -> Array:
    return pd.factorize(column.iloc[rows])[0]


def _steps(path: Array, labels: Array | None = None) -> Array:
    """The length of each step along the path, or along each label's own part of it."""
    if labels is None:
        return np.linalg.norm(np.diff(path, axis=0), axis=1)
    order = np.argsort(labels, kind="stable")
    return _steps(path[order])[np.diff(labels[order]) == 0]


def _leap(path: Array, labels: Array) -> float:
    """The usual step from one label to another, in usual steps within a label."""
    own, across = _steps(path, labels), _steps(path)[np.diff(labels) != 0]
    if not own.any():
        return np.inf if across.any() else 0
    return float(np.median(across) / np.median(own[own > 0]))


def _several_move(path: Array, labels: Array) -> bool:
    """Whether more than one label moves, as one that marks failed fixes does not."""
    places = pd.DataFrame(path).groupby(labels)
    return (places.max() != places.min()).any(axis=1).sum() > 1


def _in_two_places(path: Array, ticks: Array) -> bool:
    """Whether many fixes share their time with another that is much of the map away."""
    steps, at_once = _steps(path), np.diff(ticks) == 0
    if at_once.sum() < max(2, len(steps) / 4):
        return False
    zigzag = steps.sum() > 1.5 * _steps(path[::2]).sum()
    return bool(zigzag and np.median(steps[at_once]) > np.hypot(*np.ptp(path, axis=0)) / 100)
