"""Reading the formats that GDAL knows, through Arrow."""

import json
import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import shapely
from pyproj import CRS

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.io import formats, gdal
from geotraj.io.cells import to_pandas
from geotraj.io.contents import TOO_LARGE, Contents, as_geometries
from geotraj.io.layout import unique
from geotraj.io.times import ISO, first_value, to_times
from geotraj.io.wkb import from_wkb

log = logging.getLogger(__name__)
_NO_TIME_TYPE = (".shp", ".geojson", ".json", ".geojsonl")
_KML_DISPLAY = ["altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"]


def read_layer(path: Path, layer: str | None, prefer: str, encoding: str | None) -> Contents:
    """The named layer of a file, or else the one that is meant."""
    if formats.suffix(path) == ".shp":
        _check_parts(path)
    with gdal.session(), gdal.plain_path(path) as plain:
        return _read_meant(plain, layer, prefer, encoding)


def _read_meant(path: Path, layer: str | None, prefer: str, encoding: str | None) -> Contents:
    layers = dict(pyogrio.list_layers(path).tolist())
    if not layers:
        raise GeotrajError("It has no layers; export it again.")
    if len(layers) == 1:
        checks.fits(2 * path.stat().st_size, "Reading it", TOO_LARGE)
    if layer is not None:
        checks.choice("layer", layer, list(layers))
    if formats.suffix(path) == ".gpx":
        return _read_gpx(path, layer)
    if formats.suffix(path) in (".kml", ".kmz"):
        return _read_kml(path, list(layers) if layer is None else [layer])
    if formats.suffix(path) == ".shp":
        return _read_shapefile(path, next(iter(layers)), encoding)
    source = _read(path, layer or _meant(layers, prefer))
    if formats.suffix(path) in (".geojson", ".json") and not len(source.table):
        return source._replace(table=pd.DataFrame(columns=_listed_columns(path)))
    return source


def _read_shapefile(path: Path, layer: str, encoding: str | None) -> Contents:
    try:
        return _read(path, layer, encoding=encoding)
    except (pa.ArrowInvalid, UnicodeError):
        if encoding:
            raise
    log.warning(
        "%s names no code page and was read as Windows-1252; encoding= names another.", path.name
    )
    return _read(path, layer, encoding="cp1252")


def _check_parts(path: Path) -> None:
    present = {formats.suffix(part) for part in formats.parts(path) if part.exists()}
    if missing := [part for part in (".shx", ".dbf") if part not in present]:
        raise GeotrajError(f"Its {missing[0]} part is missing; put all of its parts in one folder.")
    gdal.check_shapefile(path)


def _meant(layers: dict[str, str | None], prefer: str) -> str:
    drawn = [name for name, kind in layers.items() if kind] or list(layers)
    if {"routes", "tracks", prefer} <= set(drawn):
        drawn = [prefer]
    drawn = [name for name in drawn if "Polygon" not in (layers[name] or "")] or drawn
    if len(drawn) > 1:
        listed = ", ".join(map(repr, layers))
        raise GeotrajError(f"It has the layers {listed}; choose one with layer=.")
    if len(layers) > 1 and prefer == "tracks":  # Only the main input has the option.
        log.info("Took the layer %r; layer= chooses another.", drawn[0])
    return drawn[0]


def _read(path: Path, layer: str, **options: Any) -> Contents:
    about, table = pyogrio.read_arrow(path, layer=layer, datetime_as_string=True, **options)
    shapes, n_rows = None, len(table)
    if about["geometry_type"]:
        shapes, table = (
            from_wkb(table.columns[-1].chunks, len(table)),
            table.remove_column(table.num_columns - 1),
        )
    table = table.rename_columns(unique(table.column_names, any_case=False))
    table.validate(full=True)
    frame = to_pandas(table.column_names, table.column, n_rows)
    kinds = dict(zip(about["fields"], about["ogr_types"], strict=True))
    for name in frame.columns:
        may_be_time = formats.suffix(path) in _NO_TIME_TYPE and kinds.get(name) == "OFTString"
        value = str(first_value(frame[name])) if may_be_time else ""
        if kinds.get(name) == "OFTDateTime" or (ISO.match(value) and "T" in value):
            with suppress(GeotrajError):  # Such a column stays text, with all its values.
                frame[name] = to_times(frame[name])
    crs = about["crs"] and CRS(about["crs"])
    crs = None if crs and re.match("Undefined .*SRS", crs.name, re.I) else crs
    return Contents(frame, shapes, crs)


def _read_gpx(path: Path, layer: str | None) -> Contents:
    """The timed points of the tracks, or else of the planned routes, or else the waypoints."""
    for name in [layer] if layer else ["track_points", "route_points", "waypoints"]:
        source = _read(path, name)
        if len(source.table):
            break
    table = source.table.dropna(axis=1, how="all")
    kind = name.removesuffix("_points")
    if (number := f"{kind}_fid") in table.columns:
        titles = pyogrio.read_arrow(path, layer=f"{kind}s", read_geometry=False)[1]["name"]
        labels = [f"{path.stem} {i + 1}" for i in range(len(titles))]
        numbers = table.pop(number).to_numpy()
        table.insert(0, "track", pa.array(labels).take(numbers).to_pandas())
        if titles.null_count < len(titles):
            table.insert(1, "track_name", titles.take(numbers).to_pandas())
    return source._replace(table=table)


def _read_kml(path: Path, folders: list[str]) -> Contents:
    """The placemarks of all the folders: its timed points, or else its lines, or else all."""
    sources = [_read(path, folder) for folder in folders]
    tables = [s.table.dropna(axis=1, how="all") for s in sources]
    if len(folders) > 1:
        tables = [table.assign(folder=name) for table, name in zip(tables, folders, strict=True)]
    table = pd.concat(tables, ignore_index=True).drop(columns=_KML_DISPLAY, errors="ignore")
    shapes = np.concatenate([as_geometries(source.shapes) for source in sources])
    dimensions = shapely.get_dimensions(shapes)
    timed = table.reindex(columns=["timestamp"])["timestamp"].notna().to_numpy()
    points, lines = (dimensions == 0) & timed, dimensions == 1
    keep = points if points.sum() > 2 * lines.sum() else lines
    if keep.any() and not keep.all():
        log.warning("Left out %d placemarks that are not tracks or their fixes.", (~keep).sum())
        table, shapes = table[keep].reset_index(drop=True), shapes[keep]
    return Contents(table, shapes, CRS("EPSG:4326"))


def _listed_columns(path: Path) -> list[str]:
    """The names that a GeoJSON with no features lists beside them."""
    with suppress(ValueError):
        return [str(name) for name in json.loads(path.read_bytes()).get("columns", [])]
    return []
