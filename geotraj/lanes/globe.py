"""The sphere on which lanes are traced, so that one code serves every CRS, the poles and 180°."""

from dataclasses import dataclass

import numpy as np
from pyproj import CRS

from geotraj.cluster.rows import norms
from geotraj.core.kernels import Array, in_chunks
from geotraj.ground.space import Ground

FLATNESS = 1e4
"""Plain coordinates lie on a sphere so many times their extent, which bends them by under 1e-8."""


@dataclass(frozen=True)
class Globe:
    """A sphere about the origin, in metres. A layer that is not on Earth touches it at `middle`."""

    ground: Ground
    radius: float
    middle: Array | None = None

    @classmethod
    def of(cls, ground: Ground, corners: Array) -> "Globe":
        """The sphere for a layer with this ground, and these corners in its own coordinates."""
        crs: CRS | None = ground.crs
        if ground.geod is None and crs is not None and crs.is_projected:
            ground = Ground(crs, geod=crs.get_geod())
        if ground.geod:
            return cls(ground, ground.radius)
        box = ground.to_metres(corners if len(corners) else np.zeros((1, 2)))
        low, high = box.min(axis=0), box.max(axis=0)
        return cls(ground, FLATNESS * float((high - low).max() or 1), (low + high) / 2)

    def place(self, metres: Array) -> Array:
        """The points on the sphere, for points in the metres of `ground`."""
        if self.middle is not None:
            metres = np.column_stack([metres - self.middle, np.full(len(metres), self.radius)])
        points = np.empty(metres.shape)

        def scale(start: int, stop: int) -> None:
            some = metres[start:stop]
            np.multiply(some, (self.radius / norms(some))[:, None], out=points[start:stop])

        in_chunks(scale, len(metres), 1 << 15)
        return points

    def coordinates(self, points: Array) -> Array:
        """The layer's coordinates of points on or near the sphere."""
        if self.middle is not None:
            points = points[:, :2] * (self.radius / points[:, 2:]) + self.middle
        return self.ground.from_metres(points)


def distances_along(points: Array) -> Array:
    """Metres from the first point to each, along the line through them."""
    return np.concatenate([[0], np.cumsum(norms(np.diff(points, axis=0)))])[: len(points)]
