"""The box around points."""

import numpy as np

from geotraj.core.kernels import Array


def bounding_box(points: Array) -> Array:
    """The least and the greatest value on each axis, as (2, d); no rows for no points."""
    n, d = points.shape
    if not n:
        return np.empty((0, d))
    whole = n // 256 * 256  # numpy is quick only along long rows.
    blocks, rest = points[:whole].reshape(-1, 256 * d), points[whole:]
    least = np.vstack([blocks.min(axis=0, initial=np.inf).reshape(-1, d), rest])
    greatest = np.vstack([blocks.max(axis=0, initial=-np.inf).reshape(-1, d), rest])
    return np.array([least.min(axis=0), greatest.max(axis=0)])
