"""The space in which a layer is measured: its own plane, or Earth-centred x, y, z."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pyproj import CRS, Geod, Transformer
from pyproj.enums import TransformDirection

from geotraj.core.bounds import bounding_box
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_chunks, inlined, kernel, plain

SCALE_ERROR = 0.01
CHUNK = 1 << 16
SHORT_CHORD = 0.003
"""In radii (19 km). Below it, a chord bent to the mean radius is the geodesic within 0.1 mm."""
_TAYLOR = tuple(1 / math.factorial(n) for n in range(18))


@dataclass(frozen=True)
class Ground:
    """Turns a layer's coordinates (`xy`) into metres (`points`), and measures there.

    `geod` is the ellipsoid where points are Earth-centred, and None where they lie in the layer's
    plane, whose unit is `unit` metres. `west` is the longitude at which the layer's map begins.
    """

    crs: CRS | None
    unit: float = 1.0
    geod: Geod | None = None
    west: float = -180.0

    @classmethod
    def of(cls, crs: CRS | None, xy: Array) -> "Ground":
        """The ground for finite (n, 2) coordinates. Only their bounding box matters."""
        if crs is None:
            return cls(None)
        if not (crs.is_geographic or crs.is_projected):
            return cls(crs, _unit(crs))
        box = bounding_box(xy)
        if crs.is_geographic:
            if not in_range(crs, box).all():
                raise misfit(crs, box)
            lon = np.degrees(box[:, 0] * _unit(crs))
            from_zero = (lon >= 0).all() and (lon > 180).any()
            return cls(crs, geod=crs.get_geod(), west=0.0 if from_zero else -180.0)
        if _true_to_scale(crs, tuple(box.ravel())):
            return cls(crs, _unit(crs))
        return cls(crs, geod=crs.get_geod(), west=_central_meridian(crs) - 180.0)

    def to_metres(self, xy: Array) -> Array:
        """(n, 2) or (n, 3) points. They may share memory with `xy`."""
        if self.geod is None:
            return plain(xy if self.unit == 1 else xy * self.unit)
        points = np.empty((len(xy), 3))
        radius, squared_eccentricity = self.geod.a, self.geod.es

        def convert(start: int, stop: int) -> None:
            lonlat = plain(self.to_lonlat(xy[start:stop]))
            if not np.isfinite(lonlat).all():
                raise misfit(self.crs, bounding_box(xy))
            _earth_centred(lonlat.ravel(), radius, squared_eccentricity, points[start:stop].ravel())

        in_chunks(convert, len(xy), CHUNK)
        return points

    def from_metres(self, points: Array) -> Array:
        """The layer's coordinates of points, also of those a little off the surface (means)."""
        if self.geod is None:
            return points / self.unit
        lon, lat = self.lonlat(points)
        return self.from_lonlat(np.column_stack([(lon - self.west) % 360 + self.west, lat]))

    def to_lonlat(self, xy: Array) -> Array:
        """Degrees on the layer's own datum. Needs a geographic or projected CRS."""
        return _convert(self.crs, xy, TransformDirection.FORWARD)

    def from_lonlat(self, lonlat: Array) -> Array:
        """The inverse of `to_lonlat`."""
        return _convert(self.crs, lonlat, TransformDirection.INVERSE)

    def lonlat(self, points: Array) -> tuple[Array, Array]:
        """The longitudes and latitudes of Earth-centred points."""
        x, y, z = points.T
        across = np.hypot(x, y) * (1 - self.ellipsoid.es)
        return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, across))

    @property
    def ellipsoid(self) -> Geod:
        """`geod`, for code that runs only on Earth-centred points."""
        if self.geod is None:
            raise TypeError("a plane has no ellipsoid")
        return self.geod

    @property
    def radius(self) -> float:
        """The mean radius; infinite for a plane."""
        return (2 * self.geod.a + self.geod.b) / 3 if self.geod else math.inf

    def distance(self, a: Array, b: Array) -> Array:
        """Metres along the ground from each point of `a` to the same row of `b`."""
        a, b, metres = plain(a), plain(b), np.empty(len(a))
        radius = self.radius
        in_chunks(lambda i, j: _arcs(a[i:j], b[i:j], radius, metres[i:j]), len(a), 4 * CHUNK)
        return self._geodesic_where_far(a, b, metres)

    def steps(self, points: Array, offsets: Array) -> Array:
        """Metres from the previous vertex to each vertex; 0 for the first of each line."""
        metres, radius = np.zeros(len(points)), self.radius
        a, b, after = points[:-1], points[1:], metres[1:]
        in_chunks(lambda i, j: _arcs(a[i:j], b[i:j], radius, after[i:j]), len(a), 4 * CHUNK)
        metres[offsets[offsets < len(points)]] = 0
        self._geodesic_where_far(a, b, after)
        return metres

    def _geodesic_where_far(self, a: Array, b: Array, metres: Array) -> Array:
        if self.geod:
            far = np.flatnonzero(metres > SHORT_CHORD * self.radius)

            def measure(start: int, stop: int) -> None:
                rows = far[start:stop]
                metres[rows] = self.ellipsoid.inv(*self.lonlat(a[rows]), *self.lonlat(b[rows]))[2]

            in_chunks(measure, len(far), CHUNK // 8)
        return metres

    def bearing(self, a: Array, b: Array) -> Array:
        """Degrees clockwise from north (grid north in a plane), from each of `a` towards `b`."""
        if self.geod is None:
            return np.degrees(np.arctan2(*(b - a).T)) % 360
        return np.asarray(self.geod.inv(*self.lonlat(a), *self.lonlat(b))[0]) % 360

    def between(self, a: Array, b: Array, fraction: Array) -> Array:
        """The points that lie the given fractions of the way from `a` to `b`, on the ground."""
        if self.geod is None:
            return a + (b - a) * fraction[:, None]
        lon, lat = self.lonlat(a)
        azimuth, _, metres = self.geod.inv(lon, lat, *self.lonlat(b))
        lonlat = np.column_stack(self.geod.fwd(lon, lat, azimuth, metres * fraction)[:2])
        points = np.empty((len(a), 3))
        _earth_centred(lonlat.ravel(), self.geod.a, self.geod.es, points.ravel())
        return points

    def chord(self, metres: float) -> float:
        """The straight distance between points that are this far apart along the ground."""
        if self.geod is None:
            return metres
        half_angle = metres / (2 * self.radius)
        return 2 * (self.radius * math.sin(half_angle) if half_angle < math.pi / 2 else self.geod.a)


def in_range(crs: CRS | None, xy: Array) -> Array:
    """Which rows are finite and, in a geographic CRS, a longitude and a latitude."""
    if len(xy) > CHUNK and in_range(crs, bounding_box(xy)).all():
        return np.ones(len(xy), dtype=bool)
    x, y = np.abs(xy).T
    if crs is None or not crs.is_geographic:
        return np.isfinite(x) & np.isfinite(y)
    quarter_turn = math.pi / 2 / _unit(crs) * (1 + 1e-12)
    return (x <= 4 * quarter_turn) & (y <= quarter_turn)


def misfit(crs: CRS | None, box: Array) -> GeotrajError:
    """The error for coordinates that cannot be in the CRS that they claim."""
    (west, south), (east, north) = box
    return GeotrajError(
        f"The CRS ({getattr(crs, 'name', None)}) does not fit the coordinates (x {west:,.6g} to "
        f"{east:,.6g}, y {south:,.6g} to {north:,.6g}); give the CRS that they are really in, "
        "or check that x and y are not swapped."
    )


def _unit(crs: CRS) -> float:
    """Metres, or for a geographic CRS radians, in one unit of the coordinates."""
    return crs.axis_info[0].unit_conversion_factor if crs.axis_info else 1.0


def _central_meridian(crs: CRS) -> float:
    operation = crs.coordinate_operation
    for parameter in operation.params if operation else []:
        if parameter.name.startswith("Longitude of"):
            return math.degrees(float(parameter.value) * parameter.unit_conversion_factor)
    return 0.0


@lru_cache(maxsize=32)
def _unprojection(crs: CRS) -> Transformer:
    return Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)


