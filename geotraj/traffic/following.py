"""The route that each track is on, or else mostly follows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from geotraj.cluster.rows import units
from geotraj.core.kernels import Array
from geotraj.ground.packed import unpack_lines
from geotraj.ground.resample import resample
from geotraj.ground.space import Ground
from geotraj.io.fixes import with_geometry
from geotraj.routes.matching import match_routes
from geotraj.traffic.courses import Courses
from geotraj.traffic.travel import Travel, lines_on

FINEST = 1 / 200
"""Of a route's length: a smaller move is lost in it, as a bus stop's bay is in a bus line."""
SAMPLES = 32
"""So many points along a track vote for the routes that they are nearest to."""
SHORTLIST = 6
LOOSER = 2.0
"""A route of strays is at least so many times as wide as the one that they strayed from."""
BACKWARDS = 0.5
"""What following a route the wrong way counts, so that one which runs the right way wins."""


class Routes(NamedTuple):
    """Checked routes on the tracks' ground, to be searched one by one or all together."""

    layer: GeoDataFrame
    each: Courses
    together: Courses

    @classmethod
    def of(cls, layer: GeoDataFrame, ground: Ground) -> "Routes":
        """From at least one route."""
        lines = lines_on(layer, ground, "routes")
        rows = np.arange(len(lines))
        return cls(layer, Courses.of(lines, rows), Courses.of(lines, 0 * rows))

    @property
    def lengths(self) -> Array:
        return self.each.lines.lengths

    @property
    def widths(self) -> Array:
        return self.layer["width"].to_numpy(float)

    def mains(self) -> Array:
        """For each route its own row or, if it is made of another's strays, that one's.

        Such a route has the ends of a busier and much narrower one, which runs in its corridor.
        """
        rows = np.arange(len(self.layer))
        if not {"origin", "dest", "n_tracks"} <= set(self.layer.columns):
            return rows
        keys = [name for name in ("origin", "dest", "by_value") if name in self.layer]
        table = pd.DataFrame(self.layer[[*keys, "n_tracks"]]).reset_index(drop=True)
        main = table.groupby(keys, dropna=False)["n_tracks"].transform("idxmax").to_numpy(np.int64)
        samples = resample(self.each.lines, SAMPLES)
        placed = self.each.place(np.concatenate(samples), main.repeat(SAMPLES))
        apart = np.sqrt((placed.offset**2).reshape(-1, SAMPLES).mean(axis=1))
        strays = (apart <= self.widths) & (self.widths >= LOOSER * self.widths[main])
        return np.where(strays & (table[["origin", "dest"]] != -1).all(axis=1), main, rows)


def matched(travel: Travel, routes: GeoDataFrame) -> Array:
    """The row of the route that each track is on, as `match_routes` has it, or -1."""
    lines = travel.lines
    tracks = with_geometry(travel.table, unpack_lines(lines.xy, lines.offsets), lines.ground.crs)
    numbered = routes.assign(route=np.arange(len(routes)))
    return match_routes(tracks, numbered)["route"].to_numpy(np.int64, copy=True)


def followed(travel: Travel, rows: Array, routes: Routes) -> Array:
    """For these tracks, the row of the route that most of each runs along."""
    samples = resample(travel.lines, SAMPLES, rows)
    scale = (2 * FINEST * travel.lines.lengths[rows]).repeat(SAMPLES)
    points = samples.reshape(-1, samples.shape[2])
    headings = units(np.gradient(samples, axis=1).reshape(points.shape)) * scale[:, None]
    nearest = routes.together.place(points, headings=headings)
    votes = pd.DataFrame({"track": np.arange(len(points)) // SAMPLES, "route": nearest.line})
    votes = votes.groupby(["track", "route"]).size().sort_values(ascending=False, kind="stable")
    track, route = votes.groupby("track").head(SHORTLIST).sort_index().index.to_frame().to_numpy().T

    tried = (track[:, None] * SAMPLES + np.arange(SAMPLES)).ravel()
    placed = routes.each.place(points[tried], route.repeat(SAMPLES), headings[tried])
    closeness = 1 / (1 + (placed.offset / scale[tried]) ** 2)
    closeness[placed.agreement < 0] *= BACKWARDS
    merits = pd.Series(closeness.reshape(-1, SAMPLES).sum(axis=1))
    return route[merits.groupby(track).idxmax().to_numpy(np.int64)]
