"""The distance between every two tracks."""

import logging
from typing import Literal

import numpy as np

from geotraj.cluster import dtw
from geotraj.cluster.precise import fill_precisely
from geotraj.core import checks
from geotraj.core.defaults import METRICS
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_chunks
from geotraj.core.progress import Progress, reporting
from geotraj.ground.packed import Layer, Lines, geometry_of, offsets_of, pack_lines
from geotraj.ground.resample import resample as resampled

log = logging.getLogger(__name__)

FEWEST_POINTS, MOST_POINTS = 32, 512
SAMPLE = 96
NEIGHBOUR = 3
# Work is counted in comparisons of a point with a point; a core makes some billions a second.
AUTO_WORK = 1e11
PAIR_LIMIT = 2e10
WORK_LIMIT = 1e13


def distance_matrix(
    tracks: Layer,
    *,
    metric: str = METRICS[0],
    resample: int | Literal["auto"] | None = "auto",
    normalize: bool = True,
    dtype: str | type = "float64",
    progress: Progress | None = None,
) -> Array:
    """The symmetric (n, n) distances between tracks, in metres, in the order of the rows.

    Direction counts: a track is far from its own reverse. A missing or empty line has NaN
    throughout its row and column; a line of no length is measured as the point that it is.

    Parameters
    ----------
    tracks
        A layer of lines in any CRS. With no CRS, distances are in its own units.
    metric
        "dtw", the root of the least sum of squared point distances over all warping paths, or
        "frechet", the least greatest point distance (discrete Fréchet).
    resample
        The number of points, at equal steps along each track, that are compared. "auto" takes 32
        to 512, more where tracks run close beside each other, and logs its choice. None compares
        the tracks' own vertices.
    normalize
        Divide DTW by the root of the longer track's point count, so that two parallel lines 100 m
        apart give 100. Fréchet is in metres as it is.
    dtype
        "float64", or "float32" for half the memory.
    progress
        Called with the fraction done and the name of the step. It may raise to cancel.

    Examples
    --------
    >>> from geopandas import GeoSeries
    >>> tracks = GeoSeries.from_wkt(["LINESTRING (0 0, 900 0)", "LINESTRING (0 100, 900 100)"])
    >>> distance_matrix(tracks).round(2)
    array([[  0., 100.],
           [100.,   0.]])
    """
    checks.choice("metric", metric, METRICS)
    checks.choice("normalize", normalize, (True, False))
    checks.choice("dtype", getattr(dtype, "__name__", dtype), ("float64", "float32"))
    if isinstance(resample, str):
        if resample != "auto":
            raise GeotrajError(f"resample must be 'auto', None or a number, not {resample!r}.")
    elif resample is not None:
        resample = checks.whole("resample", resample, least=2)
        if resample**2 > PAIR_LIMIT:
            raise GeotrajError(
                f"Tracks of {resample:,} points need {resample**2:,} point comparisons for each "
                f"pair, and the limit is {PAIR_LIMIT:,.0f}; use a lower resample=, such as 256."
            )
    n = len(geometry_of(tracks))
    checks.fits(
        np.dtype(dtype).itemsize * float(n) ** 2,
        f"A distance matrix of {n:,} tracks",
        "take a sample, or use mine_routes, which needs no such matrix",
    )
    with reporting(progress):
        lines = pack_lines(tracks)
        rows = np.flatnonzero(lines.counts)
        if len(rows) < n:
            log.warning("%d tracks have no line; their distances are NaN.", n - len(rows))
        if not len(rows):
            return np.full((n, n), np.nan, dtype)
        count = auto_count(lines, rows, metric) if resample == "auto" else resample
        runs = _compared_points(lines, rows, count)
        out = np.empty((n, n), dtype)
        out[lines.counts == 0] = out[:, lines.counts == 0] = np.nan
        fill_precisely(runs, rows, metric, out)

    def finish(start: int, stop: int) -> None:
        block = out[start:stop]
        if lines.ground.geod:  # From chords through the Earth to arcs along it.
            diameter = 2 * lines.ground.radius
            block[:] = diameter * np.arcsin(np.minimum(block / diameter, 1))
        if metric == "dtw" and not normalize:
            roots = np.sqrt(runs.counts)
            block *= np.maximum(roots[start:stop, None], roots)

    in_chunks(finish, n, (1 << 17) // n)
    return out


def auto_count(lines: Lines, rows: Array, metric: str) -> int:
    """The resample count at which a step no longer blurs the gap between neighbouring tracks.

    Points out of phase add up to 0.3 steps to a distance. So the count doubles until, for three in
    four of a sample, a step is at most twice the distance to the third nearest unlike track. It
    stops early where the whole matrix would take more than AUTO_WORK.
    """
    by_length = rows[np.argsort(lines.lengths[rows], kind="stable")]
    sample = by_length[np.linspace(0, len(rows) - 1, min(len(rows), SAMPLE)).astype(int)]
    count = FEWEST_POINTS
    while count < MOST_POINTS and (len(rows) * 2 * count) ** 2 / 2 <= AUTO_WORK:
        distances = dtw.square(resampled(lines, count, sample), metric)
        steps = lines.lengths[sample] / (count - 1)
        close = ((distances > 0) & (2 * distances < steps[:, None])).sum(axis=1)
        if np.mean(close >= np.clip(len(sample) // 8, 1, NEIGHBOUR)) <= 0.25:
            break
        count *= 2
    log.info("Comparing tracks at %d points each.", count)
    return count


def _compared_points(lines: Lines, rows: Array, count: int | None) -> dtw.Runs:
    """Each line's own vertices or `count` points along it, unless comparing them takes too long."""
    if count is None:
        _refuse_long_work(lines.counts[rows].astype(float), 'use resample="auto"')
        return dtw.Runs(lines.points, lines.offsets[:-1], lines.counts)
    _refuse_long_work(np.full(len(rows), float(count)), "use a lower resample= or fewer tracks")
    counts = np.where(lines.counts > 0, count, 0)
    points = resampled(lines, count, rows).reshape(-1, lines.points.shape[1])
    return dtw.Runs(points, offsets_of(counts)[:-1], counts)


def _refuse_long_work(counts: Array, advice: str) -> None:
    longest = np.sort(counts)[-2:]
    if (work := longest.prod()) > PAIR_LIMIT and len(longest) == 2:
        raise GeotrajError(
            f"Two tracks of {longest[0]:,.0f} and {longest[1]:,.0f} points need {work:.1e} point "
            f"comparisons, and the limit for one pair is {PAIR_LIMIT:.0e}; {advice}."
        )
    if (work := (counts.sum() ** 2 - (counts**2).sum()) / 2) > WORK_LIMIT:
        raise GeotrajError(
            f"{len(counts):,} tracks of {counts.mean():,.0f} points need {work:.1e} point "
            f"comparisons, and the limit is {WORK_LIMIT:.0e}; {advice}."
        )
