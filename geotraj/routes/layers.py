"""The layers of a result, from the ledger of a finished run."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pandas.api.types import infer_dtype

from geotraj.core.kernels import Array
from geotraj.core.result_columns import attach, clashes
from geotraj.ground.draw import connections
from geotraj.ground.space import Ground
from geotraj.routes.ledger import Ledger
from geotraj.routes.options import Options
from geotraj.routes.regions import Regions, traffic
from geotraj.routes.source import Source, geometries_of
from geotraj.tracks.features import durations

VERSION = 1
"""Of the columns by which saved routes describe themselves."""


def track_columns(ledger: Ledger) -> dict[str, Array]:
    """What mining adds to each track."""
    fate = ledger.fate
    return {
        "route": ledger.route,
        "core": fate == "core",
        "fate": pd.array(fate, dtype=str),
        "origin": ledger.origin,
        "dest": ledger.dest,
        "sinuosity": ledger.sinuosity,
        "silhouette": ledger.silhouette,
        "dist": ledger.dist,
    }


def routes_layer(
    ledger: Ledger, source: Source, table: pd.DataFrame, options: Options, names: Array | None
) -> GeoDataFrame:
    """One row for each route: its medoid's own line, its traffic, and how to match to it."""
    on = ledger.order[ledger.route[ledger.order] >= 0]
    route, numbers = ledger.route[on], np.arange(len(ledger.routes))
    lines = np.array([found.line for found in ledger.routes], np.int64)
    seconds = durations(table)

    def per_route(values: Array, how: str) -> Array:
        return pd.Series(values[on]).groupby(route).agg(how).to_numpy()

    movers = [None] * len(numbers)
    if "mover" in table:
        movers = list(per_route(table["mover"].to_numpy(), "nunique"))
    origin, dest = (_commonest(route, end[on], len(lines)) for end in (ledger.origin, ledger.dest))
    columns: dict[Any, Any] = {
        "route": numbers,
        "n_tracks": np.bincount(route, minlength=len(numbers)),
        "n_movers": pd.array(movers, "Int64"),
        **_named(origin, dest, names),
        "length": ledger.length[lines],
        "duration": np.full(len(lines), np.nan)
        if seconds is None
        else per_route(seconds, "median"),
        "silhouette": per_route(ledger.silhouette, "mean"),
        "width": np.array([found.width for found in ledger.routes], float),
        "cover": np.array([found.cover for found in ledger.routes], float),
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
    ledger: Ledger, regions: Regions, ground: Ground, options: Options, names: Array | None
) -> GeoDataFrame:
    """One row for each region, with the user's own columns if the regions are theirs."""
    n = len(regions.outlines)
    layer = GeoDataFrame(geometry=GeoSeries(regions.outlines, crs=ground.crs))
    if options.regions is not None:
        theirs = _attributes(options.regions)
        layer = pd.concat([layer, theirs.rename(columns=clashes(theirs, ["geometry"]))], axis=1)
        if "name" not in map(str.lower, map(str, theirs)):
            layer["name"] = pd.array(names, dtype=str)
    layer = attach(layer, {"region": np.arange(n), **traffic(ledger.origin, ledger.dest, n)})
    return layer[[*layer.columns[1:], "geometry"]]


def flows_layer(
    ledger: Ledger, regions: Regions, ground: Ground, names: Array | None
) -> GeoDataFrame:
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


def region_names(areas: GeoDataFrame | GeoSeries | None) -> Array | None:
    """From the column "name", else a text column with that word, else any, else the index."""
    if areas is None:
        return None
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


def _named(origin: Array, dest: Array, names: Array | None) -> dict[str, Array]:
    columns = {"origin": origin, "dest": dest}
    if names is not None:
        names = np.append(names, np.array([None]))
        columns |= {
            "from_name": pd.array(names[origin], "string"),
            "to_name": pd.array(names[dest], "string"),
        }
    return columns


def _commonest(route: Array, places: Array, n_routes: int) -> Array:
    """For each route, the region that most of its tracks use, or -1 if they use none."""
    pairs, counts = np.unique(np.stack([route, places])[:, places >= 0], axis=1, return_counts=True)
    rising = np.argsort(counts, kind="stable")
    commonest = np.full(n_routes, -1)
    commonest[pairs[0, rising]] = pairs[1, rising]
    return commonest
