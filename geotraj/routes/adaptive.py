"""The default method: bundles of like tracks, a corridor about each, and then each one's core."""

import numpy as np
import pandas as pd

from geotraj.cluster.rows import runs, spaced
from geotraj.core.kernels import Array, in_threads
from geotraj.routes import filters
from geotraj.routes.bundles import Bundle, bundle, fans_out, split
from geotraj.routes.classic import SAMPLE, medoids
from geotraj.routes.copies import are_copies
from geotraj.routes.corridors import match
from geotraj.routes.fragments import join_fragments
from geotraj.routes.ledger import Ledger, Route, corridors_of
from geotraj.routes.likeness import have_edges, like_groups
from geotraj.routes.options import Options
from geotraj.routes.shapes import sizes, sketches, vectors
from geotraj.routes.source import Source, shapes_of

MOST_TRACKS = 50_000
"""Bundles are sought among so many tracks at a time, whose shapes take 77 MB."""
CLEAR = 1.5
"""The anomaly beyond which a track is no stray from a known route, and may be of a rarer one."""
LEAST = 5
"""The tracks that show a bundle to be there, unless min_tracks is lower."""


def find_routes(
    ledger: Ledger, source: Source, rows: Array, table: pd.DataFrame, options: Options
) -> None:
    """Add the routes of some tracks, and put every track that lies in a corridor on its route."""
    is_copy = are_copies(ledger.sketch, table, rows)
    routes, fates = _search(source, rows[~is_copy], _steps(ledger, table), options)
    fates = fates[np.cumsum(~is_copy) - 1]  # In this order a copy follows its twin.
    routes, found, too_few = _assign(source, rows, is_copy, routes, options)
    if options.k and len(routes) != options.k <= len(rows):
        routes = _exactly(source, rows, rows[found["route"] >= 0], options)
        found = _match(source, rows, routes, options.metric)
    fates[too_few] = "too_few"
    ledger.passed("have like tracks", rows[fates != "isolated"])
    for fate in set(fates):
        ledger.decide(rows[fates == fate], fate)
    ledger.passed("lie in a corridor", rows[found["route"] >= 0])
    if options.filtered and routes:  # Odd tracks leave their routes, and have no say in them.
        members = (rows[on] for on in runs(found["route"]))
        kept = [filters.usual_attributes(ledger, some, table, options) for some in members]
        is_kept = np.isin(rows, np.concatenate(kept))
        routes = [_route_of(source, some, options.metric) for some in kept if len(some)]
        rows = rows[is_kept]
        routes, found, too_few = _assign(source, rows, is_copy[is_kept], routes, options)
        ledger.decide(rows[too_few], "too_few")
    ledger.add_routes(routes, rows, found["route"])
    ledger.dist[rows], ledger.silhouette[rows] = found["dist"], found["silhouette"]
    ledger.is_full[rows] = found["full"]


def find_cores(ledger: Ledger) -> None:
    """Run the classic filters within each route. They decide `core`, and never `route`."""
    for rows in ledger.members():
        for sift in (filters.in_regions, filters.usual_sinuosity, filters.clear_silhouette):
            rows = sift(ledger, rows, "corridor")
        ledger.decide(rows, "core")


def find_bundles(
    shapes: Array, steps: Array, least: int, metric: str
) -> tuple[list[Bundle], Array]:
    """The bundles that make routes, and each shape's fate should it lie in no corridor."""
    sketch = sketches(shapes)
    points, size = vectors(sketch), sizes(sketch)
    groups = [rows for rows in runs(like_groups(points, size, least)) if len(rows) >= least]
    parts = in_threads(lambda rows: split(shapes, rows, least, metric), groups, "Finding bundles")
    bundles, kept = [found for some in parts for found in some], []
    fates = np.full(len(shapes), "isolated", object)
    for found, has_edge in zip(bundles, have_edges(bundles, points, size), strict=True):
        fates[found.rows] = "outside" if has_edge else "diffuse"
        kept += [found] if has_edge else []
    routes = []
    for found in join_fragments(kept, shapes, steps, float(np.median(size)), least, metric):
        if fans_out(found, shapes):
            fates[found.rows] = "diffuse"
        else:
            routes.append(found)
    return routes, fates


def _steps(ledger: Ledger, table: pd.DataFrame) -> Array:
    """The mean distance between each track's fixes; 0 for a line that was drawn, not sampled."""
    fixes = table.get("n_fixes")
    if fixes is None or not pd.api.types.is_numeric_dtype(fixes):
        return np.zeros(len(table))
    gaps = fixes.to_numpy(float, na_value=0) - 1
    return np.where(gaps > 1, ledger.length / gaps.clip(1), 0)


def _search(
    source: Source, rows: Array, steps: Array, options: Options
) -> tuple[list[Route], Array]:
    """The routes among the rows, and each row's fate should it lie in no corridor.

    Of too many rows an even sample is searched, and then what its routes leave unexplained.
    """
    least, fates = max(2, min(options.min_tracks, LEAST)), np.full(len(rows), "outside", object)
    routes, left = [], np.arange(len(rows))
    while len(left):
        fates[left], sample = "isolated", left[spaced(len(left), MOST_TRACKS)]
        shapes = source.each(shapes_of, rows[sample])
        bundles, fates[sample] = find_bundles(shapes, steps[rows[sample]], least, options.metric)
        new = [Route(rows[sample[b.line]], b.width, b.cover, b.is_loop) for b in bundles]
        routes += new
        if len(sample) == len(left) or not new:
            break
        is_far = _match(source, rows[left], new, options.metric, ranked=True)["anomaly"] > CLEAR
        fates[left[~is_far]], left = "outside", left[is_far]
    return routes, fates


def _assign(
    source: Source, rows: Array, is_copy: Array, routes: list[Route], options: Options
) -> tuple[list[Route], Array, Array]:
    """The routes that get min_tracks, each row's match among those, and who lost a route so."""
    found = _match(source, rows, routes, options.metric)
    counts = np.bincount(found["route"][~is_copy] + 1, minlength=len(routes) + 1)[1:]
    is_busy = counts >= options.min_tracks
    too_few = np.isin(found["route"], np.flatnonzero(~is_busy))
    if not is_busy.all():
        routes = [route for route, busy in zip(routes, is_busy, strict=True) if busy]
        again = too_few | (found["route"] < 0)
        found["route"] = (np.cumsum(is_busy) - 1)[found["route"]]
        found[again] = _match(source, rows[again], routes, options.metric)
    return routes, found, too_few


def _match(
    source: Source, rows: Array, routes: list[Route], metric: str, *, ranked: bool = False
) -> Array:
    corridors = corridors_of(source, routes, metric)
    return source.each(lambda part, rows: match(part.shapes, rows, corridors, ranked=ranked), rows)


def _route_of(source: Source, rows: Array, metric: str) -> Route:
    """The route of exactly these rows."""
    sample = rows[spaced(len(rows), SAMPLE)]
    found = bundle(source.each(shapes_of, sample), np.arange(len(sample)), metric)
    return Route(sample[found.line], found.width, found.cover, found.is_loop)


def _exactly(source: Source, rows: Array, on_routes: Array, options: Options) -> list[Route]:
    """The k routes that the user asks for: PAM on the tracks on routes or, if too few, on all."""
    rows = on_routes if len(on_routes) >= (options.k or 1) else rows
    sample = rows[spaced(len(rows), SAMPLE)]
    clusters = runs(medoids(source.each(shapes_of, sample), options.k, options.metric).labels)
    return [_route_of(source, sample[cluster], options.metric) for cluster in clusters]
