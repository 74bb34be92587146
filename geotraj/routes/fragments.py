"""Join bundles that are pieces of one line: buses logged in stretches, or trips that join late.

Two bundles of which one stops short of the other are two services, and stay apart. Bundles that
overlap along one track and are cut at several places, or raggedly, are fragments of it.
"""

import numpy as np

from geotraj.cluster.modes import spaced
from geotraj.routes.bundles import LEAST_COVER, NARROWEST, UNLIKE_ENDS, Bundle, bundle
from geotraj.routes.corridors import measure, mismatch
from geotraj.routes.shapes import sizes
from geotraj.routes.source import Source, shapes_of
from geotraj.runtime import Array

SAMPLE = 2000
ALONG = 2.5
"""In a bundle's scatters: how far its line may lie from a track that carries it."""
# As shares of the carrying track:
APART = 0.08
RAGGED = 0.1


def join_fragments(bundles: list[Bundle], source: Source, rows: Array, metric: str) -> list[Bundle]:
    """The bundles, with each set of fragments made one about the track of `rows` that carries it."""
    if len(bundles) < 2:
        return bundles
    lines = np.array([piece.line for piece in bundles])
    carriers = np.concatenate([lines, rows[spaced(len(rows), SAMPLE)]])
    carried, spans, cost = _carrying(bundles, source.each(shapes_of, carriers), metric)
    counts = np.array([len(piece.rows) for piece in bundles])
    ragged = np.array([piece.ragged for piece in bundles])
    free, joined = np.ones(len(bundles), bool), []
    hopeful = np.flatnonzero(carried.sum(axis=1) > 1)
    while len(hopeful := hopeful[carried[hopeful][:, free].sum(axis=1) > 1]):
        weights = carried[hopeful] * free * counts
        best = hopeful[np.lexsort(((cost[hopeful] * weights).sum(axis=1), -weights.sum(axis=1)))[0]]
        pieces = np.flatnonzero(carried[best] & free)
        if _are_fragments(spans[best, pieces], ragged[pieces]):
            members = np.concatenate([bundles[piece].rows for piece in pieces])
            sample = np.concatenate([[carriers[best]], members[spaced(len(members), SAMPLE)]])
            whole = bundle(source.each(shapes_of, sample), metric, line=0).among(sample)
            joined.append(whole._replace(rows=members))
            free[pieces] = False
        hopeful = hopeful[((carried[hopeful] != carried[best]) & free).any(axis=1)]
    return joined + [piece for piece, is_free in zip(bundles, free, strict=True) if is_free]


def _carrying(bundles: list[Bundle], carriers: Array, metric: str) -> tuple[Array, Array, Array]:
    """For each (carrier, bundle): whether its line runs along the carrier, where, and how well."""
    lines = np.array([piece.shape for piece in bundles])
    reach = ALONG * np.array([piece.scatter for piece in bundles])
    size, carrier_size = sizes(lines), sizes(carriers)
    middles, margin = lines[:, lines.shape[1] // 2], (reach + 0.05 * size)[:, None]
    near = (middles >= carriers.min(axis=1)[:, None] - margin).all(axis=2)
    near &= (middles <= carriers.max(axis=1)[:, None] + margin).all(axis=2)
    near &= (size * LEAST_COVER < carrier_size[:, None]) & (
        carrier_size[:, None] * LEAST_COVER < size
    )
    carrier, line = np.nonzero(near)
    covers = np.full(len(carriers), LEAST_COVER)
    dist, spans = np.full(near.shape, np.inf), np.zeros((*near.shape, 3))
    dist[near], spans[near] = measure(lines, carriers, covers, (line, carrier), metric)
    carried = dist <= reach + NARROWEST * carrier_size[:, None]
    cost = np.hypot(dist, UNLIKE_ENDS * size * mismatch(spans))
    return carried, spans, np.where(carried, cost, 0)


def _are_fragments(spans: Array, ragged: Array) -> bool:
    """Whether pieces with these spans on a track overlap in a chain, and are cut haphazardly."""
    first, last = spans[np.argsort(spans[:, 0]), :2].T
    if (first[1:] > np.maximum.accumulate(last)[:-1] - APART).any():
        return False
    cuts = np.sort(np.concatenate([first, last]))
    cuts = cuts[(cuts > cuts[0] + APART) & (cuts < cuts[-1] - APART)]
    return bool(len(cuts)) and bool(np.ptp(cuts) > APART or ragged.min() > RAGGED)
