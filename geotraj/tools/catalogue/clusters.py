"""The tools that cluster points and attributes."""

from ...core import defaults
from ..model import Holds, Kind, Layer, Option, Tool
from ..options import PLOT, choice

ROWS = Layer("input", Holds.ROWS, "Layer or table", "Any rows with numeric columns.")
COLUMNS = Option(
    "columns",
    Kind.NUMERIC_COLUMNS,
    "Columns",
    "The numeric columns to compare rows by. Every numeric column if left out.",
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
    (ROWS,),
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
        choice(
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
    (PLOT,),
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
    (ROWS,),
    (
        COLUMNS,
        choice(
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

TOOLS = (DBSCAN, SUBCLU, OUTLIERS)
