"""The tree's two searches, against trying every segment."""

import numpy as np
import pytest
import shapely

from geotraj.traffic.search import Tree


@pytest.mark.parametrize("n", [1, 2, 5, 300])
def test_meeting_steps_are_those_that_shapely_finds(n):
    rng = np.random.default_rng(n)
    xy, ends = rng.integers(12, size=(200, 2)) * 1.0, rng.integers(12, size=(n, 2, 2)) * 1.0
    ends[:, 1] += (ends[:, 0] == ends[:, 1]).all(axis=1, keepdims=True)
    steps = [
        shapely.LineString(xy[i : i + 2]) if (xy[i] != xy[i + 1]).any() else shapely.Point(xy[i])
        for i in range(199)
    ]
    meet = shapely.intersects(np.array(steps)[:, None], shapely.linestrings(ends))
    meet[69] = False
    found = Tree.of(ends[:, 0], ends[:, 1]).meeting(xy, np.array([0, 70, 200]))[:2]
    assert sorted(zip(*found, strict=True)) == sorted(zip(*np.nonzero(meet), strict=True))


@pytest.mark.parametrize("n", [1, 3, 500])
@pytest.mark.parametrize("weight", [0, 20])
def test_the_nearest_segment_is_the_cheapest_of_all(n, weight):
    rng = np.random.default_rng(n)
    flat = np.array([1, 1, 1, 0])
    starts, points = rng.uniform(0, 100, (n, 4)) * flat, rng.uniform(-20, 120, (300, 4)) * flat
    ways, headings = rng.normal(0, 8, (n, 4)) * flat, rng.normal(0, weight, (300, 4)) * flat
    away = points[:, None] - starts
    fractions = ((away * ways).sum(axis=2) / (ways**2).sum(axis=1)).clip(0, 1)
    distances = np.linalg.norm(away - fractions[..., None] * ways, axis=2)
    turns = np.linalg.norm(headings, axis=1)[:, None] - headings @ ways.T / np.linalg.norm(
        ways, axis=1
    )
    best = (distances + turns / 2).argmin(axis=1)
    rows, fraction, distance = Tree.of(starts, starts + ways).nearest(points, headings)
    assert rows.tolist() == best.tolist()
    assert fraction == pytest.approx(fractions[np.arange(300), best])
    assert distance == pytest.approx(distances[np.arange(300), best])
