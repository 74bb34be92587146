"""The whole of `pam`, with its checks and silhouettes, beside `kmedoids.fasterpam` at its best."""

import kmedoids
import numpy as np
from scipy.spatial.distance import cdist

import geotraj as gt
from benchmarks.harness import measure, versus

PEER = "kmedoids.fasterpam: Fortran order, given start, one or two threads"


def distances(n, blobs):
    """Float32 distances between points in blobs or, with none, spread evenly."""
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 100, (n, 2))
    if blobs:
        points = points[rng.integers(0, blobs, n)] + rng.normal(0, 3, (n, 2))
    return cdist(points, points).astype(np.float32)


def compare(n, k, blobs, goal=""):
    matrix = distances(n, blobs)
    start = np.random.default_rng(1).choice(n, k, replace=False)
    ours = measure(lambda: gt.pam(matrix, k), patience=3)

    def peer(threads):
        return measure(
            lambda: kmedoids.fasterpam(matrix.T, start.copy(), n_cpu=threads), patience=3
        )

    theirs = min(peer(1), peer(2), key=lambda run: run.seconds)
    job = f"pam, {n:,} rows {'in blobs' if blobs else 'spread evenly'}, k = {k}"
    cost = f"cost {ours.answer.cost / theirs.answer.loss - 1:+.2%}"
    return versus(job, PEER, ours, theirs, goal, cost)


def run():
    gt.pam(distances(100, 0), 2)
    yield compare(10_000, 20, 20, "2x, cost within 1%")
    yield compare(10_000, 20, 0, "2x, cost within 1%")
    yield compare(10_000, 200, 0)
    yield compare(2000, 10, 20)
    yield compare(200, 5, 20)
