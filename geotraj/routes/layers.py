"""The layers of a result, from the ledger of a finished run."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pandas.api.types import infer_dtype

from geotraj.cluster.neighbours import build_tree, kth_nearest
from geotraj.cluster.rows import runs
from geotraj.core.kernels import Array
from geotraj.core.result_columns import attach, clashes
from geotraj.ground.draw import connections
from geotraj.ground.space import Ground
from geotraj.ground.towns import town_names
from geotraj.routes.ledger import Ledger
from geotraj.routes.options import Options
from geotraj.routes.regions import Regions, traffic
from geotraj.routes.shapes import sizes, vectors
from geotraj.routes.source import Source, geometries_of
from geotraj.tracks.features import durations

VERSION = 2
"""Of the columns by which saved routes describe themselves. The first had no `loop`."""
TRACK_COLUMNS = ("route", "core", "fate", "origin", "dest", "sinuosity", "silhouette", "dist")
SAME_WAY = 0.15
"""As a share of their size: a one-way pair of streets or a separation scheme is narrower."""


def track_columns(ledger: Ledger) -> dict[str, Array]:
    """What mining adds to each track."""
    fate = ledger.fate
    values = ledger.route, fate == "core", pd.array(fate, dtype=str), ledger.origin, ledger.dest
    figures = ledger.sinuosity, ledger.silhouette, ledger.dist
    return dict(zip(TRACK_COLUMNS, (*values, *figures), strict=True))


def routes_layer(
    ledger: Ledger, source: Source, table: pd.DataFrame, options: Options, names: Array
) -> GeoDataFrame:
    """One row for each route: its medoid's own line, its traffic, and how to match to it."""
    on = ledger.order[ledger.route[ledger.order] >= 0]
    route, numbers = ledger.route[on], np.arange(len(ledger.routes))
    lines = np.array([found.line for found in ledger.routes], np.int64)
    seconds, full = durations(table), on[ledger.is_full[on]]

    def per_route(values: Array, how: str, rows: Array = on) -> Array:
        found = pd.Series(values[rows]).groupby(ledger.route[rows]).agg(how)
        return found.reindex(numbers).to_numpy()

    movers = [None] * len(numbers)
    if "mover" in table:
        movers = list(per_route(table["mover"].to_numpy(), "nunique"))
    origin, dest = (
        _commonest(ledger.route[full], end[full], len(lines))
        for end in (ledger.origin, ledger.dest)
    )
    kinds = np.zeros(len(lines), int)
    if options.by is not None:
        kinds = pd.factorize(table[options.by].iloc[lines], use_na_sentinel=False)[0]
    columns: dict[Any, Any] = {
        "route": numbers,
        "n_tracks": np.bincount(route, minlength=len(numbers)),
        "n_full": np.bincount(ledger.route[full], minlength=len(numbers)),
        "n_movers": pd.array(movers, "Int64"),
        **_named(origin, dest, names),
        "opposite": _opposites(ledger.sketch[lines], kinds),
        "length": ledger.length[lines],
        "duration": np.full(len(lines), np.nan)
        if seconds is None
        else per_route(seconds, "median", full),
        "silhouette": per_route(ledger.silhouette, "mean"),
        "width": np.array([found.width for found in ledger.routes], float),
        "cover": np.array([found.cover for found in ledger.routes], float),
        "loop": np.array([found.is_loop for found in ledger.routes], bool),
        "metric": pd.array([options.metric] * len(lines), dtype=str),
        "resample": np.full(len(lines), ledger.parameters["resample"]),
        "version": np.full(len(lines), VERSION),
    }
    if options.by is not None:
        values = table[options.by].iloc[lines].array
        columns["by"] = pd.array([str(options.by)] * len(lines), dtype=str)
        columns["by_value"] = as_text(pd.Series(values)).array
        columns[clashes([options.by], [*columns, "geometry"]).get(options.by, options.by)] = values
    geometry = GeoSeries(source.each(geometries_of, lines), crs=source.ground.crs)
    return GeoDataFrame(columns, geometry=geometry)


