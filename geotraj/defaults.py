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
MAX_SUBSPACES = 10_000
