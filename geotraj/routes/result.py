"""What `mine_routes` gives back."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame, GeoSeries

from geotraj.cluster.rows import runs, spaced
from geotraj.core import checks
from geotraj.core.kernels import Array
from geotraj.core.periods import traffic_table
from geotraj.core.result_columns import clashes
from geotraj.routes import summary
from geotraj.routes.layers import TRACK_COLUMNS
from geotraj.view.model import Layers, Presentation
from geotraj.view.presentable import Presentable

if TYPE_CHECKING:
    from geotraj.lanes.result import LaneResult

LAYERS = ("routes", "tracks", "regions", "flows", "lanes")


@dataclass(frozen=True, repr=False, eq=False)
class RouteResult(Presentable):
    """Routes, and everything that explains them.

    Attributes
    ----------
    routes
        One row for each route, busiest first, whose line is its medoid's.
    tracks
        The input's rows, all of them and in order, with `route`, `core`, `fate` and more.
    regions, flows
        The places that routes join, and the traffic between them.
    parameters
        Every value that was given or chosen.
    steps
        For each track, a column for each step in turn: whether the track was still there after it.
    share
        The share of the distance travelled that is on routes.
    own_regions
        Whether the regions are the user's. Others are named after towns in GeoNames.
    """

    routes: GeoDataFrame
    tracks: GeoDataFrame
    regions: GeoDataFrame
    flows: GeoDataFrame
    parameters: dict[str, Any]
    steps: pd.DataFrame
    share: float
    own_regions: bool

    @cached_property
    def network(self) -> "LaneResult":
        """The result of `find_lanes` on the same tracks, worked out on first use."""
        from geotraj.lanes.network import find_lanes

        return find_lanes(self.tracks, **self._lane_options)

    @property
    def lanes(self) -> GeoDataFrame:
        """The stretches that many tracks share, whatever their ends: the lanes of `network`."""
        return self.network.lanes

    @property
    def layers(self) -> dict[str, GeoDataFrame]:
        """The four layers that mining gives, by name."""
        return {name: getattr(self, name) for name in LAYERS[:4]}

    def corridors(self, share: float = 0.9) -> GeoDataFrame:
        """A polygon for each route that holds this share of its traffic, as wide as that is there.

        Examples
        --------
        >>> import geotraj as gt
        >>> list(gt.mine_routes(gt.datasets.three_routes()).corridors(0.5))
        ['route', 'n_tracks', 'share', 'geometry']
        """
        from geotraj.lanes.corridors import MOST_TRACKS, corridors

        route = self.tracks["route"].to_numpy()
        some = [rows[spaced(len(rows), MOST_TRACKS)] for rows in runs(route)]
        rows = np.concatenate([np.empty(0, np.int64), *some])
        polygons = corridors(self.routes.geometry, self._lines(rows), route[rows], share)
        table = pd.DataFrame(self.routes[["route", "n_tracks"]]).assign(share=share)
        return GeoDataFrame(table, geometry=polygons)

    def traffic(
        self, freq: str = "D", by: Hashable | None = None, tz: str | None = None
    ) -> pd.DataFrame:
        """The trips that begin on each route in each period, with zeros where there are none.

        Parameters
        ----------
        freq
            The period, such as "h", "15min", "D", "W" or "M".
        by
            A column of the tracks, whose values are counted apart.
        tz
            The time zone whose clock the periods follow; by default that of the times.
        """
        tracks, ids = self.tracks, self.routes["route"].to_numpy()
        checks.columns(tracks, [] if by is None else [by])
        times, values = tracks.get("t_start"), None if by is None else tracks[by]
        return traffic_table("route", ids, tracks["route"].to_numpy(), times, values, freq, tz)

    def summary(self, lanes: bool = True) -> str:
        """What each step kept, the routes and the parameters; with no route, why.

        With `lanes` it also finds those, to say how much of the distance travelled is on them.
        """
        return summary.summary(self, lanes)

    def __repr__(self) -> str:
        return self.summary(lanes="network" in vars(self))

    def to_file(self, path: str | Path, layers: Sequence[str] = LAYERS) -> list[Path]:
        """Save layers in one GeoPackage, or in another format one file each; give the files.

        `layers` may name routes, tracks, regions, flows, lanes and corridors.
        """
        from geotraj.io.writing import check_output, write_layers

        check_output(path, layers=layers)
        return write_layers(self._named(layers), path)

    def _named(self, names: Sequence[str]) -> dict[str, GeoDataFrame]:
        for name in names:
            checks.choice("layers", name, (*LAYERS, "corridors"))
        return {n: self.corridors() if n == "corridors" else getattr(self, n) for n in names}

    @property
    def _lane_options(self) -> dict[str, Any]:
        least = max(2, self.parameters["min_tracks"])
        return {"min_tracks": least, "width": "auto", "by": self._by}

    @property
    def _by(self) -> Hashable | None:
        """The name in `tracks` of the column that was mined by, which a result's may have taken."""
        by = self.parameters.get("by")
        return clashes([by], TRACK_COLUMNS).get(by, by)

    def _lines(self, rows: Array) -> GeoSeries:
        return self.tracks.geometry.iloc[rows]

    def _present(self, layers: Layers) -> Presentation:
        from geotraj.routes.presentation import present

        return present(self, layers)
