"""The default method: bundles of like tracks, a corridor about each, and then each one's core."""

import numpy as np
import pandas as pd

from geotraj.cluster.rows import runs, spaced
from geotraj.core.kernels import Array
from geotraj.routes import filters
from geotraj.routes.bundles import Bundle, bundle, split
from geotraj.routes.channels import find_channels
from geotraj.routes.classic import SAMPLE, medoids
from geotraj.routes.corridors import UNMATCHED, Corridors, match
from geotraj.routes.fragments import join_fragments
from geotraj.routes.ledger import Ledger, Route
from geotraj.routes.options import Options
from geotraj.routes.similarity import Company
from geotraj.routes.source import Source, shapes_of

GROUP_SAMPLE = 20_000
RIM = 1.5
"""In widths: how far beyond a corridor its edge is looked for."""
WIDE = 0.03
"""A bundle is wide if its median track strays further than this share of its size."""
LEAST = 5
"""The tracks that show a bundle to be there, unless min_tracks is lower."""


def find_routes(
    ledger: Ledger, source: Source, rows: Array, table: pd.DataFrame, options: Options
) -> None:
    """Add the routes of some tracks, and put every track that lies in a corridor on its route."""
    metric, least = options.metric, max(2, min(options.min_tracks, LEAST))
    bundles = _bundles(ledger, source, rows, least, metric)
    bundles, found = _assign(ledger, source, rows, bundles, options)
    unclaimed = rows[(found["route"] < 0) & ~ledger.has_fate(rows, "diffuse")]
    if channels := find_channels(
        source, unclaimed, bundles, max(LEAST, options.min_tracks), metric
    ):
        bundles = join_fragments(bundles + channels, source, rows, metric)
        bundles, found = _assign(ledger, source, rows, bundles, options)
    if options.k and len(bundles) != options.k <= len(rows):
        bundles = _exactly(options, source, rows, rows[found["route"] >= 0])
        found = _match(source, rows, bundles, metric)
    ledger.passed("lie in a corridor", rows[found["route"] >= 0])
    if options.filtered and bundles:  # Odd tracks leave their routes, and have no say in them.
        kept = [
            filters.usual_attributes(ledger, rows[on], table, options)
            for on in runs(found["route"])
        ]
        bundles = [_rebuilt(source, members, metric) for members in kept if len(members)]
        rows = rows[np.isin(rows, np.concatenate(kept))]
        bundles, found = _assign(ledger, source, rows, bundles, options)
    ledger.add_routes([Route(b.line, b.width, b.cover) for b in bundles], rows, found["route"])
    ledger.dist[rows] = found["dist"]
    ledger.silhouette[rows] = np.where(found["route"] < 0, np.nan, found["silhouette"])


def find_cores(ledger: Ledger) -> None:
    """Run the classic filters within each route. They decide `core`, and never `route`."""
    for positions in runs(ledger.route[ledger.order]):
        rows = ledger.order[positions]
        for sift in (filters.in_regions, filters.usual_sinuosity, filters.clear_silhouette):
            rows = sift(ledger, rows, "corridor")
        ledger.decide(rows, "core")


def _bundles(ledger: Ledger, source: Source, rows: Array, least: int, metric: str) -> list[Bundle]:
    """The bundles that are tight, and denser than chance; the other tracks get their fates."""
    company = Company(ledger.sketch[rows])
    looseness = company.looseness(least)
    ledger.decide(ledger.sift("have like tracks", rows, looseness < np.inf, "isolated"), "outside")
    if not len(alike := np.flatnonzero(looseness < np.inf)):
        return []
    groups = [alike[group] for group in runs(company.groups(alike)) if len(group) >= least]
    samples = [group[spaced(len(group), GROUP_SAMPLE)] for group in groups]
    samples.sort(key=len, reverse=True)
    found = source.per_group(
        lambda shapes, looseness: split(shapes, looseness, least, metric),
        [(rows[sample], looseness[sample]) for sample in samples],
        "Finding bundles",
    )
    parts = [
        part.among(sample) for sample, some in zip(samples, found, strict=True) for part in some
    ]
    centres, counts = (
        np.array([(part.centre, len(part.rows)) for part in parts], int).reshape(-1, 2).T
    )
    bundles = []
    verdicts = company.are_bundles(centres, counts, np.flatnonzero(looseness == np.inf))
    for part, is_bundle in zip(parts, verdicts, strict=True):
        if part.disorder > 1 or not is_bundle:
            ledger.decide(rows[part.rows], "diffuse" if part.disorder > 1 else "isolated")
        else:
            bundles.append(part.among(rows))
    return join_fragments(bundles, source, rows, metric)


def _assign(
    ledger: Ledger, source: Source, rows: Array, bundles: list[Bundle], options: Options
) -> tuple[list[Bundle], Array]:
    """The bundles that prove to be routes, and each row's match among those.

    A route needs enough tracks, and an edge: where tracks go on beyond a corridor, it is a chance
    clump in a field of clutter. One that fills up with tracks from outside its own bundle is more
    suspect, also if it is wide and they lie nearly as close to the next corridor.
    """
    while True:
        found = _match(source, rows, bundles, options.metric)
        is_inside = found["anomaly"] <= 1
        is_torn = is_inside & (found["silhouette"] < filters.SILHOUETTE)
        inside, within_rim, torn = (
            np.bincount(found["nearest"][some], minlength=len(bundles))
            for some in (is_inside, found["anomaly"] <= RIM, is_torn)
        )
        own = np.array([len(kept.rows) for kept in bundles])
        is_wide = np.array([kept.scatter > WIDE * ledger.size[kept.line] for kept in bundles], bool)
        beyond = within_rim - inside - LEAST
        blends = (beyond > inside / 4) | (is_wide & (torn > inside / 2))
        no_edge = (beyond > inside / 2) | (blends & (inside > 1.5 * own))
        failed = no_edge | (inside < options.min_tracks)
        if not failed.any():
            return bundles, found
        for fate, routes in (("too_few", failed), ("diffuse", no_edge)):
            ledger.decide(rows[np.isin(found["route"], np.flatnonzero(routes))], fate)
        bundles = [kept for kept, fails in zip(bundles, failed, strict=True) if not fails]


def _match(source: Source, rows: Array, bundles: list[Bundle], metric: str) -> Array:
    if not bundles:
        return np.full(len(rows), UNMATCHED)
    shapes, widths = np.array([b.shape for b in bundles]), np.array([b.width for b in bundles])
    corridors = Corridors(shapes, widths, np.array([b.cover for b in bundles]), metric)
    return source.each(lambda part, rows: match(part.shapes, rows, corridors), rows)


def _rebuilt(source: Source, rows: Array, metric: str) -> Bundle:
    """The bundle of exactly these rows."""
    sample = rows[spaced(len(rows), SAMPLE)]
    return bundle(source.each(shapes_of, sample), metric).among(sample)._replace(rows=rows)


def _exactly(options: Options, source: Source, rows: Array, on_routes: Array) -> list[Bundle]:
    """The k bundles that the user asks for: PAM on the tracks on routes or, if too few, on all."""
    rows = on_routes if len(on_routes) >= (options.k or 1) else rows
    sample = rows[spaced(len(rows), SAMPLE)]
    clusters = runs(medoids(source.each(shapes_of, sample), options.k, options.metric).labels)
    return [_rebuilt(source, sample[cluster], options.metric) for cluster in clusters]
