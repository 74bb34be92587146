"""Channels: lanes that trips share in part, though too few repeat from end to end to be a bundle.

In a few days of harbour traffic hardly two ships use the same pair of berths, yet all keep to the
fairway. A track is a channel if many more others run along it than along its decoys.
"""

import math

import numpy as np

from geotraj.cluster.rows import spaced
from geotraj.core.kernels import Array
from geotraj.routes.bundles import LEAST_COVER, Bundle, bundle
from geotraj.routes.corridors import carrying, mismatch
from geotraj.routes.fragments import APART
from geotraj.routes.shapes import sizes
from geotraj.routes.similarity import CHANCE, SWING, decoys
from geotraj.routes.source import Source, shapes_of

SAMPLE = 400
CLOSE = 0.03
"""A track runs along another if it strays less than this share of its own size."""
SCRAP = 0.02
WIDER = 2
"""Decoys count tracks this many times further out, and so at least that many times more."""


def find_channels(
    source: Source, rows: Array, known: list[Bundle], least: int, metric: str
) -> list[Bundle]:
    """The channels among the rows, busiest first, each of at least `least` of a sample of them."""
    if len(rows) < least:
        return []
    rows = rows[spaced(len(rows), SAMPLE)]
    shapes = source.each(shapes_of, rows)
    reach = CLOSE * sizes(shapes)
    dist, spans = carrying(shapes, reach, shapes, LEAST_COVER, metric)
    along, unlike = dist < np.inf, mismatch(spans)
    if known:  # Scraps of a route, too short to be on it, are no second route.
        lines = np.array([route.shape for route in known])
        scraps = (carrying(shapes, reach, lines, SCRAP, metric)[0] < np.inf).any(axis=0)
        along[scraps] = along[:, scraps] = False
    channels = []
    while (counts := along.sum(axis=1)).max() >= least:
        busiest = np.flatnonzero(counts == counts.max())
        line = busiest[np.where(along[busiest], dist[busiest], 0).sum(axis=1).argmin()]
        others = np.setdiff1d(np.flatnonzero(along[line]), line)
        is_ragged = np.median(unlike[line, others]) > APART  # If not, it was judged as a bundle.
        if is_ragged and _beats_decoys(len(others), shapes[line], shapes, reach, metric):
            members = np.insert(others, 0, line)
            found = bundle(shapes[members], metric).among(rows[members])
            channels.append(found._replace(width=min(found.width, WIDER * reach[members].mean())))
        along[others] = along[line] = along[:, others] = along[:, line] = False
    return channels


def _beats_decoys(count: int, line: Array, shapes: Array, reach: Array, metric: str) -> bool:
    """Whether so many tracks along a line are too many for chance, with every shape tried."""
    fakes = np.concatenate([*decoys(line[None], SWING)])
    found = (carrying(shapes, WIDER * reach, fakes, LEAST_COVER, metric)[0] < np.inf).sum(axis=1)
    expected = (found.reshape(-1, 2).mean(axis=1).max() + 0.25) / WIDER
    poisson = count * math.log(expected) - expected - math.lgamma(count + 1)
    return bool(count > 4 * expected and poisson < math.log(CHANCE / len(shapes)))
