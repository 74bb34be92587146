"""The filters that both methods apply. Each gives the rows that it keeps."""

import numpy as np
import pandas as pd

from geotraj.cluster.fences import iqr_fence
from geotraj.core.kernels import Array
from geotraj.routes.ledger import Ledger
from geotraj.routes.options import Options

SILHOUETTE = 0.5
ROUNDING = 1e-9
"""Straight lines differ in sinuosity by rounding alone, which must not put them outside a fence."""
FEWEST_TO_FILTER = 5


def in_regions(ledger: Ledger, rows: Array, fate: str) -> Array:
    """The origin-destination filter."""
    keep = (ledger.origin[rows] >= 0) & (ledger.dest[rows] >= 0)
    return ledger.sift("end in regions", rows, keep, fate)


def usual_sinuosity(ledger: Ledger, rows: Array, fate: str) -> Array:
    """The 1.5 IQR fence among these rows. A closed track has no sinuosity, and passes."""
    values = ledger.sinuosity[rows]
    low, high = iqr_fence(values)
    odd = (values < low - ROUNDING) | (values > high + ROUNDING)
    return ledger.sift("have a usual sinuosity", rows, ~odd, fate)


def clear_silhouette(ledger: Ledger, rows: Array, fate: str) -> Array:
    """The silhouette cut. Beside one route alone a track has no silhouette, and passes."""
    keep = ~(ledger.silhouette[rows] < SILHOUETTE)
    return ledger.sift("have a clear silhouette", rows, keep, fate)


def usual_attributes(ledger: Ledger, rows: Array, table: pd.DataFrame, options: Options) -> Array:
    """The rows that are no outliers among these rows in the filter columns, if there are any."""
    if not options.filtered:
        return rows
    from geotraj.attributes.outliers import find_outliers

    keep = np.ones(len(rows), bool)
    if len(rows) >= FEWEST_TO_FILTER:
        values = table[options.filtered].iloc[rows]
        found = find_outliers(values, options.filtered, method=options.filter_method)
        keep = ~found["outlier"].to_numpy(bool)
    return ledger.sift("have usual attributes", rows, keep, f"filter_{options.filter_method}")
