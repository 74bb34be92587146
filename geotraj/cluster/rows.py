"""Choosing rows, with no randomness."""

import numpy as np

from geotraj.core.kernels import Array


def spaced(n: int, most: int) -> Array:
    """At most so many positions, evenly spread over range(n)."""
    return np.arange(n) if n <= most else (2 * np.arange(most) + 1) * n // (2 * most)


def runs(labels: Array) -> list[Array]:
    """The positions of each label from 0 up, in order. Negative labels are left out."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.cumsum(np.bincount(np.maximum(labels, -1) + 1, minlength=1)))[1:-1]
