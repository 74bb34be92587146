"""Dense regions: DBSCAN on the pooled vertices of thinned tracks."""

import math
from typing import Any, NamedTuple

import numpy as np
from geopandas import GeoDataFrame

from geotraj.cluster.dbscan import dbscan
from geotraj.core.kernels import Array
from geotraj.core.progress import Progress, report, reporting
from geotraj.ground.draw import outlines
from geotraj.ground.packed import Layer, Lines, offsets_of, pack_lines
from geotraj.ground.space import Ground
from geotraj.io.fixes import unwrap
from geotraj.routes.options import POINTS, check_region_options
from geotraj.routes.shapes import sizes, sketches, steady_shapes
from geotraj.tracks.simplify import kept_vertices

# As shares of the median track's size:
TOLERANCE = 0.1
EPS = 0.05

MARGIN = 0.25
"""In eps: how far a region's outline stands off its vertices."""
OVER_CHANCE = 3


class Regions(NamedTuple):
    """Outlines in the layer's coordinates, and (n, d) centres in metres."""

    outlines: Array
    centres: Array


class Pooled(NamedTuple):
    """Regions, the vertices in each, the regions of each line's (first, last) vertex, and how."""

    regions: Regions
    n_vertices: Array
    ends: Array
    parameters: dict[str, Any]


def find_regions(
    tracks: Layer,
    *,
    tolerance: float | None = None,
    eps: float | None = None,
    min_samples: int | None = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """One polygon for each place where many tracks begin, end or turn.

    Its columns are `region`, `n_vertices`, `n_starts` and `n_ends`. The values used are in
    `.attrs["parameters"]`.

    Parameters
    ----------
    tracks
        A GeoDataFrame or GeoSeries of lines, in any CRS.
    tolerance
        Metres, for thinning by Douglas-Peucker; by default a tenth of the median track's size.
    eps, min_samples
        For DBSCAN on the vertices that are left. By default a twentieth of that size, and three
        times the count that evenly spread vertices would give.
    progress
        Called with the fraction done and the step; it may raise to cancel.

    Examples
    --------
    >>> from geotraj.datasets import three_routes
    >>> len(find_regions(three_routes(), tolerance=10, eps=10, min_samples=32))
    5
    """
    check_region_options(tolerance, eps, min_samples)
    with reporting(progress):
        lines = pack_lines(unwrap(tracks, lines=True))
        size = typical(sizes(sketches(steady_shapes(lines, POINTS))))
        tolerance = TOLERANCE * size if tolerance is None else tolerance
        lines = _only(lines, np.repeat(lines.lengths > 0, lines.counts))
        found = pool(thinned(lines, tolerance), size, eps, min_samples)
    n, (origin, dest) = len(found.n_vertices), found.ends.T
    regions = GeoDataFrame(
        {"region": np.arange(n), "n_vertices": found.n_vertices, **traffic(origin, dest, n)},
        geometry=found.regions.outlines,
        crs=lines.ground.crs,
    )
    regions.attrs["parameters"] = {"tolerance": tolerance, **found.parameters}
    return regions


def typical(track_sizes: Array) -> float:
    """The median size of the tracks that have one."""
    track_sizes = track_sizes[track_sizes > 0]
    return float(np.median(track_sizes)) if len(track_sizes) else 1.0


def thinned(lines: Lines, tolerance: float | Array) -> Lines:
    """The lines after Douglas-Peucker."""
    return _only(lines, kept_vertices(lines, tolerance))


def _only(lines: Lines, kept: Array) -> Lines:
    return Lines(lines.xy[kept], lines.points[kept], offsets_of(kept)[lines.offsets], lines.ground)


def pool(lines: Lines, size: float, eps: float | None, min_samples: int | None) -> Pooled:
    """The regions of all the vertices of some thinned lines."""
    report(0.0, "Finding regions")
    eps = EPS * size if eps is None else eps
    min_samples = min_samples or _over_chance(lines, eps)
    labels = dbscan(lines.points, lines.ground.chord(eps), min_samples)
    ends, present = np.full((len(lines), 2), -1), lines.counts > 0
    ends[present] = labels[np.column_stack([lines.offsets[:-1], lines.offsets[1:] - 1])[present]]
    regions = outlined(lines.ground, lines.points, labels, MARGIN * eps)
    counts = np.bincount(labels[labels >= 0])
    return Pooled(regions, counts, ends, {"eps": eps, "min_samples": min_samples})


def outlined(
    ground: Ground, points: Array, labels: Array, margins: float | Array, *, snug: bool = False
) -> Regions:
    """The region of each label from 0 up."""
    order = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
    counts = np.bincount(labels[order])
    points, offsets = points[order], offsets_of(counts)
    centres = np.add.reduceat(points, offsets[:-1]) / counts[:, None]
    return Regions(outlines(ground, points, offsets, np.asarray(margins), snug=snug), centres)


def traffic(origin: Array, dest: Array, n_regions: int) -> dict[str, Array]:
    """How many tracks start, and how many end, in each region."""
    counts = [np.bincount(ends[ends >= 0], minlength=n_regions) for ends in (origin, dest)]
    return {"n_starts": counts[0], "n_ends": counts[1]}


def _over_chance(lines: Lines, eps: float) -> int:
    """A neighbour count well above an even spread's, but which one track in ten can supply."""
    if len(lines.points) < 2:
        return 1
    spreads = np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(lines.points.T))[-2:]))
    area = np.prod(math.sqrt(12) * spreads + 2 * eps)
    expected = len(lines.points) * math.pi * eps**2 / area
    return int(max(5, min(OVER_CHANCE * expected, len(lines) / 10)))
