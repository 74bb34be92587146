"""One layer to one file, in each format."""

import codecs
import io
import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyogrio
import shapely
from geopandas import GeoDataFrame, GeoSeries

from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import Array
from geotraj.ground.antimeridian import cut
from geotraj.ground.space import in_range
from geotraj.io import formats, gdal
from geotraj.io.field_types import fit_table, guarded
from geotraj.io.fixes import Contents, Fixes, attributes, points_at, unwrap
from geotraj.io.names import unique
from geotraj.io.positions import WGS84, in_degrees, position_columns
from geotraj.io.wkb import to_wkb

log = logging.getLogger(__name__)
_KINDS = ["Point", "LineString", "LineString", "Polygon"]
_KINDS += ["MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"]
_KIND_IF_EMPTY = {"regions": "Polygon", "corridors": "Polygon", "stops": "Point", "nodes": "Point"}
_KIND_IF_EMPTY |= dict.fromkeys(["routes", "tracks", "flows", "lanes"], "LineString")
_MOST_COLUMNS = {".shp": 255, ".gpkg": 1998}
_ALL_DECIMALS = 24  # GEOS's own "full precision" is 16, which rounds numbers below 1.


def save(
    frame: Any, path: Path, layer: str, shown: str, key_by_fid: bool = False, mark: str = ""
) -> None:
    """Write a frame or Fixes to `path`, which the user knows by the name `shown`.

    `mark` is the description of a GeoPackage's layer.
    """
    source, suffix = _source(unwrap(frame)), formats.suffix(path)
    if source.shapes is None and suffix not in (".csv", ".gpkg", *formats.PARQUET):
        raise GeotrajError(f"{shown} needs geometry and this table has none; use .csv or .parquet.")
    if source.shapes is not None and source.shapes.ndim == 1 and suffix != ".csv":
        source = source._replace(shapes=_without_measures(source.shapes, shown))
    if source.table.shape[1] > (most := _MOST_COLUMNS.get(suffix, np.inf)):
        raise GeotrajError(f"{shown} can hold {most:,} columns, and this has more; use .parquet.")
    table = fit_table(source.table, suffix, shown)
    if suffix == ".csv":
        _save_csv(table, source, path)
    elif suffix in formats.PARQUET:
        _save_parquet(table, source, path)
    elif suffix == ".gpkg":
        ids = table["fid"].to_numpy() if key_by_fid and "fid" in table.column_names else np.ones(1)
        is_key = ids.dtype.kind == "i" and (np.diff(ids, prepend=-1) > 0).all()
        options = {"FID": "fid" if is_key else _free_name(table, "fid"), "DESCRIPTION": mark}
        options |= {"OVERWRITE": "YES", "GEOMETRY_NAME": _free_name(table, "geom")}
        _save_checked(table, source, path, "GPKG", layer, options)
    elif suffix == ".shp":
        if len({kind.removeprefix("Multi").rstrip(" Z") for kind in _kinds(source.shapes)}) > 1:
            raise GeotrajError(
                f"{shown} can hold one kind of geometry, and this has more; use .gpkg."
            )
        options = {"ENCODING": "UTF-8", "2GB_LIMIT": "YES"}
        _save_checked(table, source, path, "ESRI Shapefile", layer, options)
        gdal.check_shapefile(path)
    elif suffix == ".fgb":  # An index would put the rows in its own order.
        if not source.of_points:
            source = source._replace(
                shapes=np.where(shapely.is_empty(source.shapes), None, source.shapes)
            )
        _through_memory(table, source, path, "FlatGeobuf", layer, {"SPATIAL_INDEX": "NO"})
    else:
        _save_geojson(table, source, path, layer, shown)


def _source(frame: Any) -> Contents:
    shapes, crs = None, None
    if isinstance(frame, pd.Series):
        frame = GeoDataFrame(geometry=frame) if isinstance(frame, GeoSeries) else frame.to_frame()
    if isinstance(frame, Fixes):
        table, crs = frame.table, frame.crs
        shapes = frame.xy if frame.z is None else points_at(frame.points)
    elif isinstance(frame, GeoDataFrame) and frame.active_geometry_name in frame.columns:
        table, shapes, crs = attributes(frame), np.asarray(frame.geometry.array), frame.crs
    elif isinstance(frame, pd.DataFrame):
        table = frame
    else:
        raise GeotrajError(f"Only a frame can be written, not a {type(frame).__name__}.")
    if isinstance(table.index, pd.DatetimeIndex) and table.index.name is None:
        table = table.rename_axis("t")
    levels = [name for name in table.index.names if name and name not in table.columns]
    return Contents(table.reset_index(levels) if levels else table, shapes, crs)


def _without_measures(shapes: Array, shown: str) -> Array:
    if not shapely.has_m(shapes).any():
        return shapes
    log.warning("%s holds the geometry without its M values.", shown)
    with_height = shapely.from_wkb(shapely.to_wkb(shapes, output_dimension=3))
    return np.where(shapely.has_z(shapes), with_height, shapely.force_2d(shapes))


def _with_column(table: Any, name: str, values: Any) -> Any:
    """The table with one more column, under the nearest name that is free."""
    return pa.table([*table.columns, values], [*table.column_names, _free_name(table, name)])


def _free_name(table: Any, name: str) -> str:
    return unique([*table.column_names, name])[-1]


