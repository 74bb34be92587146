"""Join bundles that are pieces of one line: buses logged in stretches, or trips that join late.

A bundle that stops sharply short of another is a service of its own, and stays apart. Bundles
that overlap along one track and are cut raggedly are fragments of it.
"""

import numpy as np

from geotraj.cluster.rows import runs, spaced
from geotraj.cluster.stretch import complete
from geotraj.core.kernels import Array
from geotraj.routes.bundles import LEAST_COVER, NARROWEST, UNLIKE_ENDS, Bundle, bundle
from geotraj.routes.corridors import carrying, mismatch
from geotraj.routes.shapes import sizes
from geotraj.routes.source import Source, shapes_of

SAMPLE = 2000
ALONG = 2.5
FURTHEST = 0.02
"""A track carries a bundle whose line is within ALONG scatters, and this share of its size."""
APART = 0.08
"""Places on a track differ if they are further apart than this share of it."""
SHARP = 3
"""A piece stops sharply if it falls short by this many times the spread of the ends."""
MINOR = 0.25


def join_fragments(bundles: list[Bundle], source: Source, rows: Array, metric: str) -> list[Bundle]:
    """The bundles, with each set of fragments made one about the row that carries it."""
    if len(bundles) < 2:
        return bundles
    lines = np.array([piece.line for piece in bundles])
    carriers = np.concatenate([lines, rows[spaced(len(rows), SAMPLE)]])
    carried, spans, cost = _carrying(bundles, source.each(shapes_of, carriers), metric)
    counts = np.array([len(piece.rows) for piece in bundles])
    free, joined = np.ones(len(bundles), bool), []
    hopeful = np.flatnonzero(carried.sum(axis=1) > 1)
    while len(hopeful := hopeful[carried[hopeful][:, free].sum(axis=1) > 1]):
        weights = carried[hopeful] * free * counts
        best = hopeful[np.lexsort(((cost[hopeful] * weights).sum(axis=1), -weights.sum(axis=1)))[0]]
        pieces = np.flatnonzero(carried[best] & free)
        if _overlap_unevenly(spans[best, pieces], counts[pieces]):
            members = np.concatenate([bundles[piece].rows for piece in pieces])
            chosen = spaced(len(members), SAMPLE)
            sample = np.concatenate([[carriers[best]], members[chosen]])
            shapes = source.each(shapes_of, sample)
            whole = bundle(shapes, metric).among(sample)._replace(rows=members)
            is_tight = whole.scatter < FURTHEST * ALONG * np.median(sizes(shapes))
            if is_tight and not _are_services(shapes, np.repeat(pieces, counts[pieces])[chosen]):
                joined.append(whole)
                free[pieces] = False
        hopeful = hopeful[((carried[hopeful] != carried[best]) & free).any(axis=1)]
    return joined + [piece for piece, is_free in zip(bundles, free, strict=True) if is_free]


def _carrying(bundles: list[Bundle], carriers: Array, metric: str) -> tuple[Array, Array, Array]:
    """For each (carrier, bundle): whether its line runs along the carrier, where, and how well."""
    lines = np.array([piece.shape for piece in bundles])
    size = sizes(lines)
    reach = np.minimum(ALONG * np.array([piece.scatter for piece in bundles]), FURTHEST * size)
    dist, spans = carrying(lines, reach + 1.5 * NARROWEST * size, carriers, LEAST_COVER, metric)
    cost = np.hypot(dist, UNLIKE_ENDS * size * mismatch(spans))
    return dist < np.inf, spans, np.where(dist < np.inf, cost, 0)


def _overlap_unevenly(spans: Array, counts: Array) -> bool:
    """Whether pieces with these spans on a track overlap in a chain, and differ in extent.

    Two main pieces of the same extent are lanes, with the track running between them.
    """
    first, last = spans[np.argsort(spans[:, 0]), :2].T
    chained = (first[1:] < np.maximum.accumulate(last)[:-1] - APART).all()
    main = spans[counts > 2 * MINOR * counts.max()]
    twins = np.triu(np.abs(main - main[:, None]).max(axis=2) < APART, 1).any()
    return bool(chained and not twins and np.ptp(spans, axis=0).sum() > APART)


def _are_services(shapes: Array, pieces: Array) -> bool:
    """Whether the pieces that stop short on the first shape all do so sharply.

    Trips that begin at several points along a lane are not services, nor is a piece with few
    tracks beside the longest: those are trips that were cut short.
    """
    rows = np.arange(1, len(shapes))
    spans = complete(shapes, shapes[:1], np.array([LEAST_COVER]), rows, 0 * rows)[1]
    members = [piece for piece in runs(pieces) if len(piece)]
    low, ends, high = np.stack(
        [np.quantile(spans[piece], [0.1, 0.5, 0.9], axis=0) for piece in members], 1
    )
    ends, blur = ends[:, :2], (high - low)[:, :2] + high[:, 2:] / 2  # Overshoots blur too.
    longest = np.diff(ends).argmax()
    short = np.abs(ends - ends[longest])
    is_cut = short > APART
    counts = np.array([len(piece) for piece in members])
    return bool(
        is_cut.any()
        and (not len(late := ends[is_cut[:, 0], 0]) or np.ptp(late) < APART)
        and (short > SHARP * (blur + blur[longest]))[is_cut].all()
        and (counts > MINOR * counts[longest]).all()
    )
