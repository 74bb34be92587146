"""Routes as the plain layers and tables that `view` draws."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from geotraj.core.kernels import Array
from geotraj.core.wording import counted
from geotraj.lanes.presentation import lane_tags, lanes_layer
from geotraj.routes import summary
from geotraj.routes.filters import SILHOUETTE
from geotraj.routes.layers import region_names
from geotraj.view import layers, style
from geotraj.view.model import Layer, Layers, Picture, Presentation, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from geotraj.routes.result import RouteResult

UNEXPLAINED = 0.25
"""A lane is drawn among the routes where at least this share of its traffic is on no route."""
MOST_FLOWS = 200
KEPT, REMOVED = "#35597a", "#e8590c"


def present(found: "RouteResult", asked: Layers) -> Presentation:
    """The routes, with what the user asks to see beside them."""
    headline, parameters = summary.headline(found), summary.parameters_shown(found)
    return _Routes("Routes", headline, found.tracks, parameters, asked, found=found)


@dataclass(kw_only=True)
class _Routes(Presentation):
    found: "RouteResult"

    def heading(self) -> str:
        return self.found.summary(self.asked.lanes).split("\n\n")[0]

    def layers(self, interactive: bool) -> list[Layer]:
        found, asked = self.found, self.asked
        grey = f"{counted((found.tracks['route'] < 0).sum(), 'track')} on no route"
        tags = lane_tags(found.network) if asked.lanes and interactive else None
        return [
            *layers.corridors(asked, found.corridors, interactive),
            layers.tracks(found.tracks, interactive, grey, tags),
            self._regions(),
            replace(self._flows(), shown=False),
            *self._ways(interactive),
            *layers.places(asked, found.regions),
            *layers.events(asked, interactive),
        ]

    def tables(self, reword: Callable[[str], str]) -> list[Table]:
        found, fates = self.found, summary.fates_table(self.found)
        fates = fates.assign(meaning=fates["meaning"].map(reword))
        notes = reword(" ".join(summary.steps_notes(found)))
        return [
            replace(layers.table(self._routes()), note=self._credit()),
            Table("Tracks on no route", fates, layers.tags("fate", fates.iloc[:, 0]).tolist()),
            Table("What each step kept", summary.steps_table(found), note=notes),
        ]

    def traffic(self, freq: str) -> pd.DataFrame:
        only_lanes = self.asked.lanes and self.found.routes.empty
        return (self.found.network if only_lanes else self.found).traffic(freq)

    def pictures(self) -> dict[str, Picture]:
        from geotraj.view.maps import draw_map

        return {
            "routes": lambda ax, basemap: draw_map(ax, basemap, self.layers(False), self.heading()),
            "steps": lambda ax, _: self._draw_steps(ax),
            "silhouette": lambda ax, _: self._draw_silhouettes(ax),
            "flows": self._draw_flows,
            "lanes": lambda ax, basemap: self.found.network._present(self.asked).pictures()[
                "lanes"
            ](ax, basemap),
        }

    def _labels(self) -> list[str]:
        """Each region's name, or its number if that is blank."""
        names = region_names(self.found.regions)
        return [name.strip() or f"R{number}" for number, name in enumerate(names)]

    def _credit(self) -> str:
        return "" if self.found.own_regions else layers.credit(self.found.regions["name"])

    def _names(self) -> Array:
        """The name of each region and, last, that of none."""
        return np.array([*map(style.short, self._labels()), "…"], object)

    def _routes(self, most: int = 1, alpha: float = 1) -> Layer:
        routes, names = self.found.routes, self._names()
        number, traffic = routes["route"].to_numpy(), routes["n_tracks"].to_numpy()
        origin, dest = routes["origin"].to_numpy(), routes["dest"].to_numpy()
        keys = (
            layers.tags("", number)
            + ": "
            + np.array([counted(n, "track") for n in traffic], object)
        )
        if "by_value" in routes:
            keys += np.array([f", {style.short(x) or 'no value'}" for x in routes["by_value"]])
        keys += np.where(
            np.maximum(origin, dest) < 0, "", ", " + names[origin] + " → " + names[dest]
        )
        made = layers.layer(
            "Routes",
            "ways",
            routes,
            [],
            colour=style.colours(number),
            width=style.widths(traffic, most, len(routes)),
            alpha=alpha,
            label=layers.tags("", number),
            key=keys,
            tags=layers.tags("route", number),
        )
        facts = summary.routes_table(self.found).drop(columns="silhouette", errors="ignore")
        return replace(made, facts=facts)

    def _ways(self, interactive: bool) -> Iterator[Layer]:
        """The lanes that the routes explain, hidden; the others; and the routes, to one scale."""
        most, routes = 1, self.found.routes
        if self.asked.lanes:
            network, is_off = self.found.network, self.tracks["route"].to_numpy() < 0
            passes, traffic = network.passes, network.lanes["n_tracks"].to_numpy()
            unexplained = passes["counted"] & is_off[passes["track"]]
            off = np.bincount(passes["lane"][unexplained], minlength=len(traffic))
            is_left = off >= np.maximum(network.parameters["min_tracks"], UNEXPLAINED * traffic)
            most = max([most, *traffic[is_left], *routes["n_tracks"]])
            yield replace(lanes_layer(network, "Lanes along routes", ~is_left), shown=False)
            yield lanes_layer(network, "Lanes", is_left, most=most, crowd=len(routes))
        is_pale = self.asked.deviations is not None and not interactive  # So that those stand out.
        yield self._routes(most, 0.5 if is_pale else 1)

    def _regions(self) -> Layer:
        """The regions: first the ends of the busiest routes, then the rest by their traffic."""
        regions, ends = self.found.regions, self.found.routes[["origin", "dest"]].to_numpy().ravel()
        busiest = np.argsort(-(regions["n_starts"] + regions["n_ends"]).to_numpy(), kind="stable")
        order = pd.unique(np.concatenate([ends[ends >= 0], busiest]))
        frame = regions.assign(region=self._labels()).iloc[order]
        looks = {
            "colour": style.MUTED,
            "alpha": 0.1,
            "label": self._names()[order],
            "key": "region",
        }
        made = layers.layer("Regions", "areas", frame, ["region", "n_starts", "n_ends"], **looks)
        return replace(made, credit=self._credit())

    def _flows(self) -> Layer:
        flows, names = self.found.flows.head(MOST_FLOWS), np.array(self._labels())
        counts = flows["n_tracks"].to_numpy()
        frame = flows.assign(from_name=names[flows["origin"]], to_name=names[flows["dest"]])
        looks = {"colour": KEPT, "width": style.widths(counts, crowd=len(flows))}
        facts, labels = ["from_name", "to_name", "n_tracks"], [f"{n:,}" for n in counts]
        made = layers.layer("Flows", "ways", frame, facts, label=labels, **looks)
        is_cut = len(flows) < len(self.found.flows)
        return replace(made, note=f"The {MOST_FLOWS} busiest flows are drawn." * is_cut)

    def _draw_flows(self, ax: "Axes", basemap: bool | str) -> None:
        from geotraj.view.maps import draw_map

        flows, tracks = self.found.flows, self.tracks.drop(columns="fate")
        heading = "No flows, because no track both starts and ends in a region."
        if len(flows):
            among = counted(int(flows["n_tracks"].sum()), "track")
            heading = f"{among} in {counted(len(flows), 'flow')} between regions."
        draw_map(
            ax, basemap, [layers.tracks(tracks, False), self._regions(), self._flows()], heading
        )

    def _draw_steps(self, ax: "Axes") -> None:
        from geotraj.view.maps import draw_panels

        found, tracks, routes = self.found, layers.tracks(self.tracks, False), self._routes()
        there, panels = found.steps.to_numpy()[tracks.facts.index].T, {}
        for number, (step, kept, removed) in enumerate(summary.steps_table(found).to_numpy()):
            before, after = there[number : number + 2]
            looks = tracks.looks.assign(
                colour=np.where(after, KEPT, REMOVED),
                alpha=style.opacity(2 * np.where(after, kept, removed), True),
            )
            order = np.argsort(after == (removed > kept / 4), kind="stable")  # The fewer on top.
            caption = f"{number + 1}. Tracks that {step}\n{kept:,} kept, {removed:,} removed"
            panels[caption] = replace(tracks, looks=looks.iloc[order[(before | after)[order]]])
        fine = routes.looks.assign(width=routes.looks["width"] / 2, label="")
        caption = f"{counted(len(fine), 'route')}\nwith {found.routes['n_tracks'].sum():,} tracks"
        heading = "The tracks that each step kept, in blue, and removed, in orange."
        draw_panels(ax, heading, [tracks, routes], panels | {caption: replace(routes, looks=fine)})

    def _draw_silhouettes(self, ax: "Axes") -> None:
        from geotraj.view.charts import draw_silhouettes

        scored = self.tracks[["route", "fate", "silhouette"]].dropna(subset="silhouette")
        on = scored[scored["route"] >= 0]
        bands = {route: values.to_numpy() for route, values in on.groupby("route")["silhouette"]}
        if len(on) and (is_removed := scored["fate"] == "silhouette").any():
            bands[-1] = scored["silhouette"][is_removed].to_numpy()
        draw_silhouettes(ax, bands, SILHOUETTE)
