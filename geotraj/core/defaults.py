"""Defaults and choices that the functions share with the tool declarations.

The first of each tuple is its default. This module imports nothing, so that help can show them.
"""

MINING_METHODS = ("adaptive", "classic")
METRICS = ("dtw", "frechet")
SIMPLIFY_METHODS = ("douglas-peucker", "radial")
OUTLIER_METHODS = ("pam", "iqr", "subclu")
FILTER_METHODS = ("iqr", "pam", "subclu")
MIN_TRACKS = 5
SCALES = ("standard", "robust")
PLOTTED_CLUSTERS = 6
MAX_SUBSPACES = 10_000
PALETTE = (
    "#1767b3", "#e06a00", "#12875a", "#cc2f4a", "#7b4fc2", "#0c97ad", "#a67c00", "#d1499f",
    "#5f8a12", "#8a5239", "#2b3a8c", "#7d1f5c", "#0b5d52", "#e2654f", "#4f8fe0", "#55581a",
    "#a56fd6", "#8f1d14", "#3aa83f", "#45257a",
)  # fmt: skip
