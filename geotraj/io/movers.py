"""Which columns tell movers and trips apart: by their names, or else by how the fixes lie."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.io import names
from geotraj.io.cells import first_value
from geotraj.io.times import looks_dated

_GLANCE = 2_000
_HEAD = 20_000
_SAMPLE = 100_000
_JUMP = 5
"""A step this many times the usual one is a change of mover, not a move."""
_ZIGZAG = 1.5
"""So much is enough where something else already points to several movers."""
_OFTEN = 0.25
"""Movers that report in turn change at this share of steps or more; home and work do not."""
_TURN = 12
"""Among a few movers, each reports again within this many fixes."""


class _Split(NamedTuple):
    """What a column's labels do to paths in time order.

    `leap` is the usual step between labels in usual steps within one, and `pause` the same in
    time. `often` is the share of steps at which the label changes; `in_runs` if none comes back.
    """

    leap: float
    pause: float
    often: float
    in_runs: bool
    length: float


def id_columns(table: pd.DataFrame, xy: Array, times: Any) -> tuple[list[Any], list[Any]]:
    """The columns that name the mover (none for a lone one), and the trip's if there is one."""
    table = table.drop(columns=[name for name in table.columns if _is_namesake(table, name)])
    columns = list(table.columns)
    if {"track_id", "reason"} <= set(columns) and table["track_id"].eq(-1).any():
        columns.remove("track_id")  # From `label_fixes`: -1 is no trip, so these are raw fixes yet.
    trip, vehicle = _best(table, columns, names.TRIP), _best(table, columns, names.VEHICLE)
    bare = _best(table, columns, names.BARE_ID[:1])
    # A column "aircraft" or "platform" may hold the kind, of which each id is one.
    is_kind = vehicle and names.key(vehicle[0]) in names.THINGS | names.DEVICES
    vehicle = bare if is_kind and bare and _decides(table, bare[0], vehicle[0]) else vehicle
    if trip and vehicle:
        is_patchy = table[vehicle[0]].count() < table[trip[0]].count()
        return trip if is_patchy and _decides(table, trip[0], vehicle[0]) else vehicle, trip
    if trip and bare:  # A feed's row number changes all the time, and with no leap.
        split = _split(_paths(table, trip, xy, times), table[bare[0]])
        if split.often < _OFTEN or split.leap > _ZIGZAG:
            return bare, trip
    # In a snapshot each vehicle has one row, and still they are not one mover.
    snapshot = [name for name in names.among(columns, names.VEHICLE) if table[name].count()]
    ids = trip or vehicle or _best(table, columns, names.BARE_ID) or snapshot[:1]
    if not vehicle and names.SOURCE_FILE in table and _could_be_id(table[names.SOURCE_FILE]):
        files: Any = ids and _split(_paths(table, ids, xy, times), table[names.SOURCE_FILE])
        # Runs that follow in time are one mover's days, or else a gap will part them.
        if not files or (files.leap > _ZIGZAG and (times is None or not files.in_runs)):
            return [*ids, names.SOURCE_FILE], trip
    if trip or names.SEGMENT in table:
        return ids, trip
    differ = ids and any(table[ids[0]].iloc[:n].nunique() > 1 for n in (_GLANCE, _SAMPLE, None))
    if ids and ids == (vehicle or snapshot[:1]) and not is_kind:  # One value may be an account's.
        return ids if differ else _unless_kind(table, ids, xy, times), []
    if differ:
        return (_unless_kind if is_kind else _unless_row_number)(table, ids, xy, times), []
    return _by_behaviour(table, ids, xy, times) or ids, []  # One value may be a study's name.


def _is_namesake(table: pd.DataFrame, name: Any) -> bool:
    """Whether "tag" is a logger's flag (T for a track point), or "track" an aircraft's course."""
    if names.key(name) == "tag":
        return {"T"} <= set(map(str, table[name].dropna().drop_duplicates())) <= set("TCVDG")
    is_number = names.may_be_course(name, table.columns) and table[name].dtype.kind in "iuf"
    return (
        is_number
        and table[name].count()
        and min(table[name].nunique(), 358) < table[name].max() <= 360
    )


def _best(table: pd.DataFrame, columns: list[Any], ranks: names.Ranks) -> list[Any]:
    """The first rank's usable column, in a list, or an empty list."""
    for rank in names.ranked(columns, ranks):
        if usable := [name for name in rank if _could_be_id(table[name])]:
            return _only(table, usable)
    return []


