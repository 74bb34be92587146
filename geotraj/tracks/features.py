"""Numbers that describe each track, in metres and seconds."""

import math

import numpy as np
import pandas as pd

from geotraj.core.kernels import Array, in_chunks, kernel
from geotraj.core.progress import Progress, reporting
from geotraj.ground.packed import Layer, Lines, pack_lines

CHUNK = 1 << 17
CLOSED = 1e-9
"""Ends nearer than this share of the length coincide: 180° and -180° differ by rounding."""


def sinuosity(tracks: Layer) -> pd.Series:
    """Each line's length over the distance between its ends, both on the ground.

    It is 1 for a straight line, and NaN where the ends coincide or there is no line.

    >>> from geopandas import GeoSeries
    >>> sinuosity(GeoSeries.from_wkt(["LINESTRING (0 0, 3 0, 3 4)"])).tolist()
    [1.4]
    """
    return pd.Series(sinuosity_of(pack_lines(tracks)), index=tracks.index, name="sinuosity")


def features(tracks: Layer, *, progress: Progress | None = None) -> pd.DataFrame:
    """A table of numbers for each line, on the input's index; NaN where one is undefined.

    ====================== ==========================================================
    length                 metres along the line
    displace               metres between its ends
    sinuosity              length over displace
    head_east, head_north  sine and cosine of the bearing from its start to its end
    turning                degrees turned in all, left and right alike
    spread                 metres from the line to its centre, as a root mean square
    duration, speed        seconds, and metres a second, where the tracks have times
    ====================== ==========================================================

    Times come from the columns `t_start` and `t_end`, or else `duration`, which `build_tracks`
    writes. `progress` is called with the fraction done and the step; it may raise to cancel.

    >>> from geopandas import GeoSeries
    >>> table = features(GeoSeries.from_wkt(["LINESTRING (0 0, 3 0, 3 4)"]))
    >>> table.loc[0, ["length", "displace", "head_east", "turning"]].round(2).tolist()
    [7.0, 5.0, 0.6, 90.0]
    """
    with reporting(progress):
        return features_of(tracks, pack_lines(tracks))


def features_of(tracks: Layer, lines: Lines) -> pd.DataFrame:
    """`features`, for tracks that are packed already."""
    turning, spread = _turning_and_spread(lines)
    displacement, ratio = _displacement(lines), sinuosity_of(lines)
    bearing, is_open = np.full(len(lines), np.nan), np.isfinite(ratio)
    bearing[is_open] = np.radians(lines.ground.bearing(*lines.ends[is_open].transpose(1, 0, 2)))
    table = {
        "length": np.where(lines.counts > 0, lines.lengths, np.nan),
        "displace": displacement,
        "sinuosity": ratio,
        "head_east": np.sin(bearing),
        "head_north": np.cos(bearing),
        "turning": turning,
        "spread": spread,
    }
    if (seconds := durations(tracks)) is not None:
        table["duration"] = seconds
        table["speed"] = table["length"] / np.where(seconds > 0, seconds, np.nan)
    return pd.DataFrame(table, index=tracks.index)


def sinuosity_of(lines: Lines) -> Array:
    """Length over displacement, never under 1; NaN for a closed or missing line."""
    displacement = _displacement(lines)
    is_open = displacement > CLOSED * lines.lengths
    return np.maximum(lines.lengths / np.where(is_open, displacement, np.nan), 1)


def durations(tracks: Layer) -> Array | None:
    """The seconds that each track took, or None if the layer does not say."""
    columns = tracks if isinstance(tracks, pd.DataFrame) else {}
    start, end, given = (columns.get(name) for name in ("t_start", "t_end", "duration"))
    if all(map(pd.api.types.is_datetime64_any_dtype, (start, end))):
        given = end - start  # type: ignore[operator]
    if given is not None and pd.api.types.is_timedelta64_dtype(given):
        given = given.dt.total_seconds()
    if given is None or not pd.api.types.is_numeric_dtype(given) or given.isna().all():
        return None
    return given.to_numpy(dtype=float, na_value=np.nan)


def _displacement(lines: Lines) -> Array:
    return lines.ground.distance(lines.ends[:, 0], lines.ends[:, 1])


def _turning_and_spread(lines: Lines) -> Array:
    measures = np.full((2, len(lines)), np.nan)

    def measure(start: int, stop: int) -> None:
        _turn_and_spread(lines.points, lines.offsets[start : stop + 1], *measures[:, start:stop])

    in_chunks(measure, len(lines), CHUNK * len(lines) // max(1, len(lines.points)), "Measuring")
    return measures


@kernel
def _turn_and_spread(points: Array, offsets: Array, turning: Array, spread: Array) -> None:
    """Write each line's turning and spread, which do not depend on how densely it is sampled.

    (x, y, z) is a segment and (u, v, w) the one before it. On the globe, turns are taken about
    the vertical at their vertex, so that a great circle has none.
    """
    on_globe = points.shape[1] == 3
    for line in range(len(turning)):
        first, stop = offsets[line], offsets[line + 1]
        if first == stop:
            continue
        u = v = w = turned = length = sum_x = sum_y = sum_z = squares = 0.0
        for i in range(first, stop - 1):
            x, y = points[i + 1, 0] - points[i, 0], points[i + 1, 1] - points[i, 1]
            z = points[i + 1, 2] - points[i, 2] if on_globe else 0.0
            step = math.sqrt(x * x + y * y + z * z)
            if step == 0:
                continue
            across, along = u * y - v * x, u * x + v * y + w * z
            if on_globe:
                a, b, c = points[i, 0], points[i, 1], points[i, 2]
                scale = 1 / math.sqrt(a * a + b * b + c * c)
                across = ((v * z - w * y) * a + (w * x - u * z) * b + across * c) * scale
                along -= (u * a + v * b + w * c) * (x * a + y * b + z * c) * scale * scale
            if length > 0:
                turned += math.atan2(abs(across), along)
            mid_x = points[i, 0] - points[first, 0] + x / 2
            mid_y = points[i, 1] - points[first, 1] + y / 2
            mid_z = points[i, 2] - points[first, 2] + z / 2 if on_globe else 0.0
            sum_x, sum_y, sum_z = sum_x + step * mid_x, sum_y + step * mid_y, sum_z + step * mid_z
            squares += step * (mid_x * mid_x + mid_y * mid_y + mid_z * mid_z + step * step / 12)
            u, v, w, length = x, y, z, length + step
        off_centre = (sum_x * sum_x + sum_y * sum_y + sum_z * sum_z) / length
        turning[line] = math.degrees(turned)
        spread[line] = math.sqrt(abs(squares - off_centre) / length) if length > 0 else 0.0
