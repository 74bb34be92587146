"""Join to a route the bundles that are only pieces of it: trips that join late or leave early.

A bundle that begins or ends sharply at a place of its own is a service, and stays apart. So does
one that runs beside the route. Distances below are shares of the route's size.
"""

import numpy as np

from geotraj.cluster.modes import find_modes
from geotraj.cluster.rows import runs
from geotraj.cluster.stretch import rough
from geotraj.core.kernels import Array
from geotraj.routes.bundles import BOTH_WAYS, LEAST_COVER, WIDEST, Bundle, bundle, is_closed, laid
from geotraj.routes.corridors import HOPELESS, WHOLE_WAY, measure, two_laps
from geotraj.routes.shapes import sizes

ALONG = 0.025, 0.05
"""A line lies along a route within its width, kept to this range: a terminal loop is inside the
first, and the next street is beyond the second."""
PLACE = 0.07
"""Of the median track's size: ends nearer than this are at one place, such as a bus station."""
APART = 0.06, 0.15
"""The range to which that is kept, for routes much longer or shorter than most."""
CORNER = 0.25
"""In steps between fixes: how far lines on one way differ by cutting its corners. Their ends differ
by up to a whole step."""
HOOK = 0.2
"""A longer stretch between two ends is a trip of its own, even if it comes back to the place."""
SHARP = 0.07
"""Ends are sharp if the middle half of them lie within this: a few minutes between fixes."""
SPACED = 0.6
"""Two sets of ends are at two places if their middle halves span this share of the way between
them. Two pieces of one even scatter span all of it."""
ASIDE, FINEST = 1.5, 0.006
"""Two bundles run side by side where they are so many standard deviations apart, and this far."""
MUCH = 0.4
"""They must do so for this share of the way. Lanes that merge are apart for about half of it."""


def join_fragments(
    bundles: list[Bundle], shapes: Array, steps: Array, usual: float, least: int, metric: str
) -> list[Bundle]:
    """The bundles, longest first, each with the tracks of its fragments and without those.

    `steps` is each track's distance between fixes, or 0, and `usual` the median track's size.
    """
    if len(bundles) < 2:
        return bundles
    own = shapes[[found.line for found in bundles]]
    lines = np.where(is_closed(own)[:, None, None], two_laps(own), own)
    reach = np.clip([found.width for found in bundles], *np.outer(ALONG, sizes(own)))
    step = np.array([np.median(steps[found.rows]) for found in bundles])
    reach = np.maximum(reach, CORNER * step)
    covers, limits = np.full(len(lines), LEAST_COVER / 2), np.full(len(lines), HOPELESS)
    hosts, pieces = np.nonzero(rough(own, lines, covers, reach, limits, 1).T < HOPELESS)
    is_along = measure(own, lines, covers, (pieces, hosts), metric)[0] <= reach[hosts]
    lengths = np.linalg.norm(np.diff(own, axis=1), axis=2).sum(axis=1)
    doubled = lengths - np.linalg.norm(own[:, 0] - own[:, -1], axis=1)
    is_along &= lengths[pieces] > BOTH_WAYS * doubled[hosts]
    hosts, pieces = hosts[is_along], pieces[is_along]
    is_free, joined = np.ones(len(bundles), bool), []
    for host in np.argsort(-lengths, kind="stable"):
        if is_free[host]:
            is_free[host], whole = False, bundles[host]
            if len(along := pieces[(hosts == host) & is_free[pieces]]):
                some = [bundles[piece].rows for piece in (host, *along)]
                along = along[_are_fragments(some, lines[host], shapes, step[host], usual, least)]
            if len(along):
                rows = np.concatenate([bundles[piece].rows for piece in (host, *along)])
                is_free[along], whole = False, _grown(whole, np.sort(rows), shapes, metric)
            joined.append(whole)
    return joined


def _grown(host: Bundle, rows: Array, shapes: Array, metric: str) -> Bundle:
    """These rows as one bundle, on the host's line if its fragments elect one that it overruns."""
    grown = bundle(shapes, rows, metric)
    is_overrun = grown.width > max(2 * host.width, WIDEST * sizes(shapes[grown.line, None])[0])
    return host._replace(rows=rows) if is_overrun else grown


def _are_fragments(
    sets: list[Array], line: Array, shapes: Array, step: float, usual: float, least: int
) -> Array:
    """Which of the later sets of rows are fragments of the first, whose line this is."""
    size, laps = sizes(line[None])[0], 1 + is_closed(line[None])[0]
    ends, offsets = laid(shapes, np.concatenate(sets), line)
    members = runs(np.repeat(np.arange(len(sets)), [len(rows) for rows in sets]))
    middles = np.array([np.median(ends[some], axis=0) for some in members])
    places = line[np.round(middles.clip(0, 1) * (len(line) - 1)).astype(int)]
    along, across = np.abs(middles - middles[0]), np.linalg.norm(places - places[0], axis=2) / size
    apart = np.clip(across, along - HOOK, along).max(axis=1)
    is_service = apart > max(step / size, np.clip(PLACE * usual / size, *APART))
    if laps > 1:  # A whole lap may begin anywhere.
        is_service &= np.array([np.median(np.diff(ends[some])) for some in members]) < WHOLE_WAY / 2
    if is_service.any():
        # A piece cut by chance from evenly scattered ends looks sharp until they are seen together.
        modes = find_modes(ends, least, APART[0] / 4)
        mode = np.array([np.bincount(modes[some]).argmax() for some in members])
        quartiles = np.array(
            [np.quantile(ends[rows], [0.25, 0.75], axis=0) for rows in runs(modes)]
        )
        scatter = np.ptp(quartiles, axis=1)[mode]
        is_service &= (mode != mode[0]) & (scatter.max(axis=1) < SHARP)
        is_service &= (scatter + scatter[0] < SPACED * along).any(axis=1)
    finest = max(laps * FINEST * size, CORNER * step / 2)  # Two laps share one line's points.
    is_fragment, theirs = ~is_service, offsets[members[0]]
    for piece in np.flatnonzero(is_fragment)[1:]:
        is_fragment[piece] = not _is_beside(offsets[members[piece]], theirs, finest)
    return is_fragment[1:]


def _is_beside(own: Array, theirs: Array, finest: float) -> bool:
    """Whether two sets of offsets from a line lie apart for much of the way."""
    apart = own.mean(axis=0) - theirs.mean(axis=0)
    variance = sum(np.einsum("ijk,jk->ij", s, apart).var(axis=0) for s in (own, theirs)) / 2
    squared = (apart**2).sum(axis=1)
    return bool(np.mean((squared**2 > ASIDE**2 * variance) & (squared > finest**2)) > MUCH)