def _only(table: pd.DataFrame, rivals: list[Any]) -> list[Any]:
    """The first of columns that all group the rows alike; any other choice is the user's."""
    if len(rivals) > 1:
        rivals = [name for name in rivals if table[name].nunique() > 1] or rivals
    if not all(_decides(table, rivals[0], n) and _decides(table, n, rivals[0]) for n in rivals[1:]):
        listed = " or ".join(map(repr, rivals))
        raise GeotrajError(f"The mover's id could be {listed}; choose with id=.")
    return rivals[:1]


def _could_be_id(column: pd.Series) -> bool:
    """Whether a column holds labels, some of which repeat."""
    value, parts = first_value(column), [column.iloc[:n] for n in (_GLANCE, _SAMPLE, None)]
    if value is None or column.dtype.kind in "bMm" or not pd.api.types.is_hashable(value):
        return False
    is_measure = column.dtype.kind == "f" and any((part % 1 > 0).any() for part in parts)
    return not is_measure and any(not part.dropna().is_unique for part in parts)


def _decides(table: pd.DataFrame, first: Any, second: Any) -> bool:
    """Whether rows that agree in the first column always agree in the second."""
    groups, values = pd.factorize(table[first])[0], pd.factorize(table[second])[0]
    seen = np.empty(groups.max(initial=0) + 2, dtype=values.dtype)
    seen[groups[values >= 0]] = values[values >= 0]
    return bool(((seen[groups] == values) | (values < 0)).all())


def _unless_row_number(table: pd.DataFrame, ids: list[Any], xy: Array, times: Any) -> list[Any]:
    """The ids, or a column whose values report as often as they do, along far shorter paths."""
    head = table.iloc[:_HEAD]
    paths = _paths(head, [], xy[:_HEAD], None if times is None else times.iloc[:_HEAD])

    def by(name: Any) -> pd.DataFrame:
        return paths.assign(id=pd.factorize(head[name])[0][paths.index])

    theirs = _steps(by(ids[0]), "id").mean()
    ratios = {name: _steps(by(name), "id").mean() / theirs for name in _unnamed(head, xy[:_HEAD])}
    better = [n for n, ratio in ratios.items() if ratio["length"] < 0.5 and 0.5 < ratio["t"] < 1.2]
    if not better and times is not None and _are_shuffled(by(ids[0])):
        raise GeotrajError(
            f"The column {ids[0]!r} seems to number the rows of a feed, as its values leap from "
            f"mover to mover; add a column that names them, or say id={ids[0]!r} if it does."
        )
    return _only(table, better) if better else ids


def _unless_kind(table: pd.DataFrame, ids: list[Any], xy: Array, times: Any) -> list[Any]:
    """The ids, or a column between whose values the fixes of one id keep leaping."""
    head, times = table.iloc[:_HEAD], None if times is None else times.iloc[:_HEAD]
    paths = _paths(head, ids, xy[:_HEAD], times)
    splits = {name: _split(paths, head[name]) for name in _unnamed(head, xy[:_HEAD])}
    finer = [name for name, split in splits.items() if split.leap > _JUMP and split.often > _OFTEN]
    whole = [name for name in finer if _decides(head, name, ids[0])]
    return _only(table, whole) if whole else ids + finer[:1]


def _are_shuffled(paths: pd.DataFrame) -> bool:
    """Whether each id zigzags, although the fixes of each moment carry on from the last one's."""
    own, moments = _steps(paths, "id")["length"], pd.factorize(paths["t"], sort=True)[0]
    halved = paths[paths.groupby("id").cumcount() % 2 == 0]
    if not own.sum() > _ZIGZAG * _steps(halved, "id")["length"].sum() > 0:
        return False
    from scipy.spatial import KDTree

    apart = 2 * np.hypot(*np.ptp(paths[["x", "y"]], axis=0))  # Between one moment and the next.
    tree = KDTree(fixes := np.column_stack([paths[["x", "y"]], apart * moments]))
    beside, onward = (
        np.median(tree.query(fixes, [2])[0]),
        tree.query(np.add(fixes, [0, 0, apart]))[0],
    )
    return beside < apart and 0 < _JUMP * np.median(onward) < min(own.median(), 2 * beside)


def _unnamed(table: pd.DataFrame, xy: Array) -> Iterator[Any]:
    """The columns of labels that are not known to be something other than an id."""
    for name, column in table.items():
        is_other = names.NOT_ID_WORDS & set(names.words(name)) or looks_dated(column)
        is_axis = column.dtype.kind in "iuf" and any(
            np.array_equal(column.iloc[:99], a[:99]) for a in xy.T
        )
        if not is_other and not is_axis and _could_be_id(column):
            yield name


