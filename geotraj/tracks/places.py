"""Places as a result: where the visits of all movers gather, with their counts and dwell times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame, GeoSeries

from geotraj.cluster.dbscan import dbscan
from geotraj.core.kernels import Array
from geotraj.ground.draw import outlines
from geotraj.ground.packed import offsets_of
from geotraj.ground.space import Ground
from geotraj.ground.towns import town_names
from geotraj.io.fixes import with_geometry
from geotraj.tracks.areas import GivenPlaces


class Visits(NamedTuple):
    """Stops, and the other points at which one trip ends and the next begins.

    Each has the row at which it begins, its position in metres, its mover's `radius` and `blur`
    (see `Habits`), and its seconds. It is `partial` if the record begins or ends during it.
    """

    rows: Array
    points: Array
    radius: Array
    blur: Array
    seconds: Array
    partial: Array
    is_stop: Array

    @classmethod
    def joined(cls, parts: Sequence["Visits"]) -> "Visits":
        """The visits of all the parts."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, visits: Array) -> "Visits":
        """These visits."""
        return Visits(*(values[visits] for values in self))

    def coordinates(self, ground: Ground) -> Array:
        """Their positions in the layer's coordinates."""
        return ground.from_metres(self.points if ground.geod else self.points[:, :2])


@dataclass(frozen=True)
class Places:
    """`labels` holds the place of each of the visits, or -1."""

    visits: Visits
    labels: Array
    ground: Ground
    given: GivenPlaces | None

    @classmethod
    def of(cls, visits: Visits, ground: Ground, given: GivenPlaces | None) -> "Places":
        """The user's places, or else DBSCAN's clusters of the visits, the busiest first."""
        if given is not None:
            return cls(visits, given.near(visits.points, visits.blur, ground), ground, given)
        if not len(visits.rows):
            return cls(visits, np.empty(0, np.int64), ground, None)
        eps = max(float(np.median(np.maximum(2 * visits.radius, visits.blur))), 1e-9)
        least = max(2, round(np.log10(len(visits.rows))))  # Among many, more meet by chance.
        labels = dbscan(visits.points if ground.geod else visits.points[:, :2], eps, least)
        ranks = np.argsort(np.argsort(-np.bincount(labels[labels >= 0]), kind="stable"))
        return cls(visits, np.append(ranks, -1)[labels], ground, None)

    def layer(self, movers: Any) -> GeoDataFrame:
        """A polygon for each place. `movers` holds the mover of each visit."""
        visits, labels, crs = self.visits, self.labels, self.ground.crs
        polygons = self._outlines() if self.given is None else self.given.polygons
        places = pd.RangeIndex(len(polygons))
        # A stop that the record cut off understates the dwell: it counts only for lack of others.
        whole = np.bincount(labels + 1, ~visits.partial)[labels + 1] > 0
        dwell = pd.Series(np.where(visits.partial & whole, np.nan, visits.seconds)).groupby(labels)
        names = None if self.given is None else self.given.names
        if names is None:
            towns = town_names(GeoSeries(polygons, crs=crs))
            names = np.array([town or f"P{place}" for place, town in enumerate(towns)], object)
        table = {
            "place": places,
            "name": pd.array(names, dtype="string"),
            "n_visits": dwell.size().reindex(places, fill_value=0),
            "n_movers": pd.Series(movers).groupby(labels).nunique().reindex(places, fill_value=0),
            "dwell": dwell.median().reindex(places),
            "dwell_90": dwell.quantile(0.9).reindex(places),
        }
        return with_geometry(pd.DataFrame(table), polygons, crs)

    def _outlines(self) -> Array:
        order = np.argsort(self.labels, kind="stable")[np.count_nonzero(self.labels < 0) :]
        labels, points = self.labels[order], self.visits.points[order]
        margins = pd.Series(self.visits.radius[order]).groupby(labels).median().to_numpy() / 2
        points = points if self.ground.geod else points[:, :2]
        return outlines(self.ground, points, offsets_of(np.bincount(labels)), margins, snug=True)
