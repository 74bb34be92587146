"""`profile`: speed, and any column, along each route or lane."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array, in_chunks
from geotraj.core.periods import in_zone as in_zone
from geotraj.core.progress import Progress, reporting
from geotraj.core.result_columns import NAME_LIMIT, clashes
from geotraj.ground.packed import Layer, Lines, geometry_of
from geotraj.ground.space import Ground
from geotraj.io.fixes import Fixes, with_geometry
from geotraj.routes.layers import as_text
from geotraj.routes.matching import checked_routes
from geotraj.routes.result import RouteResult
from geotraj.tracks.rules import is_auto
from geotraj.traffic.courses import Courses
from geotraj.traffic.following import FINEST, matched
from geotraj.traffic.passages import Steps, passages
from geotraj.traffic.peers import LEEWAY
from geotraj.traffic.positions import (
    at,
)
from geotraj.traffic.travel import Travel, labels_of, lines_on

PERIODS = ("hour", "weekday", "month")
N_STEPS = 50
"""A line has about so many steps, of a round size."""
ROUND = np.array([1, 2, 5, 10])
BROAD = 0.05
"""Of its length: the width of a line that has none of its own."""
OF_A_LANE = ("lane", "from_node", "to_node", "n_tracks", "n_movers", "length", "width")
CHUNK = 1 << 16


def profile(
    points: Layer | Fixes,
    lines: Any,
    *,
    columns: Any = None,
    step: float | str = "auto",
    by: Any = None,
    tz: Any = None,
    width: float | str = "auto",
    progress: Progress | None = None,
    **options: Any,
) -> GeoDataFrame:
    """A line for each step of each route or lane, with the speed and the columns' values there.

    Each passage of a track through a step gives one value, so a slow mover, with its many fixes,
    weighs no more than a fast one.

    Parameters
    ----------
    points
        Fixes, or a Dask frame of them.
    lines
        A result of `mine_routes` or `find_lanes`, its `routes` or `lanes`, or lines of your own.
        A route counts the tracks that are on it. Any other line counts whatever runs its way
        within its width, and is nearer to no other.
    columns
        Numeric columns of the fixes, such as an altitude or a draught.
    step
        Metres. "auto" is a round size near a fiftieth of each line, or a lane's width if greater.
    by
        A column, "mover", "hour", "weekday" (0 is Monday) or "month": a row for each value too.
    tz
        The time zone of those periods, by default that of the fixes. Times with none are UTC.
    width
        How many metres from a line a track may be. "auto" goes by the column `width`; with none,
        it is a twentieth of the line's length.
    progress
        Called with the fraction done and the name of the step; it may raise to cancel.
    **options
        Those of `build_tracks`. Give the same as for the tracks that the lines were found in.

    Returns
    -------
    The columns `route`, `lane` or `line`; the value of `by`; `along` (metres to the step's
    middle); `n_tracks` (passages); the median `speed` (metres a second) with its outer deciles
    `speed_10` and `speed_90`; and the same three for each of the columns.

    Examples
    --------
    >>> import geopandas, pandas, shapely
    >>> times = pandas.date_range("2024-05-01", periods=4, freq="100s")
    >>> places = geopandas.points_from_xy([0, 1000, 1500, 2000], [0] * 4)
    >>> street = geopandas.GeoSeries([shapely.LineString([(0, 0), (2000, 0)])])
    >>> steps = profile(GeoDataFrame({"time": times}, geometry=places), street, step=1000)
    >>> steps[["along", "speed"]].round(3).to_numpy().tolist()
    [[500.0, 10.0], [1500.0, 5.0]]
    """
    asked = Request.of(lines, columns, step, by, tz, width)
    with reporting(progress):
        travel = Travel.of(points, options)
        asked = asked.for_tracks(travel.table.columns)
        steps = asked.steps(travel.lines.ground)
        table = summarised(asked.passages(travel, steps))
        return asked.layer(table, steps, travel.lines.ground)


class Request(NamedTuple):
    """The checked options of `profile`. `kind` is the name of the column that tells the line."""

    lines: GeoDataFrame
    kind: str
    columns: list[Any]
    step: float | None
    by: Any
    tz: Any
    width: float | None
    found_by: Any = None

    @classmethod
    def of(cls, lines: Any, columns: Any, step: Any, by: Any, tz: Any, width: Any) -> "Request":
        if isinstance(lines, RouteResult):
            lines = lines.routes
        elif not isinstance(lines, pd.DataFrame | pd.Series):
            lines = getattr(lines, "lanes", lines)
        geometry = geometry_of(lines)
        lines = lines if isinstance(lines, GeoDataFrame) else GeoDataFrame(geometry=geometry)
        kind = "lane" if {"lane", "from_node"} <= set(lines.columns) else "line"
        if {"route", "version"} <= set(lines.columns):
            lines, kind = checked_routes(lines), "route"
        named = columns if pd.api.types.is_list_like(columns) else [columns] * (columns is not None)
        in_zone(pd.Series([], dtype="datetime64[s]"), tz)
        step, width = _metres("step", step), _metres("width", width)
        return cls(lines, kind, list(dict.fromkeys(named)), step, by, tz, width)

    def for_tracks(self, columns: pd.Index) -> "Request":
        """The request with `found_by`: the column of the tracks that lanes were found by."""
        shared = self.lines.columns.intersection(columns).difference(OF_A_LANE)
        return self._replace(found_by=shared[0]) if self.kind == "lane" and len(shared) else self

    def steps(self, ground: Ground) -> Steps | None:
        """The lines in steps, on the tracks' ground; None for no lines."""
        lines = lines_on(self.lines, ground, "lines")
        if not len(lines):
            return None
        if not lines.lengths.all():
            row = self.lines.index[lines.lengths.argmin()]
            raise GeotrajError(f"Row {row} of the lines has no length; mend or drop it.")
        reach = np.full(len(lines), self.width) if self.width else self._reach(lines)
        size = np.full(len(lines), self.step)
        if self.step is None:
            size = _round(np.maximum(lines.lengths / N_STEPS, reach if self.kind == "lane" else 0))
        count = float((lines.lengths / size).sum())
        checks.fits(2000 * count, f"A profile of {count:,.0f} steps", "give a longer step=")
        groups = np.arange(len(lines)) if self.kind == "route" else self._values().factorize()[0]
        return Steps.of(Courses.of(lines, groups), size, reach)

    def passages(self, travel: Travel, steps: Steps | None) -> pd.DataFrame:
        """A row for each passage: `step`, any `by`, and the speed and the columns, numbered."""
        values = [_numbers(travel, name) for name in self.columns]
        step, position, *means = [np.empty(0, np.int64), *np.empty((2 + len(values), 0))]
        if steps is not None and len(tracks := travel.lines):
            groups = self._groups(travel)

            def measure(i: int, j: int) -> list[Array]:
                own = slice(tracks.offsets[i], tracks.offsets[j])
                offsets = tracks.offsets[i : j + 1] - own.start
                part = Lines(tracks.xy[own], tracks.points[own], offsets, tracks.ground)
                seconds, columns = travel.seconds[own], [column[own] for column in values]
                found = passages(part, seconds, columns, groups[i:j], steps)
                return [found.step, found.position + own.start, *found.means]

            size = CHUNK * len(tracks) // max(1, len(tracks.xy))
            parts = in_chunks(measure, len(tracks), size, "Profiling")
            step, position, *means = map(np.concatenate, zip(*parts, strict=True))
        by = {} if self.by is None else {"by": self._by(travel, position)}
        return pd.DataFrame({"step": step} | by | {str(i): mean for i, mean in enumerate(means)})

    def layer(self, table: pd.DataFrame, steps: Steps | None, ground: Ground) -> GeoDataFrame:
        """The result, from the `summarised` passages. Without `by`, unused steps are there too."""
        if steps is not None and self.by is None:
            table = table.set_index("step").reindex(range(steps.starts[-1])).reset_index()
        line, along, shapes = np.empty(0, np.int64), np.empty(0), np.empty(0, object)
        if steps is not None:
            table = table.assign(line=steps.extents(table["step"].to_numpy())[0])
            table = table.sort_values([key for key in ("line", "by", "step") if key in table])
            used, which = np.unique(table["step"], return_inverse=True)
            line, begin, end = steps.extents(used[which])
            along, shapes = (begin + end) / 2, steps.shapes(used)[which]
        ids = labels_of(self.lines) if self.kind == "line" else self.lines[self.kind].to_numpy(int)
        result = {self.kind: ids.take(line)}
        ours = [self.kind, "along", "n_tracks", "speed", "speed_10", "speed_90", "geometry"]
        if self.by is not None:
            result[clashes([self.by], ours).get(self.by, self.by)] = table["by"].array
        result |= {"along": along, "n_tracks": table["n_tracks"].fillna(0).to_numpy(np.int64)}
        for number, name in enumerate(["speed", *self.columns]):
            for part, wanted in zip(("", "_10", "_90"), _names(name), strict=True):
                taken = [*result, *ours] if number else []
                new = clashes([wanted], taken).get(wanted, wanted)
                result[new] = table[f"{number}{part}"].to_numpy(float)
        return with_geometry(pd.DataFrame(result), shapes, ground.crs)

    def _reach(self, lines: Lines) -> Array:
        given = pd.to_numeric(self.lines.get("width", np.nan), errors="coerce")
        widths = np.where(given > 0, np.asarray(given, float), BROAD * lines.lengths)
        return np.maximum((LEEWAY if self.kind == "route" else 1) * widths, FINEST * lines.lengths)

    def _values(self) -> pd.Series:
        """For lanes that were found by a column, its values as text; else one value for all."""
        name = self.found_by
        return pd.Series("", self.lines.index) if name is None else as_text(self.lines[name])

    def _groups(self, travel: Travel) -> Array:
        """For each track, the group of the lines that it may count for, or -1."""
        if self.kind == "route":
            return matched(travel, self.lines)
        if self.found_by is None:
            return np.zeros(len(travel.lines), np.int64)
        return self._values().factorize()[1].get_indexer(as_text(travel.table[self.found_by]))

    def _by(self, travel: Travel, position: Array) -> Any:
        if self.by in PERIODS and self.by not in travel.source:
            if np.isnan(travel.seconds).all() and len(travel.seconds):
                raise GeotrajError(f"by={self.by!r} needs the time of each fix; give the fixes.")
            times = in_zone(pd.Series(travel.times(at(travel.seconds, position))), self.tz)
            return pd.array(getattr(times, self.by), dtype="Int64")
        if self.by == "mover":
            return travel.table["mover"].array.take(
                travel.lines.offsets.searchsorted(position, "right") - 1
            )
        checks.columns(travel.source, [self.by])
        return travel.source[self.by].array.take(travel.rows[position.astype(np.int64)])


