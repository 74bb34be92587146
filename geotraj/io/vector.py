"""Reading the formats that GDAL knows, through Arrow."""

import logging
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree  # nosec B405 (it loads no outside entities)

import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import DataSourceError
from pyproj import CRS

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.io import formats, gdal, names
from geotraj.io.cells import first_value, to_pandas
from geotraj.io.fixes import Contents
from geotraj.io.records import checked_features, listed_columns
from geotraj.io.tables import guess_encoding
from geotraj.io.times import to_times
from geotraj.io.wkb import from_wkb

log = logging.getLogger(__name__)
_ISO = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d")
_KML_DISPLAY = ["altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"]


def read_layer(
    path: Path, layer: str | None, prefer: Sequence[str], encoding: str | None
) -> Contents:
    """The named layer of a file, or else the one that is meant."""
    if (suffix := formats.suffix(path)) == ".shp":
        gdal.check_shapefile(path)
    with gdal.session(), gdal.plain_path(path) as plain:
        layers = _layers(plain)
        if len(layers) == 1:
            checks.fits(2 * path.stat().st_size, "Reading it", formats.TOO_LARGE)
        if layer is not None:
            checks.choice("layer", layer, list(layers))
        if suffix == ".gpx":
            return _read_gpx(plain, layer)
        if suffix in (".kml", ".kmz"):
            return _read_kml(plain, list(layers) if layer is None else [layer])
        try:
            if len(rivals := [name for name in prefer if name in layers]) > 1:
                prefer = sorted(rivals, key=lambda n: not pyogrio.read_info(plain, n)["features"])
            source = _read(plain, layer := layer or _meant(layers, prefer), encoding)
        except (pa.ArrowInvalid, UnicodeError):
            if encoding or suffix != ".shp":
                raise
            table = next(part for part in formats.parts(plain) if part.suffix.lower() == ".dbf")
            rows = table.read_bytes().partition(b"\r")[2].replace(b"\0", b" ")
            source = _read(plain, str(layer), guess_encoding(rows))
    if suffix in formats.JSON:
        source = source._replace(table=checked_features(path, source.table))
        if not len(source.table):
            return source._replace(table=pd.DataFrame(columns=listed_columns(path)))
    return source


def _layers(path: Path) -> dict[str, str | None]:
    """The kind of geometry in each layer."""
    try:
        return dict(pyogrio.list_layers(path).tolist())
    except DataSourceError as error:
        if formats.suffix(path) in (*formats.LAYERS, *formats.JSON):
            raise
        raise GeotrajError(
            "Its format is not one that geotraj or GDAL reads; if it is a text table, end its name "
            "in .csv, and otherwise export it as CSV or GPX."
        ) from error


def _meant(layers: dict[str, str | None], prefer: Sequence[str]) -> str:
    is_main = list(prefer) == ["tracks"]  # Only the main input has the option layer=.
    drawn = [name for name in prefer if name in layers and (not is_main or "routes" in layers)][:1]
    drawn = drawn or [name for name, kind in layers.items() if kind] or list(layers)
    drawn = [name for name in drawn if "Polygon" not in (layers[name] or "")] or drawn
    if len(drawn) != 1:
        raise GeotrajError(f"It has the layers {list(layers)}; choose one with layer=.")
    if len(layers) > 1 and is_main:
        log.info("Took the layer %r; layer= chooses another.", drawn[0])
    return drawn[0]


def _read(path: Path, layer: str, encoding: str | None = None) -> Contents:
    about, table = pyogrio.read_arrow(path, layer=layer, datetime_as_string=True, encoding=encoding)
    labels, shapes = names.unique(table.column_names, any_case=False), None
    columns = dict(zip(labels, table.columns, strict=True))
    if about["geometry_type"]:
        shapes = from_wkb(columns.pop(labels[-1]))
    table.validate(full=True)
    frame = to_pandas(columns, len(table))
    kinds = dict(zip(about["fields"], about["ogr_types"], strict=True))
    for name, column in frame.items():
        may_be_time = formats.suffix(path) in (".shp", *formats.JSON) and column.dtype.kind == "O"
        if kinds.get(name) == "OFTDateTime" or (
            may_be_time and _ISO.match(str(first_value(column)))
        ):
            with suppress(GeotrajError):  # Such a column stays text, with all its values.
                frame[name] = to_times(column)
    crs = about["crs"] and CRS(about["crs"])
    return Contents(
        frame, shapes, None if crs and re.match("(?i)Undefined .*SRS", crs.name) else crs
    )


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
        table[names.SEGMENT] = table.get(names.SEGMENT, 0)
    return source._replace(table=table)


def _read_kml(path: Path, folders: list[str]) -> Contents:
    """The placemarks of all the folders: its timed points, or else its lines, or else all."""
    sources = [_read(path, folder) for folder in folders]
    tables = [s.table.dropna(axis=1, how="all") for s in sources]
    if len(folders) > 1:
        tables = [table.assign(folder=name) for table, name in zip(tables, folders, strict=True)]
    table = pd.concat(tables, ignore_index=True).drop(columns=_KML_DISPLAY, errors="ignore")
    shapes = np.concatenate([source.geometries for source in sources])
    dimensions = shapely.get_dimensions(shapes)
    timed = table.reindex(columns=["timestamp"])["timestamp"].notna().to_numpy()
    points, lines = (dimensions == 0) & timed, dimensions == 1
    # Lines that only draw the steps between the fixes, as a flight's trail does, give way.
    n_steps = (shapely.get_num_coordinates(shapes[lines]) - 1).sum()
    keep = points if points.sum() > 2 * lines.sum() or 2 * points.sum() > n_steps + 2 else lines
    if (stamps := _vertex_times(path, shapes)) is not None:
        table["times"], keep = stamps, lines
    if keep.any() and not keep.all():
        (log.info if keep is points else log.warning)(
            "Left out %d placemarks that are not tracks or their fixes.", (~keep).sum()
        )
        table, shapes = table[keep].reset_index(drop=True), shapes[keep]
    return Contents(table, shapes, CRS("EPSG:4326"))


def _vertex_times(path: Path, shapes: Array) -> list[list[str] | None] | None:
    """For each shape that was a gx:Track, the times that GDAL leaves out; None if none was."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            texts = [archive.read(n) for n in archive.namelist() if n.lower().endswith(".kml")]
    else:
        texts = [path.read_bytes()]
    found: dict[tuple[float, ...], list[list[str]]] = {}
    for text in (text for text in texts if b"Track>" in text):
        for mark in ElementTree.fromstring(text).iterfind(".//{*}Placemark"):  # nosec B314
            times = [(when.text or "").strip() for when in mark.iterfind(".//{*}Track/{*}when")]
            if first := mark.findtext(".//{*}Track/{*}coord"):
                key = (len(times), *map(float, first.replace(",", " ").split()[:2]))
                found.setdefault(key, []).append(times)
    if not found:
        return None
    keys = ((len(xy), *xy[:1].ravel()) for xy in map(shapely.get_coordinates, shapes))
    return [found[key].pop(0) if found.get(key) else None for key in keys]
