"""Give each track its origin and destination: in regions found for it, or in the user's own."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries

from geotraj.cluster.dbscan import dbscan
from geotraj.cluster.neighbours import components
from geotraj.cluster.rows import runs, spaced
from geotraj.core.kernels import Array
from geotraj.ground import antimeridian
from geotraj.ground.packed import Lines, geometry_of, pack_lines, unpack_lines
from geotraj.ground.space import Ground
from geotraj.routes import regions
from geotraj.routes.ledger import Ledger
from geotraj.routes.options import Options
from geotraj.routes.regions import Regions
from geotraj.routes.source import Part, Source, shapes_of

SAMPLE = 200
# As shares of a route's size:
TOLERANCE = 0.25
SMALLEST = 0.015
LARGEST = 0.06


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
    _record(ledger, chosen, "per_group")
    return Regions(*map(np.concatenate, zip(*found, strict=True)))


def by_route(ledger: Ledger, source: Source) -> Regions:
    """Regions at each route's own scale, joined where several routes use the same place."""
    ground = source.ground
    members = [ledger.order[rows] for rows in runs(ledger.route[ledger.order])]
    if not members:
        return Regions(np.empty(0, object), np.empty((0, ledger.ends.shape[2])))
    samples = [rows[spaced(len(rows), SAMPLE)] for rows in members]
    counts = [len(rows) for rows in samples]
    route_sizes = ledger.size[[route.line for route in ledger.routes]]
    shapes = source.each(shapes_of, np.concatenate(samples))
    points = shapes.reshape(-1, shapes.shape[2])
    lines = Lines(points, points, np.arange(len(shapes) + 1) * shapes.shape[1], ground)
    lines = regions.thinned(lines, np.repeat(TOLERANCE * route_sizes, counts))

    clusters, users, chosen = [], [], []
    for route, (first, size) in enumerate(zip(np.cumsum([0, *counts]), route_sizes, strict=False)):
        found, values = _end_clusters(
            lines.points, lines.offsets[first:][: counts[route] + 1], size
        )
        clusters += found
        users += [route] * len(found)
        chosen.append({"tolerance": TOLERANCE * size, **values})
    _record(ledger, chosen, "per_route")
    if not clusters:
        return Regions(np.empty(0, object), np.empty((0, points.shape[1])))

    scatter = np.array([_scatter(cluster) for cluster in clusters])
    size = route_sizes[users]
    centres = np.array([cluster.mean(axis=0) for cluster in clusters])
    place = components(centres, np.clip(3 * scatter, 2 * SMALLEST * size, 2 * LARGEST * size))
    place = pd.factorize(place)[0]
    margins = (
        pd.Series(np.clip(scatter, SMALLEST * size, 2 * SMALLEST * size))
        .groupby(place)
        .min()
        .to_numpy()
    )
    labels = np.repeat(place, [len(cluster) for cluster in clusters])
    found_regions = regions.outlined(ground, np.concatenate(clusters), labels, margins)
    used = np.zeros((len(members) + 1, len(margins)), bool)
    used[users, place] = True
    _locate(ledger, ground, GeoSeries(found_regions.outlines, crs=ground.crs), used)
    return found_regions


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


def _end_clusters(points: Array, offsets: Array, size: float) -> tuple[list[Array], dict[str, Any]]:
    """The clusters of one route's thinned vertices that hold ends, and DBSCAN's parameters."""
    firsts, lasts = offsets[:-1], offsets[1:] - 1
    scatter = max(_scatter(points[firsts]), _scatter(points[lasts]))
    eps = float(np.clip(2 * scatter, SMALLEST * size, LARGEST * size))
    min_samples = max(min(3, len(firsts)), len(firsts) // 4)
    labels = dbscan(points[offsets[0] : offsets[-1]], eps, min_samples)
    ends = np.concatenate([firsts, lasts])
    clusters = [points[ends[rows]] for rows in runs(labels[ends - offsets[0]])]
    return [c for c in clusters if len(c) >= min_samples], {"eps": eps, "min_samples": min_samples}


def _scatter(points: Array) -> float:
    """The median distance of points from their mean."""
    return float(np.median(np.linalg.norm(points - points.mean(axis=0), axis=1)))


def _locate(ledger: Ledger, ground: Ground, polygons: GeoSeries, used: Array | None = None) -> None:
    """Put each end in the smallest polygon that holds it, but first in one that its route uses."""
    rows = np.repeat(ledger.order, 2)
    xy = ground.from_metres(ledger.ends[ledger.order].reshape(len(rows), ledger.ends.shape[2]))
    ends = GeoSeries(shapely.points(xy), crs=ground.crs)
    ends = ends.to_crs(polygons.crs) if ground.crs else ends
    areas = _on_map(polygons).to_numpy()
    region, end = shapely.STRtree(_on_map(ends).array).query(areas, "intersects")
    own = np.zeros(len(end), bool) if used is None else used[ledger.route[rows[end]], region]
    worst_first = np.lexsort((-region, -shapely.area(areas)[region], own))
    found = np.full(len(rows), -1)
    found[end[worst_first]] = region[worst_first]
    ledger.origin[ledger.order], ledger.dest[ledger.order] = found.reshape(-1, 2).T


def _record(ledger: Ledger, chosen: list[dict[str, Any]], scope: str) -> None:
    """Note the median of each parameter and, if there are several sets, all of them."""
    table = pd.DataFrame(chosen)
    ledger.parameters |= {name: table[name].quantile(0.5, "lower").item() for name in table}
    if len(chosen) > 1:
        ledger.parameters[scope] = table.to_dict("list")
