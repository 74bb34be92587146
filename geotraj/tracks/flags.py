"""The marks by which a file itself says that a fix is bad."""

import numpy as np
import pandas as pd

from geotraj.core.kernels import Array
from geotraj.io import names

_YES, _NO = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
_NO_FIX = ("0", "none", "nofix", "no fix", "no_fix", "no-fix", "invalid", "void", "v", "failed")
FLAGS = {
    # Movebank
    "visible": _NO,
    "manuallymarkedoutlier algorithmmarkedoutlier importmarkedoutlier outlier isoutlier": _YES,
    # Argos, whose class Z is a failed location
    "lc argoslc locationclass locclass locationquality locquality argoslocationclass": ("z", "-9"),
    "quality class": ("z",),
    # GPS receivers and collars
    "valid isvalid gpsvalid fixvalid validfix positionvalid": (*_NO, "v"),
    "fix gpsfix fixtype gpsfixtype fixquality gpsquality fixstatus gpsstatus": _NO_FIX[1:],
    "fixquality gpsquality ggaquality": _NO_FIX[:1],
}
"""For columns of these names, the values that condemn a fix."""
ACCURACY = {"accuracy", "horizontalaccuracy", "accuracym", "hacc"}
COARSE = 300.0
"""Metres. A fix that owns to so great an error, and to ten times its mover's usual, is a guess."""


def flagged(table: pd.DataFrame, groups: Array) -> Array:
    """Which rows the table's own columns mark as bad. Movebank's `visible` has the last word."""
    columns = {names.key(name): name for name in table.columns}
    bad = np.zeros(len(table), dtype=bool)
    for keys, values in FLAGS.items():
        for key in columns.keys() & keys.split():
            if "visible" not in columns or not key.endswith("markedoutlier"):
                codes, held = pd.factorize(table[columns[key]])
                words = (str(value).strip().lower().removesuffix(".0") for value in held)
                bad |= np.array([*(word in values for word in words), False])[codes]
    for key in columns.keys() & ACCURACY:
        metres = pd.to_numeric(table[columns[key]], errors="coerce").astype(float)
        usual = metres.groupby(groups).transform("median")
        bad |= (metres > np.maximum(COARSE, 10 * usual)).to_numpy()
    return bad
