"""The tools that make tracks of fixes, and thin and measure them."""

from ...core import defaults
from ..model import Holds, Kind, Layer, Option, Tool
from ..options import BUILDING, BUILDING_LAYERS, CUTTING, FIXES, TRACKS, choice

BUILD = Tool(
    "tracks",
    "Build tracks",
    "Join fixes into one line for each trip.",
    "Each mover's fixes are put in time order, cleared of impossible jumps, and split at gaps, "
    "at stops, and at the places where the fleet stops or turns round. "
    "The account says how many fixes each rule left out.",
    (
        "ais.csv -o tracks.gpkg",
        "gps.csv -o tracks.shp --id collar --time when --max-gap 2h --stops off",
        "flights.csv -o tracks.gpkg --clip terminal_area.gpkg --start 2021-10-07T12:00",
        "ais.csv -o tracks.gpkg --aggregate SOG=mean,Draft=max",
    ),
    (FIXES, *BUILDING_LAYERS),
    BUILDING,
    (Layer("trips", Holds.LINES, "Tracks", "Trips, with mover, times, length and duration."),),
)

LABEL = Tool(
    "label",
    "Label fixes",
    "Say of each fix which track it is in, or why it is in none.",
    "These are the tracks that are built with the same options. No row is removed.",
    ("ais.csv -o labelled.csv", "gps.gpkg -o labelled.gpkg --max-speed 30"),
    (FIXES, *BUILDING_LAYERS),
    BUILDING,
    (Layer("labelled", Holds.ROWS, "Labelled fixes", "The fixes, with track_id and reason."),),
)

STOPS = Tool(
    "stops",
    "Find stops",
    "Find where and when each mover lay still.",
    "These are the stops at which trips are split when tracks are built with the same options.",
    ("ais.csv -o stops.gpkg", "buses.csv -o stops.geojson --stops 2min"),
    (FIXES, *BUILDING_LAYERS),
    BUILDING,
    (Layer("stops", Holds.POINTS, "Stops", "One point a stop, with mover, times and place."),),
    on_dask=True,
)

PLACES = Tool(
    "places",
    "Find places",
    "Find the ports, termini and stopovers where many visits stop or turn round.",
    "These are the places at which trips are cut. Each has its visits, its movers, and the median "
    "and 90th percentile of the seconds that a visit lasts (dwell, dwell_90).",
    ("ais.csv -o places.gpkg", "storks.csv -o stopovers.gpkg --stops 3D --stop-radius 20000"),
    (FIXES, *BUILDING_LAYERS),
    tuple(
        option._replace(advanced=False) if "stop" in option.name else option for option in CUTTING
    ),
    (Layer("places", Holds.POLYGONS, "Places", "One polygon for each place; 0 is the busiest."),),
    on_dask=True,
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
    (TRACKS, *BUILDING_LAYERS),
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
        choice(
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
    (TRACKS, *BUILDING_LAYERS),
    BUILDING,
    (Layer("features", Holds.LINES, "Tracks with features", "The tracks, with their numbers."),),
)

TOOLS = (BUILD, LABEL, STOPS, PLACES, SIMPLIFY, FEATURES)
