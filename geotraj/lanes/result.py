"""What `find_lanes` gives back."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame, GeoSeries

from geotraj.core import checks
from geotraj.core.kernels import Array
from geotraj.core.periods import traffic_table
from geotraj.core.wording import counted, distance
from geotraj.lanes.corridors import MOST_TRACKS, corridors
from geotraj.view.model import Layers, Presentation
from geotraj.view.presentable import Presentable

LISTED = 10
"""The busiest lanes that the summary lists."""


@dataclass(frozen=True, repr=False, eq=False)
class LaneResult(Presentable):
    """A network of lanes, and the tracks that use it.

    Attributes
    ----------
    lanes
        A directed centre line for each lane, busiest first.
    nodes
        The points at which lanes begin, end and meet.
    passes
        A row for each stretch of a track on a lane, in order of track and then of travel.
    tracks
        The input's rows. `passes.track` is a position among them.
    share
        The share of the distance travelled that is on lanes.
    parameters
        The options.
    """

    lanes: GeoDataFrame
    nodes: GeoDataFrame
    passes: pd.DataFrame
    tracks: GeoDataFrame
    share: float
    parameters: dict[str, Any]

    @property
    def layers(self) -> dict[str, Any]:
        """The lanes, the nodes and the passes, by name."""
        return {"lanes": self.lanes, "nodes": self.nodes, "passes": self.passes}

    def corridors(self, share: float = 0.9) -> GeoDataFrame:
        """A polygon for each lane that holds this share of its traffic."""
        passes = self.passes.sort_values(["lane", "end", "start"])
        rank, total = (
            passes.groupby("lane").cumcount(),
            passes.groupby("lane").lane.transform("size"),
        )
        passes = passes[rank * MOST_TRACKS % total < MOST_TRACKS]
        lines, spans = self._lines(passes.track.to_numpy()), passes[["start", "end"]].to_numpy()
        polygons = corridors(self.lanes.geometry, lines, passes.lane.to_numpy(), share, spans)
        return GeoDataFrame(self.lanes[["lane", "n_tracks"]].assign(share=share), geometry=polygons)

    def _lines(self, rows: Array) -> GeoSeries:
        return self.tracks.geometry.iloc[rows]

    def traffic(
        self, freq: str = "D", by: Hashable | None = None, tz: str | None = None
    ) -> pd.DataFrame:
        """The passages of each lane in each period, with zeros where there are none.

        Parameters
        ----------
        freq
            The period, such as "h", "15min", "D", "W" or "M".
        by
            A column of the tracks, whose values are counted apart.
        tz
            The time zone whose clock the periods follow; by default that of the times.
        """
        passes = self.passes[self.passes.counted]
        checks.columns(self.tracks, [] if by is None else [by])
        values = None if by is None else self.tracks[by].iloc[passes.track]
        timed = "t_start" in self.tracks and self.tracks["t_start"].dtype.kind == "M"
        ids, times = np.arange(len(self.lanes)), passes.time if timed else None
        return traffic_table("lane", ids, passes.lane.to_numpy(), times, values, freq, tz)

    def summary(self) -> str:
        """How much of the traffic is on lanes, and the busiest of them; with no lane, why."""
        least, tracks = self.parameters["min_tracks"], counted(len(self.tracks), "track")
        if len(self.tracks) < least:
            return f"No lanes in {tracks}: a lane needs min_tracks={least}."
        if self.lanes.empty:
            return (
                f"No lanes in {tracks}: nowhere do {least} or more stay together, apart from the "
                "rest. Try a lower min_tracks=."
            )
        crs, busiest = self.lanes.crs, self.lanes.head(LISTED)
        table = pd.DataFrame(busiest.drop(columns="geometry")).dropna(axis=1, how="all")
        for name in "length", "width":
            table[name] = [distance(metres, crs) for metres in table[name]]
        length = distance(self.lanes["length"].sum(), crs)
        junctions = int((self.nodes.n_in + self.nodes.n_out > 2).sum())
        lines = [
            f"{counted(len(self.lanes), 'lane')} with {self.share:.0%} of the distance that "
            f"{tracks} travel.",
            f"{length} in all, with {counted(junctions, 'junction')}.",
            "",
            table.to_string(index=False),
        ]
        if len(self.lanes) > LISTED:
            lines.append(f"and {len(self.lanes) - LISTED:,} more")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.summary()

    def _present(self, layers: Layers) -> Presentation:
        from geotraj.lanes.presentation import present

        return present(self, layers)

    def to_file(self, path: str | Path) -> list[Path]:
        """Save the layers in one GeoPackage, or in another format one file each; give the files."""
        from geotraj.io.writing import write_layers

        tables = Path(path).suffix.lower() in (".gpkg", ".csv", ".parquet")
        layers = {name: layer for name, layer in self.layers.items() if tables or name != "passes"}
        return write_layers(layers, path)
