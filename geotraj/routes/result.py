"""What `mine_routes` gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from geopandas import GeoDataFrame

from geotraj.routes import summary

if TYPE_CHECKING:
    import folium
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class RouteResult:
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
    """

    routes: GeoDataFrame
    tracks: GeoDataFrame
    regions: GeoDataFrame
    flows: GeoDataFrame
    parameters: dict[str, Any]
    steps: pd.DataFrame

    @property
    def layers(self) -> dict[str, GeoDataFrame]:
        """The four layers, by name."""
        return {name: getattr(self, name) for name in ("routes", "tracks", "regions", "flows")}

    def summary(self) -> str:
        """What each step kept, the routes and the parameters; with no route, why."""
        return summary.summary(self)

    def __repr__(self) -> str:
        return self.summary()

    def to_file(self, path: str | Path) -> list[Path]:
        """Save the layers in one GeoPackage, or in another format one file each; give the files."""
        from geotraj.io.writing import write_layers

        return write_layers(self.layers, path)

    def plot(self, kind: str = "routes", *, ax: "Axes | None" = None) -> "Axes":
        """Draw a picture with matplotlib, and give its axes.

        Parameters
        ----------
        kind
            "routes" for the map; "steps" for the tracks that each step kept, side by side;
            "silhouette" for how clearly tracks belong to their route; "flows" for the traffic
            between regions.
        ax
            The axes to draw on; by default those of a new pyplot figure. Maps are in the layer's
            own coordinates, except across 180° and near a pole, so other layers can be added.

        Examples
        --------
        >>> import geotraj as gt
        >>> gt.mine_routes(gt.datasets.three_routes()).plot().get_title("left")[:8]
        '3 routes'
        """
        from geotraj.view.pictures import plot

        return plot(self, kind, ax)

    def explore(self, *, tiles: str | None = "OpenStreetMap") -> "folium.Map":
        """An interactive folium map of the layers, with tooltips. It needs geotraj[explore].

        Parameters
        ----------
        tiles
            The background map, by any name that folium knows, or None. There is none for tracks
            with no CRS or near a pole.
        """
        from geotraj.view.explore import explore

        return explore(self, tiles)

    def to_html(self, path: str | Path | None = None) -> str:
        """One page with the map, routes, steps and parameters, which opens offline.

        Parameters
        ----------
        path
            An .html file in which to save the page too, whole or not at all.

        Examples
        --------
        >>> import geotraj as gt
        >>> gt.mine_routes(gt.datasets.three_routes()).to_html()[:15]
        '<!DOCTYPE html>'
        """
        from geotraj.view.report import page, save

        return page(self) if path is None else save(self, path)

    def _repr_html_(self) -> str:
        from geotraj.view.report import fragment

        return fragment(self)