def summarised(passed: pd.DataFrame) -> pd.DataFrame:
    """For each step and value of `by`, the count of passages and the quantiles of each number."""
    groups = passed.groupby(
        [key for key in ("step", "by") if key in passed], dropna=False, observed=True
    )
    table = {"n_tracks": groups.size()}
    quantiles = groups.quantile([0.5, 0.1, 0.9])
    for number, values in quantiles.items():
        triples = values.to_numpy().reshape(-1, 3).T
        table |= dict(zip((number, f"{number}_10", f"{number}_90"), triples, strict=True))
    return pd.DataFrame(table).reset_index()


def _names(name: Any) -> tuple[Any, str, str]:
    stem = str(name)[: NAME_LIMIT - 3]
    return name, f"{stem}_10", f"{stem}_90"


def _numbers(travel: Travel, name: Any) -> Array:
    """A column's value at each vertex."""
    checks.columns(travel.source, [name])
    if not pd.api.types.is_numeric_dtype(column := travel.source[name]):
        raise GeotrajError(
            f"The column {name!r} holds no numbers; give it as by=, not in columns=."
        )
    return column.to_numpy(float, na_value=np.nan).take(travel.rows)


def _metres(name: str, value: Any) -> float | None:
    return None if is_auto(value) else checks.positive(name, value)


def _round(metres: Array) -> Array:
    """The nearest of 1, 2, 5, 10, 20 and so on."""
    sizes = 10 ** np.floor(np.log10(metres))[:, None] * ROUND
    return sizes[np.arange(len(sizes)), np.abs(np.log(sizes / metres[:, None])).argmin(axis=1)]
