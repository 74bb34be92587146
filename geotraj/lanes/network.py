"""`find_lanes`: the steps in their order, and the layers of the result."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries

from geotraj.cluster.rows import norms, spanned
from geotraj.core import checks, defaults
from geotraj.core.kernels import Array
from geotraj.core.progress import Progress, reporting
from geotraj.core.result_columns import clashes
from geotraj.ground.packed import Layer, Lines, geometry_of, offsets_of, pack_lines, unpack_lines
from geotraj.ground.space import Ground, bounding_box
from geotraj.io.fixes import unwrap
from geotraj.lanes.counting import Network, count
from geotraj.lanes.fitting import fitted
from geotraj.lanes.globe import Globe
from geotraj.lanes.junctions import join
from geotraj.lanes.links import linked
from geotraj.lanes.paths import Paths
from geotraj.lanes.result import LaneResult
from geotraj.lanes.strands import find_strands

WIDTH = 2.3
"""In spreads: the width that holds 90% of normally scattered traffic."""
BYTES_PER_VERTEX = 170
"""About what finding lanes needs at its peak."""


def find_lanes(
    tracks: Layer,
    *,
    min_tracks: int = defaults.MIN_TRACKS,
    width: float | str = "auto",
    by: Hashable | None = None,
    progress: Progress | None = None,
) -> LaneResult:
    """The directed network of the stretches that many tracks share, whatever their ends.

    Parameters
    ----------
    tracks
        A GeoDataFrame or GeoSeries of lines, in any CRS, or a Dask frame of them. With the columns
        `mover` and `t_start`, a mover's short hops add up to one passage.
    min_tracks
        The fewest tracks that make a lane.
    width
        Metres across 90% of a lane's traffic. By default each lane has its own, which may vary
        along it. Give one to see side-by-side lanes as one, or to leave out much wider flows.
    by
        A column whose values get a network each. Missing values count as one more value.
    progress
        Called with the fraction done and the step; it may raise to cancel.

    Examples
    --------
    >>> from geotraj.datasets import three_routes
    >>> find_lanes(three_routes()).lanes.n_tracks.ge(45).sum().item()
    3
    """
    with reporting(progress):
        tracks = unwrap(tracks, lines=True)
        geometry = geometry_of(tracks)
        frame = tracks if isinstance(tracks, GeoDataFrame) else GeoDataFrame(geometry=geometry)
        parameters = checked(frame, min_tracks, width, by)
        return lanes_of(pack_lines(geometry), frame, parameters)


def checked(frame: Any, min_tracks: int, width: float | str, by: Hashable | None) -> dict[str, Any]:
    """The options as the result's `parameters`, if they are sound for a frame like this."""
    parameters: dict[str, Any] = {
        "min_tracks": checks.whole("min_tracks", min_tracks, least=2),
        "width": width if width == "auto" else checks.positive("width", width),
    }
    if by is not None:
        checks.columns(frame, [by])
        parameters["by"] = by
    return parameters


def lanes_of(lines: Lines, tracks: GeoDataFrame, parameters: dict[str, Any]) -> LaneResult:
    """The result for these lines. Of `tracks`, which has a row for each, only columns are read.

    Each copy of the coordinates is let go as soon as the next is made, to save memory.
    """
    ground, offsets, lengths = lines.ground, lines.offsets, lines.lengths
    globe = Globe.of(ground, bounding_box(lines.xy))
    same = globe.ground is ground
    points = globe.place(lines.points if same else globe.ground.to_metres(lines.xy))
    del lines
    rows, follows, twin = _in_order(points, offsets, lengths, tracks, parameters.get("by"))
    movers = _codes(tracks["mover"]) if "mover" in tracks else np.full(len(tracks), -1)
    movers = np.where(movers < 0, -1 - np.arange(len(tracks)), movers)[rows]
    points = points.take(spanned(offsets[rows], offsets[rows + 1]), axis=0)
    offsets, networks = offsets_of(np.diff(offsets)[rows]), []
    for some in _subsets(rows, tracks, parameters.get("by")):
        if some.stop - some.start >= parameters["min_tracks"]:
            own = offsets[some.start : some.stop + 1]
            paths = Paths.of(
                points[own[0] : own[-1]], own - own[0], rows[some], movers[some], follows[some]
            )
            networks += _network(paths, parameters, lengths)
    return _result(networks, globe, ground, lengths, tracks, twin, parameters)


