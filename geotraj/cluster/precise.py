"""A matrix of DTW or Fréchet distances that is right to 1e-4, however near or long the lines."""

import numpy as np

from geotraj.cluster.dtw import Runs, fill_pairs, listed_runs
from geotraj.cluster.wavefront import long_pairs
from geotraj.core.kernels import Array

LONG = 2000
"""With more points than this, float32 sums can drift by 1e-4, and the lanes outgrow the cache."""
NEAR = 5e-4
"""Of a line's extent. Nearer than this, rounding its points to float32 can show at 1e-4."""
BAND_CELLS = 1 << 20


def fill_precisely(lines: Runs, rows: Array, metric: str, out: Array) -> None:
    """Write the normalised distance of every pair of the given rows to `out`.

    Those lines must follow each other in `points`, and other rows of `out` must hold NaN.
    """
    is_long = lines.counts[rows] > LONG
    fill_pairs(lines, rows[~is_long], metric, True, out, "Comparing tracks")
    out[np.ix_(rows[is_long], rows)] = out[np.ix_(rows, rows[is_long])] = np.nan

    limits, starts = np.zeros(len(out)), lines.starts[rows]
    sides = np.maximum.reduceat(lines.points, starts) - np.minimum.reduceat(lines.points, starts)
    limits[rows] = NEAR * sides.max(axis=1)
    band = 1 + BAND_CELLS // len(out)
    for start in range(0, len(out), band):
        stop = min(start + band, len(out))
        block = out[start:stop, :stop]
        near = (block < limits[start:stop, None]) | (block < limits[:stop])
        a, b = np.divmod(np.flatnonzero(near) + start * stop, stop)
        a, b = a[b < a], b[b < a]
        step = "Comparing close tracks"
        out[a, b] = out[b, a] = listed_runs(lines, lines, a, b, metric, np.float64, step)

    a, b = np.nonzero(~is_long | (rows < rows[is_long, None]))
    if len(a):
        a, b = rows[is_long][a], rows[b]
        pairs = np.column_stack([a, b])
        out[a, b] = out[b, a] = long_pairs(lines, pairs, metric, "Comparing long tracks")
    out[rows, rows] = 0
