"""The tools that answer questions about traffic: who crossed, who strayed, how fast, how many."""

from ..model import Holds, Kind, Layer, Option, Tool
from ..options import BUILDING, BUILDING_LAYERS, CUTTING, FIXES, PLOT, SAVED_ROUTES

_MOVEMENT = Layer(
    "input",
    Holds.MOVEMENT,
    "Fixes or tracks",
    "Points, each a position of one mover at one time; or lines, which give no times or speeds.",
)
_ZONE = Option(
    "tz",
    Kind.TEXT,
    "Time zone",
    "The zone whose clock tells hours and days, such as Europe/Oslo. The data's own if left out.",
)

CROSSINGS = Tool(
    "crossings",
    "Crossings",
    "Find who crossed a line or entered an area, when, which way and how fast.",
    "Times are interpolated between fixes. At a line, direction is 1 towards its left and -1 "
    "towards its right. At a polygon it is 1 for a track that entered and 0 for one first seen "
    "inside, and t_end says when the visit ended. Speeds are metres a second.",
    ("ais.csv -o crossings.gpkg --gates gates.gpkg", "ais.csv -o visits.csv --gates site.shp"),
    (
        _MOVEMENT,
        Layer("gates", Holds.SHAPES, "Gates", "Lines to cross or polygons to visit, in any CRS."),
        *BUILDING_LAYERS,
    ),
    BUILDING,
    (Layer("crossings", Holds.POINTS, "Crossings", "One point for each crossing or visit."),),
    on_dask=True,
)

DEVIATIONS = Tool(
    "deviations",
    "Find deviations",
    "Find where and when tracks left their route, went the wrong way or halted.",
    "A track on no route is held against the one that it mostly follows. The highest score comes "
    "first; offset is the greatest distance from the route, in metres.",
    ("ais.csv -o deviations.gpkg --routes routes.gpkg",),
    (_MOVEMENT, SAVED_ROUTES, *BUILDING_LAYERS),
    (
        Option(
            "tolerance",
            Kind.DISTANCE,
            "Least distance off the route",
            "A track that strays further is on a detour. Chosen from the data if left out.",
            unit="metres",
        ),
        Option(
            "min_halt",
            Kind.RULE,
            "Shortest halt",
            "Lying still for this long, where others do not, is a halt.",
            unit="auto, off, or a duration such as 10min",
            default="auto",
        ),
        *CUTTING,
    ),
    (Layer("deviations", Holds.LINES, "Deviations", "One line for each stretch, with its kind."),),
    on_dask=True,
)

PROFILE = Tool(
    "profile",
    "Profile",
    "Measure speed, and any column of the fixes, along each route or lane.",
    "Each step has the median of speed (metres a second) and of each column, and in the columns "
    "that end in _10 and _90 the outer deciles.",
    (
        "buses.csv -o speeds.gpkg --lines routes.gpkg --by hour --tz America/Toronto",
        "flights.csv -o descent.gpkg --lines routes.gpkg --columns altitude --plot descent.png",
    ),
    (
        FIXES,
        Layer(
            "lines",
            Holds.LINES,
            "Routes or lanes",
            "The routes or lanes of an earlier run, or any lines.",
            preferred=("routes", "lanes"),
        ),
        *BUILDING_LAYERS,
    ),
    (
        Option(
            "columns",
            Kind.NUMERIC_COLUMNS,
            "Columns",
            "Numeric columns of the fixes to measure too. The picture shows the first.",
        ),
        Option(
            "step",
            Kind.DISTANCE,
            "Length of a step",
            "The lines are measured in steps of this length. Chosen from the data if left out.",
            unit="metres",
        ),
        Option(
            "by",
            Kind.TEXT,
            "Measure apart by",
            "Make a profile for each value of this.",
            unit="a column, hour, weekday or month",
        ),
        _ZONE,
        Option(
            "width",
            Kind.DISTANCE,
            "Furthest from the line",
            "A track further than this from a line is not on it. Chosen from the data if left out.",
            unit="metres",
            advanced=True,
        ),
        *CUTTING,
    ),
    (Layer("profile", Holds.LINES, "Profile", "One line for each step of each route or lane."),),
    (PLOT,),
    on_dask=True,
)

TRAFFIC = Tool(
    "traffic",
    "Count traffic",
    "Count the trips of an earlier result for each route, lane or gate, by day or hour.",
    "Nothing is mined again. Every period from the first to the last has its row, also with none.",
    (
        "routes.gpkg -o traffic.csv --by vessel_type --plot traffic.png",
        "crossings.gpkg -o traffic.csv --freq h --tz Europe/Oslo --by direction",
    ),
    (
        Layer(
            "input",
            Holds.ROWS,
            "Tracks, passes or crossings",
            "The tracks of mined or matched routes, the passes of lanes, crossings, or stops.",
            preferred=("passes", "tracks"),
        ),
    ),
    (
        Option(
            "freq",
            Kind.TEXT,
            "Period",
            "The length of each period.",
            unit="such as 15min, h, D, W or M",
            default="D",
        ),
        Option("by", Kind.COLUMN, "Count apart by", "Count each value of this column apart."),
        _ZONE,
    ),
    (Layer("traffic", Holds.TABLE, "Traffic", "A table with period and n_tracks."),),
    (PLOT,),
)

TOOLS = (CROSSINGS, DEVIATIONS, PROFILE, TRAFFIC)
