"""DBSCAN for arrays and for layers of points."""

import logging
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame, GeoSeries
from numpy.typing import ArrayLike

from geotraj.cluster.dbscan import NOISE
from geotraj.cluster.dbscan import dbscan as dbscan_array
from geotraj.core import checks
from geotraj.core.kernels import Array
from geotraj.core.progress import Progress, reporting
from geotraj.ground.packed import Layer
from geotraj.ground.space import Ground
from geotraj.io.fixes import Fixes

log = logging.getLogger(__name__)


def dbscan(
    data: Layer | Fixes | ArrayLike,
    eps: float,
    min_samples: int,
    *,
    progress: Progress | None = None,
) -> Any:
    """Cluster points by density. The labels are scikit-learn's, one for one.

    Parameters
    ----------
    data
        A GeoDataFrame or GeoSeries of points, or an (n, d) array or DataFrame of numbers.
    eps
        The radius of a point's neighbourhood, which includes its edge and the point itself. For a
        layer it is in metres on the ground, whatever the CRS; with no CRS, in the data's units.
    min_samples
        A point with at least this many in its neighbourhood is a core point.
    progress
        Called with the fraction done and the name of the step. It may raise to cancel.

    Returns
    -------
    Clusters numbered from 0 in the order of their first core point, and -1 for noise: an array
    for an array, or else a Series named ``cluster`` on the input's index. A row of a layer with a
    missing or empty geometry is noise.

    Examples
    --------
    >>> dbscan([[0, 0], [0, 1], [5, 5], [9, 0], [9, 1]], eps=1, min_samples=2).tolist()
    [0, 0, -1, 1, 1]
    """
    with reporting(progress):
        if isinstance(data, GeoDataFrame | GeoSeries | Fixes):
            fixes = Fixes.of(data)
            labels = _on_the_ground(fixes, checks.positive("eps", eps), min_samples)
            return pd.Series(labels, fixes.table.index, name="cluster")
        labels = dbscan_array(data, eps, min_samples)
    return (
        pd.Series(labels, data.index, name="cluster") if isinstance(data, pd.DataFrame) else labels
    )


def _on_the_ground(fixes: Fixes, eps: float, min_samples: int) -> Array:
    xy = fixes.xy
    placed = np.isfinite(xy[:, 0]) & np.isfinite(xy[:, 1])
    if not placed.all():
        log.info("Rows with no position are noise: %d.", len(xy) - placed.sum())
        xy = xy[placed]
    ground = Ground.of(fixes.crs, xy)
    labels = np.full(len(placed), NOISE)
    labels[placed] = dbscan_array(ground.to_metres(xy), ground.chord(eps), min_samples)
    return labels
