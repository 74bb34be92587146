"""Join to a route the bundles that are only pieces of it: trips that join late or leave early.

A bundle that begins or ends sharply at a point of its own is a service, and stays apart.
"""

import numpy as np

from geotraj.cluster.modes import find_modes
from geotraj.cluster.rows import runs
from geotraj.cluster.stretch import rough
from geotraj.core.kernels import Array
from geotraj.routes.bundles import LEAST_COVER, Bundle, bundle, is_closed, laid
from geotraj.routes.corridors import measure, two_laps
from geotraj.routes.shapes import sizes

APART = 0.06
HOOK = 0.2
RES=0.015
SHARP = 0.07
NEAREST = 0.025
FURTHEST = 0.05
ASIDE = 1.5
FINEST = 0.006


def join_fragments(bundles: list[Bundle], shapes: Array, least: int, metric: str) -> list[Bundle]:
    """The bundles, each with the tracks of its fragments, and without those."""
    if len(bundles) < 2:
        return bundles
    own = shapes[[b.line for b in bundles]]
    lines = np.where(is_closed(own)[:, None, None], two_laps(own), own)
    reach = np.clip([b.width for b in bundles], NEAREST * sizes(own), FURTHEST * sizes(own))
    covers = np.full(len(lines), LEAST_COVER / 2)
    hosts, pieces = np.nonzero(rough(own, lines, covers, reach, np.full(len(lines), 3.0), 1).T < 3)
    is_along = measure(own, lines, covers, (pieces, hosts), metric)[0] <= reach[hosts]
    lengths = np.linalg.norm(np.diff(own, axis=1), axis=2).sum(axis=1)
    is_free, joined = np.ones(len(bundles), bool), []
    for host in np.argsort(-lengths, kind="stable"):
        if is_free[host]:
            is_free[host], whole = False, bundles[host]
            if len(along := pieces[is_along & (hosts == host) & is_free[pieces]]):
                some = [bundles[piece].rows for piece in (host, *along)]
                along = along[_are_fragments(some, lines[host], shapes, least)]
            if len(along):
                rows = np.concatenate([bundles[piece].rows for piece in (host, *along)])
                is_free[along], whole = False, bundle(shapes, np.sort(rows), metric)
            joined.append(whole)
    return joined


def _are_fragments(bundles: list[Array], line: Array, shapes: Array, least: int) -> Array:
    """Which of the later sets of rows run as the first does along its line, but end raggedly."""
    rows, size = np.concatenate(bundles), sizes(line[None])[0]
    ends, offsets = laid(shapes, rows, line)
    members = runs(np.repeat(np.arange(len(bundles)), [len(rows) for rows in bundles]))
    modes = find_modes(ends, least, RES)
    mode = np.array([np.bincount(modes[some]).argmax() for some in members])
    scatter = np.array([np.diff(np.quantile(ends[s], [0.25, 0.75], axis=0), axis=0).max() for s in runs(modes)])
    middles = np.array([np.median(ends[some], axis=0) for some in members])
    places = line[np.round(middles * (len(line) - 1)).astype(int)]
    along, across = np.abs(middles - middles[0]), np.linalg.norm(places - places[0], axis=2) / size
    differs = (np.clip(across, along - HOOK, along) > APART).any(axis=1)
    is_service = differs & (mode != mode[0]) & (scatter[mode] < SHARP)
    is_beside = [_is_beside(offsets[some], offsets[members[0]], FINEST * size) for some in members]
    return ~(is_service | is_beside)[1:]


def _is_beside(own: Array, theirs: Array, finest: float) -> bool:
    """Whether two sets of offsets from a line lie apart for most of the way."""
    apart = own.mean(axis=0) - theirs.mean(axis=0)
    variance = sum(np.einsum("ijk,jk->ij", s, apart).var(axis=0) for s in (own, theirs)) / 2
    squared = (apart**2).sum(axis=1)
    return bool(np.mean((squared**2 > ASIDE**2 * variance) & (squared > finest**2)) > MOST)
MOST = 0.4