def _convert(crs: CRS | None, xy: Array, direction: TransformDirection) -> Array:
    """To degrees (forward), or back to the layer's coordinates."""
    if crs is None or crs.geodetic_crs is None:
        raise TypeError("plain coordinates have no longitude")
    degrees = math.degrees(_unit(crs.geodetic_crs))  # 0.9 on a datum in grads
    forward = direction == TransformDirection.FORWARD
    xy = xy if forward else xy / degrees
    if crs.is_projected:
        xy = np.column_stack(_unprojection(crs).transform(xy[:, 0], xy[:, 1], direction=direction))
    return xy * degrees if forward and degrees != 1 else xy


@lru_cache(maxsize=256)
def _true_to_scale(crs: CRS, box: tuple[float, ...]) -> bool:
    """Whether plane distances over the box are ground distances, within SCALE_ERROR.

    Short steps in four directions test the scale; the box's middle row tests for a seam.
    """
    if "Pseudo Mercator" in getattr(crs.coordinate_operation, "method_name", ""):
        return False
    if not box:
        return True
    west, south, east, north = box
    grid = np.stack(np.meshgrid(np.linspace(west, east, 5), np.linspace(south, north, 5)), axis=-1)
    nodes = np.repeat(grid.reshape(-1, 2), 4, axis=0)
    moves = np.tile([[100, 0], [0, 100], [70, 70], [70, -70]], (25, 1))
    a = np.vstack([nodes, grid[2, 0]])
    b = np.vstack([nodes + moves, grid[2, -1] + moves[0]])
    lonlat = [_convert(crs, xy, TransformDirection.FORWARD).T for xy in (a, b)]
    on_ground = (crs.get_geod() or Geod(ellps="WGS84")).inv(*lonlat[0], *lonlat[1])[2]
    in_plane = np.hypot(*(b - a).T) * _unit(crs)
    return not (np.abs(in_plane - on_ground) >= SCALE_ERROR * on_ground).any()


