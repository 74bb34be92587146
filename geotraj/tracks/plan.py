"""The options of `build_tracks`, checked once against the fixes, for every batch and partition."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geotraj.core.errors import GeotrajError
from geotraj.ground.space import Ground, bounding_box, in_range, misfit
from geotraj.io.fixes import Fixes
from geotraj.io.schema import Schema
from geotraj.tracks.areas import GivenPlaces, polygons_of
from geotraj.tracks.attributes import Aggregate, Summaries, wanted_summaries
from geotraj.tracks.rules import Duration, Rules, Speed, is_auto

_YEAR_LAST = re.compile(r"\s*\d{1,2}[./-]\d{1,2}\b")
"""Such a date may have its day or its month first."""


@dataclass(frozen=True)
class Plan:
    """`votes` says whether the fleet's places end trips; `places` are the user's, if any."""

    schema: Schema
    ground: Ground
    rules: Rules
    votes: bool
    places: GivenPlaces | None
    clip: shapely.Geometry | None
    start: pd.Timestamp | None
    end: pd.Timestamp | None
    summaries: Summaries

    @classmethod
    def of(
        cls,
        fixes: Fixes,
        *,
        max_gap: Duration = "auto",
        stops: Duration = "auto",
        max_speed: Speed = "auto",
        places: Any = "auto",
        stop_radius: str | float = "auto",
        clip: Any = None,
        start: Any = None,
        end: Any = None,
        aggregate: Aggregate = None,
    ) -> "Plan":
        """The plan for some fixes that have their schema, or for a sample of them."""
        rules, ground = Rules.of(max_gap, stops, max_speed, stop_radius), ground_of(fixes)
        schema = fixes.schema or Schema([], [], [], None)
        given = None if places is None or is_auto(places) else GivenPlaces.of(places, ground)
        if fixes.times is None:
            asked = [name for name, value in vars(rules).items() if math.isfinite(value)]
            others = {"places": given, "start": start, "end": end}
            if asked := asked + [name for name, value in others.items() if value is not None]:
                raise GeotrajError(
                    f"{asked[0]}= needs the time of each fix; name its column with time=."
                )
        zone = None if fixes.times is None else fixes.times.dt.tz
        start, end = _moment("start", start, zone), _moment("end", end, zone)
        if start is not None and end is not None and start >= end:
            raise GeotrajError(f"start ({start}) must be before end ({end}).")
        if clip is not None:
            clip = shapely.union_all(polygons_of("clip", clip, fixes.crs))
        votes = is_auto(places) and stops is not None and not schema.trip
        summaries = wanted_summaries(fixes.table, aggregate)
        return cls(schema, ground, rules, votes, given, clip, start, end, summaries)

    def check_timed(self, what: str, n_fixes: int) -> None:
        """Refuse to find these among fixes that have no time."""
        if self.schema.clock is None and n_fixes:
            raise GeotrajError(
                f"Finding {what} needs the time of each fix; name its column with time=."
            )


def ground_of(fixes: Fixes) -> Ground:
    """The ground for those fixes that have a position.

    A few beyond the range of degrees are a receiver's "not available"; most mean a wrong CRS.
    """
    xy, placed = fixes.xy, in_range(fixes.crs, fixes.xy)
    if placed.all():
        return Ground.of(fixes.crs, xy)
    given = np.isfinite(xy).all(axis=1) & (xy != (181, 91)).any(axis=1)
    if 2 * placed.sum() < given.sum():
        raise misfit(fixes.crs, bounding_box(xy[given]))
    return Ground.of(fixes.crs, xy.compress(placed, axis=0))


def _moment(name: str, value: Any, zone: Any) -> pd.Timestamp | None:
    """The option as a time in the zone of the fixes; times with no zone are taken for UTC."""
    if value is None:
        return None
    is_unclear = isinstance(value, Number) or (isinstance(value, str) and _YEAR_LAST.match(value))
    with suppress(ValueError, TypeError):
        if not is_unclear and (moment := pd.Timestamp(value)) is not pd.NaT:
            if moment.tz is not None:
                return moment.tz_convert(zone)
            return moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    raise GeotrajError(f'{name} must be a time, year first, as "2024-05-01 06:00", not {value!r}.')
