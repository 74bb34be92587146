"""Rows that are odd in their attribute columns, each with a score and a reason."""

import logging
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geotraj.attributes.columns import Columns, pick_columns
from geotraj.cluster.fences import ROUNDING, iqr_fence
from geotraj.cluster.outlier_scores import oddness
from geotraj.core import checks
from geotraj.core.defaults import OUTLIER_METHODS
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.core.progress import Progress, reporting

log = logging.getLogger(__name__)

FEWEST_ROWS = 5
MOST_GROUPS = 100
LARGEST = 1e100
JUST_OVER = 1 + 1e-9
_OPTIONS = {
    "pam": ("k", "min_silhouette", "min_share"),
    "iqr": (),
    "subclu": ("eps", "min_samples", "min_dims"),
}


class _Verdicts(NamedTuple):
    """Per row: its score, the column to blame, and which of the `wordings` says why."""

    score: Array
    column: Array
    wording: Array
    wordings: tuple[str, ...]


def find_outliers(
    frame: Any,
    columns: Any = None,
    *,
    method: str = OUTLIER_METHODS[0],
    k: int | None = None,
    min_silhouette: float | None = None,
    min_share: float | None = None,
    eps: float | None = None,
    min_samples: int | None = None,
    min_dims: int | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """`outlier`, `score` and `reason` for each row, on the frame's index.

    A row is an outlier exactly when its score is over 1, and its reason then names the column most
    to blame. A row with a missing or infinite value is judged on its other columns, and its reason
    says so. A row is kept with a score of NaN if it has no value, if the table has under five rows,
    or if "subclu" finds no cluster at all. A constant column is never to blame.

    Parameters
    ----------
    frame
        A DataFrame or GeoDataFrame.
    columns
        The columns to judge by; by default all numbers and durations but identifiers.
    method
        "pam" finds the table's groups by PAM, and flags rows that are far from every group or have
        a low silhouette. "iqr" flags a value over 1.5 IQR outside its column's quartiles. "subclu"
        flags rows that are in no subspace cluster.
    k
        For "pam", the number of groups. By default as many as gaps divide, which may be one.
    min_silhouette
        For "pam", the silhouette under which a row lies between groups. By default 0.5, or less in
        a group where such silhouettes are usual.
    min_share
        For "pam", the share of the rows that make the smallest group. By default 0.02, and at
        least six rows or a sixth of a small table.
    eps, min_samples
        For "subclu", as in `subclu` with scale="robust". By default they are wide enough for
        clusters in all the columns to hold the usual rows.
    min_dims
        For "subclu", the fewest columns of a cluster that counts. By default 1 if `eps` is given.
        Otherwise all, since a row that is odd in one column is still clustered in the others.
    progress
        Called with the fraction done and the name of the step. It may raise to cancel.

    Examples
    --------
    >>> ships = pd.DataFrame({"speed": [11, 12, 10, 13, 12, 11, 95]})
    >>> find_outliers(ships, ["speed"]).query("outlier").reason.to_dict()
    {6: 'speed is high'}
    """
    checks.choice("method", method, OUTLIER_METHODS)
    options = {"k": k, "min_silhouette": min_silhouette, "min_share": min_share}
    options |= {"eps": eps, "min_samples": min_samples, "min_dims": min_dims}
    _check(method, options)
    table = pick_columns(frame, columns)
    missing, varying = table.missing, np.flatnonzero(~table.constant)
    score = np.where(missing.all(axis=1), np.nan, 0)
    rows = np.flatnonzero(~missing[:, varying].all(axis=1))
    notes = ["", *(f"{name} has no value" for name in table.names)]
    note = np.where(missing.any(axis=1), 1 + missing.argmax(axis=1), 0)
    if len(rows) >= FEWEST_ROWS:
        judge: Any = {"pam": _by_groups, "iqr": _by_fences, "subclu": _by_subspaces}[method]
        with reporting(progress):
            found = judge(_part(table, rows, varying), *(options[o] for o in _OPTIONS[method]))
        score[rows], told = found.score, ~(found.score <= 1)
        note[rows[told]] = len(notes) + (found.column * len(found.wordings) + found.wording)[told]
        notes += [text.format(table.names[c]) for c in varying for text in found.wordings]
    else:
        score[rows], note[rows] = np.nan, len(notes)
        notes.append("too few rows to judge")
    _log_account(table)
    reason = pd.Index(notes).take(note).array
    return pd.DataFrame({"outlier": score > 1, "score": score, "reason": reason}, table.index)


def _check(method: str, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if value is None:
            continue
        if name not in _OPTIONS[method]:
            raise GeotrajError(f"{name}= has no meaning for method={method!r}; leave it out.")
        if name in ("k", "min_samples", "min_dims"):
            checks.whole(name, value)
        else:
            checks.positive(name, value, or_zero=name == "min_silhouette")
        if name in ("min_silhouette", "min_share") and value >= 1:
            raise GeotrajError(f"{name} must be under 1, not {value!r}.")


def _part(table: Columns, rows: Array, columns: Array) -> Columns:
    if (len(rows), len(columns)) == table.values.shape:
        return table
    names = tuple(table.names[column] for column in columns)
    return replace(
        table, names=names, values=table.values[np.ix_(rows, columns)], index=table.index[rows]
    )


def _log_account(table: Columns) -> None:
    constant = {table.names[column]: "constant" for column in np.flatnonzero(table.constant)}
    for line in replace(table, left_out=table.left_out | constant).left_out_lines():
        log.info(line)
    if incomplete := np.count_nonzero(table.missing.any(axis=1)):
        log.info("%d rows lack a value and are judged on the columns that they have.", incomplete)


def _scaled(table: Columns) -> Array:
    """Robustly scaled values that can be squared. Mere rounding is not blown up into a spread."""
    centres = np.array([np.nanmedian(column) for column in table.values.T])
    is_centre = np.abs(table.values - centres) <= ROUNDING * np.abs(centres)
    scaled = replace(table, values=np.where(is_centre, centres, table.values)).scaled("robust")
    return np.clip(scaled, -LARGEST, LARGEST)


def _by_groups(
    table: Columns, k: int | None, min_silhouette: float | None, min_share: float | None
) -> _Verdicts:
    most = min(MOST_GROUPS, max(1, int(np.count_nonzero(~table.missing.any(axis=1)))))
    if k is not None and k > most:
        raise GeotrajError(
            f"k is {k}, but it can be neither over {MOST_GROUPS} nor over the number of complete "
            f"rows; use a k of {most} or less."
        )
    d = len(table.names)
    checks.fits(200.0 * d * d, f"Judging {d:,} columns together", 'name fewer, or use method="iqr"')
    found = oddness(_scaled(table), k, min_silhouette, min_share)
    log.info("The rows form %s.", "one group" if found.k == 1 else f"{found.k} groups")
    among = " for rows like it" if found.k > 1 or d > 1 else ""
    wordings = ("{} is low" + among, "{} is high" + among, "{} puts it between groups")
    return _Verdicts(found.score, found.column, np.where(found.between, 2, found.high), wordings)


def _by_fences(table: Columns) -> _Verdicts:
    """The score is the distance from the middle of the fences, in half their width."""
    values = table.values
    low, high = np.transpose([iqr_fence(column) for column in values.T])
    beyond = np.fmax(np.maximum(low - values, values - high), -np.inf)
    half = (high - low) / 2
    for flat in np.flatnonzero(half <= 3 * ROUNDING * np.abs(high)):  # Equal quartiles.
        outside = beyond[:, flat] > 0
        half[flat] = np.median(beyond[outside, flat]) if outside.any() else 1
        beyond[~outside, flat] = -half[flat]
    column = (beyond / half).argmax(axis=1)
    worst = np.arange(len(values)), column
    score = np.maximum(1 + beyond[worst] / half[column], JUST_OVER * (beyond[worst] > 0))
    wordings = ("{} is below its 1.5 IQR fence", "{} is above its 1.5 IQR fence")
    return _Verdicts(score, column, values[worst] > high[column], wordings)


def _by_subspaces(
    table: Columns, eps: float | None, min_samples: int | None, min_dims: int | None
) -> _Verdicts:
    """The score is 0 in a cluster; outside, 1 and the widest gap to the nearest row in one."""
    from geotraj.attributes.unclustered import unclustered

    n, d = table.values.shape
    if min_dims and min_dims > d:
        raise GeotrajError(f"min_dims is {min_dims}, but only {d} columns vary; lower it.")
    found, zeros = unclustered(_scaled(table), eps, min_samples, min_dims), np.zeros(n, int)
    if found is None:
        log.warning("There is no subspace cluster to judge by; raise eps= or lower min_samples=.")
        return _Verdicts(zeros * np.nan, zeros, zeros, ("no subspace cluster to judge by",))
    stray, gaps = found
    wordings = ("{} keeps it out of the subspace clusters",)
    return _Verdicts(stray * JUST_OVER + gaps.max(axis=1), gaps.argmax(axis=1), zeros, wordings)
