"""The options that several tools share. Help text suits a shell and a dialog alike."""

from .model import Kind, Option

X = Option("x", Kind.COLUMN, "X column", "The column of longitudes or eastings in a table.")
Y = Option("y", Kind.COLUMN, "Y column", "The column of latitudes or northings in a table.")
CRS = Option(
    "crs",
    Kind.TEXT,
    "CRS",
    "The CRS of the coordinates, such as EPSG:32632, or none for plain plane units.",
)
LAYER = Option("layer", Kind.TEXT, "Layer", "The layer or sheet to read, in a file of several.")
DAYFIRST = Option(
    "dayfirst",
    Kind.CHOICE,
    "Day first",
    "Whether 07/09/2021 is 7 September. Needed only where the dates do not show it.",
    choices=("yes", "no"),
    advanced=True,
)
ENCODING = Option("encoding", Kind.TEXT, "Encoding", "The file's text encoding, such as cp1251.")
READING = (X, Y, CRS, LAYER, DAYFIRST, ENCODING)
"""How a file is read. QGIS has opened its layers already, and shows only DAYFIRST."""

ID = Option(
    "id",
    Kind.COLUMN,
    "Mover or trip id",
    "The column that says whose fix each is. Recognised by its name if left out.",
)
TIME = Option(
    "time",
    Kind.COLUMN,
    "Time",
    "The column with the time of each fix. Recognised by its name if left out; "
    "with no times, the order of the rows is the order of travel.",
)
MAX_GAP = Option(
    "max_gap",
    Kind.RULE,
    "Longest gap within a trip",
    "A longer silence starts a new trip. auto follows the data's own intervals.",
    unit="auto, off, or a duration such as 30min",
    default="auto",
    advanced=True,
)
STOPS = Option(
    "stops",
    Kind.RULE,
    "Shortest stop that ends a trip",
    "Lying still for this long ends a trip. auto follows the data's own speeds and intervals.",
    unit="auto, off, or a duration such as 10min",
    default="auto",
    advanced=True,
)
MAX_SPEED = Option(
    "max_speed",
    Kind.RULE,
    "Highest possible speed",
    "A fix that could be reached only faster is dropped. auto follows the data's own speeds.",
    unit="auto, off, or metres a second",
    default="auto",
    advanced=True,
)
AGGREGATE = Option(
    "aggregate",
    Kind.PAIRS,
    "Columns to summarise",
    "Columns of the fixes to carry over, each with how: mean, median, min, max, sum, first, "
    "last and so on. Those that are constant within every trip are carried anyway.",
    unit="such as SOG=mean,Draft=max",
    advanced=True,
)
BUILDING = (ID, TIME, MAX_GAP, STOPS, MAX_SPEED, AGGREGATE)
"""How fixes become tracks."""

FINDING_REGIONS = (
    Option(
        "tolerance",
        Kind.DISTANCE,
        "Thinning tolerance",
        "Tracks are thinned by this much before their vertices are clustered into regions. "
        "Chosen from the data if left out.",
        unit="metres",
        advanced=True,
    ),
    Option(
        "eps",
        Kind.DISTANCE,
        "Region radius",
        "Vertices within this distance are neighbours. Chosen from the data if left out.",
        unit="metres",
        advanced=True,
    ),
    Option(
        "min_samples",
        Kind.COUNT,
        "Fewest vertices within the radius",
        "How many neighbours make a vertex part of a region. Chosen from the data if left out.",
        advanced=True,
    ),
)
COLUMNS = Option(
    "columns",
    Kind.NUMERIC_COLUMNS,
    "Columns",
    "The numeric columns to compare rows by. Every numeric column if left out.",
)
