"""The shape of a link: by way of the point where its strands meet, or else along its tracks."""

import math

import numpy as np

from geotraj.cluster.rows import norms, units
from geotraj.core.kernels import Array, kernel
from geotraj.lanes.axis import HAIR, Axis
from geotraj.lanes.passages import DETOUR
from geotraj.lanes.paths import Paths
from geotraj.lanes.tracing import REACH

SIDESTEP = 2 * REACH
"""In spreads of the narrower strand: how far from its tracks a link may lead to reach the other."""
FURTHEST = 16.0
"""In spreads: how far from where their tracks change two strands may meet, as at a shallow fork."""
TRIALS = 65
"""The places on each strand that are tried for the one where two meet."""
BASELINE = 8.0
"""In spreads. A strand is drawn on with its heading over so much of it, since its tip is frayed."""
TOUCHING = 0.6
"""In spreads. Strands that are this near have met, and are no better met for being nearer."""
SLIP, LEANING = 1 / 64, 4 / 64
"""Against the distance between two places: the cost of each metre from where the tracks change,
and of each metre that a strand which ends or begins here runs beside the other."""


def shapes(paths: Paths, axis: Axis, before: Array, after: Array) -> tuple[Array, list[Array]]:
    """The places on the axis that each link leaves and enters, and its rows; none if it has no way.

    Row i of `before` and of `after` has the stays between which link i's tracks change.
    """
    places = np.median([before["leaves"], after["enters"]], axis=2).T
    spread = axis.spread_at(places).min(axis=1)
    shorter = (axis.ends - axis.starts)[axis.line_at(places)].min(axis=1)
    travelled = np.minimum(np.median(after["start"] - before["end"], axis=1), shorter)
    far = np.minimum(FURTHEST * spread, shorter / 2)  # None is drawn on by much over its length.
    meet, ports, corners = _meetings(axis, places, far + travelled, travelled)
    ways = _mean_ways(paths, before[~meet], after[~meet], axis.at(places[~meet]), shorter[~meet])
    ports[~meet], others = places[~meet], iter(ways)
    ports, lines = axis.snapped(ports), []
    for ends, corner, met, width in zip(axis.at(ports), corners, meet, spread, strict=True):
        inner = corner if met else next(others)
        points = ends[:0, :3] if inner is None else np.vstack([ends[0, :3], inner, ends[1, :3]])
        lines.append(np.column_stack([points, np.full(len(points), width)]))
    return ports, lines


def _meetings(
    axis: Axis, places: Array, far: Array, travelled: Array
) -> tuple[Array, Array, list[Array]]:
    """Which pairs of strands meet when drawn on beyond their ends, where, and any point between."""
    lines, spreads = axis.line_at(places), axis.spread_at(places)
    low, high, narrower, wider = axis.starts[lines], axis.ends[lines], *np.sort(spreads).T
    tips, outwards = np.column_stack([high[:, 0], low[:, 1]]), np.array([1, -1])
    inner = (tips - outwards * BASELINE * axis.spread_at(tips)).clip(low, high)
    headings = units(axis.at(tips)[..., :3] - axis.at(inner)[..., :3])
    tried = places[..., None] + far[:, None, None] * np.linspace(-1, 1, TRIALS)
    ports = tried.clip(low[..., None], high[..., None])
    beyond = np.maximum((tried - ports) * outwards[:, None], 0)
    points = axis.at(ports)[..., :3] + beyond[..., None] * headings[:, :, None]
    moved = ports + beyond * outwards[:, None] - places[..., None]
    costs = SLIP * np.abs(moved) * [[1], [1.01]]  # Unequal, or rounding would settle ties.
    costs[:, 0] += LEANING * (beyond.any(axis=2) @ outwards)[:, None] * moved[:, 0]
    chosen = np.full((len(places), 2), -1)
    _cheapest(points, moved, costs, TOUCHING * narrower, DETOUR * travelled + REACH * wider, chosen)
    taken = np.arange(len(places))[:, None], [0, 1], chosen
    apart = norms(np.diff(points[taken], axis=1)[:, 0])
    meet = (chosen[:, 0] >= 0) & (
        apart <= np.minimum(wider, SIDESTEP * narrower) + 2 * far / TRIALS
    )
    drawn = beyond[taken] > HAIR * narrower[:, None]
    middles = (points[taken] * drawn[..., None]).sum(axis=1) / drawn.sum(axis=1).clip(1)[:, None]
    corners = [middles[i : i + any_drawn] for i, any_drawn in enumerate(drawn.any(axis=1))]
    return meet, ports[taken], corners


@kernel
def _cheapest(
    points: Array, moved: Array, costs: Array, touching: Array, longest: Array, chosen: Array
) -> None:
    """For each link, the trials on its two strands that cost least and make no long way round."""
    for link in range(len(points)):
        least = math.inf
        for i in range(TRIALS):
            for j in range(TRIALS):
                squared = 0.0
                for axis in range(3):
                    squared += (points[link, 0, i, axis] - points[link, 1, j, axis]) ** 2
                apart = math.sqrt(squared)
                cost = costs[link, 0, i] + costs[link, 1, j]
                cost += apart if apart > touching[link] else touching[link]
                if cost < least and moved[link, 0, i] - moved[link, 1, j] + apart <= longest[link]:
                    least, chosen[link, 0], chosen[link, 1] = cost, i, j


def _mean_ways(
    paths: Paths, before: Array, after: Array, ends: Array, longest: Array
) -> list[Array | None]:
    """The inner points of the tracks' mean way between two strands, if they keep near to it."""
    ways = paths.points_at(np.linspace(before["end"], after["start"], 7, axis=1))
    middle, spread = ways.mean(axis=2), ends[..., 3].min(axis=1)
    length = norms(np.diff(middle, axis=1)).sum(axis=1)
    scatter = np.median(norms(ways[:, 3] - middle[:, 3, None]), axis=1)
    aside = np.maximum(scatter, norms(middle[:, [0, -1]] - ends[..., :3]).max(axis=1))
    sound = (aside <= SIDESTEP * spread + length / 4) & (length <= longest)
    return [way[2:-2] if is_sound else None for way, is_sound in zip(middle, sound, strict=True)]
