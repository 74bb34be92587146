"""The names that people give to the columns for position, time and mover.

Each table is a list of ranks, the surest first. Names are compared by `key`.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from geotraj.core.result_columns import NAME_LIMIT

Ranks = Sequence[frozenset[str]]
_OTHERS = frozenset({"next", "previous", "prev", "last", "lead", "leading", "nearest", "other"})


@lru_cache(10_000)
def key(name: Any) -> str:
    """A name without case, punctuation or a unit in brackets.

    >>> key("# Timestamp"), key("Latitude (°N)"), key("location-long")
    ('timestamp', 'latitude', 'locationlong')
    """
    return re.sub(r"[(\[].*[)\]]|[\W_]", "", str(name).lower())


def words(name: Any) -> list[str]:
    """The words of a name: gps, lat and deg of gpsLat_deg."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())


def ranked(columns: Iterable[Any], ranks: Ranks) -> list[list[Any]]:
    """The columns of each rank that has any: by their whole names, and then by their endings.

    >>> ranked(["vehicle.trip.trip_id", "vehicle.stop.id", "track"], TRIP)
    [['track'], ['vehicle.trip.trip_id']]
    """
    keys = {name: key(name) for name in columns}
    endings = {name: _ending(name) for name in keys}
    found = [[name for name in keys if _has_rank(name, keys[name], rank)] for rank in ranks]
    found += [[name for name in keys if endings[name] in rank] for rank in ranks]
    return [names for names in found if names]


def among(columns: Iterable[Any], ranks: Ranks) -> list[Any]:
    """The columns of any rank, the surest first."""
    return list(dict.fromkeys(name for rank in ranked(columns, ranks) for name in rank))


def unique(labels: Sequence[str], limit: int = 1000, *, any_case: bool = True) -> list[str]:
    """Names of at most `limit` bytes that differ; with `any_case`, in more than letter case."""
    fold = str.lower if any_case else str
    reserved, taken = set(map(fold, labels)), set()
    result = []
    for place, label in enumerate(labels):
        stem, number = (label or f"column_{place + 1}").encode(), 1
        name = stem[:limit].decode(errors="ignore").rstrip()
        while fold(name) in taken or (name != label and fold(name) in reserved):
            ending = f"_{(number := number + 1)}"
            name = stem[: limit - len(ending)].decode(errors="ignore") + ending
        taken.add(fold(name))
        result.append(name)
    return result


@lru_cache(10_000)
def _ending(name: Any) -> str:
    """The key of the last field of a nested record's name, or "" if the name is not such."""
    parts, field = words(name), key(str(name).rpartition(".")[2])
    if len(parts) > 2 and parts[-1] in ("id", "ref") and not _OTHERS & set(parts):
        return parts[-2] + parts[-1]
    return field if field not in (key(name), "id", "name") and len(field) > 2 else ""


@lru_cache(10_000)
def _has_rank(name: Any, its_key: str, rank: frozenset[str]) -> bool:
    may_be_cut = len(str(name)) == NAME_LIMIT and len(its_key) >= NAME_LIMIT - 2  # By a shapefile.
    return its_key in rank or (may_be_cut and any(known.startswith(its_key) for known in rank))


def _ranks(*lists: str) -> Ranks:
    return [frozenset(names.split()) for names in lists]


def _ids(things: str, endings: str = "id no nr number identifier code key uid uuid") -> str:
    """Each thing alone, before each ending, and after "id"."""
    forms = ["{}", "id{}", *("{}" + ending for ending in endings.split())]
    return " ".join(form.format(thing) for thing in things.split() for form in forms)


