"""Lanes as the plain layers and tables that `view` draws."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geotraj.core.kernels import Array
from geotraj.core.wording import counted, distance
from geotraj.view import layers, style
from geotraj.view.model import Layer, Layers, Picture, Presentation, Table

if TYPE_CHECKING:
    from geotraj.lanes.result import LaneResult


def present(found: "LaneResult", asked: Layers) -> Presentation:
    """The lanes, with what the user asks to see beside them."""
    parameters = {
        name: distance(value, found.lanes.crs) if isinstance(value, float) else str(value)
        for name, value in found.parameters.items()
        if value is not None
    }
    headline = found.summary().splitlines()[0]
    return _Lanes("Lanes", headline, found.tracks, parameters, asked, found=found)


def lanes_layer(
    found: "LaneResult", name: str = "Lanes", rows: Any = np.s_[:], **scale: int
) -> Layer:
    """The lanes in some rows, wider for more traffic. `scale` is as for `style.widths`."""
    lanes = found.lanes[rows]
    traffic, by = lanes["n_tracks"].to_numpy(), found.parameters.get("by")
    widths, keys = style.widths(traffic, **scale), np.full(len(lanes), "", object)
    for row in {traffic.argmin(), traffic.argmax()} if len(lanes) else ():
        keys[row] = f"lane with {counted(traffic[row], 'passage')}"
    facts = ["lane", by, "passages", "n_movers", "length", "width", "from_node", "to_node"]
    looks = {"colour": style.LANE, "width": widths, "key": keys}
    frame = lanes.assign(passages=traffic)
    return layers.layer(
        name, "ways", frame, facts, tags=layers.tags("lane", lanes["lane"]), **looks
    )


def lane_tags(found: "LaneResult") -> Callable[[Array], Array]:
    """A function from rows of the tracks to the tags of the lanes that each passes along."""

    def tags(rows: Array) -> Array:
        passes = found.passes[found.passes["track"].isin(rows)]
        each = pd.Series(layers.tags(" lane", passes["lane"]), passes["track"].to_numpy(), object)
        return each.groupby(level=0).sum().reindex(rows, fill_value="").to_numpy(object)

    return tags


@dataclass(kw_only=True)
class _Lanes(Presentation):
    found: "LaneResult"

    def layers(self, interactive: bool) -> list[Layer]:
        found, asked = self.found, self.asked
        tracks = found.tracks.drop(columns="fate", errors="ignore")
        grey = counted(len(tracks), "track")
        nodes = layers.layer("Nodes", "points", found.nodes, ["node", "n_in", "n_out"])
        return [
            *layers.corridors(asked, found.corridors, interactive),
            layers.tracks(tracks, interactive, grey, lane_tags(found)),
            lanes_layer(found),
            *layers.places(asked),
            replace(nodes, shown=False),
            *layers.events(asked, interactive),
        ]

    def tables(self, reword: Callable[[str], str]) -> list[Table]:
        return [layers.table(lanes_layer(self.found))]

    def traffic(self, freq: str) -> pd.DataFrame:
        return self.found.traffic(freq)

    def pictures(self) -> dict[str, Picture]:
        from geotraj.view.maps import draw_map

        return {
            "lanes": lambda ax, basemap: draw_map(ax, basemap, self.layers(False), self.headline)
        }
