"""`distance_matrix` on the tracks' own vertices, beside dtaidistance's parallel C."""

import numpy as np
import shapely
from dtaidistance import dtw_ndim
from geopandas import GeoSeries

import geotraj as gt
from benchmarks.harness import Row, measure, shown, versus
from geotraj.ground.packed import pack_lines

PEER = "dtaidistance, parallel C"


def walks(counts, crs=None):
    """Random walks with the given numbers of points, in metres or in degrees."""
    rng = np.random.default_rng(0)
    unit = 1e-5 if crs else 1
    lines = [rng.uniform(0, 5000, 2) + rng.normal(20, 100, (n, 2)).cumsum(axis=0) for n in counts]
    return GeoSeries([shapely.LineString(line * unit) for line in lines], crs=crs)


def raw(tracks, metric="dtw"):
    return gt.distance_matrix(tracks, metric=metric, resample=None, normalize=False)


def compare(job, tracks, goal=""):
    lines = pack_lines(tracks)
    series = np.split(lines.points, lines.offsets[1:-1])
    if np.ptp(lines.counts) == 0:
        series = np.array(series)
    raw(tracks)
    ours = measure(lambda: raw(tracks), patience=3)
    theirs = measure(lambda: dtw_ndim.distance_matrix_fast(series), patience=3)
    pairs = np.triu_indices(len(tracks), 1)
    error = np.abs(ours.answer[pairs] / theirs.answer[pairs] - 1).max()
    return versus(job, PEER, ours, theirs, goal, f"equal to {error:.0e}")


def run():
    even, ragged = walks([50] * 1000), walks(np.random.default_rng(1).integers(15, 121, 1000))
    yield compare("DTW matrix, 1,000 tracks of 50 points", even, "20x, equal to 1e-4")
    yield compare("DTW matrix, 1,000 tracks of 15 to 120 points", ragged, "10x")
    yield compare("DTW matrix, 1,000 lon/lat tracks of 50 points", walks([50] * 1000, 4326))
    lane = np.linspace([0, 0], [1e5, 0], 50) + np.random.default_rng(2).normal(0, 10, (1000, 50, 2))
    yield compare(
        "DTW matrix, 1,000 tracks within 1/5,000 of their length",
        GeoSeries(shapely.linestrings(lane)),
    )
    yield compare("DTW matrix, 4 tracks of 10,000 points", walks([10_000] * 4))
    yield compare("DTW matrix, 30 tracks of 50 points", walks([50] * 30))
    frechet = measure(lambda: raw(even, "frechet"))
    yield Row("Fréchet matrix, 1,000 tracks of 50 points", "", shown(frechet), "", "")