LONGITUDE = _ranks(
    "longitude lon lng locationlong decimallongitude longitud lengtegraad längengrad",
    "long",
)
LATITUDE = _ranks("latitude lat locationlat decimallatitude latitud breedtegraad breitengrad")
EASTING = _ranks("x", "easting eastings east utmeasting utmx utme xcoord xcoordinate posx pointx")
NORTHING = _ranks(
    "y", "northing northings north utmnorthing utmy utmn ycoord ycoordinate posy pointy"
)
SHAPE = _ranks("wkt geometry geom thegeom wktgeom geometrywkt geomwkt shape wkb wkbgeometry")
(UNIT_WORDS,) = _ranks("n e s w north east south west deg degrees")
(MOTION_WORDS,) = _ranks("acc accel acceleration vel velocity speed gyro mag error")
(POSITION_WORDS,) = _ranks("position pos location coordinates coords point polyline lat latlng")

TIME = _ranks(
    "timestamp basedatetime datetime isotime timestamputc datetimeutc utcdatetime utctimestamp",
    "time timeutc utctime",
    "t ts timestampms epoch unixtime epochtime gpstime fixtime postime positiontime timeposition "
    "recordedat recordedattime acquisitiontime eventtime utc when zeit zeitstempel tijd "
    "heure hora",
    "date dateutc utcdate gmtdate gpsdate eventdate datum fecha",
)
TIME_WORDS = frozenset({"time", "timestamp", "datetime", "date", "epoch"})
STORED_WORDS = frozenset({"created", "updated"})
NOT_FIX_TIME_WORDS = STORED_WORDS | _ranks("eta etd birth start end arrival departure zone")[0]
CALENDAR = _ranks("year yr yyyy", "month mo", "day dd", "hour hr hh", "minute min", "second sec")
DAY_OF_YEAR = _ranks("doy dayofyear yday yearday julianday jday")
VERTEX_TIMES = _ranks("times timestamps datetimes coordtimes coordinateproperties time timestamp")

THINGS = _ranks(
    "vehicle veh vessel ship boat aircraft plane bus taxi cab truck car train bike individual "
    "animal bird storm cyclone mover drifter buoy person pedestrian agent"
)[0]
(DEVICES,) = _ranks("device tag collar tracker user driver unit asset platform")
TRIP = _ranks(
    "trajid",
    _ids("trip track trajectory traj voyage journey ride") + " flightid flightuid trackfid",
)
VEHICLE = _ranks(
    "mmsi icao24 individuallocalidentifier individualid sid",
    _ids(" ".join(THINGS)) + " vehicleref",
    _ids(" ".join([*DEVICES, "imei"]))
    + " taglocalidentifier deviceinfoserial icao hex hexident ssvid ptt",
)
BARE_ID = _ranks(
    "id",
    "identifier uid objectid objid entityid",
    "imo imonumber",
    "callsign flight flightnumber registration tailnumber",
    " ".join(f"{thing}name" for thing in [*THINGS, "track", "trip"]),
    "name",
    "folder",
)
AVIATION = _ranks("icao24 icao hex hexident squawk callsign flight groundspeed")
DANISH_AIS = _ranks("timestamp", "typeofmobile", "mmsi")
SOURCE_FILE = "file"
SEGMENT = "track_seg_id"  # As GDAL calls the number of a GPX segment.
(NOT_ID_WORDS,) = _ranks(
    "status state mode phase type class quality speed heading course bearing sog cog altitude alt "
    "ele elevation hour day month year satellites sats sat nsat dop hdop accuracy fix provider lc "
    "count battery voltage temperature temp activity signal rssi"
)


def is_id(name: Any, beside: Iterable[Any] = ()) -> bool:
    """Whether a column's name says that it holds labels, which must be kept as written."""
    named = ranked([name], [*TRIP, *VEHICLE, *BARE_ID]) or words(name)[-1:] == ["id"]
    return name == "by_value" or (bool(named) and not may_be_course(name, beside))


def may_be_course(name: Any, beside: Iterable[Any]) -> bool:
    """Among an aircraft's columns, "track" is often degrees from north."""
    return key(name) == "track" and bool(ranked(beside, AVIATION))
