"""The tools: their inputs, options, help and outputs."""

from ..core import defaults
from .model import Extra, Holds, Kind, Layer, Option, Tool
from .options import BUILDING, COLUMNS, FINDING_REGIONS

_FIXES = Layer("input", Holds.FIXES, "Fixes", "Points, each a position of one mover at one time.")
_TRACKS = Layer(
    "input",
    Holds.TRACKS,
    "Fixes or tracks",
    "Lines, one for each trip; or points, which are first built into trips.",
)
_ROWS = Layer("input", Holds.ROWS, "Layer or table", "Any rows with numeric columns.")
_PLOT = Extra("plot", (".png", ".svg", ".pdf"), "Picture", "A picture of the result.")


def _choice(name: str, label: str, help: str, choices: tuple[str, ...], *, rare: bool) -> Option:
    return Option(name, Kind.CHOICE, label, help, "", choices[0], choices, advanced=rare)


ROUTES = Tool(
    "routes",
    "Mine routes",
    "Find the predominant routes among fixes or tracks.",
    "Tracks that travel the same way, in the same direction, make a route, and the most central "
    "of them is its line. Every track comes back with its route, or with -1 and the reason in "
    "fate. No option is needed: whatever is left out is chosen from the data, and reported.",
    (
        "ais.csv -o routes.gpkg",
        "'ais/*.parquet' -o routes.gpkg --report routes.html",
        "trips.shp -o routes.gpkg --regions ports.gpkg --by vessel_type",
    ),
    (
        _TRACKS,
        Layer(
            "regions",
            Holds.POLYGONS,
            "Your own regions",
            "Polygons of ports, depots or colonies, to use and name as origins and destinations "
            "in place of regions found in the data.",
            required=False,
            default_layer="regions",
        ),
    ),
    (
        *BUILDING,
        Option(
            "by",
            Kind.COLUMN,
            "Mine apart by",
            "Mine each value of this column (a vessel type, a season) apart.",
        ),
        Option(
            "min_tracks",
            Kind.COUNT,
            "Fewest tracks in a route",
            "A group of fewer tracks is no route.",
            default=defaults.MIN_TRACKS,
        ),
        _choice(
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
        _choice(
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
        _choice(
            "filter_method",
            "Filter method",
            "How tracks that are odd in those columns are found.",
            defaults.FILTER_METHODS,
            rare=True,
        ),
    ),
    (
        Layer("routes", Holds.LINES, "Routes", "One line for each route; 0 is the busiest."),
        Layer("tracks", Holds.LINES, "Tracks", "Every track, with its route and its fate."),
        Layer("regions", Holds.POLYGONS, "Regions", "The places where tracks gather."),
        Layer("flows", Holds.LINES, "Flows", "The count for each origin and destination."),
    ),
    (Extra("report", (".html",), "Report", "One page with the map, routes and steps."), _PLOT),
)

TRACKS = Tool(
    "tracks",
    "Build tracks",
    "Join fixes into one line for each trip.",
    "Each mover's fixes are put in time order, cleared of impossible jumps, and split at gaps "
    "and stops. The account says how many fixes each rule left out.",
    (
        "ais.csv -o tracks.gpkg",
        "gps.csv -o tracks.shp --id collar --time when --max-gap 2h --stops off",
        "ais.csv -o tracks.gpkg --aggregate SOG=mean,Draft=max",
    ),
    (_FIXES,),
    BUILDING,
    (Layer("trips", Holds.LINES, "Tracks", "Trips, with mover, times, length and duration."),),
)

STOPS = Tool(
    "stops",
    "Find stops",
    "Find where and when each mover lay still.",
    "These are the stops at which trips are split when tracks are built with the same options.",
    ("ais.csv -o stops.gpkg", "buses.csv -o stops.geojson --stops 2min"),
    (_FIXES,),
    BUILDING,
    (Layer("stops", Holds.POINTS, "Stops", "One point a stop, with mover, start and duration."),),
)

SIMPLIFY = Tool(
    "simplify",
    "Simplify",
    "Thin tracks to the vertices that matter.",
    "The tolerance is metres on the ground in every CRS. Both ends of each track always stay.",
    (
        "tracks.gpkg -o thin.gpkg --tolerance 25",
        "ais.csv -o thin.gpkg --tolerance 100 --method radial",
    ),
    (_TRACKS,),
    (
        Option(
            "tolerance",
            Kind.DISTANCE,
            "Tolerance",
            "How far the thinned line may lie from a vertex that it drops.",
            unit="metres",
            default=10,
            required=True,
        ),
        _choice(
            "method",
            "Method",
            "douglas-peucker keeps the shape; radial drops each vertex near the last one kept.",
            defaults.SIMPLIFY_METHODS,
            rare=False,
        ),
        *BUILDING,
    ),
    (Layer("simplified", Holds.LINES, "Simplified tracks", "The same rows, thinned."),),
)

FEATURES = Tool(
    "features",
    "Track features",
    "Add length, sinuosity, heading and other numbers to each track.",
    "The columns are length, displace and spread (metres), sinuosity, head_east and head_north "
    "(the sine and cosine of the heading), turning (degrees), and where there are times, "
    "duration (seconds) and speed (metres a second).",
    ("tracks.gpkg -o features.gpkg", "ais.csv -o features.csv --aggregate Draft=max"),
    (_TRACKS,),
    BUILDING,
    (Layer("features", Holds.LINES, "Tracks with features", "The tracks, with their numbers."),),
)

REGIONS = Tool(
    "regions",
    "Find regions",
    "Find the places where tracks begin, end or turn.",
    "Tracks are thinned, their remaining vertices are clustered by DBSCAN, and each cluster "
    "becomes a polygon.",
    ("ais.csv -o regions.gpkg", "tracks.gpkg -o regions.shp --eps 300 --min-samples 10"),
    (_TRACKS,),
    (*(option._replace(advanced=False) for option in FINDING_REGIONS), *BUILDING),
    (Layer("regions", Holds.POLYGONS, "Regions", "One polygon for each dense place."),),
)

DBSCAN = Tool(
    "dbscan",
    "DBSCAN",
    "Cluster points by density.",
    "A point with enough others within the radius starts or extends a cluster. The radius is "
    "metres on the ground in every CRS, longitude and latitude too.",
    ("stops.gpkg -o places.gpkg --eps 200 --min-samples 10",),
    (Layer("input", Holds.POINTS, "Points", "The points to cluster."),),
    (
        Option(
            "eps",
            Kind.DISTANCE,
            "Radius",
            "Points within this distance are neighbours.",
            unit="metres",
            default=100,
            required=True,
        ),
        Option(
            "min_samples",
            Kind.COUNT,
            "Fewest points within the radius",
            "How many neighbours, itself included, make a point the core of a cluster.",
            default=5,
            required=True,
        ),
    ),
    (Layer("clusters", Holds.ROWS, "Clusters", "The points, with cluster; -1 is noise."),),
)

SUBCLU = Tool(
    "subclu",
    "SUBCLU",
    "Find groups of rows that are alike in some of their columns.",
    "Every subset of the columns that can hold a cluster is searched by DBSCAN. The account "
    "describes the clusters that matter by their columns' ranges. A row may be in several.",
    ("features.gpkg -o groups.gpkg --columns speed,length,sinuosity --plot groups.png",),
    (_ROWS,),
    (
        COLUMNS,
        Option(
            "eps",
            Kind.NUMBER,
            "Radius",
            "Rows within this distance are neighbours. Chosen from the data if left out.",
            unit="scaled units",
        ),
        Option(
            "min_samples",
            Kind.COUNT,
            "Fewest rows within the radius",
            "How many neighbours make a row the core of a cluster. "
            "Chosen from the data if left out.",
        ),
        _choice(
            "scale",
            "Scaling",
            "standard and robust (by the quartiles) bring columns of unlike units to one scale; "
            "off takes them as they are.",
            (*defaults.SCALES, "off"),
            rare=True,
        ),
        Option(
            "max_dims",
            Kind.COUNT,
            "Most columns in a cluster",
            "Search no larger subsets of the columns.",
            advanced=True,
        ),
        Option(
            "max_subspaces",
            Kind.COUNT,
            "Most subsets to search",
            "A search that needs more is refused, never cut short.",
            default=defaults.MAX_SUBSPACES,
            advanced=True,
        ),
    ),
    (Layer("groups", Holds.ROWS, "Subspace clusters", "The rows, with their memberships."),),
    (_PLOT,),
)

OUTLIERS = Tool(
    "outliers",
    "Find outliers",
    "Flag the rows that are odd in their numeric columns.",
    "Each row gets a flag, a score and a reason that names the column. No row is removed.",
    (
        "features.gpkg -o flagged.gpkg --columns speed,sinuosity",
        "trips.csv -o flagged.csv --columns length --method iqr",
    ),
    (_ROWS,),
    (
        COLUMNS,
        _choice(
            "method",
            "Method",
            "pam flags rows that fit no group; iqr those beyond 1.5 interquartile ranges; "
            "subclu those in no subspace cluster.",
            defaults.OUTLIER_METHODS,
            rare=False,
        ),
        *(
            Option(name, kind, label, f"{help} Chosen from the data if left out.", advanced=True)
            for name, kind, label, help in (
                ("k", Kind.COUNT, "Number of groups", "For pam, how many groups there are."),
                ("min_silhouette", Kind.NUMBER, "Least silhouette", "For pam, from 0 to 1."),
                ("min_share", Kind.NUMBER, "Smallest group", "For pam, as a share from 0 to 1."),
                ("eps", Kind.NUMBER, "Radius", "For subclu, in robustly scaled units."),
                ("min_samples", Kind.COUNT, "Fewest rows", "For subclu, within the radius."),
                ("min_dims", Kind.COUNT, "Fewest columns", "For subclu, in a cluster that counts."),
            )
        ),
    ),
    (Layer("outliers", Holds.ROWS, "Flagged rows", "The rows, with outlier, score and reason."),),
)

MATCH = Tool(
    "match",
    "Match routes",
    "Put new tracks on routes that were mined earlier.",
    "Each track gets its route (-1 for none), dist (metres from the nearest route) and anomaly, "
    "which is over 1 outside that route's corridor.",
    ("today.csv -o matched.gpkg --routes routes.gpkg",),
    (
        _TRACKS,
        Layer(
            "routes",
            Holds.LINES,
            "Routes",
            "The routes of an earlier run, with all their columns.",
            default_layer="routes",
        ),
    ),
    BUILDING,
    (Layer("matched", Holds.LINES, "Matched tracks", "The tracks, with route, dist, anomaly."),),
)

TOOLS = {
    tool.command: tool
    for tool in (
        ROUTES,
        TRACKS,
        STOPS,
        SIMPLIFY,
        FEATURES,
        REGIONS,
        DBSCAN,
        SUBCLU,
        OUTLIERS,
        MATCH,
    )
}
