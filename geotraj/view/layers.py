"""The layers of a map, from the frames that geotraj's functions give."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from pandas.api.types import is_datetime64_any_dtype, is_float_dtype

from geotraj.core import checks
from geotraj.core.kernels import Array
from geotraj.core.wording import counted, distance, duration
from geotraj.ground.towns import CREDIT
from geotraj.view import style
from geotraj.view.model import Kind, Layer, Layers, Table
from geotraj.view.sheet import in_crs

MOST_TRACKS = {False: 3000, True: 5000}
"""In a picture, and on an interactive map. The same bounds the deviations and the crossings."""
FEWEST_PER_GROUP = 20
FEW_DEVIATIONS = 50
"""More would hide the routes, so an interactive map begins with them switched off."""
_LOOKS = {"colour": style.INK, "width": 0.7, "alpha": 1.0, "label": "", "key": "", "tags": ""}
_IDS = ("mover", "track_id", "gate")
_TITLES = {
    "track_id": "track", "t_start": "start", "t_end": "end", "from_name": "from", "to_name": "to",
    "from_node": "from node", "to_node": "to node", "dwell": "median stay", "speed": "speed (m/s)",
}  # fmt: skip


def layer(name: str, kind: Kind, frame: GeoDataFrame, facts: Iterable[Any], **looks: Any) -> Layer:
    """A layer of a frame, with those of the named columns that it has as facts."""
    frame = frame.reset_index(drop=True)
    own = f"{name.lower().replace(' ', '')}."
    table = pd.DataFrame({**_LOOKS, "tags": tags(own, frame.index), **looks}, frame.index)
    shapes = GeoDataFrame(table, geometry=frame.geometry.array)
    return Layer(name, kind, shapes, frame[[column for column in facts if column in frame]])


def tags(what: str, numbers: Any) -> Array:
    """Tags such as "route2"."""
    return what + np.asarray(numbers).astype(str).astype(object)


def table(shown: Layer) -> Table:
    """A layer's facts as people read them, without the columns that say nothing."""
    crs = shown.looks.crs
    wording: dict[str, Callable[[float], str]] = {
        **dict.fromkeys(("length", "width", "offset"), lambda metres: distance(metres, crs)),
        **dict.fromkeys(("duration", "dwell"), duration),
    }
    rows = {}
    for name, values in shown.facts.dropna(axis=1, how="all").items():
        if values.dtype == object and name not in _IDS:
            text = values
        elif is_datetime64_any_dtype(values):
            minutes = np.datetime_as_string(values.dt.tz_localize(None).to_numpy(), "m")
            text = pd.Series(minutes, values.index).str.replace("T", " ")
        elif is_float_dtype(values) and name not in _IDS:
            text = values.map(wording.get(name, "{:,.2f}".format), na_action="ignore")
        else:
            text = values.convert_dtypes().astype(str)
        is_known = values.notna() & (values != -1 if name == "route" else True)
        title = _TITLES.get(name, str(name).removeprefix("n_"))
        rows[title] = text.astype(object).where(is_known, "-")
    return Table(shown.name, pd.DataFrame(rows), shown.looks["tags"].tolist(), shown.note)


def tracks(frame: GeoDataFrame, interactive: bool, grey: str = "", more_tags: Any = None) -> Layer:
    """The tracks or a sample of them, in their route's colour if they have `route` and `fate`.

    `grey` is the key of the grey tracks, and `more_tags` gives further tags for an array of rows.
    The index of the facts is the tracks' rows.
    """
    is_mined = "fate" in frame
    route = frame["route"].to_numpy() if is_mined else np.full(len(frame), -1)
    fate = frame["fate"].to_numpy(object) if is_mined else np.full(len(frame), "", object)
    groups = np.where(route < 0, -1 - pd.factorize(fate)[0], route)
    is_line = (fate != "invalid") & (shapely.get_num_coordinates(frame.geometry.array) > 1)
    rows = _sample(np.flatnonzero(is_line), groups, interactive)
    rows = rows[np.argsort(route[rows] >= 0, kind="stable")]
    drawn, route, total = frame.iloc[rows], route[rows], np.count_nonzero(fate != "invalid")
    if "track_id" not in drawn:
        drawn = drawn.assign(track_id=drawn.index.to_flat_index().map(str))
    tagged = tags("track", rows) + np.where(route < 0, " fate" + fate[rows], tags(" route", route))
    made = layer(
        "Tracks",
        "tracks",
        drawn,
        ["track_id", "mover", "t_start", "t_end", "length", *["route", "fate"] * is_mined],
        colour=style.colours(route),
        width=0.5 + 0.8 / np.sqrt(max(1, len(rows))),
        alpha=style.opacity(np.bincount(route + 1)[route + 1], route < 0),
        key=np.where(route < 0, grey, ""),
        tags=tagged + (more_tags(rows) if more_tags and interactive else ""),
    )
    note = f"A sample of {len(rows):,} of the {total:,} tracks is drawn." * int(len(rows) < total)
    return replace(made, facts=made.facts.set_axis(rows), note=note)


