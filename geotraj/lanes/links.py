"""Links: short lines from one strand to another, wherever enough tracks change between them."""

from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import norms, spaced, units
from geotraj.core.kernels import Array
from geotraj.lanes.axis import STAY, Axis, clipped
from geotraj.lanes.globe import distances_along
from geotraj.lanes.paths import Paths
from geotraj.lanes.tracing import FEWEST, REACH

LONGEST_GAP = 16.0
"""In spreads, beyond the two segments that a track cuts a corner with: the most that it travels
off any strand and still counts as going straight from one to the next."""
SCATTER = 13.0
"""In spreads: tracks that change strands further apart than this make different links."""
DETOUR = 1.5
"""The most that a track and the line that stands for it may differ in length, as a ratio."""
SIDESTEP = 2 * REACH
"""In spreads of the narrower strand: how far from its tracks a link may lead to reach the other."""
JUNCTION = 10.0
"""In spreads: the size of a junction."""
OF_TRIP = 1 / 30
"""But it exceeds a spread by no more than this share of its tracks' length."""
OF_STEP = 0.7
"""It grows by this share of their step, since sparse fixes cut corners."""
MOST_CHANGES = 64
"""So many of a link's tracks give its shape."""
TRIALS = 65
"""The places on each strand that are tried for the one where two meet."""


class Link(NamedTuple):
    """It leaves one place on the axis and enters another, by the rows of `line`."""

    leaves: float
    enters: float
    line: Array
    blur: float
    """Metres within which another link's end is at the same junction."""
    changes: Array
    """The stays after which a track takes it."""


def linked(
    paths: Paths, lines: list[Array], stays: Array, least: int
) -> tuple[Axis, list[Link], Array]:
    """The axis of the strands and then the links; the links; and the stays on them all."""
    axis = Axis.of(lines)
    before, after = stays[:-1], stays[1:]
    travelled, ahead = after["start"] - before["end"], after["enters"] - before["leaves"]
    spread = axis.spread_at(before["leaves"])
    goes_on = (travelled == 0) & (ahead == 0)
    gaps = np.flatnonzero(~goes_on)
    ends, starts = before["end"][gaps], after["start"][gaps]
    spreads = spread[gaps], axis.spread_at(after["enters"][gaps])
    longest = LONGEST_GAP * np.minimum(*spreads) + paths.step_at(ends) + paths.step_at(starts)
    joined = paths.joined(ends, starts, REACH * np.maximum(*spreads))
    gaps = gaps[(travelled[gaps] <= longest) & joined]
    same = axis.line_at(before["leaves"][gaps]) == axis.line_at(after["enters"][gaps])
    slack = REACH * spread[gaps]
    same &= (ahead[gaps] >= -slack) & (ahead[gaps] <= DETOUR * travelled[gaps] + slack)
    goes_on[gaps[same & (travelled[gaps] <= DETOUR * ahead[gaps] + slack)]] = True
    groups = _groups(axis, stays, gaps[~same], least)
    links = [link for changes in groups if (link := _link(paths, axis, stays, changes))]
    whole = Axis.of([*lines, *(link.line for link in links)])
    return whole, links, _rerouted(stays, goes_on, links, whole, len(lines))


def _groups(axis: Axis, stays: Array, changes: Array, least: int) -> list[Array]:
    """Sets of enough changes that leave one strand at one place, and enter another at one place."""
    places = stays["leaves"][changes], stays["enters"][changes + 1]
    lines = [axis.line_at(place) for place in places]
    travelled = stays["start"][changes + 1] - stays["end"][changes]
    scatter = SCATTER * np.maximum(*map(axis.spread_at, places)) + travelled
    group = lines[0] * len(axis.offsets) + lines[1]
    for place in places:
        order = np.lexsort((place, group))
        apart = (np.diff(group[order]) != 0) | (np.diff(place[order]) > scatter[order][1:])
        group[order] = np.append(0, np.cumsum(apart))[: len(order)]
    order = np.argsort(group, kind="stable")
    order = order[np.bincount(group)[group[order]] >= min(least, FEWEST)]
    return [*filter(len, np.split(changes[order], np.flatnonzero(np.diff(group[order])) + 1))]


def _link(paths: Paths, axis: Axis, stays: Array, changes: Array) -> Link | None:
    """The link by way of the point where the strands meet, or else along the tracks, if either."""
    some = changes[spaced(len(changes), MOST_CHANGES)]
    before, after = stays[some], stays[some + 1]
    places = np.array([_median(before["leaves"]), _median(after["enters"])])
    travelled = after["start"] - before["end"]
    spread = axis.spread_at(places).min()
    shorter = (axis.ends - axis.starts)[axis.line_at(places)].min()
    far = min(LONGEST_GAP * spread, shorter / 2)  # No strand is drawn on by much over its length.
    met = _meeting(axis, places, far, min(_median(travelled), shorter))
    places, inner = met or (places, _mean_way(paths, axis, before, after, places, shorter))
    if inner is None:
        return None
    line = np.insert(axis.at(places)[:, :3], 1, inner, axis=0)
    trip = _median(paths.lengths[paths.track_at(paths.along.searchsorted(before["start"]))])
    blur = min(JUNCTION * spread, OF_TRIP * trip + spread)
    blur += OF_STEP * _median(paths.step_at(before["end"]))
    rows = np.column_stack([line, np.full(len(line), spread)])
    return Link(places[0], places[1], rows, blur, changes)


