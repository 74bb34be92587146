"""Small layers of tracks for the mining tests, and what must hold of every result."""

from functools import cache

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import Proj

import geotraj as gt
from geotraj.routes.ledger import FATES

METHODS = ("adaptive", "classic")
QUICK_METHODS = {
    "adaptive": {"method": "adaptive"},
    "classic": {"method": "classic", "resample": 16},
}
UTM = "EPSG:32632"
TRACK_COLUMNS = ["route", "core", "fate", "origin", "dest", "sinuosity", "silhouette", "dist"]
ROUTE_COLUMNS = ["route", "n_tracks", "n_movers", "origin", "dest", "length", "duration", "width"]
PORTS = {"west": (-10_000, 0), "east": (10_000, 500), "north": (1000, 12_000)}


def bundle(waypoints, n, spread=60.0, seed=0, vertices=25):
    """Lines along the waypoints, each shifted and bowed at random by about `spread`."""
    rng = np.random.default_rng(seed)
    share = np.linspace(0, 1, vertices)
    path = shapely.line_interpolate_point(shapely.LineString(waypoints), share, normalized=True)
    shift, bow = rng.normal(0, spread, (2, n, 1, 2))
    xy = shapely.get_coordinates(path) + shift + bow * np.sin(np.pi * share)[:, None]
    return list(shapely.linestrings(xy))


def strays(n, seed=0):
    """Lines through four random points each, in the area of the ports."""
    rng = np.random.default_rng(seed)
    return list(shapely.linestrings(rng.uniform(-12_000, 14_000, (n, 4, 2))))


def parallel(ys, length=1000.0):
    return [shapely.LineString([(0, y), (length, y)]) for y in ys]


def layer(lines, crs=None, **columns):
    return gpd.GeoDataFrame(columns, geometry=gpd.GeoSeries(lines, crs=crs))


def ports_scene(seed=0):
    """Plain metres: 40, 30 and 20 trips round three ports (truth 0, 1, 2), and 12 strays."""
    west, east, north = PORTS.values()
    legs = {(west, east): 40, (east, north): 30, (north, west): 20}
    lines = [line for leg, n in legs.items() for line in bundle(leg, n, seed=seed + n)]
    return layer(lines + strays(12, seed), truth=np.repeat([0, 1, 2, -1], [40, 30, 20, 12]))


def on_globe(frame, lon=9.0, lat=50.0):
    """Plain metres laid about a place, as lon/lat."""
    local = Proj(proj="aeqd", lon_0=lon, lat_0=lat, ellps="WGS84")
    shapes = shapely.transform(
        frame.geometry.to_numpy(), lambda xy: np.column_stack(local(*xy.T, inverse=True))
    )
    return frame.set_geometry(gpd.GeoSeries(shapes, index=frame.index, crs=4326))


def from_zero(frame):
    """Lon/lat with the longitudes in 0..360."""
    shapes = frame.geometry.transform(lambda xy: np.column_stack([xy[:, 0] % 360, xy[:, 1]]))
    return frame.set_geometry(shapes)


@cache
def harbour_tracks():
    return gt.build_tracks(gt.datasets.harbour(400))


def mined(tracks, **options):
    """The result of mining, once it is seen to agree with itself and with the input."""
    before = tracks.copy(deep=True)
    found = gt.mine_routes(tracks, **options)
    pd.testing.assert_frame_equal(pd.DataFrame(tracks), pd.DataFrame(before))
    for frame in found.layers.values():
        assert isinstance(frame, gpd.GeoDataFrame)
        assert frame.crs == tracks.crs
        assert frame.columns.is_unique
    _check_tracks(found, tracks)
    _check_routes(found)
    _check_places(found)
    if not options.get("k"):
        assert (found.routes["n_tracks"] >= found.parameters["min_tracks"]).all()
    assert found.summary(lanes=False)
    return found


def _check_tracks(found, given):
    tracks = found.tracks
    pd.testing.assert_index_equal(tracks.index, given.index)
    assert list(tracks.geometry) == list(given.geometry)
    assert list(tracks.columns[-len(TRACK_COLUMNS) :]) == TRACK_COLUMNS
    assert set(tracks["fate"]) <= set(FATES)
    assert tracks["fate"].isin(["core", "corridor"]).tolist() == (tracks["route"] >= 0).tolist()
    assert tracks["core"].tolist() == (tracks["fate"] == "core").tolist()
    core = tracks[tracks["core"].to_numpy()]
    assert (core[["origin", "dest"]] >= 0).all(axis=None)
    assert not (core["silhouette"] < 0.5).any()


def _check_routes(found):
    routes, tracks = found.routes, found.tracks
    assert set(ROUTE_COLUMNS) <= set(routes.columns)
    assert routes["route"].tolist() == list(range(len(routes)))
    assert routes["n_tracks"].is_monotonic_decreasing
    on = tracks[tracks["route"].to_numpy() >= 0]
    assert routes["n_tracks"].tolist() == np.bincount(on["route"]).tolist()
    assert routes["n_full"].between(1, routes["n_tracks"]).all()
    paired = routes[routes["opposite"] >= 0]
    assert routes["opposite"][paired["opposite"]].tolist() == paired["route"].tolist()
    assert set(routes.geometry.to_wkb()) <= set(tracks.geometry.to_wkb())


def _check_places(found):
    tracks, regions, flows = found.tracks, found.regions, found.flows
    assert regions["region"].tolist() == list(range(len(regions)))
    assert (tracks[["origin", "dest"]] < len(regions)).all(axis=None)
    both = tracks[((tracks["origin"] >= 0) & (tracks["dest"] >= 0)).to_numpy()]
    counts = flows.set_index(["origin", "dest"])["n_tracks"]
    assert counts.to_dict() == both.groupby(["origin", "dest"]).size().to_dict()
    assert flows.geom_type.isin(["LineString", "MultiLineString"]).all()
    assert np.isfinite(flows.get_coordinates()).all(axis=None)
