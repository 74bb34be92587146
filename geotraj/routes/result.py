"""What `mine_routes` gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from geopandas import GeoDataFrame

from geotraj.routes import summary
from geotraj.view.model import Layers, Presentation
from geotraj.view.presentable import Presentable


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

    def _present(self, layers: Layers) -> Presentation:
        from geotraj.routes.presentation import present

        return present(self, layers)
