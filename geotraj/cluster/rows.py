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


def united(n: int, a: Array, b: Array) -> Array:
    """A label from 0 up for each of n rows, in their order, the same for a[i] as for b[i]."""
    root = np.arange(n)
    while (root[a] != root[b]).any() or (root != root[root]).any():
        np.minimum.at(root, np.maximum(root[a], root[b]), np.minimum(root[a], root[b]))
        root = root[root]
    return np.unique(root, return_inverse=True)[1]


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


def units(vectors: Array) -> Array:
    """The vectors scaled to a length of 1, or left at 0."""
    return vectors / np.maximum(norms(vectors), 1e-300)[..., None]