def _by_behaviour(table: pd.DataFrame, ids: list[Any], xy: Array, times: Any) -> list[Any]:
    """The column of unknown name whose values keep to their own paths, where no id differs."""
    paths = _paths(table, [], xy, times)
    at_once = times is not None and _in_two_places(paths)
    splits = {name: _split(paths, table[name]) for name in _unnamed(table, xy)}

    def is_mover(name: Any, split: _Split) -> bool:
        if not split.in_runs:
            return split.leap > _ZIGZAG if at_once else split.leap > _JUMP and split.often > _OFTEN
        # A counter comes in runs too, so numbers must leap; names need only a pause.
        return split.leap > _JUMP or (
            table[name].dtype.kind == "O" and not ids and split.pause > _JUMP
        )

    if lengths := {name: split.length for name, split in splits.items() if is_mover(name, split)}:
        return _only(table, [n for n in lengths if lengths[n] <= 2 * min(lengths.values())])
    doubtful = [name for name, split in splits.items() if split.leap > _JUMP]
    if not ids and (at_once or doubtful):
        sign = "far apart at about the same times" if at_once else f"they jump with {doubtful[0]!r}"
        raise GeotrajError(
            f"The fixes seem to be of several movers ({sign}), but no column is recognised as "
            'their id; name or add one for id=, or say id="none" if there is one mover.'
        )
    return []


def _paths(table: pd.DataFrame, ids: list[Any], xy: Array, times: Any) -> pd.DataFrame:
    """The fixes of the first few ids in order of id and time, by row; but not those at 0, 0."""
    paths = pd.DataFrame(xy, columns=["x", "y"])
    paths["id"] = pd.factorize(table[ids[0]])[0] if ids else 0
    ticks = None if times is None else pd.Series(times.array - times.min()).dt.total_seconds()
    paths["t"] = np.arange(len(xy), dtype=float) if ticks is None else ticks
    paths = paths[(paths["id"] <= _SAMPLE * paths["id"].max() // max(1, len(xy))) & xy.any(axis=1)]
    return paths.dropna().sort_values(["id", "t"], kind="stable").assign(is_timed=times is not None)


def _steps(paths: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """The length and the duration of the step to each fix, from the last with the same keys."""
    moves = paths.groupby(list(keys), sort=False)[["x", "y", "t"]].diff().dropna()
    return pd.DataFrame({"length": np.hypot(moves["x"], moves["y"]), "t": moves["t"]})


def _split(paths: pd.DataFrame, column: pd.Series) -> _Split:
    paths = paths.assign(label=pd.factorize(column.iloc[paths.index])[0])
    own = _steps(paths, "id", "label")
    moving = own[own["length"] > 0]
    # A label that never moves marks failed fixes, and one for nearly every row is a measurement.
    is_label = 2 * len(own) >= len(paths)
    paths = paths[paths["label"].isin(paths["label"][moving.index]) | (not is_label)]
    steps = _steps(paths, "id")
    across = steps[paths["label"].diff()[steps.index] != 0]
    often, n_groups = len(across) / max(1, len(steps)), paths.groupby(["id", "label"]).ngroups
    if across.empty or not is_label:
        return _Split(0, 0, often, False, 0)
    leap, pause = across.median() / moving.median()
    pause = pause if paths["is_timed"].iloc[0] else np.inf
    return _Split(
        leap, pause, often, len(across) <= n_groups - paths["id"].nunique(), own["length"].sum()
    )


def _in_two_places(paths: pd.DataFrame) -> bool:
    """Whether the fixes zigzag between places far apart, at the same times or by turns."""
    steps = _steps(paths, "id")
    if not steps["length"].sum() > _ZIGZAG * _steps(paths[::2], "id")["length"].sum():
        return False
    if len(at_once := steps["length"][steps["t"] == 0]) >= max(2, _OFTEN * len(steps)):
        return at_once.median() > np.hypot(*np.ptp(paths[["x", "y"]], axis=0)) / 100
    if len(paths) < 4 * _TURN:
        return False
    points = (paths["x"] + 1j * paths["y"]).to_numpy()
    runs = sliding_window_view(points, 1 + 2 * _TURN)[:: len(points) // _GLANCE + 1]
    away = np.abs(runs[:, 1:] - runs[:, :1])
    # A mover is soon back near its last fix, and then moves on; scatter is as near later.
    soon, later = np.median(away.reshape(-1, 2, _TURN).min(axis=2), axis=0)
    return 0 < soon < min(np.median(away[:, 0]) / _JUMP, later / _ZIGZAG)
