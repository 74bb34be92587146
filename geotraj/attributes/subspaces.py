"""Groups of rows that are alike in some of their columns."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from geotraj.attributes import tuning
from geotraj.attributes.columns import Columns, pick_columns
from geotraj.attributes.subspace_result import SubspaceResult
from geotraj.cluster import subclu as search
from geotraj.core import checks, defaults
from geotraj.core.errors import GeotrajError
from geotraj.core.progress import Progress, reporting

log = logging.getLogger(__name__)


def subclu(
    data: Any,
    eps: float | None = None,
    min_samples: int | None = None,
    *,
    columns: Any = None,
    scale: str | None = defaults.SCALES[0],
    max_dims: int | None = None,
    max_subspaces: int = defaults.MAX_SUBSPACES,
    progress: Progress | None = None,
) -> SubspaceResult:
    """Find DBSCAN's clusters in every subset of the columns, and the few of them that matter.

    A row with a missing value takes part in the subspaces without that column. A constant column
    cannot be scaled and is left out. The summary tells of both.

    Parameters
    ----------
    data
        A DataFrame or GeoDataFrame, or an (n, d) array of finite numbers.
    eps, min_samples
        As for `dbscan`, the same in every subspace; `eps` is in scaled units. Whichever is left
        out is chosen so that uniform columns have no cluster in two or more dimensions.
    columns
        Names, or positions for an array. By default, all numbers and durations but identifiers.
    scale
        "standard" (mean and standard deviation), "robust" (median and quartiles, for columns with
        extreme values), or None to take the values as they are.
    max_dims
        The most columns in a subspace.
    max_subspaces
        A search that needs more subspaces than this is refused, never cut short.
    progress
        Called with the fraction done and the name of the step. It may raise to cancel.

    Examples
    --------
    >>> table = np.random.default_rng(0).random((1000, 4))
    >>> table[:300, [0, 2]] = 0.3 + table[:300, [0, 2]] / 20
    >>> subclu(table).leading[0].columns
    (0, 2)
    """
    eps = None if eps is None else checks.positive("eps", eps)
    min_samples = None if min_samples is None else checks.whole("min_samples", min_samples)
    table = _searchable(data, columns, scale)
    limits = search.Search(
        len(table.names) if max_dims is None else checks.whole("max_dims", max_dims),
        checks.whole("max_subspaces", max_subspaces),
    )
    values = table.scaled(scale)
    with reporting(progress):
        eps, min_samples = tuning.choose(values, eps, min_samples, limits, bool(scale))
        log.info("Searching subspaces with eps=%.3g and min_samples=%d.", eps, min_samples)
        found = search.subclu(values, eps, min_samples, limits)
    return SubspaceResult(table, found, eps, min_samples, scale, limits.max_dims)


def _searchable(data: Any, columns: Any, scale: str | None) -> Columns:
    """The columns in the input's order, without those that cannot be scaled."""
    table = pick_columns(data, columns)
    in_input = list(data.columns) if isinstance(data, pd.DataFrame) else sorted(table.names)
    dropped = table.constant if scale else table.missing.all(axis=0)
    kept = sorted(np.flatnonzero(~dropped), key=lambda column: in_input.index(table.names[column]))
    if not kept:
        raise GeotrajError(
            f"No column varies over the {len(table.index):,} rows, so there is nothing to "
            "cluster; give more rows or other columns."
        )
    constant = {table.names[column]: "constant" for column in np.flatnonzero(dropped)}
    names = tuple(table.names[column] for column in kept)
    return Columns(names, table.values[:, kept], table.index, table.left_out | constant)
