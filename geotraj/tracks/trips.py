"""Trips as packed lines, with the row and the time of each vertex."""

from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from geotraj.core.kernels import Array
from geotraj.ground.packed import Lines, offsets_of
from geotraj.tracks.journeys import Journeys


class Trips:
    """Line i is the track `first_id + i`."""

    def __init__(self, journeys: Journeys) -> None:
        self._journeys, self.first_id = journeys, 0
        self.fixes, self.rows = journeys.fixes, journeys.trips.rows
        xy, ground = self.fixes.xy[self.rows], journeys.ground
        self.lines = Lines(xy, ground.to_metres(xy), offsets_of(journeys.trips.counts), ground)
        self.movers = journeys.tracks([])["mover"].array
        times = journeys.roles.times
        self._zone = None if times is None else times.dt.tz
        self.seconds = np.full(len(xy), np.nan)
        if times is not None:
            self.seconds = pd.DatetimeIndex(times).as_unit("us").asi8[self.rows] / 1e6

    def times(self, seconds: Array) -> Any:
        """Seconds since 1970 as datetimes in the zone of the fixes."""
        times = pd.to_datetime(np.round(seconds * 1e6), unit="us", utc=True)
        return times.tz_convert(self._zone).array

    def tracks(self) -> GeoDataFrame:
        """A line for each trip."""
        return self._journeys.tracks(self._journeys.constant_columns())
