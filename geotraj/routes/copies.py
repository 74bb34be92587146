"""Rows that only repeat another, as when files overlap or a join multiplies a table."""

import numpy as np
import pandas as pd

from geotraj.core.kernels import Array

MOST_COPIES = 9
"""Lines with no times that all come more often than this are trips routed along a network."""


def are_copies(sketch: Array, table: pd.DataFrame, rows: Array) -> Array:
    """Which of the rows have an earlier one's line, mover and times.

    With no times, equal lines may be real trips. They are copies only so far as every line of a
    varied layer is repeated alike.
    """
    points = sketch[rows].reshape(len(rows), -1)
    if not pd.Series(points[:, 0]).duplicated().any():
        return np.zeros(len(rows), bool)
    names = [str(name) for name in table.columns]
    is_time = np.isin(names, ["t_start", "t_end"]) | [t.kind == "M" for t in table.dtypes]
    is_time &= table.notna().any().to_numpy()
    facts = table.iloc[rows, is_time | np.equal(names, "mover")].reset_index(drop=True)
    keys = pd.concat([pd.DataFrame(points), facts], axis=1, ignore_index=True)
    equals = keys.groupby(list(keys), sort=False, dropna=False)
    place, counts = equals.cumcount().to_numpy(), equals.size().to_numpy()
    if is_time.any():
        return place > 0
    repeats = np.gcd.reduce(counts)
    return (place % repeats > 0) & (repeats <= min(MOST_COPIES, len(counts) - 1))
