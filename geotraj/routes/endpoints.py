"""Give each track its origin and destination: in regions found for it, or in the user's own."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries

from geotraj.cluster.rows import runs, united
from geotraj.core.kernels import Array
from geotraj.ground import antimeridian
from geotraj.ground.packed import geometry_of, pack_lines, unpack_lines
from geotraj.ground.space import Ground
from geotraj.routes import regions
from geotraj.routes.ledger import Ledger
from geotraj.routes.options import Options
from geotraj.routes.regions import Regions
from geotraj.routes.source import Part, Source

STRAY = 3
"""An end so many times the median distance from the middle of its route's ends is elsewhere."""
SMALLEST, LARGEST = 0.01, 0.06
"""As shares of a route's size: how far a region reaches from that middle. Within the first lie a
terminus's arrival and departure stands; ends beyond the second are on the way, not at a place."""


def pooled(ledger: Ledger, source: Source, subsets: list[Array], options: Options) -> Regions:
    """The classic regions: one tolerance and one eps for all the tracks of each subset."""
    ground, chosen = source.ground, []
    found: list[Regions] = []
    for rows in subsets:
        size = regions.typical(ledger.size[rows])
        tolerance = regions.TOLERANCE * size if options.tolerance is None else options.tolerance

        def thin(part: Part, rows: Array, tolerance: float = tolerance) -> Array:
            lines = regions.thinned(pack_lines(GeoSeries(part.geometry[rows]), ground), tolerance)
            return unpack_lines(lines.xy, lines.offsets)

        lines = pack_lines(GeoSeries(source.each(thin, rows)), ground)
        pool = regions.pool(lines, size, options.eps, options.min_samples)
        earlier = sum(len(others.outlines) for others in found)
        ledger.origin[rows], ledger.dest[rows] = np.where(pool.ends < 0, -1, pool.ends + earlier).T
        found.append(pool.regions)
        chosen.append({"tolerance": tolerance, **pool.parameters})
    _record(ledger, chosen)
    return Regions(*map(np.concatenate, zip(*found, strict=True)))


def by_route(ledger: Ledger, ground: Ground) -> Regions:
    """A region tight about each end at which most of a route's tracks meet; overlaps are joined."""
    clusters, margins = [], []
    for route, rows in enumerate(ledger.members()):
        size, rows = ledger.size[ledger.routes[route].line], rows[ledger.is_full[rows]]
        for ends in ledger.ends[rows].transpose(1, 0, 2) if len(rows) else ():
            gaps = np.linalg.norm(ends - np.median(ends, axis=0), axis=1)
            near = ends[gaps <= min(max(STRAY * np.median(gaps), SMALLEST * size), LARGEST * size)]
            if 2 * len(near) > len(ends):
                clusters.append(near)
                margins.append(SMALLEST * size / 2)
    if not clusters:
        return Regions(np.empty(0, object), np.empty((0, ledger.ends.shape[2])))
    labels = np.repeat(np.arange(len(clusters)), [len(cluster) for cluster in clusters])
    points = np.concatenate(clusters)
    hulls = regions.outlined(ground, points, labels, np.array(margins), snug=True).outlines
    place = united(len(hulls), *shapely.STRtree(hulls).query(hulls, "intersects"))
    outlines = np.array([shapely.union_all(hulls[some]) for some in runs(place)])
    centres = pd.DataFrame(points).groupby(place[labels]).mean().to_numpy()
    _locate(ledger, ground, GeoSeries(outlines, crs=ground.crs))
    return Regions(outlines, centres)


def given(ledger: Ledger, ground: Ground, areas: GeoDataFrame | GeoSeries) -> Regions:
    """The user's own polygons, in their order."""
    polygons = _on_map(geometry_of(areas))
    _locate(ledger, ground, polygons)
    polygons = _on_map(polygons.to_crs(ground.crs), ground.west) if ground.crs else polygons
    outlines = np.asarray(polygons.array)
    inside = shapely.get_coordinates(shapely.point_on_surface(outlines), return_index=True)
    centres = np.full((len(outlines), ledger.ends.shape[2]), np.nan)
    centres[inside[1]] = ground.to_metres(inside[0])
    return Regions(outlines, centres)


def _on_map(shapes: GeoSeries, west: float = -180.0) -> GeoSeries:
    """Shapes in degrees within one turn from `west`, cut there; others as they are."""
    if shapes.crs is None or shapes.crs.axis_info[0].unit_name.lower() != "degree":
        return shapes
    shift = west + 180
    centred = shapes.translate(-shift) if shift else shapes
    parts = GeoSeries(antimeridian.cut(centred.to_numpy()), crs=shapes.crs)
    return parts.translate(shift) if shift else parts


def _locate(ledger: Ledger, ground: Ground, polygons: GeoSeries) -> None:
    """Put each end in the smallest polygon that holds it."""
    rows = np.repeat(ledger.order, 2)
    xy = ground.from_metres(ledger.ends[ledger.order].reshape(len(rows), ledger.ends.shape[2]))
    ends = GeoSeries(shapely.points(xy), crs=ground.crs)
    ends = ends.to_crs(polygons.crs) if ground.crs else ends
    areas = _on_map(polygons).to_numpy()
    region, end = shapely.STRtree(_on_map(ends).array).query(areas, "intersects")
    worst_first = np.lexsort((-region, -shapely.area(areas)[region]))
    found = np.full(len(rows), -1)
    found[end[worst_first]] = region[worst_first]
    ledger.origin[ledger.order], ledger.dest[ledger.order] = found.reshape(-1, 2).T


def _record(ledger: Ledger, chosen: list[dict[str, Any]]) -> None:
    """Note the median of each parameter and, if there are several sets, all of them."""
    table = pd.DataFrame(chosen)
    ledger.parameters |= {name: table[name].quantile(0.5, "lower").item() for name in table}
    if len(chosen) > 1:
        ledger.parameters["per_group"] = table.to_dict("list")
