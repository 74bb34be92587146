"""The tools that find routes, lanes and regions, and put new tracks on routes."""

from ...core import defaults
from ..model import Extra, Holds, Kind, Layer, Option, Tool
from ..options import (
    BUILDING,
    BUILDING_LAYERS,
    CORRIDOR_SHARE,
    FINDING_REGIONS,
    PLOT,
    SAVED_ROUTES,
    TRACKS,
    choice,
)

_BY = Option(
    "by",
    Kind.COLUMN,
    "Mine apart by",
    "Mine each value of this column (a vessel type, a season) apart.",
)
_SHARE = Option(
    "share",
    Kind.NUMBER,
    "Share of traffic in a corridor",
    "How much of its traffic each corridor holds, if corridors are written.",
    unit="0 to 1",
    default=CORRIDOR_SHARE,
    advanced=True,
)
_LANES = Layer("lanes", Holds.LINES, "Lanes", "Directed centre lines from junction to junction.")
_CORRIDORS = Layer(
    "corridors",
    Holds.POLYGONS,
    "Corridors",
    "A polygon about each line, as wide as its traffic.",
    switch="off",
)
_REPORT = Extra("report", (".html",), "Report", "One page with the map, tables and charts.")

ROUTES = Tool(
    "routes",
    "Mine routes",
    "Find the predominant routes among fixes or tracks.",
    "Tracks that travel the same way, in the same direction, make a route, and the most central "
    "of them is its line. Every track comes back with its route, or with -1 and the reason in "
    "fate. Lanes show the stretches that tracks share whatever their ends. "
    "No option is needed: whatever is left out is chosen from the data, and reported.",
    (
        "ais.csv -o routes.gpkg",
        "'ais/*.parquet' -o routes.gpkg --report routes.html",
        "trips.shp -o routes.gpkg --regions ports.gpkg --by vessel_type",
        "ais.csv -o routes.gpkg --lanes off --corridors on --share 0.95",
    ),
    (
        TRACKS,
        Layer(
            "regions",
            Holds.POLYGONS,
            "Your own regions",
            "Polygons of ports, depots or colonies, to use and name as origins and destinations "
            "in place of regions found in the data.",
            required=False,
        ),
        *BUILDING_LAYERS,
    ),
    (
        *BUILDING,
        _BY,
        Option(
            "min_tracks",
            Kind.COUNT,
            "Fewest tracks in a route",
            "A group of fewer tracks is no route.",
            default=defaults.MIN_TRACKS,
        ),
        choice(
            "method",
            "Method",
            "adaptive makes each choice from the data; classic is the published recipe.",
            defaults.MINING_METHODS,
            rare=True,
        ),
        Option(
            "k",
            Kind.COUNT,
            "Number of routes",
            "How many routes to find. Chosen from the data if left out.",
            advanced=True,
        ),
        *FINDING_REGIONS,
        choice(
            "metric",
            "Distance between tracks",
            "dtw measures the typical gap between two tracks, frechet the widest.",
            defaults.METRICS,
            rare=True,
        ),
        Option(
            "resample",
            Kind.COUNT,
            "Points to compare tracks on",
            "Tracks are compared on this many evenly spaced points. "
            "Chosen from the data if left out.",
            advanced=True,
        ),
        Option(
            "filter_columns",
            Kind.NUMERIC_COLUMNS,
            "Columns to filter on",
            "Tracks that are odd in these numeric columns are taken off their route.",
            advanced=True,
        ),
        choice(
            "filter_method",
            "Filter method",
            "How tracks that are odd in those columns are found.",
            defaults.FILTER_METHODS,
            rare=True,
        ),
        _SHARE,
    ),
    (
        Layer("routes", Holds.LINES, "Routes", "One line for each route; 0 is the busiest."),
        Layer("tracks", Holds.LINES, "Tracks", "Every track, with its route and its fate."),
        Layer("regions", Holds.POLYGONS, "Regions", "Where routes begin and end."),
        Layer(
            "flows", Holds.LINES, "Flows", "The count for each origin and destination.", minor=True
        ),
        _LANES._replace(switch="on"),
        _CORRIDORS,
    ),
    (_REPORT, PLOT),
    on_dask=True,
)

LANES = Tool(
    "lanes",
    "Find lanes",
    "Find the network of stretches that many tracks share, whatever their ends.",
    "A lane is a fairway, a street or a flyway, in one direction, with its passages (n_tracks), "
    "movers and width. Lanes meet exactly at their nodes, so network analysis works on them.",
    (
        "ais.csv -o lanes.gpkg --plot lanes.png",
        "tracks.gpkg -o lanes.gpkg --corridors on --share 0.95 --passes off",
    ),
    (TRACKS, *BUILDING_LAYERS),
    (
        *BUILDING,
        _BY,
        Option(
            "min_tracks",
            Kind.COUNT,
            "Fewest passages in a lane",
            "A stretch with fewer passages is no lane.",
            default=defaults.MIN_TRACKS,
        ),
        Option(
            "width",
            Kind.DISTANCE,
            "Width of a lane",
            "How wide a lane's traffic is. Chosen from the data, place by place, if left out.",
            unit="metres",
            advanced=True,
        ),
        _SHARE,
    ),
    (
        _LANES,
        Layer("nodes", Holds.POINTS, "Nodes", "Where lanes begin, end and meet.", minor=True),
        Layer(
            "passes",
            Holds.TABLE,
            "Passes",
            "Each track's lanes in order, with the time and the track's own columns.",
            switch="on",
        ),
        _CORRIDORS,
    ),
    (_REPORT, PLOT),
    on_dask=True,
)

REGIONS = Tool(
    "regions",
    "Find regions",
    "Find the places where tracks begin, end or turn.",
    "Tracks are thinned, their remaining vertices are clustered by DBSCAN, and each cluster "
    "becomes a polygon.",
    ("ais.csv -o regions.gpkg", "tracks.gpkg -o regions.shp --eps 300 --min-samples 10"),
    (TRACKS, *BUILDING_LAYERS),
    (*(option._replace(advanced=False) for option in FINDING_REGIONS), *BUILDING),
    (Layer("regions", Holds.POLYGONS, "Regions", "One polygon for each dense place."),),
)

MATCH = Tool(
    "match",
    "Match routes",
    "Put new tracks on routes that were mined earlier.",
    "Each track gets its route (-1 for none), dist (metres from the nearest route) and anomaly, "
    "which is over 1 outside that route's corridor.",
    ("today.csv -o matched.gpkg --routes routes.gpkg",),
    (TRACKS, SAVED_ROUTES, *BUILDING_LAYERS),
    BUILDING,
    (Layer("matched", Holds.LINES, "Matched tracks", "The tracks, with route, dist, anomaly."),),
)

TOOLS = (ROUTES, LANES, REGIONS, MATCH)