@inlined
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    """By series about the nearest right angle: exact there, and vectorised, unlike libm's."""
    quarters = np.rint(degrees * (1 / 90))
    angle = (degrees - 90 * quarters) * (math.pi / 180)
    sine = cosine = 0.0
    for n in range(16, -1, -2):
        sine = _TAYLOR[n + 1] - sine * (angle * angle)
        cosine = _TAYLOR[n] - cosine * (angle * angle)
    sine *= angle
    quarters -= 4 * np.rint(quarters / 4)
    straight, across = 1 - abs(quarters), quarters * (2 - abs(quarters))
    return sine * straight + cosine * across, cosine * straight - sine * across


@kernel
def _earth_centred(lonlat: Array, radius: float, squared_eccentricity: float, out: Array) -> None:
    """Write x, y, z at height 0 to `out` for each longitude and latitude. Both arrays are flat."""
    for i in range(len(lonlat) // 2):
        east, greenwich = _sine_and_cosine(lonlat[2 * i])
        sine, cosine = _sine_and_cosine(lonlat[2 * i + 1])
        normal = radius / math.sqrt(1 - squared_eccentricity * sine * sine)
        out[3 * i] = normal * cosine * greenwich
        out[3 * i + 1] = normal * cosine * east
        out[3 * i + 2] = normal * (1 - squared_eccentricity) * sine


@kernel
def _arcs(a: Array, b: Array, radius: float, out: Array) -> None:
    """Write the length of each short arc from a[i] to b[i] to `out`."""
    bend = 1 / (24 * radius * radius)
    for i in range(len(a)):
        squared = 0.0
        for axis in range(a.shape[1]):
            squared += (a[i, axis] - b[i, axis]) ** 2
        out[i] = math.sqrt(squared) * (1 + squared * bend)
