"""The classic recipe after its regions: two filters, then PAM and the silhouette cut."""

import numpy as np
import pandas as pd
from geopandas import GeoSeries

from geotraj.cluster import dtw
from geotraj.cluster.pam import Partition, best_partition, partition
from geotraj.cluster.rows import runs, spaced
from geotraj.cluster.silhouette import from_sums
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_chunks
from geotraj.core.progress import report
from geotraj.ground.packed import pack_lines
from geotraj.ground.resample import resample
from geotraj.routes import filters
from geotraj.routes.bundles import NARROWEST
from geotraj.routes.ledger import Ledger, Route
from geotraj.routes.options import MOST_POINTS, Options
from geotraj.routes.source import Part, Source, geometries_of
from geotraj.tracks.distances import auto_count

SAMPLE = 3000
"""PAM runs on at most so many tracks; the rest join their nearest medoid."""
MEMBERS = 16
"""Their silhouettes are taken against so many tracks of each cluster."""
MOST_ROUTES = 30


def find_routes(
    ledger: Ledger, source: Source, subsets: list[Array], table: pd.DataFrame, options: Options
) -> None:
    """Add the routes of each subset, whose tracks have their origins and destinations."""
    kept = []
    for rows in subsets:
        rows = filters.usual_sinuosity(
            ledger, filters.in_regions(ledger, rows, "no_region"), "sinuosity"
        )
        kept.append(filters.usual_attributes(ledger, rows, table, options))
    count = options.given_count or _auto_count(source, np.concatenate(kept), options)
    ledger.parameters["resample"] = count
    for rows in filter(len, kept):
        if options.by is not None and len(rows) < (options.k or 1):
            ledger.decide(rows, "too_few")
            continue
        labels, lines = _cluster(ledger, source, rows, count, options)
        ledger.route[rows] = labels
        rows = filters.clear_silhouette(ledger, rows, "silhouette")
        busy = np.bincount(ledger.route[rows], minlength=len(lines)) >= options.min_tracks
        rows = ledger.sift("are on a route", rows, busy[ledger.route[rows]], "too_few")
        labels, lines = (np.cumsum(busy) - 1)[ledger.route[rows]], lines[busy]
        widths = NARROWEST * ledger.size[lines]
        np.maximum.at(widths, labels, ledger.dist[rows])
        routes = [Route(line, width, 1.0) for line, width in zip(lines, widths, strict=True)]
        ledger.add_routes(routes, rows, labels)
        ledger.decide(rows, "core")


def medoids(shapes: Array, k: int | None, metric: str) -> Partition:
    """PAM on the shapes, with k given or chosen by the best mean silhouette."""
    distances = dtw.square(shapes, metric, "Comparing tracks")
    report(0.0, "Finding medoids")
    if k is None:
        searches = 1 if len(shapes) > 300 else None
        k = len(best_partition(distances, range(2, MOST_ROUTES + 1), searches).medoids)
    elif k > len(shapes):
        raise GeotrajError(
            f"k must be at most the {len(shapes)} tracks that pass the filters, not {k}; "
            "lower it, or leave it out."
        )
    return partition(distances, k)


def _cluster(
    ledger: Ledger, source: Source, rows: Array, count: int, options: Options
) -> tuple[Array, Array]:
    """Each row's cluster and the medoids' rows. It notes distances and silhouettes."""
    sample, metric = spaced(len(rows), SAMPLE), options.metric
    shapes = source.each(lambda part, rows: resample(part.lines, count, rows), rows[sample])
    found = medoids(shapes, options.k, metric)
    members = [cluster[spaced(len(cluster), MEMBERS)] for cluster in runs(found.labels)]
    sizes = np.array([len(cluster) for cluster in members])
    centres, others = shapes[found.medoids], shapes[np.concatenate(members)]
    estimate = len(sample) < len(rows) and len(members) > 1

    def assign(part: Part, rows: Array) -> Array:
        def chunk(start: int, stop: int) -> Array:
            tracks = resample(part.lines, count, rows[start:stop])
            dist, silhouette = dtw.cross(tracks, centres, metric), np.full(len(tracks), np.nan)
            if estimate:
                sums = np.add.reduceat(dtw.cross(tracks, others, metric), sizes.cumsum() - sizes, 1)
                silhouette = from_sums(sums.T, sizes, dist.argmin(axis=1), 0)
            return np.column_stack([dist.argmin(axis=1), dist.min(axis=1), silhouette])

        return np.concatenate(in_chunks(chunk, len(rows), 512, "Assigning tracks"))

    labels, ledger.dist[rows], ledger.silhouette[rows] = source.each(assign, rows).T
    labels[sample], ledger.silhouette[rows[sample]] = found.labels, found.silhouette
    return labels.astype(np.int64), rows[sample[found.medoids]]


def _auto_count(source: Source, rows: Array, options: Options) -> int:
    if not len(rows):
        return options.count
    geometries = source.each(geometries_of, rows[spaced(len(rows), SAMPLE)])
    lines = pack_lines(GeoSeries(geometries), source.ground)
    return min(auto_count(lines, np.arange(len(lines)), options.metric), MOST_POINTS)
