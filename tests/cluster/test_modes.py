"""Modes are split where the density dips, and nowhere else."""

import numpy as np
import pytest

from benchmarks.scenes import score
from geotraj.cluster.modes import find_modes

pytestmark = pytest.mark.filterwarnings("error")
ONE_MODE = {
    "normal": lambda rng, n: rng.normal(size=(n, 8)),
    "stretched": lambda rng, n: rng.normal(size=(n, 16)) / np.arange(1, 17) ** 2,
    "even line": lambda rng, n: rng.random((n, 1)),
    "even square": lambda rng, n: rng.random((n, 2)),
    "heavy tails": lambda rng, n: rng.standard_t(3, (n, 4)),
    "skewed": lambda rng, n: rng.exponential(size=(n, 3)),
}


@pytest.mark.parametrize("name", ONE_MODE)
def test_one_mode_of_any_shape_and_size_is_seldom_split(name):
    rng = np.random.default_rng(0)
    splits = [find_modes(ONE_MODE[name](rng, n), 5, 1e-3).any() for n in [12, 40, 150, 1000] * 25]
    assert sum(splits) <= 5


def test_far_modes_of_any_sizes_are_never_merged_and_seldom_split():
    rng, planted, extra = np.random.default_rng(0), 0, 0
    for n_modes in [2, 3, 4, 6] * 8:
        truth = np.repeat(np.arange(n_modes), rng.choice([8, 15, 60, 700], n_modes))
        labels = find_modes(rng.normal(size=(len(truth), 6)) + 30 * np.eye(6)[truth], 5, 1e-3)
        assert len(set(zip(labels, truth, strict=True))) == labels.max() + 1
        planted, extra = planted + n_modes, extra + labels.max() + 1 - n_modes
    assert extra <= planted / 100


def test_long_modes_side_by_side_are_told_apart():
    truth = np.repeat([0, 1], 150)
    points = np.random.default_rng(0).normal(size=(300, 2)) * [8, 1] + np.outer(truth, [0, 9])
    assert score(truth, find_modes(points, 5, 1e-3)) == 1


def test_a_shallow_dip_beside_a_busier_mode_is_mostly_seen():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [60, 270, 140])
    counts = [
        find_modes(rng.normal(size=(470, 1)) + 4.5 * truth[:, None], 5, 1e-3).max() + 1
        for _ in range(20)
    ]
    assert counts.count(3) >= 14


def test_wide_points_need_less_proof():
    points = np.random.default_rng(0).normal(size=(60, 40, 1)) + np.repeat([0, 4], 20)[:, None]
    strict, lenient = (
        sum(find_modes(p, 5, 1e-3, wide).any() for p in points) for wide in (np.inf, 2)
    )
    assert lenient > 1.5 * strict


def test_modes_nearer_than_the_resolution_are_one():
    points = np.repeat([[0.0, 0.0], [1.0, 0.0]], 50, axis=0)
    assert find_modes(points, 5, 0.1).max() == 1
    assert not find_modes(points, 5, 1.5).any()
    assert not find_modes(0 * points, 5, 0.1).any()
