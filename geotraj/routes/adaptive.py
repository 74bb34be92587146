"""The default method: bundles of like tracks, a corridor about each, and then each one's core."""

import numpy as np
import pandas as pd

from geotraj.cluster.rows import runs, spaced
from geotraj.routes import filters
from geotraj.routes.bundles import Bundle, bundle, split
from geotraj.routes.channels import find_channels
from geotraj.routes.classic import SAMPLE, medoids
from geotraj.routes.company import Company
from geotraj.routes.corridors import UNMATCHED, Corridors, match
from geotraj.routes.fragments import join_fragments
from geotraj.routes.ledger import Ledger, Route
from geotraj.routes.options import Options
from geotraj.routes.source import Source, shapes_of
from geotraj.runtime import Array

GROUP_SAMPLE = 20_000
RIM = 1.5
"""In widths: how far beyond a corridor its edge is looked for."""
LEAST = 5
"""The tracks that show a bundle to be there, unless min_tracks is lower."""


def find_routes(ledger: Ledger, source: Source, rows: Array, options: Options) -> None:
    """Add the routes of some tracks, and put every track that lies in a corridor on its route."""
    least = max(2, min(options.min_tracks, LEAST))
    bundles = _bundles(ledger, source, rows, least, options.metric)
    bundles, found = _assign(ledger, source, rows, bundles, options)
    unclaimed = rows[(found["route"] < 0) & ~ledger.has_fate(rows, "diffuse")]
    if channels := find_channels(
        source, unclaimed, bundles, max(LEAST, options.min_tracks), options.metric
    ):
        bundles = join_fragments(bundles + channels, source, rows, options.metric)
        bundles, found = _assign(ledger, source, rows, bundles, options)
    if options.k not in (None, len(bundles)):
        bundles = _exactly(options, source, rows, rows[found["route"] >= 0])
        found = _match(source, rows, bundles, options.metric)
    ledger.add_routes([Route(b.line, b.width, b.cover) for b in bundles], rows, found["route"])
    ledger.dist[rows] = found["dist"]
    ledger.silhouette[rows] = np.where(found["route"] < 0, np.nan, found["silhouette"])
    ledger.passed("lie in a corridor", rows[found["route"] >= 0])


def filter_attributes(ledger: Ledger, table: pd.DataFrame, options: Options) -> None:
    """Take off each route the tracks whose attributes are odd for that route."""
    for rows in runs(ledger.route[ledger.order]):
        filters.usual_attributes(ledger, ledger.order[rows], table, options)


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

    A route needs enough tracks, and an edge. If its corridor fills up with tracks that were not
    in its bundle, and they go on outside it, then it is a chance clump in a field of clutter.
    """
    while True:
        found = _match(source, rows, bundles, options.metric)
        inside, within_rim = (
            np.bincount(found["nearest"][found["anomaly"] <= limit], minlength=len(bundles))
            for limit in (1, RIM)
        )
        own = np.array([len(kept.rows) for kept in bundles])
        no_edge = (inside > 1.5 * own) & (within_rim - inside > LEAST + inside / 4)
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


def _exactly(options: Options, source: Source, rows: Array, on_routes: Array) -> list[Bundle]:
    """The k bundles that the user asks for: PAM on the tracks on routes or, if too few, on all."""
    rows = on_routes if len(on_routes) >= (options.k or 1) else rows
    sample = rows[spaced(len(rows), SAMPLE)]
    shapes = source.each(shapes_of, sample)
    clusters = runs(medoids(shapes, options.k, options.metric).labels)
    return [bundle(shapes[some], options.metric).among(sample[some]) for some in clusters]
