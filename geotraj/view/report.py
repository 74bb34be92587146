"""A result as HTML: a page that needs nothing else, and the tables for a notebook."""

from collections.abc import Callable
from html import escape
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from jinja2 import Environment, PackageLoader, StrictUndefined

from geotraj.core.kernels import Array
from geotraj.core.version import __version__
from geotraj.io.staging import whole_file
from geotraj.io.writing import check_output
from geotraj.view import curves, layers, marks, style
from geotraj.view.model import Layer, Presentation
from geotraj.view.sheet import Sheet
from geotraj.view.tiles import MERCATOR_RADIUS, mercator, provider

GRID = 2000
"""Whole numbers of the page's coordinates to one point of the sheet."""
NOTEBOOK_ROWS = 25
_LOOKS = ["colour", "width", "alpha", "aside", "label", "tags"]


def _cells(row: list[Any]) -> str:
    """A row's values as cells, escaped here because a template's loop is much slower."""
    texts = (f"{value:,}" if isinstance(value, int) else escape(str(value)) for value in row)
    return f"<td>{'</td><td>'.join(texts)}</td>"


_TEMPLATES = Environment(
    loader=PackageLoader("geotraj.view"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"style": style, "version": __version__, "cells": _cells}
_TEMPLATES.filters["figure"] = "{:,}".format
_TEMPLATES.policies["json.dumps_kwargs"] = {
    "separators": (",", ":"),
    "default": lambda a: a.tolist(),
}


def report(
    shown: Presentation,
    path: str | Path | None,
    source: str | None,
    tiles: Any,
    reword: Callable[[str], str],
) -> str:
    """The whole report, saved at the path if there is one."""
    if path is not None:
        check_output(path, suffixes=(".html", ".htm"))
    tiles = tiles and provider(tiles)
    sheet = Sheet.of(shown.layers(interactive=True), in_degrees=True)
    own, *account = shown.tables(reword)
    listed = [layers.table(layer) for layer in reversed(sheet.layers) if layer.name != own.name]
    text = _TEMPLATES.get_template("report.html").render(
        shown=shown,
        headline=reword(shown.heading()),
        source=source or shown.tracks.attrs.get("source"),
        period=curves.period(shown.tracks),
        own=own,
        account=account,
        listed=listed,
        parameters={reword(f"{name}=").rstrip("="): x for name, x in shown.parameters.items()},
        sheet=sheet,
        tiles=tiles if sheet.plane.kind == "degrees" else None,
        data=sheet.layers and {**_map(sheet), "charts": _charts(shown)},
        bokeh=sheet.layers and _bokeh(),
    )
    if path is not None:
        with whole_file(path) as temporary:
            temporary.write_bytes(text.encode())
    return text


def fragment(shown: Presentation) -> str:
    """The account alone, to stand within a notebook's page."""
    template = _TEMPLATES.get_template("notebook.html")
    return template.render(shown=shown, tables=shown.tables(str), most=NOTEBOOK_ROWS)


def _bokeh() -> str:
    """BokehJS, from Bokeh's package. Importing that would take longer than the whole report."""
    spec: Any = PathFinder.find_spec("bokeh")
    scripts = Path(spec.origin).parent / "server" / "static" / "js"
    return "\n".join((scripts / f"{x}.min.js").read_text("utf-8") for x in ("bokeh", "bokeh-api"))


def _map(sheet: Sheet) -> dict[str, Any]:
    """The layers in whole steps from a corner: in Web Mercator if they are in degrees."""
    plane = sheet.plane

    def on_map(positions: Array) -> Array:
        xy = sheet.on_plane(positions)
        return np.column_stack(mercator(*xy.T)) if plane.kind == "degrees" else xy

    box = on_map(sheet.box)
    step = np.ptp(box, axis=0).max() / sheet.size.max() / GRID

    def packed(layer: Layer, shapes: Array) -> dict[str, Any]:
        looks, owners = layer.looks, np.arange(len(shapes))
        aside = np.zeros(len(shapes))
        if layer.kind == "ways":
            aside = marks.asides(shapes, looks["width"].to_numpy(), (looks["label"] != "").sum())
        if layer.kind == "areas":
            parts, owners = shapely.get_parts(shapes, return_index=True)
            shapes, part = shapely.get_rings(parts, return_index=True)
            owners = owners[part]
        grid = np.round((on_map(shapely.get_coordinates(shapes)) - box[0]) / step).astype(np.int64)
        return {
            **{name: getattr(layer, name) for name in ("name", "kind", "shown")},
            "looks": looks.assign(aside=aside)[_LOOKS].round(2).to_numpy(object),
            "steps": np.diff(grid, axis=0, prepend=0).ravel(),
            "counts": shapely.get_num_coordinates(shapes),
            "owners": owners,
        }

    return {
        "plane": {
            **{name: getattr(plane, name) for name in ("kind", "middle", "pole")},
            "radius": plane.ground.radius if plane.kind == "polar" else MERCATOR_RADIUS,
            "unit": plane.ground.crs and plane.ground.unit,
        },
        "colours": {name: getattr(style, name) for name in ("INK", "MUTED", "RULE", "PALETTE")},
        "box": box.ravel(),
        "step": step,
        "layers": [packed(*pair) for pair in sheet],
    }


def _charts(shown: Presentation) -> list[dict[str, Any]]:
    """Each chart of all routes or lanes, and of each alone by its tag."""
    traffic, profile = curves.own_traffic(shown), shown.asked.profile
    charts = [] if traffic is None or not len(traffic) else [curves.traffic_chart(traffic)]
    if profile is not None and len(profile):
        charts += [curves.profile_chart(profile, column) for column in curves.profiled(profile)]

    def view(chart: curves.Chart, number: Any) -> list[Any]:
        heading, drawn = chart.draw(number)
        return [heading, [[*x[:2], *(a.round(3) for a in x[2:] if a is not None)] for x in drawn]]

    return [
        {
            "views": {"": view(x, None)} | {f"{x.what}{n}": view(x, n) for n in x.numbers},
            **{name: getattr(x, name) for name in ("x_label", "y_label", "ticks", "n_periods")},
        }
        for x in charts
    ]
