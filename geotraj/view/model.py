"""What there is to show of a result: plain layers and tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from geopandas import GeoDataFrame

from geotraj.core import checks
from geotraj.core.errors import GeotrajError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Kind = Literal["areas", "tracks", "ways", "lines", "points"]
Picture = Callable[["Axes", bool | str], None]
"""Draws on the axes, with the background map that `basemap=` names if it is a map."""


@dataclass(frozen=True)
class Layers:
    """What the user asks to see beside a result. None leaves it to the result."""

    lanes: bool = True
    corridors: GeoDataFrame | bool | None = None
    places: GeoDataFrame | None = None
    deviations: GeoDataFrame | None = None
    gates: GeoDataFrame | None = None
    crossings: GeoDataFrame | None = None
    profile: pd.DataFrame | None = None
    traffic: pd.DataFrame | None = None

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Layers":
        """The keywords of a call, checked."""
        for name, value in given.items():
            checks.choice("A layer to show", name, [field.name for field in fields(cls)])
            frame = pd.DataFrame if name in ("profile", "traffic") else GeoDataFrame
            kinds = {"lanes": (bool,), "corridors": (frame, bool)}.get(name, (frame,))
            if value is not None and not isinstance(value, kinds):
                wanted = " or ".join(kind.__name__ for kind in kinds)
                raise GeotrajError(f"{name}= takes a {wanted}, not a {type(value).__name__}.")
        return cls(**{name: value for name, value in given.items() if value is not None})


@dataclass(frozen=True)
class Table:
    """Rows as people read them. A row's first tag picks out the shapes that have that tag."""

    name: str
    rows: pd.DataFrame
    tags: Sequence[str] = ()
    note: str = ""


@dataclass(frozen=True)
class Layer:
    """Shapes of one kind. Ways are directed: each has arrows, and is drawn to its own right.

    `looks` has for each shape its `colour`, `width` in points, `alpha`, `label` on the map, `key`
    in the legend, and `tags`, such as "track7 route2": the first names the shape itself.
    `facts` has the values that say what each shape is.
    """

    name: str
    kind: Kind
    looks: GeoDataFrame
    facts: pd.DataFrame
    shown: bool = True
    note: str = ""
    credit: str = ""


@dataclass
class Presentation(ABC):
    """A result as `view` sees it. Each part is worked out only if it is to be shown."""

    name: str
    headline: str
    tracks: GeoDataFrame
    parameters: dict[str, str]
    asked: Layers

    def heading(self) -> str:
        """What stands over the map: the headline, and whatever takes the map's layers to say."""
        return self.headline

    @abstractmethod
    def layers(self, interactive: bool) -> list[Layer]:
        """The map, lowest layer first. An interactive one has more tracks, and hidden layers."""

    @abstractmethod
    def tables(self, reword: Callable[[str], str]) -> list[Table]:
        """The result's own rows, and then the rest of its account, with options reworded."""

    @abstractmethod
    def traffic(self, freq: str) -> pd.DataFrame:
        """The result's traffic in periods of that length."""

    @abstractmethod
    def pictures(self) -> dict[str, Picture]:
        """The result's pictures by kind, the default first."""
