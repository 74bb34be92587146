"""What every reader gives and every writer takes."""

from typing import Any, NamedTuple

import pandas as pd
from pyproj import CRS

from geotraj.core.kernels import Array
from geotraj.io.fixes import points_at

TOO_LARGE = "split it into several files and work on them with Dask"


class Contents(NamedTuple):
    """`shapes` is (n, 2) coordinates of points, n geometries, or None for a bare table."""

    table: pd.DataFrame
    shapes: Array | None = None
    crs: CRS | None = None


def as_geometries(shapes: Any) -> Array:
    """Geometries, from either form of `Contents.shapes`."""
    return shapes if shapes.ndim == 1 else points_at(shapes)
