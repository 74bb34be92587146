"""Counting passages, on lanes that are cut wherever their traffic changes between junctions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geotraj.cluster.rows import norms, ranges
from geotraj.core.kernels import Array
from geotraj.lanes.axis import HAIR, Axis, divided, merged, swapped
from geotraj.lanes.graph import Graph
from geotraj.lanes.passages import LONGEST_GAP
from geotraj.lanes.paths import Paths
from geotraj.lanes.survey import SHORTEST
from geotraj.lanes.tracing import GOLDEN

MORE, FEWER = 0.1, 0.2
"""A lane is cut where its traffic is above or below its count by more than these shares, and by
more than one or two tracks. Tracks at its rim go uncounted, so it errs on the high side."""
SHORTEST_PART = 1 / 50
"""Of the way between two junctions. A briefer change of traffic, as at a frayed end, cuts none."""
STUB = 2.0
"""In spreads. Nor does one that is shorter than this, which is about the width of the lane."""
MOST_SAMPLES = 256
"""The places along a lane at which its traffic is compared."""
MARKS = 256
"""The points on a lane's tracks that give its width."""
ROUNDINGS = 2
"""How often the corners of each centre line are cut."""


class Network(NamedTuple):
    """Lanes as points on the sphere, with their nodes, widths and the passes of `Paths`' tracks."""

    lines: list[Array]
    ends: Array
    widths: Array
    passes: pd.DataFrame


def count(paths: Paths, graph: Graph) -> Network:
    """The lanes of a graph, each counted at one section."""
    axis, stays = graph.axis, graph.stays
    spreads = np.minimum.reduceat(axis.rows[:, 3], axis.offsets[:-1])
    lengths = axis.ends - axis.starts
    counts = np.clip(4 * lengths / spreads, 8, MOST_SAMPLES).astype(np.int64)
    number, line = ranges(0 * counts, counts)
    samples = axis.starts[line] + (number + 0.5) * (lengths / counts)[line]
    bounds = np.cumsum(counts)[:-1]
    profiles = (np.split(a, bounds) for a in (samples, axis.traffic_at(stays, samples)))
    lanes: list[tuple[float, ...]] = []
    n_nodes = graph.ends.max() + 1
    for i, (places, traffic) in enumerate(zip(*profiles, strict=True)):
        extent = np.cumsum(lengths[i] / counts[i] / axis.spread_at(places))
        firsts, marks = np.array(_parts(traffic, extent, 0, len(traffic))).T
        cuts = [axis.starts[i], *(places[firsts[1:]] - lengths[i] / counts[i] / 2), axis.ends[i]]
        nodes = [graph.ends[i, 0], *range(n_nodes, n_nodes + len(marks) - 1), graph.ends[i, 1]]
        n_nodes += len(marks) - 1
        lanes += zip(cuts, cuts[1:], places[marks], nodes, nodes[1:], strict=False)
    low, high, marks, *nodes = np.array(lanes).T
    marks += HAIR * axis.spread_at(marks)
    lines = _rounded(axis.between(low, high))
    stays, lane = divided(stays, low, high)
    widths = _widths(paths, axis, stays, lane, len(lines))
    ends = np.column_stack(nodes).astype(np.int64)
    return Network(lines, ends, widths, _passes(paths, axis, stays, marks, low, high))


def _parts(traffic: Array, extent: Array, low: int, high: int) -> list[tuple[int, int]]:
    """The first and the counted sample of each part of low:high that has nearly constant traffic.

    One part is counted where the traffic is at its median, as near to the middle as may be.
    """
    middle = (high - low) // 2
    change = traffic[low:high] - (usual := np.sort(traffic[low:high])[middle])
    mark = low + int(min(np.flatnonzero(change == 0), key=lambda i: abs(i - middle)))
    odd = (change > max(MORE * usual, 1)) | (-change > max(FEWER * usual, 2))
    weights = np.gradient(extent)[low:high] * np.where(odd, 1, -1 / 3)
    behind, ahead = weights[: mark - low].cumsum(), weights[mark + 1 - low :][::-1].cumsum()
    shortest = max(SHORTEST_PART * extent[-1], min(SHORTEST, extent[-1] / 12), STUB)
    parts = [(low, mark)]
    if len(behind) and behind.max() >= shortest:
        first = low + int(behind.argmax()) + 1
        parts = [*_parts(traffic, extent, low, first), (first, mark)]
    if len(ahead) and ahead.max() >= shortest:
        parts += _parts(traffic, extent, high - int(ahead.argmax()) - 1, high)
    return parts


