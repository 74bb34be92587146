"""The methods by which a result is shown. Each loads its drawing library only when called."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geotraj.view.model import Layers, Presentation
from geotraj.view.style import TILES

if TYPE_CHECKING:
    import folium
    from matplotlib.axes import Axes


class Presentable(ABC):
    """A result that has pictures, a web map and a report."""

    @abstractmethod
    def _present(self, layers: Layers) -> Presentation:
        """The result as plain layers and tables."""

    def plot(
        self,
        kind: str | None = None,
        *,
        ax: "Axes | None" = None,
        basemap: bool | str = False,
        **layers: Any,
    ) -> "Axes":
        """Draw a picture with matplotlib, and give its axes.

        Parameters
        ----------
        kind
            By default the map. "lanes" shows every lane and "traffic" the trips in each period.
            Routes also have "steps", the tracks that each step kept; "silhouette", how clearly
            tracks belong to their route; and "flows", the traffic between regions.
        ax
            The axes to draw on; by default those of a new pyplot figure. Maps are in the layer's
            own coordinates, except across 180° and near a pole, so other layers can be added.
        basemap
            True, a provider's name or a tile URL fetches a background map, with geotraj[explore].
        **layers
            More to show: `places`, `deviations`, `gates`, `crossings`, `profile` and `traffic`, as
            their functions give them; `corridors`, as a layer or True; `lanes=False` for none.

        Examples
        --------
        >>> import geotraj as gt
        >>> gt.mine_routes(gt.datasets.three_routes()).plot().get_title("left")[:8]
        '3 routes'
        """
        from geotraj.view.pictures import plot

        return plot(self._present(Layers.of(layers)), kind, ax, basemap)

    def explore(self, *, tiles: str | None = "OpenStreetMap", **layers: Any) -> "folium.Map":
        """An interactive folium map of the layers, with tooltips. It needs geotraj[explore].

        Parameters
        ----------
        tiles
            The background map, by a provider's name or a tile URL, or None. There is none for
            tracks with no CRS or near a pole.
        **layers
            As for `plot`.
        """
        from geotraj.view.explore import explore

        return explore(self._present(Layers.of(layers)), tiles)

    def to_html(
        self,
        path: str | Path | None = None,
        *,
        source: str | None = None,
        tiles: str | None = TILES,
        reword: Callable[[str], str] | None = None,
        **layers: Any,
    ) -> str:
        """One page with the map, tables, charts and parameters, which opens offline.

        Parameters
        ----------
        path
            An .html file in which to save the page too, whole or not at all.
        source
            The name of the data; by default that of the file from which it was read.
        tiles
            The background map that the reader can turn on, as for `explore`.
        reword
            Gives a message with each ``option=value`` as another interface writes it.
        **layers
            As for `plot`.

        Examples
        --------
        >>> import geotraj as gt
        >>> gt.mine_routes(gt.datasets.three_routes()).to_html()[:15]
        '<!DOCTYPE html>'
        """
        from geotraj.view.report import report

        return report(self._present(Layers.of(layers)), path, source, tiles, reword or str)

    def _repr_html_(self) -> str:
        from geotraj.view.report import fragment

        return fragment(self._present(Layers()))
