"""The public function of `geotraj.lanes`, for a Dask frame.

Lanes are traced through all tracks at once. The workers keep the lines, and send the client only
their coordinates, which it lets go of afterwards.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from dask.dataframe.utils import make_meta
from geopandas import GeoSeries

from geotraj.core import checks
from geotraj.core.kernels import Array
from geotraj.distributed.spread import SpreadLayer
from geotraj.distributed.tasks import gather, task
from geotraj.ground.packed import Lines, geometry_of, offsets_of, pack_lines
from geotraj.ground.space import Ground
from geotraj.lanes import network
from geotraj.lanes.result import LaneResult


@dataclass(frozen=True, repr=False, eq=False)
class DaskLaneResult(LaneResult):
    """A LaneResult whose `tracks` have None for their lines, which stay on the workers."""

    _layer: SpreadLayer

    def _lines(self, rows: Array) -> GeoSeries:
        return self._layer.lines(rows)


def find_lanes(tracks: Any, **options: Any) -> DaskLaneResult:
    geometry_of(make_meta(tracks))
    network.checked(make_meta(tracks), **options)
    return lanes_of(SpreadLayer.of(tracks.to_delayed()), **options)


def lanes_of(layer: SpreadLayer, **options: Any) -> DaskLaneResult:
    """As `find_lanes`, with its `min_tracks`, `width` and `by`."""
    parameters = network.checked(layer.empty, **options)
    checks.fits(
        network.BYTES_PER_VERTEX * layer.n_vertices,
        f"Finding lanes in {layer.n_vertices:,} vertices",
        "give a shorter period or a smaller area, or simplify the tracks",
    )
    ground = Ground.of(layer.empty.crs, layer.corners)
    pairs = zip(layer.tables, layer.geometries, strict=True)
    packed = gather([task(_packed, *pair, ground=ground) for pair in pairs], "Fetching the lines")
    xy, counts = map(np.concatenate, zip(*packed, strict=True))
    del packed
    lines = Lines(xy, ground.to_metres(xy), offsets_of(counts), ground)
    found = network.lanes_of(lines, layer.without_geometry(), parameters)
    return DaskLaneResult(**vars(found), _layer=layer)


def _packed(table: pd.DataFrame, wkb: Any, ground: Ground) -> tuple[Array, Array]:
    lines = pack_lines(GeoSeries(shapely.from_wkb(np.asarray(wkb, object)), table.index), ground)
    return lines.xy, lines.counts