def _sample(rows: Array, groups: Array, interactive: bool) -> Array:
    """Few enough of the rows, with some from even the rarest group.

    An interactive map favours the tracks on no route, whose groups are below 0.
    """
    if len(rows) <= (most := MOST_TRACKS[interactive]):
        return rows
    rows = np.random.default_rng(0).permutation(rows)
    rank = pd.Series(groups[rows]).groupby(groups[rows]).cumcount().to_numpy()
    fewest = min(FEWEST_PER_GROUP, most // 2 // np.count_nonzero(rank == 0) + 1)
    is_odd = (groups[rows] < 0) & interactive
    is_favoured = is_odd & (np.cumsum(is_odd) <= most // 2)
    return np.sort(rows[np.lexsort((~is_favoured, rank >= fewest))[:most]])


def corridors(asked: Layers, work_out: Callable[[], GeoDataFrame], interactive: bool) -> Iterator:
    """The corridors, if asked for. An interactive map has them hidden otherwise."""
    if asked.corridors is False or (asked.corridors is None and not interactive):
        return
    frame = asked.corridors if isinstance(asked.corridors, GeoDataFrame) else work_out()
    what = "route" if "route" in frame else "lane"
    checks.columns(frame, [what])
    colour = style.colours(frame[what]) if what == "route" else style.LANE
    made = layer("Corridors", "areas", frame, [what], colour=colour, alpha=0.16, width=0.3)
    made.looks["tags"] += tags(f" {what}", frame[what])
    yield replace(made, shown=asked.corridors is not None)


def places(asked: Layers, named: GeoDataFrame | None = None) -> Iterator[Layer]:
    """The user's places, the busiest first, labelled unless they meet an area `named` already."""
    if (frame := asked.places) is not None:
        checks.columns(frame, ["place", "n_visits"])
        frame = frame.sort_values("n_visits", ascending=False, kind="stable")
        names = frame["name"] if "name" in frame else "P" + frame["place"].astype(str)
        facts = ["place", "name", "n_visits", "n_movers", "dwell"]
        labels = np.array(list(map(style.short, names)), object)
        if named is not None:
            met = named.sindex.query(in_crs(frame, named.crs, "places"), "intersects")
            labels[met[0]] = ""
        looks = {"colour": style.PLACE, "alpha": 0.3, "label": labels}
        made = layer("Places", "areas", frame, facts, key="place", **looks)
        yield replace(made, credit=credit(names))


def credit(names: pd.Series) -> str:
    """The gazetteer's credit, unless the names are only numbers, as R0 is."""
    return "" if names.astype(str).str.fullmatch(r"[A-Z]\d+").all() else CREDIT


def events(asked: Layers, interactive: bool) -> Iterator[Layer]:
    """The user's gates, crossings and deviations, which lie over all else."""
    if (gates := asked.gates) is not None:
        names = list(map(style.short, gates.get("name", gates.index)))
        shapes = gates.geometry.array
        lines = np.where(shapely.get_dimensions(shapes) == 2, shapely.boundary(shapes), shapes)
        frame = GeoDataFrame({"gate": names}, geometry=lines, crs=gates.crs).explode()
        looks = {"width": 2.0, "label": frame["gate"].to_numpy(), "key": "gate"}
        yield layer("Gates", "lines", frame, ["gate"], **looks)
    if (frame := asked.crossings) is not None:
        checks.columns(frame, ["gate", "direction"])
        drawn = frame.iloc[:: len(frame) // MOST_TRACKS[interactive] + 1]
        facts = ["gate", "track_id", "mover", "time", "direction", "speed"]
        key = counted(len(frame), "crossing")
        made = layer("Crossings", "points", drawn, facts, width=3.5, alpha=0.7, key=key)
        yield replace(
            made, note=f"{len(drawn):,} of the {key} are drawn." * (len(drawn) < len(frame))
        )
    if (frame := asked.deviations) is not None:
        checks.columns(frame, ["route", "kind", "score"])
        drawn = frame.nlargest(MOST_TRACKS[interactive], "score")
        kinds = drawn["kind"].astype(str)
        keys = {k: counted(n, k.replace("_", " ")) for k, n in frame["kind"].value_counts().items()}
        facts = ["track_id", "mover", "route", "kind", "offset", "t_start", "duration", "score"]
        colour, key = kinds.map(style.DEVIATIONS).fillna(style.INK).array, kinds.map(keys).array
        made = layer("Deviations", "lines", drawn, facts, colour=colour, width=1.3, key=key)
        made.looks["tags"] += tags(" route", drawn["route"])
        note = f"The {len(drawn):,} greatest deviations are drawn."
        shown = not interactive or len(drawn) <= FEW_DEVIATIONS
        yield replace(made, shown=shown, note=note * (len(drawn) < len(frame)))
