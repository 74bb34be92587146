"""Colours, widths and words that the pictures, the map and the report share."""

from typing import TYPE_CHECKING

import numpy as np

from geotraj.core.defaults import PALETTE
from geotraj.core.kernels import Array
from geotraj.routes.layers import region_names

if TYPE_CHECKING:
    from geotraj.routes.result import RouteResult

INK = "#26323a"
MUTED = "#66737d"
RULE = "#d5dbe0"
CLUTTER = "#98a2ab"
MINOR = "#70879f"
LONGEST_NAME = 22
MOST_FLOWS = 200


def colour(route: int) -> str:
    """A busy route's own colour, the one that the others share, or the grey of no route."""
    return CLUTTER if route < 0 else PALETTE[route] if route < len(PALETTE) else MINOR


def drawing_order(n_routes: int) -> list[int]:
    """Lowest first: the narrower over the wider, but all over those with no colour of their own."""
    return sorted(range(n_routes), key=lambda route: route < len(PALETTE))


def widths(traffic: Array) -> Array:
    """Line widths in points, which grow with the traffic and are finer on a crowded map."""
    widest = np.clip(20 / np.sqrt(max(1, len(traffic))), 3, 4.5)
    shares = (traffic / traffic.max(initial=1)) ** 0.7
    return widest * (0.2 + 0.8 * shares) * np.where(np.arange(len(traffic)) < len(PALETTE), 1, 0.5)


def opacity(route: int, n_tracks: int) -> float:
    """For each of so many tracks of a route, so that together they stay in the background."""
    strength, most = (5.0, 0.7) if route < 0 else (1.5, 0.35)
    return float(np.clip(strength / np.sqrt(max(1, n_tracks)), 0.03, most))


def region_labels(found: "RouteResult") -> list[str]:
    """Each region's own name, or its number."""
    given = region_names(found.regions) if "from_name" in found.routes else None
    names = [""] * len(found.regions) if given is None else given.tolist()
    return [name.strip() or f"R{number}" for number, name in enumerate(names)]


def short(text: str) -> str:
    """A user's text on one line that is short enough for a label."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 1]}…"


def regions_to_label(found: "RouteResult") -> dict[int, str]:
    """Short labels by region: first the ends of the busiest routes, then the rest by traffic."""
    labels, ends = region_labels(found), found.routes[["origin", "dest"]].to_numpy().ravel()
    traffic = found.regions["n_starts"].to_numpy() + found.regions["n_ends"].to_numpy()
    order = np.concatenate([ends[ends >= 0], np.argsort(-traffic, kind="stable")])
    return {int(number): short(labels[number]) for number in order}
