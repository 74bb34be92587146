"""The default method: bundles of like tracks, a corridor about each, and then each one's core."""

import numpy as np
import pandas as pd

from geotraj.cluster.rows import runs, spaced
from geotraj.routes import filters
from geotraj.routes.bundles import Bundle, bundle, split
from geotraj.routes.classic import SAMPLE, medoids
from geotraj.routes.company import Company
from geotraj.routes.corridors import Corridors, match
from geotraj.routes.fragments import join_fragments
from geotraj.routes.ledger import Ledger, Route
from geotraj.routes.options import Options
from geotraj.routes.source import Source, shapes_of
from geotraj.runtime import Array

GROUP_SAMPLE = 20_000
MOST_NEIGHBOURS = 4


def find_routes(ledger: Ledger, source: Source, rows: Array, options: Options) -> None:
    """Add the routes of some tracks, and put every track that lies in a corridor on its route."""
    bundles, fewest = _bundles(ledger, source, rows, options), options.min_tracks
    if options.k is not None and options.k != len(bundles):
        bundles, fewest = _exactly(options.k, bundles, source, rows, options.metric), 1
    found = None
    while bundles:
        shapes, widths, covers = map(
            np.array, zip(*((b.shape, b.width, b.cover) for b in bundles), strict=True)
        )
        corridors = Corridors(shapes, widths, covers, options.metric)
        found = source.each(lambda part, rows, c=corridors: match(part.shapes, rows, c), rows)
        busy = np.bincount(found["route"] + 1, minlength=len(bundles) + 1)[1:] >= fewest
        if busy.all() or options.k is not None:
            break
        ledger.decide(rows[np.isin(found["route"], np.flatnonzero(~busy))], "too_few")
        bundles = [kept for kept, is_busy in zip(bundles, busy, strict=True) if is_busy]
    if bundles and found is not None:
        routes = [Route(kept.line, kept.width, kept.cover) for kept in bundles]
        ledger.add_routes(routes, rows, found["route"])
        ledger.dist[rows] = found["dist"]
        ledger.silhouette[rows] = np.where(found["route"] < 0, np.nan, found["silhouette"])
    ledger.passed("lie in a corridor", rows[ledger.route[rows] >= 0])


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


def _bundles(ledger: Ledger, source: Source, rows: Array, options: Options) -> list[Bundle]:
    """The bundles that are tight, and denser than chance; the other tracks get their fates."""
    least, metric = max(2, min(options.min_tracks, MOST_NEIGHBOURS + 1)), options.metric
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
    for part, is_bundle in zip(parts, company.are_bundles(centres, counts), strict=True):
        if part.disorder > 1 or not is_bundle:
            ledger.decide(rows[part.rows], "diffuse" if part.disorder > 1 else "isolated")
        else:
            bundles.append(part.among(rows))
    return join_fragments(bundles, source, rows, metric)


def _exactly(
    k: int, bundles: list[Bundle], source: Source, rows: Array, metric: str
) -> list[Bundle]:
    """k bundles, by PAM on the tracks of those that were found or, failing them, on all."""
    bundled = rows[np.isin(rows, [row for found in bundles for row in found.rows])]
    rows = bundled if len(bundled) >= k else rows
    sample = rows[spaced(len(rows), SAMPLE)]
    shapes = source.each(shapes_of, sample)
    clusters = runs(medoids(shapes, k, metric).labels)
    return [bundle(shapes[cluster], metric).among(sample[cluster]) for cluster in clusters]
