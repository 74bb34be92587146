"""A result as HTML: a page that needs nothing else, and the tables for a notebook."""

from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from jinja2 import Environment, PackageLoader, StrictUndefined

from geotraj.core.kernels import Array
from geotraj.core.version import __version__
from geotraj.io.formats import PathLike
from geotraj.io.staging import whole_file
from geotraj.io.writing import check_output
from geotraj.routes import summary
from geotraj.view import style
from geotraj.view.marks import keep_right, mark
from geotraj.view.sheet import Sheet, vertices

if TYPE_CHECKING:
    from geotraj.routes.result import RouteResult

GRID = 200
"""Whole numbers of the page's map to one point of the sheet."""

_TEMPLATES = Environment(
    loader=PackageLoader("geotraj.view"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"style": style, "version": __version__}
_TEMPLATES.filters["cell"] = lambda value: f"{value:,}" if isinstance(value, int) else value


def page(found: "RouteResult") -> str:
    """The whole report."""
    template = _TEMPLATES.get_template("report.html")
    return template.render(_account(found), map=_map(found), flows=_flows(found))


def save(found: "RouteResult", path: PathLike) -> str:
    """Write the report, and give its text."""
    check_output(path, suffixes=(".html", ".htm"))
    text = page(found)
    with whole_file(path) as temporary:
        temporary.write_bytes(text.encode())
    return text


def fragment(found: "RouteResult") -> str:
    """The account alone, to stand within a notebook's page."""
    template = _TEMPLATES.get_template("notebook.html")
    return template.render(_account(found), most=summary.MOST_ROWS)


def _account(found: "RouteResult") -> dict[str, Any]:
    return {
        "headline": summary.headline(found),
        "n_tracks": len(found.tracks),
        "routes": summary.routes_table(found),
        "steps": summary.steps_table(found),
        "notes": summary.steps_notes(found),
        "fates": summary.fates_table(found),
        "parameters": summary.parameters_shown(found),
    }


def _flows(found: "RouteResult") -> dict[str, Any]:
    labels, listed = style.region_labels(found), found.flows.head(summary.MOST_ROWS)
    rows = listed[["origin", "dest", "n_tracks"]].to_numpy().tolist()
    return {
        "rows": [(labels[origin], labels[dest], count) for origin, dest, count in rows],
        "more": len(found.flows) - len(listed),
    }


def _map(found: "RouteResult") -> dict[str, Any] | None:
    """What the template draws, with y downwards. Marks are placed in percent of the map."""
    sheet, names = Sheet.of(found), style.regions_to_label(found)
    if sheet.is_blank:
        return None
    traffic = found.routes["n_tracks"].to_numpy()
    widths = style.widths(traffic)
    marks = mark(sheet, widths, names)

    def on_grid(places: Array) -> Array:
        return np.round(([0, sheet.size[1]] + places * [1, -1]) * GRID).astype(np.int64)

    def path(line: Array) -> str:
        start, *steps = np.diff(on_grid(line), axis=0, prepend=0).tolist()
        return "M{} {}l".format(*start) + " ".join(f"{x} {y}" for x, y in steps)

    def pinned(some: list[Any]) -> list[dict[str, Any]]:
        return [
            {
                "number": number,
                "x": round(100 * place[0] / sheet.size[0], 4),
                "y": round(100 - 100 * place[1] / sheet.size[1], 4),
                "shift": _listed((shift * [1, -1]).round(1)),
            }
            for number, place, shift in some
        ]

    lines = vertices(sheet.routes)
    routes = [
        {
            "number": number,
            "n_tracks": int(traffic[number]),
            "width": widths[number],
            "points": _listed(on_grid(keep_right(lines[number], marks.asides[number]))),
            "true": _listed(on_grid(lines[number].repeat(2, axis=0))),
        }
        for number in style.drawing_order(len(lines))
    ]
    tracks = {
        int(route): [path(line) for line in vertices(sheet.tracks[sheet.route == route])]
        for route in np.unique(sheet.route)
    }
    regions = [
        (label, "".join(f"{path(ring)}z" for ring in vertices(shapely.get_rings(parts))))
        for label, parts in zip(
            style.region_labels(found), map(shapely.get_parts, sheet.regions), strict=True
        )
        if len(parts)
    ]
    length, label = sheet.scale_bar(found)
    return {
        "width": round(sheet.size[0] * GRID),
        "height": round(sheet.size[1] * GRID),
        "grid": GRID,
        "routes": routes,
        "tracks": tracks,
        "regions": regions,
        "names": names,
        "arrows": pinned(marks.arrows),
        "badges": pinned(marks.badges),
        "labels": pinned(marks.labels),
        "scale": {"percent": round(100 * length / sheet.size[0], 3), "label": label},
        "across": sheet.metres * sheet.size[0],
        "has_metres": found.routes.crs is not None,
        "note": sheet.note,
    }


def _listed(numbers: Array) -> str:
    return " ".join(map(str, numbers.ravel().tolist()))
