"""Where mining gets its tracks from: this process, or the partitions on a cluster."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from geopandas import GeoSeries

from geotraj.core.kernels import Array
from geotraj.ground.packed import pack_lines
from geotraj.ground.space import Ground
from geotraj.routes.shapes import steady_shapes


class Part:
    """Some tracks, packed and resampled once. `shapes` is NaN for a line of no length."""

    def __init__(self, geometry: GeoSeries, count: int, ground: Ground | None = None) -> None:
        self.geometry = np.asarray(geometry.array)
        self.lines = pack_lines(geometry, ground)
        self.shapes = steady_shapes(self.lines, count)


class Source(Protocol):
    """All that mining asks of the tracks. Rows are positions among them all."""

    ground: Ground

    def each(self, work: Callable[[Part, Array], Array], rows: Array) -> Array:
        """One result for each of the rows, from `work(part, its rows)` run where they are."""


class LocalSource:
    """Tracks that are all in this process."""

    def __init__(self, geometry: GeoSeries, count: int) -> None:
        self._part = Part(geometry, count)
        self.ground = self._part.lines.ground

    def each(self, work: Callable[[Part, Array], Array], rows: Array) -> Array:
        return work(self._part, rows)


def shapes_of(part: Part, rows: Array) -> Array:
    """For `Source.each`: the rows' shapes."""
    return part.shapes[rows]


def geometries_of(part: Part, rows: Array) -> Array:
    """For `Source.each`: the rows' own geometries."""
    return part.geometry[rows]
