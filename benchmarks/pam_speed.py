"""The whole of `pam`, with its checks and silhouettes, beside `kmedoids.fasterpam` at its best."""

import kmedoids
import numpy as np
from scipy.spatial.distance import cdist

import geotraj as gt
from benchmarks.dbscan_speed import blobs as noisy_blobs
from benchmarks.harness import measure, versus

PEER = "kmedoids.fasterpam: Fortran order, started from the first rows, one or two threads"


def distances(n, blobs):
    """Float32 distances between points in blobs or, with none, spread evenly."""
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 100, (n, 2))
    if blobs:
        points = points[rng.integers(0, blobs, n)] + rng.normal(0, 3, (n, 2))
    return cdist(points, points).astype(np.float32)


def compare(shape, matrix, k, goal="2x, cost within 1%"):
    start = np.arange(k)
    ours = measure(lambda: gt.pam(matrix, k), patience=3)

    def peer(threads):
        return measure(
            lambda: kmedoids.fasterpam(matrix.T, start.copy(), n_cpu=threads), patience=3
        )

    theirs = min(peer(1), peer(2), key=lambda run: run.seconds)
    job = f"pam, {len(matrix):,} rows {shape}, k = {k}"
    cost = f"cost {ours.answer.cost / theirs.answer.loss - 1:+.2%}"
    return versus(job, PEER, ours, theirs, goal, cost)


def run():
    gt.pam(distances(100, 0), 2)
    for n in 10_000, 2000:
        yield compare("in blobs", distances(n, 20), 20 if n > 2000 else 10)
        yield compare("spread evenly", distances(n, 0), 20)
        points = noisy_blobs(n, 2)
        yield compare("in 60 blobs and 15% noise", cdist(points, points).astype(np.float32), 20)
    yield compare("spread evenly", distances(10_000, 0), 200)
    yield compare("in blobs", distances(200, 20), 5, goal="")