def _in_order(
    points: Array, offsets: Array, lengths: Array, tracks: GeoDataFrame, by: Hashable | None
) -> tuple[Array, Array, Array]:
    """The rows to trace, in an order that owes nothing to the input's or to its CRS.

    Also whether each is its mover's next track, and for every row the one that stands for it: a
    copy, with the same line, mover and times, is no more evidence of a lane.
    """
    rows = np.flatnonzero(lengths > 0)
    first, last = offsets[rows], offsets[rows + 1] - 1
    ends = points[first], points[(first + last) // 2], points[last], points[first + 1]
    shape = [last - first, *(np.float32(norms(end - ends[0])) for end in ends[1:])]
    shape += [*ends[0].T, *ends[2].T]
    names = [name for name in (by, "mover", "t_start", "t_end") if name in tracks.columns]
    codes = {name: _codes(tracks[name])[rows] for name in names}
    keys = np.array([*codes.values(), *shape])
    order = np.lexsort(keys[::-1])
    rows, new = rows[order], np.ones(len(rows), bool)
    follows = np.zeros(len(rows), bool)
    if "t_start" in codes:
        timed = codes["t_start"][order] >= 0
        new[1:] = (np.diff(keys[:, order]) != 0).any(axis=0) | ~timed[1:]
        if "mover" in codes:
            mover = codes["mover"][order]
            follows[1:] = (np.diff(mover) == 0) & (mover[1:] >= 0) & timed[:-1]
    twin = np.arange(len(tracks))
    twin[rows] = rows[new][np.cumsum(new) - 1]
    return rows[new], follows[new], twin


def _codes(column: pd.Series) -> Array:
    """The rank of each value among the distinct ones, or -1 where it is missing."""
    return np.asarray(pd.factorize(column, sort=True)[0])


def _subsets(rows: Array, tracks: GeoDataFrame, by: Hashable | None) -> list[slice]:
    """The runs of the ordered rows that have one value of `by`."""
    values = 0 * rows if by is None else _codes(tracks[by])[rows]
    changes = np.flatnonzero(np.diff(values)) + 1
    return [slice(*ends) for ends in pairwise([0, *changes, len(rows)])]


def _network(paths: Paths, parameters: dict[str, Any], lengths: Array) -> list[Network]:
    """The network of these paths, or none. Its passes are in the metres of `lengths`."""
    least, width = parameters["min_tracks"], parameters["width"]
    strands = find_strands(paths, least, None if width == "auto" else width / WIDTH)
    graph = join(linked(paths, *fitted(paths, *strands), least), least) if strands else None
    if graph is None:
        return []
    network, scale = count(paths, graph), np.ones(len(lengths))
    scale[paths.rows] = lengths[paths.rows] / paths.lengths
    for name in "start", "end":
        network.passes[name] *= scale[network.passes.track]
    return [network]


def _result(
    networks: list[Network],
    globe: Globe,
    ground: Ground,
    lengths: Array,
    tracks: GeoDataFrame,
    twin: Array,
    parameters: dict[str, Any],
) -> LaneResult:
    """The networks as one, with lanes numbered from the busiest and nodes in the lanes' order."""
    paths: list[Array] = []
    ends, widths = np.empty((0, 2), np.int64), np.empty(0)
    tables = [pd.DataFrame(np.empty(0, _PASS))]
    for network in networks:
        tables.append(network.passes.assign(lane=network.passes.lane + len(paths)))
        paths += network.lines
        ends = np.vstack([ends, network.ends + ends.max(initial=-1) + 1])
        widths = np.append(widths, network.widths)
    found = pd.concat(tables).rename(columns={"track": "twin"})
    n_distinct = np.bincount(found.lane[found.counted], minlength=len(paths))
    passes = pd.DataFrame({"track": np.arange(len(twin)), "twin": twin}).merge(found, on="twin")
    n_tracks = np.bincount(passes.lane[passes.counted], minlength=len(paths))
    order = np.argsort(-n_tracks, kind="stable")
    order = order[n_distinct[order] >= parameters["min_tracks"]]
    passes["lane"] = pd.Index(order).get_indexer(passes.lane)
    passes = _described(passes[passes.lane >= 0], tracks, lengths, parameters.get("by"))

    offsets = offsets_of(np.array([len(paths[i]) for i in order], np.int64))
    xy = globe.coordinates(np.vstack([np.empty((0, 3)), *(paths[i] for i in order)]))
    node = pd.factorize(ends[order].ravel())[0]
    tips = np.column_stack([offsets[:-1], offsets[1:] - 1]).ravel()
    places = xy[tips[np.unique(node, return_index=True)[1]]]
    xy[tips] = places[node]
    counted = passes[passes.counted].groupby("lane")
    movers = counted["mover"].nunique() if "mover" in tracks else [None] * len(order)
    columns: dict[Any, Any] = {
        "lane": np.arange(len(order)),
        "from_node": node[::2],
        "to_node": node[1::2],
        "n_tracks": n_tracks[order],
        "n_movers": pd.array(list(movers), "Int64"),
        "length": Lines(xy, ground.to_metres(xy), offsets, ground).lengths,
        "width": widths[order],
    }
    if (by := parameters.get("by")) is not None:
        values = tracks[by].iloc[counted["track"].first()].array
        columns[clashes([by], [*columns, "geometry"]).get(by, by)] = values
    nodes = {
        "node": np.arange(len(places)),
        "n_in": np.bincount(node[1::2], minlength=len(places)),
        "n_out": np.bincount(node[::2], minlength=len(places)),
    }
    crs, travelled = ground.crs, lengths.sum()
    return LaneResult(
        lanes=GeoDataFrame(columns, geometry=GeoSeries(unpack_lines(xy, offsets), crs=crs)),
        nodes=GeoDataFrame(nodes, geometry=GeoSeries(shapely.points(places), crs=crs)),
        passes=passes,
        tracks=tracks,
        share=min(1.0, float((passes.end - passes.start).sum() / travelled)) if travelled else 0.0,
        parameters=parameters,
    )


_PASS = np.dtype(
    [("track", int), ("lane", int), ("start", float), ("end", float), ("counted", bool)]
)


def _described(
    passes: pd.DataFrame, tracks: GeoDataFrame, lengths: Array, by: Hashable | None
) -> pd.DataFrame:
    """The passes with their tracks' ids, movers and values, and the time at the middle of each."""
    track = passes.track.to_numpy()
    ids = tracks["track_id"] if "track_id" in tracks else tracks.index.to_flat_index()
    columns: dict[Any, Any] = {"track": track, "track_id": ids.array.take(track)}
    if "mover" in tracks:
        columns["mover"] = tracks["mover"].array.take(track)
    columns |= {name: passes[name].to_numpy() for name in ("lane", "start", "end")}
    times = [
        pd.DatetimeIndex(tracks[name]).take(track)
        for name in ("t_start", "t_end")
        if name in tracks and pd.api.types.is_datetime64_any_dtype(tracks[name])
    ]
    columns["time"] = pd.DatetimeIndex([None] * len(track)) if not times else times[0]
    if len(times) == 2 and (times[0].tz is None) == (times[1].tz is None):
        part = (columns["start"] + columns["end"]) / 2 / lengths[track]
        columns["time"] = times[0] + ((times[1] - times[0]) * part).floor("s").fillna(
            pd.Timedelta(0)
        )
    columns["counted"] = passes.counted.to_numpy()
    if by is not None and by != "mover":
        columns[clashes([by], columns).get(by, by)] = tracks[by].array.take(track)
    return pd.DataFrame(columns)
