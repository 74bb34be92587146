"""A Dask frame as fixes or as lines, for the functions that take one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dask.dataframe.utils import make_meta
from geopandas import GeoDataFrame, GeoSeries

from geotraj.core.errors import GeotrajError
from geotraj.distributed.building import SpreadFixes
from geotraj.distributed.spread import box_of
from geotraj.distributed.survey import Piece, Survey
from geotraj.distributed.tasks import gather, task
from geotraj.ground.packed import Layer, geometry_of, point_coordinates
from geotraj.ground.space import Ground
from geotraj.io.combining import Named
from geotraj.io.fixes import Contents, Fixes, flat, with_index
from geotraj.io.positions import place
from geotraj.io.reading import Reader

PLACING = ("x", "y", "crs")
"""The options of `read` that a function on a Dask frame of fixes takes too."""


def fixes_of(frame: Any, options: dict[str, Any]) -> SpreadFixes:
    """The fixes of a frame, placed by the `x`, `y` and `crs` that this takes out of the options."""
    if isinstance(frame, SpreadFixes):
        return frame
    reader = Reader(*(options.pop(name, None) for name in PLACING))
    read = partial(_placed, reader=reader)
    survey = Survey.of([Piece(read, (partition,)) for partition in frame.to_delayed()])
    if not survey.sample.of_points:
        raise GeotrajError("This needs points, but the frame holds other shapes; give fixes.")
    return SpreadFixes(survey, survey.mould(), Fixes.at(*survey.sample))


def _placed(frame: Any, reader: Reader) -> tuple[Named, str]:
    """A partition's positions, from its geometry or else as `read` finds them in a table."""
    if isinstance(frame, GeoDataFrame | GeoSeries):
        point_coordinates(frame.iloc[:1])  # It refuses lines, which would come as their vertices.
        fixes = Fixes.of(frame)
        source = Contents(fixes.table, fixes.points, fixes.crs)
        if reader.x is None and reader.crs is None:
            return [(Path("a partition"), source)], "geometry"
    else:
        source = Contents(with_index(pd.DataFrame(frame)))
    source, origin = place(source, reader.x, reader.y, reader.crs)
    return [(Path("a partition"), flat(source))], origin


def common_ground(tracks: Any) -> Ground:
    """One ground for all partitions. Only in a projection does it depend on where the lines are."""
    crs, corners = geometry_of(make_meta(tracks)).crs, [np.empty((0, 2))]
    if crs is not None and crs.is_projected:
        corners = gather([task(box_of, part) for part in tracks.geometry.to_delayed()], "Reading")
    return Ground.of(crs, np.concatenate(corners))


def by_row(tracks: Any, work: Callable[[Layer], Any]) -> Any:
    """The lazy result of work on each partition. The first call, on no rows, checks the options."""
    return tracks.map_partitions(work, meta=work(make_meta(tracks)), enforce_metadata=False)
