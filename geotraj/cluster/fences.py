"""Tukey's fences: the range of values that the 1.5 IQR rule keeps."""

import math

import numpy as np
from numpy.typing import ArrayLike

REACH = 1.5
ROUNDING = 1e-12
"""Values that differ by less than this share are one value, computed in two ways."""


def iqr_fence(values: ArrayLike) -> tuple[float, float]:
    """Q1 - 1.5 IQR and Q3 + 1.5 IQR of the finite values; with none, a fence that keeps all.

    >>> iqr_fence([1, 2, 3, 4, 100, float("nan")])
    (-1.0, 7.0)
    """
    numbers = np.asarray(values, dtype=np.float64)
    numbers = numbers[np.isfinite(numbers)]
    if not numbers.size:
        return -math.inf, math.inf
    low, high = np.quantile(numbers, [0.25, 0.75]).tolist()
    reach = max(REACH * (high - low), ROUNDING * abs(high))
    return low - reach, high + reach