def _kinds(shapes: Array) -> list[str]:
    """The geometry types that occur, such as "LineString Z"."""
    if shapes.ndim == 2:
        return ["Point"]
    codes = np.unique(2 * shapely.get_type_id(shapes) + shapely.has_z(shapes))
    return sorted({_KINDS[code // 2] + " Z" * int(code % 2) for code in codes if code >= 0})


def _save_parquet(table: Any, source: Contents, path: Path) -> None:
    import pyarrow.parquet as pq

    plain = table.column_names
    if source.shapes is not None:
        table = _with_column(table, "geometry", to_wkb(source.shapes))
        name = table.column_names[-1]
        crs = source.crs and source.crs.to_json_dict()
        about = {"encoding": "WKB", "crs": crs, "geometry_types": _kinds(source.shapes)}
        geo = {"version": "1.0.0", "primary_column": name, "columns": {name: about}}
        table = table.replace_schema_metadata({"geo": json.dumps(geo)})
    pq.write_table(table, path, use_dictionary=plain, write_statistics=plain)


def _save_csv(table: Any, source: Contents, path: Path) -> None:
    """Points as two columns and other shapes as WKT, with a column for a CRS that needs saying."""
    if (shapes := source.shapes) is not None:
        crs = source.crs
        placed = _with_coordinates(table, source) if _kinds(shapes) == ["Point"] else None
        if placed is None:
            text = shapely.to_wkt(source.geometries, rounding_precision=_ALL_DECIMALS)
            table = _with_column(table, "WKT", pa.array(text, pa.large_string()))
        else:
            table = placed
        position = placed is not None and position_columns(table.column_names)
        if not (position and in_degrees(*position) and WGS84.equals(crs, ignore_axis_order=True)):
            code = crs and crs.to_authority(min_confidence=100)
            stated = ":".join(code) if code else crs.to_wkt() if crs else "none"
            cells = [stated] + [stated if len(stated) < 40 else None] * (len(table) - 1)
            table = _with_column(table, "crs", pa.array(cells[: len(table)], pa.string()))
    table = table.rename_columns(guarded(pa.array(table.column_names, pa.string())).to_pylist())
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # Without it Excel garbles accents.
        pa.csv.write_csv(table, file)


def _with_coordinates(table: Any, source: Contents) -> Any:
    """The table with columns that a reader takes for the points; None if others mislead."""
    shapes: Any = source.shapes
    xy = shapes if shapes.ndim == 2 else shapely.bounds(shapes)[:, :2]
    labels = ("lon", "lat") if source.crs and source.crs.is_geographic else ("x", "y")
    extended, projected = table, source.crs is not None and source.crs.is_projected
    for label, values in zip(labels, xy.T, strict=True):
        extended = _with_column(extended, label, pa.array(values, from_pandas=True))
    present = np.isfinite(xy).all(axis=1)
    for candidate in table, extended:
        with suppress(GeotrajError, pa.ArrowException):
            if position := position_columns(candidate.column_names, projected):
                held = np.column_stack([candidate[name].cast(pa.float64()) for name in position])
                if (held == xy)[present].all() and not in_range(source.crs, held[~present]).any():
                    return candidate
    return None


def _save_checked(
    table: Any, source: Contents, path: Path, driver: str, layer: str, *how: Any
) -> None:
    """GDAL can miss a full disk as it closes a file, so what it wrote is opened again."""
    with gdal.session(), gdal.plain_path(path, writing=True) as plain:
        _through_gdal(table, source, plain, driver, layer, *how)
        saved = pyogrio.read_info(plain, layer if driver == "GPKG" else 0)
    if driver == "GPKG":
        is_whole = source.shapes is None or saved["capabilities"]["fast_spatial_filter"]
    else:
        is_whole = len(saved["fields"]) >= table.num_columns and (saved["crs"] or not source.crs)
    if len(source.table) and not (is_whole and saved["features"] == len(source.table)):
        raise OSError("not all of it arrived")


def _save_geojson(table: Any, source: Contents, path: Path, layer: str, shown: str) -> None:
    if source.crs is None or source.crs.geodetic_crs is None:
        raise GeotrajError(
            f"{shown} must be in longitude and latitude, and this data has no CRS to convert from; "
            "use GeoPackage (.gpkg), or say which CRS the data is in."
        )
    shapes = GeoSeries(source.geometries, crs=source.crs).to_crs(WGS84)
    if np.isinf(shapes.total_bounds).any():
        raise GeotrajError(
            f"Some coordinates lie outside their CRS, so {shown} cannot hold them; use .gpkg."
        )
    options = {"SIGNIFICANT_FIGURES": "17", "AUTODETECT_JSON_STRINGS": "NO"}
    if not len(shapes):
        options["FOREIGN_MEMBERS_COLLECTION"] = json.dumps({"columns": table.column_names})
    shapes = shapely.orient_polygons(cut(np.asarray(shapes)))
    _through_memory(table, Contents(source.table, shapes), path, "GeoJSON", layer, options)


def _through_memory(table: Any, source: Contents, path: Path, *how: Any) -> None:
    """For the formats under which GDAL does not notice a full disk."""
    with gdal.session():
        _through_gdal(table, source, buffer := io.BytesIO(), *how)
    path.write_bytes(buffer.getbuffer())


def _through_gdal(
    table: Any, source: Contents, target: Any, driver: str, layer: str, options: dict[str, str]
) -> None:
    geometry: dict[str, Any] = {}
    if (shapes := source.shapes) is not None:
        kinds = _kinds(shapes) or [_KIND_IF_EMPTY.get(layer, "Unknown")]
        table = _with_column(table, "wkb_geometry", to_wkb(shapes))
        geometry = {
            "geometry_name": table.column_names[-1],
            "geometry_type": kinds[0] if len(kinds) == 1 else "Unknown",
            "crs": source.crs and source.crs.to_wkt(),
        }
    pyogrio.write_arrow(table, target, layer, driver, layer_options=options, **geometry)