def regions_layer(
    ledger: Ledger, regions: Regions, ground: Ground, options: Options, names: Array
) -> GeoDataFrame:
    """One row for each region, with the user's own columns if the regions are theirs."""
    n = len(regions.outlines)
    layer = GeoDataFrame(geometry=GeoSeries(regions.outlines, crs=ground.crs))
    if options.regions is not None:
        theirs = _attributes(options.regions)
        layer = pd.concat([layer, theirs.rename(columns=clashes(theirs, ["geometry"]))], axis=1)
    if "name" not in map(str.lower, map(str, layer)):
        layer["name"] = pd.array(names, dtype=str)
    layer = attach(layer, {"region": np.arange(n), **traffic(ledger.origin, ledger.dest, n)})
    return layer[[*layer.columns[1:], "geometry"]]


def flows_layer(ledger: Ledger, regions: Regions, ground: Ground, names: Array) -> GeoDataFrame:
    """One line for each origin and destination, busiest first. A round trip's is the outline."""
    both, n = (ledger.origin >= 0) & (ledger.dest >= 0), max(1, len(regions.outlines))
    pairs, counts = np.unique(ledger.origin[both] * n + ledger.dest[both], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    origin, dest = np.divmod(pairs[order], n)
    lines = connections(ground, regions.centres[origin], regions.centres[dest])
    rounds = regions.outlines[origin[origin == dest]]
    lines[origin == dest] = shapely.get_geometry(shapely.boundary(rounds), 0)
    columns = {**_named(origin, dest, names), "n_tracks": counts[order]}
    return GeoDataFrame(columns, geometry=GeoSeries(lines, crs=ground.crs))


def found_names(regions: Regions, ground: Ground) -> Array:
    """A name for each region that was found: its town's, or else R and its number."""
    towns = town_names(GeoSeries(regions.outlines, crs=ground.crs))
    return np.array([town or f"R{number}" for number, town in enumerate(towns)], object)


def region_names(areas: GeoDataFrame | GeoSeries) -> Array:
    """From the column "name", else a text column with that word, else any, else the index."""
    table = _attributes(areas)
    texts = [name for name in table if infer_dtype(table[name]) in ("string", "categorical")]
    choices = [name for name in table if str(name).lower() == "name"]
    choices += sorted(texts, key=lambda name: "name" not in str(name).lower())
    return as_text(table[choices[0]] if choices else areas.index.to_series()).to_numpy(object)


def _attributes(areas: GeoDataFrame | GeoSeries) -> pd.DataFrame:
    """The columns of the user's regions, with each named level of the index as one more."""
    table = pd.DataFrame(index=areas.index)
    if isinstance(areas, GeoDataFrame):
        table = pd.DataFrame(areas).drop(columns=areas.active_geometry_name)
    levels = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(levels).reset_index(drop=True)


def as_text(values: pd.Series) -> pd.Series:
    """Values as they are written, with 60.0 as 60: a blank turns whole numbers into floats."""
    return values.convert_dtypes().astype("string").fillna("").astype(str)


def _named(origin: Array, dest: Array, names: Array) -> dict[str, Array]:
    names = np.append(names, np.array([None]))
    starts, ends = (pd.array(names[places], "string") for places in (origin, dest))
    return {"origin": origin, "dest": dest, "from_name": starts, "to_name": ends}


def _opposites(sketch: Array, kinds: Array) -> Array:
    """For each line, the one of its kind that is most like it reversed and finds it so, or -1."""
    opposite = np.full(len(sketch), -1)
    for rows in runs(kinds):
        there, back = vectors(sketch[rows]), vectors(sketch[rows, ::-1])
        most, each = SAME_WAY * sizes(sketch[rows]), np.arange(len(rows))
        gaps, other = kth_nearest(build_tree(there), back, 1, 0 * most, most)
        is_paired = (gaps < most) & (gaps < most)[other] & (other[other] == each) & (other != each)
        opposite[rows[is_paired]] = rows[other[is_paired]]
    return opposite


def _commonest(route: Array, places: Array, n_routes: int) -> Array:
    """For each route, the region that over half of its tracks use, or -1."""
    pairs, counts = np.unique((places + 1) * n_routes + route, return_counts=True)
    place, owner = np.divmod(pairs, max(1, n_routes))
    is_most = 2 * counts > np.bincount(route, minlength=n_routes)[owner]
    commonest = np.full(n_routes, -1)
    commonest[owner[is_most]] = place[is_most] - 1
    return commonest