def _meeting(axis: Axis, places: Array, far: float, travelled: float) -> tuple[Array, Array] | None:
    """The places at which two strands, drawn on beyond their ends, meet; and any point between.

    Where they run together for a while, a strand that ends joins early, and one that begins late.
    """
    lines, wider, far = axis.line_at(places), axis.spread_at(places).max(), far + travelled
    tried = places[:, None] + np.linspace(-far, far, TRIALS)
    ports = tried.clip(axis.starts[lines, None], axis.ends[lines, None])
    beyond = np.array([np.maximum(tried[0] - ports[0], 0), np.minimum(tried[1] - ports[1], 0)])
    headings = np.array([_heading(axis, lines[0], -1), _heading(axis, lines[1], 0)])
    points = axis.at(ports)[..., :3] + beyond[..., None] * headings[:, None]
    first, second = points - points[0, 0]
    apart = np.sqrt(np.abs(norms(first)[:, None] ** 2 + norms(second) ** 2 - 2 * first @ second.T))
    on, back = ports + beyond - places[:, None]
    leaning = int(beyond[0].any()) - int(beyond[1].any())
    cost = apart + (np.abs(on) + 4 * leaning * on)[:, None] / 64 + np.abs(back) / 64
    cost[on[:, None] - back + apart > DETOUR * travelled + REACH * wider] = np.inf
    i, j = np.unravel_index(cost.argmin(), cost.shape)
    sideways = min(wider, SIDESTEP * axis.spread_at(places).min())
    if np.isinf(cost[i, j]) or apart[i, j] > sideways + 2 * far / TRIALS:
        return None
    chosen = [0, 1], [i, j]
    inner = points[chosen][beyond[chosen] != 0]
    return ports[chosen], inner.mean(axis=0, keepdims=True) if len(inner) else inner


def _mean_way(
    paths: Paths, axis: Axis, before: Array, after: Array, places: Array, longest: float
) -> Array | None:
    """The inner points of the tracks' mean way between two strands, if they keep near to it."""
    metres, ends = np.linspace(before["end"], after["start"], 7), axis.at(places)
    ways, spread = paths.points_at(metres), ends[:, 3].min()
    middle = ways.mean(axis=1)
    length = distances_along(middle)[-1]
    aside = max(_median(norms(ways[3] - middle[3])), *norms(middle[[0, -1]] - ends[:, :3]))
    if aside > SIDESTEP * spread + length / 4 or length > longest:
        return None
    return middle[2:-2] if length > JUNCTION * spread else middle[:0]


def _median(values: Array) -> float:
    return float(np.sort(values)[len(values) // 2])


def _heading(axis: Axis, line: int, end: int) -> Array:
    """The direction of a line near its start (0) or its end (-1), leaving out the frayed tip."""
    rows = axis.rows[axis.offsets[line] : axis.offsets[line + 1]]
    rows = rows[::-1] if end else rows
    back = min(int(distances_along(rows[:9, :3]).searchsorted(4 * rows[0, 3])), len(rows) - 1)
    return units(rows[back, :3] - rows[0, :3]) * (-1 if end else 1)


def _rerouted(stays: Array, goes_on: Array, links: list[Link], axis: Axis, first: int) -> Array:
    """The stays with short gaps closed, cut or drawn out to their links, and those on the links."""
    stays, bridged = stays.copy(), np.flatnonzero(goes_on)
    bridged = bridged[stays["enters"][bridged + 1] > stays["enters"][bridged]]
    stays["end"][bridged] = stays["start"][bridged + 1]
    stays["leaves"][bridged] = stays["enters"][bridged + 1]
    if not links:
        return stays
    changes = np.concatenate([link.changes for link in links])
    taken = np.repeat(np.arange(len(links)), [len(link.changes) for link in links])
    leaves, enters = np.array([link[:2] for link in links])[taken].T
    room = np.maximum(stays["start"][changes + 1] - stays["end"][changes], 0) / 2
    further = np.maximum(leaves - stays["leaves"][changes], 0)
    sooner = np.maximum(stays["enters"][changes + 1] - enters, 0)
    stays["leaves"][changes] += further
    stays["end"][changes] += np.minimum(further, room)
    stays["enters"][changes + 1] -= sooner
    stays["start"][changes + 1] -= np.minimum(sooner, room)

    run = np.append(0, np.cumsum(~goes_on))
    low, high = np.full(run[-1] + 1, -np.inf), np.full(run[-1] + 1, np.inf)
    high[run[changes]], low[run[changes + 1]] = leaves, enters
    parts = clipped(stays, low[run], high[run])
    kept = np.flatnonzero(parts["leaves"] > parts["enters"])
    on_link = np.empty(len(changes), STAY)
    on_link["start"], on_link["end"] = stays["end"][changes], stays["start"][changes + 1]
    slot = kept.searchsorted(changes, side="right")
    previous, following = kept[(slot - 1).clip(0)], kept[slot.clip(0, len(kept) - 1)]
    np.putmask(on_link["start"], run[previous] == run[changes], parts["end"][previous])
    np.putmask(on_link["end"], run[following] == run[changes + 1], parts["start"][following])
    on_link["enters"], on_link["leaves"] = axis.starts[first + taken], axis.ends[first + taken]
    order = np.argsort(changes)
    return np.insert(parts[kept], slot[order], on_link[order])
