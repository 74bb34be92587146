"""A local plane for each line or region, for what shapely can only do in a plane.

The projection is gnomonic about the run's own centre. It keeps geodesics straight and shortens no
distance, so thinning there never drops a vertex that lies beyond the tolerance on the ground.
"""

import math

import numpy as np

from geotraj.core.kernels import Array, in_chunks, kernel
from geotraj.ground.packed import sum_by_line
from geotraj.ground.space import CHUNK, Ground

HORIZON = math.radians(70)
"""Beyond this angle from the centre the scale stops growing, so that the far side fits too."""


def local_frames(ground: Ground, points: Array, offsets: Array) -> Array:
    """(n, 3, 3) for each run of Earth-centred points: unit east, unit north, and its centre."""
    up = sum_by_line(points, offsets) + np.array([1e-6, 0, 0])  # Never zero, nor on the axis.
    up /= np.linalg.norm(up, axis=1, keepdims=True)
    east = np.cross([0.0, 0.0, 1.0], up)
    east /= np.linalg.norm(east, axis=1, keepdims=True)
    a, b = ground.ellipsoid.a, ground.ellipsoid.b
    centre = up / np.linalg.norm(up / [a, a, b], axis=1, keepdims=True)
    return np.stack([east, np.cross(up, east), centre], axis=1)


def flatten(ground: Ground, points: Array, offsets: Array) -> Array:
    """(n, 2) metres in each run's own plane. Points that are in a plane already stay as is."""
    if ground.geod is None:
        return points
    frames, flat = local_frames(ground, points, offsets), np.empty((len(points), 2))
    size = CHUNK * len(frames) // max(1, len(points))
    in_chunks(
        lambda i, j: _gnomonic(points, offsets[i : j + 1], frames[i:j], flat), len(frames), size
    )
    return flat


def unflatten(flat: Array, frames: Array) -> Array:
    """Earth-centred points, near the surface, from `flatten`'s points and the frame of each."""
    east, north, centre = frames.transpose(1, 0, 2)
    radius = np.linalg.norm(centre, axis=1, keepdims=True)
    reach = np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-300)
    beyond = np.maximum(reach / radius - math.tan(HORIZON), 0)
    angle = np.arctan(reach / radius - beyond) + beyond * math.cos(HORIZON) ** 2
    outward = (flat[:, :1] * east + flat[:, 1:] * north) / reach
    return centre * np.cos(angle) + outward * radius * np.sin(angle)


@kernel
def _gnomonic(points: Array, offsets: Array, frames: Array, out: Array) -> None:
    """Write the points of each run, projected in that run's frame, to `out`."""
    for run in range(len(frames)):
        radius = math.sqrt(frames[run, 2, 0] ** 2 + frames[run, 2, 1] ** 2 + frames[run, 2, 2] ** 2)
        for i in range(offsets[run], offsets[run + 1]):
            east = north = up = 0.0
            for axis in range(3):
                east += points[i, axis] * frames[run, 0, axis]
                north += points[i, axis] * frames[run, 1, axis]
                up += points[i, axis] * frames[run, 2, axis] / radius
            across = math.sqrt(east * east + north * north)
            if across <= up * math.tan(HORIZON):
                scale = radius / up
            else:
                beyond = (math.atan2(across, up) - HORIZON) / math.cos(HORIZON) ** 2
                scale = radius * (math.tan(HORIZON) + beyond) / max(across, 1e-9)
            out[i, 0], out[i, 1] = east * scale, north * scale
