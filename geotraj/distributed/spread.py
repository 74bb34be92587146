"""A layer that lies on the workers, and the `Source` through which mining reaches it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from dask.delayed import Delayed
from geopandas import GeoDataFrame, GeoSeries
from geopandas.array import GeometryArray

from geotraj.cluster.rows import runs
from geotraj.core.kernels import Array
from geotraj.distributed.tasks import as_frame, gather, keep, task
from geotraj.ground.packed import Layer, Lines, geometry_of, offsets_of, pack_lines
from geotraj.ground.space import Ground, bounding_box
from geotraj.io.wkb import to_wkb
from geotraj.routes.source import Part, shapes_of

SHOWN = 20_000
"""Work on more tracks than this shows its progress."""


class Outline(NamedTuple):
    """What the client knows of a partition. `empty` is its layer with no rows."""

    empty: GeoDataFrame
    n_rows: int
    n_vertices: int
    box: Array


def pack(layer: Layer) -> tuple[pd.DataFrame, Any, Outline]:
    """A layer's other columns, its geometry as WKB, and its outline.

    Dask can weigh WKB, and spill it to disk at no cost. It can do neither with shapely's objects.
    """
    geometry = geometry_of(layer)
    frame = layer if isinstance(layer, GeoDataFrame) else GeoDataFrame(geometry=geometry)
    shapes = np.asarray(geometry.array)
    n_vertices = int(shapely.get_num_coordinates(shapes).sum())
    outline = Outline(frame.take([]), len(frame), n_vertices, box_of(geometry))
    table = pd.DataFrame(frame.drop(columns=frame.active_geometry_name))
    return table, to_wkb(shapes), outline


def box_of(layer: Layer) -> Array:
    """Two corners of the layer, or none if it has no finite ones."""
    corners = shapely.bounds(np.asarray(geometry_of(layer).array)).reshape(-1, 2)
    return bounding_box(corners[np.isfinite(corners).all(axis=1)])


@dataclass(frozen=True)
class SpreadLayer:
    """Partition i has the rows starts[i]:starts[i + 1]. `empty` is the layer with no rows."""

    tables: list[Delayed]
    geometries: list[Delayed]
    starts: Array
    empty: GeoDataFrame
    n_vertices: int
    corners: Array

    @classmethod
    def of(cls, layers: Sequence[Delayed]) -> "SpreadLayer":
        """Compute the partitions, and keep them."""
        packs = [task(pack, layer) for layer in layers]
        return cls.packed(*keep(*([p[i] for p in packs] for i in range(3)), step="Reading"))

    @classmethod
    def packed(
        cls, tables: list[Delayed], geometries: list[Delayed], outlines: list[Delayed]
    ) -> "SpreadLayer":
        """From the kept results of `pack`, with the rows and the columns that all of them have."""
        empties, counts, vertices, boxes = zip(*gather(outlines), strict=True)
        used = np.flatnonzero(counts).tolist() or [0]
        shared = set.intersection(*(set(empties[i].columns) for i in used))
        empty = empties[used[0]]
        return cls(
            [tables[i] for i in used],
            [geometries[i] for i in used],
            offsets_of(np.array(counts)[used]),
            empty[[name for name in empty.columns if name in shared]],
            sum(vertices),
            np.concatenate(boxes),
        )

    def numbered(self, column: str) -> "SpreadLayer":
        """The layer with its index, and this column, counting through all partitions."""
        tables = [
            task(_numbered, table, column=column, start=start)
            for table, start in zip(self.tables, self.starts, strict=False)
        ]
        return replace(self, tables=tables)

    def partitions(self) -> list[Delayed]:
        """Tasks that give GeoDataFrames."""
        pairs = zip(self.tables, self.geometries, strict=True)
        return [task(_unpack, *pair, empty=self.empty) for pair in pairs]

    def to_frame(self) -> Any:
        """A lazy frame, of a `numbered` layer."""
        divisions = (*self.starts[:-1].tolist(), max(0, int(self.starts[-1]) - 1))
        return as_frame(self.partitions(), self.empty, divisions)

    def lines(self, rows: Array) -> GeoSeries:
        """The geometries of some rows, on the client."""
        wanted, where = np.unique(rows, return_inverse=True)
        shares = np.split(wanted, wanted.searchsorted(self.starts[1:-1]))
        tasks = [
            task(_from_wkb, wkb, rows=own - start)
            for wkb, own, start in zip(self.geometries, shares, self.starts, strict=False)
        ]
        return GeoSeries(np.concatenate(gather(tasks))[where], crs=self.empty.crs)

    def without_geometry(self) -> GeoDataFrame:
        """Every row, on the client, with None for its geometry."""
        table = pd.concat(gather(self.tables))
        return _layer(table, np.full(len(table), None), self.empty)


class DaskSource:
    """Tracks on the workers, each partition beside its shapes."""

    def __init__(self, layer: SpreadLayer, count: int) -> None:
        self.layer, self.ground = layer, Ground.of(layer.empty.crs, layer.corners)
        shapes = [
            task(_resample, *pair, count=count, ground=self.ground)
            for pair in zip(layer.tables, layer.geometries, strict=True)
        ]
        (self._shapes,) = keep(shapes, step="Resampling")

    def each(self, work: Callable[[Part, Array], Array], rows: Array) -> Array:
        shares = self._shares(rows) or {0: (rows, rows)}
        tasks = [
            task(_work, self._shapes[i], None if work is shapes_of else self.layer.geometries[i],
                 work=work, rows=own, ground=self.ground)
            for i, (_, own) in shares.items()
        ]  # fmt: skip
        results = gather(tasks, "Going through the tracks" if len(rows) > SHOWN else None)
        whole = np.empty((len(rows), *results[0].shape[1:]), results[0].dtype)
        for places, _ in reversed(shares.values()):
            whole[places] = results.pop()
        return whole

    def _shares(self, rows: Array) -> dict[int, tuple[Array, Array]]:
        """For each partition with any of the rows: their places among these, and in it."""
        starts = self.layer.starts
        owned = enumerate(runs(starts.searchsorted(rows, "right") - 1))
        return {i: (places, rows[places] - starts[i]) for i, places in owned if len(places)}


class _StoredPart(Part):
    """A partition whose geometry is unpacked only if the work asks for it."""

    def __init__(self, shapes: Array, wkb: Any, ground: Ground) -> None:
        self.shapes, self._wkb, self._ground = shapes, wkb, ground

    @cached_property
    def geometry(self) -> Array:  # type: ignore[override]
        return _from_wkb(self._wkb)

    @cached_property
    def lines(self) -> Lines:  # type: ignore[override]
        return pack_lines(GeoSeries(self.geometry), self._ground)


def _from_wkb(wkb: Any, rows: Array | slice = slice(None)) -> Array:
    return shapely.from_wkb(np.asarray(wkb, object)[rows])


def _layer(table: pd.DataFrame, shapes: Array, empty: GeoDataFrame) -> GeoDataFrame:
    name, table = empty.active_geometry_name, table.copy(deep=False)
    table[name] = GeometryArray(shapes, crs=empty.crs)
    return GeoDataFrame(table[empty.columns], geometry=name)


def _unpack(table: pd.DataFrame, wkb: Any, empty: GeoDataFrame) -> GeoDataFrame:
    return _layer(table, _from_wkb(wkb), empty)


def _numbered(table: pd.DataFrame, column: str, start: int) -> pd.DataFrame:
    index = pd.RangeIndex(start, start + len(table))
    return table.set_axis(index).assign(**{column: index.to_numpy()})


def _resample(table: pd.DataFrame, wkb: Any, count: int, ground: Ground) -> Array:
    return Part(GeoSeries(_from_wkb(wkb), table.index), count, ground).shapes


def _work(shapes: Array, wkb: Any, work: Any, rows: Array, ground: Ground) -> Array:
    return work(_StoredPart(shapes, wkb, ground), rows)
