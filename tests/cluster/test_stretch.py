"""A track is laid along the stretch of a route that it follows."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from geotraj.cluster.stretch import PROBES, SLACK, complete, offsets, rough

COUNT = 64


def arc(first=0.0, last=1.0, radius=100.0, turns=0.4):
    angles = 2 * np.pi * turns * np.linspace(first, last, COUNT)
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def straight(first=0.0, last=1.0, y=0.0):
    return np.column_stack([100 * np.linspace(first, last, COUNT), np.full(COUNT, y)])


def laid(track, route, cover=0.2):
    pair = np.zeros(1, int)
    shapes, spans = complete(track[None], route[None], np.array([cover]), pair, pair)
    return shapes[0], spans[0]


@given(st.floats(0, 0.35), st.floats(0.65, 1), st.floats(-5, 5))
def test_a_part_is_completed_at_its_own_offset(first, last, y):
    shape, span = laid(straight(first, last, y), straight())
    np.testing.assert_allclose(shape, straight(y=y), atol=1e-6)
    np.testing.assert_allclose(span, [first, last, 0], atol=1e-6)


@given(st.floats(0, 0.35), st.floats(0.65, 1), st.sampled_from([0.4, 1.0]))
def test_a_part_of_a_bend_or_a_loop_is_found(first, last, turns):
    shape, span = laid(arc(first, last, turns=turns), arc(turns=turns))
    np.testing.assert_allclose(span[:2], [first, last], atol=0.02)
    np.testing.assert_allclose(shape, arc(turns=turns), atol=12 * turns)


def test_the_way_out_and_the_way_back_are_told_apart():
    route = np.vstack([straight()[::2], straight(1, 0, y=0.1)[::2]])
    assert laid(straight(0.1, 0.9, 0.1), route)[1][:2] == pytest.approx([0.05, 0.45], abs=0.02)
    assert laid(straight(0.9, 0.1, 0.0), route)[1][:2] == pytest.approx([0.55, 0.95], abs=0.02)


@pytest.mark.parametrize("beyond", [0.05, 0.5])
def test_only_a_little_overshoot_is_forgiven(beyond):
    shape, span = laid(straight(0, 1 + beyond), straight())
    assert span[2] == pytest.approx(min(SLACK, beyond / (1 + beyond)))
    assert np.allclose(shape, straight()) == (beyond < SLACK)


@given(st.integers(0, 999), st.floats(0.2, 1), st.sampled_from([2, 3, 9, COUNT]))
def test_the_stretch_is_never_under_the_cover(seed, cover, count):
    track, route = np.random.default_rng(seed).normal(size=(2, count, 3)).cumsum(axis=1)
    shape, (first, last, _) = laid(track, route, cover)
    assert np.isfinite(shape).all()
    assert 0 <= first <= last - cover + 1e-9 <= 1
    np.testing.assert_allclose(laid(track, route, 1.0)[0], track)


def walks(rng, n):
    steps = np.exp(1j * (rng.uniform(0, 7, (n, 1)) + rng.normal(0, 0.1, (n, COUNT)).cumsum(axis=1)))
    points = steps.cumsum(axis=1) + rng.uniform(0, 150, (n, 1)) + 1j * rng.uniform(0, 150, (n, 1))
    return np.stack([points.real, points.imag], axis=-1)


@given(st.integers(0, 999))
def test_offsets_are_the_distances_to_the_line(seed):
    rng = np.random.default_rng(seed)
    tracks, routes, which = walks(rng, 6), walks(rng, 3), rng.integers(3, size=6)
    routes[0] = arc(turns=2.5, radius=20) + 75
    expected = shapely.distance(shapely.points(tracks), shapely.linestrings(routes)[which, None])
    np.testing.assert_allclose(offsets(tracks, routes, which), expected, atol=1e-9)


@given(st.integers(0, 999))
def test_the_rough_distance_is_the_root_mean_square_at_the_probes(seed):
    rng = np.random.default_rng(seed)
    tracks, routes, widths = walks(rng, 4), walks(rng, 5), rng.uniform(1, 9, 5)
    probes = np.linspace(0, COUNT - 1, PROBES).astype(int)
    gaps = tracks[:, None, probes] - routes[:, probes]
    expected = np.sqrt((gaps**2).sum(axis=3).mean(axis=2)) / widths
    found = rough(tracks, routes, np.ones(5), widths, np.full(4, np.inf), 1)
    np.testing.assert_allclose(found, expected)


@given(st.integers(0, 999), st.integers(1, 3), st.sampled_from([5, 20, np.inf]))
def test_pruning_loses_none_of_the_best(seed, keep, limit):
    rng = np.random.default_rng(seed)
    corridors = walks(rng, 30), walks(rng, 20), rng.uniform(0.2, 1, 20), rng.uniform(1, 9, 20)
    every = rough(*corridors, np.full(30, np.inf), 1)
    needed = (every <= limit) & ((every <= np.sort(every)[:, [keep - 1]]) | (keep == 1))
    np.testing.assert_array_equal(
        rough(*corridors, np.full(30, float(limit)), keep)[needed], every[needed]
    )
