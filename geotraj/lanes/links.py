"""Links: short lines from one strand to another, wherever enough tracks change between them."""

from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import ranges
from geotraj.core.kernels import Array
from geotraj.lanes.axis import STAY, Axis, clipped
from geotraj.lanes.meeting import shapes
from geotraj.lanes.passages import passages
from geotraj.lanes.paths import Paths
from geotraj.lanes.tracing import FEWEST

SCATTER = 13.0
"""In spreads: tracks that change strands further apart than this make different links."""
JUNCTION = 10.0
"""In spreads: the size of a junction."""
OF_TRIP = 1 / 30
"""But it exceeds a spread by no more than this share of its tracks' length."""
OF_STEP = 0.7
"""It grows by this share of their mean step, since sparse fixes cut corners."""
SHAPING = 33
"""So many of a link's tracks give its shape."""


class Linked(NamedTuple):
    """The axis of the strands and then the links, and the stays on them all.

    Link i leaves the place ports[i, 0] and enters ports[i, 1]. Another link's end that is within
    blur[i] metres of these is at the same junction.
    """

    axis: Axis
    stays: Array
    ports: Array
    blur: Array


def linked(paths: Paths, axis: Axis, stays: Array, least: int) -> Linked:
    """The strands with a link for each turn that enough tracks take."""
    stays, goes_on, changes = passages(paths, axis, stays)
    changes, first, stop = _grouped(axis, stays, changes, least)
    some = changes[
        first[:, None] + np.outer(stop - first, np.arange(SHAPING) * 2 + 1) // (2 * SHAPING)
    ]
    ports, lines = shapes(paths, axis, stays[some], stays[some + 1])
    kept = np.array([len(line) > 0 for line in lines], bool)
    whole = Axis.of([*np.split(axis.rows, axis.offsets[1:-1]), *filter(len, lines)])
    spread = whole.rows[whole.offsets[len(axis.starts) : -1], 3]
    tracks = paths.track_of(stays["end"][some[kept]])
    trip, step = np.median([paths.lengths[tracks], paths.mean_steps[tracks]], axis=2)
    blur = np.minimum(JUNCTION * spread, OF_TRIP * trip + spread) + OF_STEP * step
    rows, link = ranges(first[kept], stop[kept])
    stays = _rerouted(
        stays, goes_on, changes[rows], ports[kept][link], whole, len(axis.starts) + link
    )
    return Linked(whole, stays, ports[kept], blur)


def _grouped(axis: Axis, stays: Array, changes: Array, least: int) -> tuple[Array, Array, Array]:
    """The changes reordered, and the start and stop of each run of enough of them that leave one
    strand at one place, and enter another at one place."""
    places = stays["leaves"][changes], stays["enters"][changes + 1]
    lines = [axis.line_at(place) for place in places]
    travelled = stays["start"][changes + 1] - stays["end"][changes]
    scatter = SCATTER * np.maximum(*map(axis.spread_at, places)) + travelled
    group = lines[0] * len(axis.offsets) + lines[1]
    for place in places:
        order = np.lexsort((place, group))
        apart = (np.diff(group[order]) != 0) | (np.diff(place[order]) > scatter[order][1:])
        group[order] = np.append(0, np.cumsum(apart))[: len(order)]
    counts = np.bincount(group)
    stop, enough = counts.cumsum(), counts >= min(least, FEWEST)
    return changes[np.argsort(group, kind="stable")], (stop - counts)[enough], stop[enough]


def _rerouted(
    stays: Array, goes_on: Array, changes: Array, ports: Array, axis: Axis, line: Array
) -> Array:
    """The stays with short gaps closed, cut or drawn out to their links, and those on the links.

    Each of the changes takes the link that has these `ports`, and is this `line` of the axis.
    """
    stays, bridged = stays.copy(), np.flatnonzero(goes_on)
    bridged = bridged[stays["enters"][bridged + 1] > stays["enters"][bridged]]
    stays["end"][bridged] = stays["start"][bridged + 1]
    stays["leaves"][bridged] = stays["enters"][bridged + 1]
    if not len(changes):
        return stays
    leaves, enters = ports.T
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
    on_link["enters"], on_link["leaves"] = axis.starts[line], axis.ends[line]
    order = np.argsort(changes)
    return np.insert(parts[kept], slot[order], on_link[order])
