"""The public functions of `geotraj.traffic`, for a Dask frame of fixes or of lines."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from dask.dataframe.utils import make_meta
from dask.delayed import Delayed
from geopandas import GeoDataFrame, GeoSeries

from geotraj.distributed.building import SpreadFixes
from geotraj.distributed.frames import PLACING, fixes_of
from geotraj.distributed.spread import SpreadLayer
from geotraj.distributed.tasks import TO, as_frame, exchange, gather, keep, task
from geotraj.ground.packed import offsets_of
from geotraj.ground.space import Ground
from geotraj.tracks.trips import Trips
from geotraj.traffic.deviations import Limits, Norms, Routed, no_deviations, routes_layer
from geotraj.traffic.following import Routes
from geotraj.traffic.gates import checked_gates, crossings_of
from geotraj.traffic.passages import Steps
from geotraj.traffic.profiles import Request, summarised
from geotraj.traffic.travel import Travel, refuse_options


def crossings(data: Any, gates: Any, options: dict[str, Any], **placing: Any) -> Any:
    gates = checked_gates(gates)
    travels, _ = _travels(data, options | placing)
    (parts,) = keep([task(crossings_of, m, gates=gates) for m in travels], step="Crossing gates")
    starts = offsets_of(np.array(gather([task(len, part) for part in parts])))
    numbered = [task(_numbered, part, start=int(i)) for part, i in zip(parts, starts, strict=False)]
    return as_frame(numbered, _meta(parts))


def find_deviations(
    data: Any, routes: Any, tolerance: Any, min_halt: Any, options: dict[str, Any], **placing: Any
) -> Any:
    limits, layer = Limits.of(tolerance, min_halt), routes_layer(routes)
    travels, ground = _travels(data, options | placing)
    if layer.empty:
        parts = [task(no_deviations, travels[0])]
    else:
        placed = Routes.of(layer, ground)
        (routed,) = keep([task(Routed.of, m, routes=placed) for m in travels], step="Matching")
        habits = gather([task(Routed.habits, part, routes=placed) for part in routed])
        norms = Norms.of(habits, placed, limits)
        parts = [task(Routed.deviations, part, norms=norms) for part in routed]
    (whole,) = keep([task(_ranked, *parts)], step="Finding deviations")
    return as_frame(whole, _meta(whole))


def profile(points: Any, lines: Any, options: dict[str, Any], **asked: Any) -> GeoDataFrame:
    options = options | {name: asked.pop(name) for name in PLACING if name in asked}
    request = Request.of(lines, **asked)
    travels, ground = _travels(points, options)
    request = request.for_tracks(gather([task(_columns, travels[0])])[0])
    steps, n = request.steps(ground), len(travels)
    sent = [task(_passages, m, request=request, steps=steps, n=n) for m in travels]
    (sent,) = keep(sent, step="Profiling")
    tables = gather(
        [task(summarised, part) for part in exchange(sent, _meta(sent), n)], "Summing up"
    )
    return request.layer(pd.concat(tables), steps, ground)


def _travels(data: Any, options: dict[str, Any]) -> tuple[list[Delayed], Ground]:
    """A task for the Travel of each partition, and the ground that they share."""
    if _holds_fixes(data):
        parts = fixes_of(data, options).trips(**options)
        (ground,) = gather([task(_ground, parts[0])])
        return [task(Travel.of_trips, trips) for trips in parts], ground
    refuse_options(options)
    if not isinstance(data, SpreadLayer):
        data = SpreadLayer.of(data.to_delayed())
    elif "track_id" not in data.empty:
        data = data.numbered("track_id")
    ground = Ground.of(data.empty.crs, data.corners)
    return [task(Travel.of_lines, part, ground=ground) for part in data.partitions()], ground


def _holds_fixes(data: Any) -> bool:
    if isinstance(data, SpreadFixes | SpreadLayer):
        return isinstance(data, SpreadFixes)
    if not isinstance(make_meta(data), GeoDataFrame | GeoSeries):
        return True
    for part in data.geometry.to_delayed():
        if (dimensions := gather([task(_dimensions, part)])[0]) >= 0:
            return dimensions == 0
    return False


def _dimensions(shapes: GeoSeries) -> int:
    return int(shapely.get_dimensions(np.asarray(shapes.array)).max(initial=-1))


def _ground(trips: Trips) -> Ground:
    return trips.plan.ground


def _columns(travel: Travel) -> pd.Index:
    return travel.table.columns


def _meta(parts: list[Delayed]) -> Any:
    return gather([task(pd.DataFrame.take, parts[0], indices=[])])[0]


def _numbered(part: GeoDataFrame, start: int) -> GeoDataFrame:
    return part.set_axis(pd.RangeIndex(start, start + len(part)))


def _ranked(*parts: GeoDataFrame) -> GeoDataFrame:
    return pd.concat(parts).sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _passages(travel: Travel, request: Request, steps: Steps | None, n: int) -> pd.DataFrame:
    """A partition's passages, addressed so that those of one step meet."""
    passed = request.passages(travel, steps)
    return passed.assign(**{TO: (passed["step"] % n).astype(np.int32)})
