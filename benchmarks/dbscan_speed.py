"""DBSCAN beside the `dbscan` package, and its labels beside scikit-learn's."""

import itertools
import statistics
from functools import partial

import numpy as np
from dbscan import DBSCAN as peer
from sklearn.cluster import DBSCAN
from sklearn.neighbors import KDTree

import geotraj as gt
from benchmarks.harness import Row, measure, versus

MIN_SAMPLES = 10
PEER = "dbscan package"


def blobs(n, d, seed=0):
    """60 round blobs of unlike spread in a cube of side 100, and 15% uniform noise."""
    random = np.random.default_rng(seed)
    blob = random.integers(60, size=n)
    centres, spreads = random.uniform(0, 100, (60, d)), random.uniform(0.5, 1.5, (60, 1))
    points = centres[blob] + spreads[blob] * random.normal(size=(n, d))
    noise = random.random(n) < 0.15
    points[noise] = random.uniform(0, 100, (noise.sum(), d))
    return points


def other_shapes(n, seed=0):
    """Points and an eps for each of some shapes that are not blobs."""
    random = np.random.default_rng(seed)
    yield "uniform 2-D", random.random((n, 2)), (12 / np.pi / n) ** 0.5
    yield "uniform 3-D", random.random((n, 3)), (12 / 4.19 / n) ** (1 / 3)
    towns = random.normal(size=(300, 3))[random.zipf(1.5, n) % 300]
    globe = towns + 0.003 * random.normal(size=(n, 3))
    yield "towns on the globe", 6.371e6 * globe / np.linalg.norm(globe, axis=1)[:, None], 500.0
    yield "repeated points", random.integers(150, size=(n, 2)).astype(float), 1.0
    ends = random.uniform(0, 100, (2, 200, 2))[:, random.integers(200, size=n)]
    yield "lines", ends[0] + (ends[1] - ends[0]) * random.random((n, 1)), 0.05


def eps_for(points, neighbours):
    """The radius that takes in this many neighbours of the median point, judged on a sample."""
    step = max(1, neighbours // 50)
    distances, _ = KDTree(points[::step]).query(points[:200], neighbours // step)
    return float(np.median(distances[:, -1]))


def compare(job, points, eps, goal="5x"):
    """The row for one case, and its ratio."""
    ours = measure(partial(gt.dbscan, points, eps, MIN_SAMPLES), patience=2)
    theirs = measure(lambda: peer(points, eps, MIN_SAMPLES)[0], patience=2)
    counts = [f"{m.answer.max() + 1:,} and {(m.answer < 0).sum():,}" for m in (ours, theirs)]
    answers = f"clusters and noise: {counts[0]}; the peer {counts[1]}"
    if len(points) <= 100_000:
        labels = DBSCAN(eps, min_samples=MIN_SAMPLES).fit_predict(points)
        answers += f"; {(labels != ours.answer).sum()} labels differ from scikit-learn's"
    return versus(job, PEER, ours, theirs, goal, answers), theirs.seconds / ours.seconds


def run():
    gt.dbscan(blobs(5000, 2), 1, MIN_SAMPLES)
    ratios = []
    for n, d in itertools.product((100_000, 1_000_000), (2, 3, 6)):
        points = blobs(n, d)
        for neighbours in 20, 2000:
            job = f"DBSCAN, {n:,} points in {d}-D, about {neighbours:,} neighbours"
            row, ratio = compare(job, points, eps_for(points, neighbours))
            ratios.append(ratio)
            yield row
    mean = statistics.geometric_mean(ratios)
    yield Row("DBSCAN, geometric mean of those", PEER, "", "", f"{mean:.1f}x")
    for shape, points, eps in other_shapes(1_000_000):
        yield compare(f"DBSCAN, {len(points):,} points, {shape}", points, eps)[0]
