"""Colours, widths and words that the pictures, the web map and the report share."""

from typing import Any

import numpy as np

from geotraj.core.defaults import PALETTE
from geotraj.core.kernels import Array

INK = "#26323a"
MUTED = "#5d6a74"
RULE = "#d5dbe0"
CLUTTER = "#7f8b95"
LANE = "#3d5266"
PLACE = "#b8860b"
DEVIATIONS = {"detour": "#e8001c", "wrong_way": "#c400d6", "halt": "#111111"}
LONGEST_NAME = 28
TILES = "OpenStreetMap.HOT"
"""OpenStreetMap's own server may refuse a page opened from a file, which sends no Referer."""


def colours(numbers: Any) -> Array:
    """The colour of each route, which comes round again after twenty; grey for -1."""
    numbers = np.asarray(numbers, int)
    return np.where(numbers < 0, CLUTTER, np.array(PALETTE)[numbers % len(PALETTE)])


def widths(traffic: Array, most: int = 1, crowd: int = 1) -> Array:
    """Line widths in points, which grow with the traffic and are finer among a crowd of lines.

    `most` is the greatest traffic in any other layer that is to be drawn to the same scale.
    """
    widest = np.clip(16 / np.sqrt(max(1, crowd)), 2.8, 4.2)
    return widest * (0.2 + 0.8 * (traffic / traffic.max(initial=max(1, most))) ** 0.7)


def opacity(n_tracks: Any, is_clutter: Any) -> Array:
    """For each of so many like tracks: each can be seen, and together they stay in the back."""
    alone = np.clip(6 / np.sqrt(np.maximum(1, n_tracks)), 0.2, 0.7)
    return np.where(is_clutter, alone, 0.4 * alone)


def short(text: Any) -> str:
    """A user's text on one line that is short enough for a label."""
    text = " ".join("".join(sign if sign.isprintable() else " " for sign in str(text)).split())
    return text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 1]}…"
