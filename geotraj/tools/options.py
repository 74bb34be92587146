"""The inputs and options that several tools share. Help text suits a shell and a dialog alike."""

from .model import Extra, Holds, Kind, Layer, Option, Tool, reword

FIXES = Layer("input", Holds.FIXES, "Fixes", "Points, each a position of one mover at one time.")
TRACKS = Layer(
    "input",
    Holds.TRACKS,
    "Fixes or tracks",
    "Lines, one for each trip; or points, which are first built into trips.",
)
SAVED_ROUTES = Layer(
    "routes",
    Holds.LINES,
    "Routes",
    "The routes of an earlier run, with all their columns.",
)
CORRIDOR_SHARE = 0.9
PLOT = Extra("plot", (".png", ".svg", ".pdf"), "Picture", "A picture of the result.")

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
ENCODING = Option(
    "encoding",
    Kind.TEXT,
    "Encoding",
    "The code page of the text, such as cp1251, where the one that the account names is wrong.",
)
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
STOP_RADIUS = Option(
    "stop_radius",
    Kind.DISTANCE,
    "Radius of a stop",
    "A mover that stays within this distance lies still. Chosen from the data if left out.",
    unit="metres",
    advanced=True,
)
PLACES = Option(
    "places",
    Kind.CHOICE,
    "Cut trips at places",
    "auto also cuts trips where the fleet stops or turns round; off only at each mover's stops.",
    default="auto",
    choices=("auto", "off"),
    advanced=True,
)
CLIP_BOX = Option(
    "clip",
    Kind.BOX,
    "Study area",
    "The study area as west,south,east,north in the input's CRS. Tracks end at its border.",
)
START = Option(
    "start",
    Kind.TIME,
    "From",
    "Leave out fixes before this time. With no zone of its own it is in that of the fixes.",
    advanced=True,
)
END = Option("end", Kind.TIME, "Until", "Leave out fixes from this time on.", advanced=True)
AGGREGATE = Option(
    "aggregate",
    Kind.PAIRS,
    "Columns to summarise",
    "Columns of the fixes to carry over, each with how: mean, median, min, max, sum, first, "
    "last and so on. Those that are constant within every trip are carried anyway.",
    unit="such as SOG=mean,Draft=max",
    advanced=True,
)
CUTTING = (ID, TIME, MAX_GAP, STOPS, STOP_RADIUS, PLACES, MAX_SPEED, CLIP_BOX, START, END)
"""How fixes become trips."""
BUILDING = (*CUTTING, AGGREGATE)
"""How fixes become a layer of tracks."""
BUILDING_LAYERS = (
    Layer(
        "clip",
        Holds.POLYGONS,
        "Study area",
        "Polygons of the study area, in any CRS.",
        required=False,
    ),
    Layer(
        "places",
        Holds.POLYGONS,
        "Your own places",
        "Polygons of ports or termini at which to cut trips, in place of those found in the data.",
        required=False,
    ),
)
"""The options of these names may be layers instead."""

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


def choice(name: str, label: str, help: str, choices: tuple[str, ...], *, rare: bool) -> Option:
    """An option whose default is the first of its choices."""
    return Option(name, Kind.CHOICE, label, help, "", choices[0], choices, advanced=rare)


def in_labels(tool: Tool, message: str) -> str:
    """A library message with each of the tool's options and inputs called by its label."""
    labels = {layer.name: layer.label for layer in tool.inputs[1:]}
    labels |= {option.name: option.label for option in (*tool.options, DAYFIRST)}
    return reword(message, labels, lambda name, value: f'"{labels[name]}" {value}'.strip())
