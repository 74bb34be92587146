"""Choosing rows, with no randomness, and measuring them."""

import numpy as np

from geotraj.core.kernels import Array


def spaced(n: int, most: int) -> Array:
    """At most so many positions, evenly spread over range(n)."""
    return np.arange(n) if n <= most else (2 * np.arange(most) + 1) * n // (2 * most)


def runs(labels: Array) -> list[Array]:
    """The positions of each label from 0 up, in order. Negative labels are left out."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.cumsum(np.bincount(np.maximum(labels, -1) + 1, minlength=1)))[1:-1]


def spanned(starts: Array, stops: Array) -> Array:
    """The positions starts[i]:stops[i], one run after another."""
    counts = stops - starts
    positions = np.repeat(stops - np.cumsum(counts), counts)
    positions += np.arange(len(positions))
    return positions


def ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """`spanned`, and the run that each position is from. A run that stops too soon is empty."""
    stops = np.maximum(starts, stops)
    return spanned(starts, stops), np.repeat(np.arange(len(starts)), stops - starts)


def norms(vectors: Array) -> Array:
    """The length of each vector in the last axis."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