def _passes(
    paths: Paths, axis: Axis, stays: Array, marks: Array, low: Array, high: Array
) -> pd.DataFrame:
    """A row for each stretch of one track on one lane, counted if it passes the lane's mark."""
    first, last = paths.along[paths.offsets[:-1]], paths.along[paths.offsets[1:] - 1]
    by_track = swapped(stays)
    by_track["leaves"] = np.maximum(by_track["leaves"], np.nextafter(by_track["enters"], np.inf))
    by_track, track = divided(by_track, first, last)
    stays = swapped(by_track)
    lane = low.searchsorted((stays["enters"] + stays["leaves"]) / 2, side="right") - 1
    before, after = stays[:-1], stays[1:]
    slack = 2 * LONGEST_GAP * axis.spread_at(before["leaves"])
    direct = (np.diff(track) == 0) & (after["start"] - before["end"] <= slack)
    near = np.abs(after["enters"] - before["leaves"]) <= np.minimum(
        slack, (high - low)[lane[1:]] / 2
    )
    goes_on = direct & near & (np.diff(lane) == 0)
    direct &= (high[lane[:-1]] - before["leaves"]) + (after["enters"] - low[lane[1:]]) < slack / 100
    halfway = (before["end"] + after["start"])[direct] / 2
    before["end"][direct] = after["start"][direct] = halfway
    begins = np.append(True, ~goes_on)[: len(stays)]
    stays, lane, track = merged(stays, goes_on), lane[begins], track[begins]
    return pd.DataFrame(
        {
            "track": paths.rows[track],
            "lane": lane,
            "start": np.maximum(stays["start"] - first[track], 0),
            "end": np.maximum(stays["end"], stays["start"]) - first[track],
            "counted": (stays["enters"] <= marks[lane]) & (marks[lane] < stays["leaves"]),
        }
    )


def _widths(paths: Paths, axis: Axis, stays: Array, lane: Array, n_lanes: int) -> Array:
    """Twice the distance from each lane's centre within which nine tenths of its traffic runs."""
    order, lengths = np.argsort(lane, kind="stable"), stays["leaves"] - stays["enters"]
    ends, totals = np.cumsum(lengths[order]), np.bincount(lane, lengths, n_lanes)
    drawn = np.cumsum(totals)[:, None] - np.outer(totals, (np.arange(MARKS) + 0.5) / MARKS)
    rows = ends.searchsorted(drawn).clip(0, len(ends) - 1)
    some, part = stays.take(order[rows]), np.arange(MARKS) * GOLDEN % 1
    places = some["enters"] + part * (some["leaves"] - some["enters"])
    points = paths.points_at(some["start"] + part * (some["end"] - some["start"]))
    return 2 * np.quantile(np.abs(axis.aside(points, places)), 0.9, axis=1)


def _rounded(lines: list[Array]) -> list[Array]:
    """The lines' points with their corners cut (Chaikin), by no more than about a spread."""
    rows, counts = np.vstack(lines), np.array([len(line) for line in lines])
    for _ in range(ROUNDINGS):
        steps, last = np.diff(rows, axis=0), np.cumsum(counts) - 1
        parts = np.minimum(0.25, rows[1:, 3] / np.maximum(norms(steps[:, :3]), 1e-300))
        after, before = parts.copy(), parts
        after[last + 1 - counts] = before[last - 1] = 0
        cut = np.stack([rows[:-1] + after[:, None] * steps, rows[1:] - before[:, None] * steps], 1)
        rows, counts = np.delete(cut, last[:-1], axis=0).reshape(-1, 4), 2 * counts - 2
    return np.split(rows[:, :3], np.cumsum(counts)[:-1])
