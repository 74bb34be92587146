"""The options of one mining run, checked once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from geopandas import GeoDataFrame, GeoSeries
from pandas.api.types import is_hashable, is_list_like

from geotraj.core import checks, defaults
from geotraj.core.errors import GeotrajError
from geotraj.ground.packed import geometry_of

POINTS = 64
"""The points to which the adaptive method resamples every track."""
MOST_POINTS = 1024


@dataclass(frozen=True)
class Options:
    """As documented in `mine_routes`. None leaves the choice to the data."""

    method: str = defaults.MINING_METHODS[0]
    tolerance: float | None = None
    eps: float | None = None
    min_samples: int | None = None
    k: int | None = None
    min_tracks: int = defaults.MIN_TRACKS
    metric: str = defaults.METRICS[0]
    resample: int | str | None = "auto"
    regions: GeoDataFrame | GeoSeries | None = None
    by: Hashable | None = None
    filter_columns: str | Sequence[str] | None = None
    filter_method: str = defaults.FILTER_METHODS[0]

    def __post_init__(self) -> None:
        checks.choice("method", self.method, defaults.MINING_METHODS)
        checks.choice("metric", self.metric, defaults.METRICS)
        checks.choice("filter_method", self.filter_method, defaults.FILTER_METHODS)
        checks.whole("min_tracks", self.min_tracks)
        check_region_options(self.tolerance, self.eps, self.min_samples)
        if self.k is not None:
            checks.whole("k", self.k)
        if self.given_count is not None:
            check_count(self.given_count)
        if self.regions is not None:
            _check_areas(self.regions)

    def check_columns(self, table: Any) -> None:
        """Refuse a column, or a k, that the tracks do not have."""
        if not isinstance(self.by, Hashable):
            raise GeotrajError(f"by must be the name of one column, not {self.by!r}.")
        checks.columns(table, self.filtered + ([] if self.by is None else [self.by]))
        if self.by is not None and not _holds_labels(table[self.by]):
            raise GeotrajError(
                f"by= needs one column of text, numbers or dates, which {self.by!r} is not."
            )
        if self.filtered:
            from geotraj.attributes.columns import pick_columns

            pick_columns(table, self.filtered)
        if self.k is not None and self.k > len(table):
            raise GeotrajError(f"k must be at most the {len(table)} tracks, not {self.k}.")

    def check_crs(self, crs: Any) -> None:
        """Refuse regions that cannot be laid over tracks in this CRS."""
        if self.regions is not None and (self.regions.crs is None) != (crs is None):
            raise GeotrajError(
                "Only one of the tracks and regions= has a CRS; set one on the other."
            )

    @property
    def filtered(self) -> list[Any]:
        """`filter_columns` as a list."""
        names = self.filter_columns
        return [] if names is None else list(names) if is_list_like(names) else [names]

    @property
    def given_count(self) -> Any:
        """`resample`, or None if it is left to the method."""
        return None if self.resample == "auto" else self.resample

    @property
    def count(self) -> int:
        """The number of points in each track's shape."""
        return int(self.given_count or POINTS)


def _holds_labels(column: Any) -> bool:
    if column.ndim > 1 or column.dtype == "geometry":
        return False
    return column.dtype != object or all(map(is_hashable, column))


def _check_areas(areas: Any) -> None:
    if not isinstance(areas, GeoDataFrame | GeoSeries):
        raise GeotrajError(
            f"regions= must be a GeoDataFrame or GeoSeries, not a {type(areas).__name__}; "
            "geotraj.read opens a file as one."
        )
    kinds = geometry_of(areas).geom_type.dropna()
    if len(others := kinds[~kinds.isin(["Polygon", "MultiPolygon"])]):
        raise GeotrajError(
            f"regions= must hold polygons, but row {others.index[0]} is a {others.iloc[0]}; "
            "buffer points to make areas of them."
        )


def check_region_options(tolerance: Any, eps: Any, min_samples: Any) -> None:
    """Refuse a bad value of the three options that make regions."""
    if tolerance is not None:
        checks.positive("tolerance", tolerance, or_zero=True)
    if eps is not None:
        checks.positive("eps", eps)
    if min_samples is not None:
        checks.whole("min_samples", min_samples)


def check_count(count: Any) -> int:
    """The resample count, if routes can be mined or matched with it."""
    if checks.whole("resample", count, least=2) > MOST_POINTS:
        raise GeotrajError(
            f"resample must be at most {MOST_POINTS:,}, not {count:,}: the work grows with its "
            "square; leave it out to have it chosen."
        )
    return int(count)
