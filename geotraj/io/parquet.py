"""Reading Parquet and GeoParquet, with no geometry made for points."""

import json
import re
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
from pyproj import CRS

from geotraj.core import checks
from geotraj.io.cells import to_pandas
from geotraj.io.fixes import Contents, attributes
from geotraj.io.formats import TOO_LARGE
from geotraj.io.wkb import from_wkb


def read_parquet(path: Path, part: tuple[Any, Any] | None = None) -> Contents:
    """A file, a folder whose subfolders (mmsi=1) may be columns, or a fragment with its schema."""
    import pyarrow.parquet as pq

    if part:
        table, about = part[0].to_table(part[1], use_threads=False), [part[0].metadata]
    else:
        about = list(map(pq.read_metadata, sorted(path.rglob("*.parquet")) or [path]))
        checks.fits(
            sum(12 * m.num_rows * (m.num_columns + 2) for m in about), "Reading it", TOO_LARGE
        )
        table = pq.read_table(path) if path.is_dir() else pq.ParquetFile(path).read()
    geo, n_rows = geometry_columns(table.schema, about[0]), len(table)
    columns, shapes, crs = dict(zip(table.column_names, table.columns, strict=True)), None, None
    del table
    if not is_plain(geo):
        frame = geopandas.read_parquet(path)
        frame = frame.reset_index(drop=frame.index.names == [None])
        return Contents(attributes(frame), np.asarray(frame.geometry), frame.crs)
    for name, stated in geo.items():
        shapes, crs = from_wkb(columns.pop(name)), stated.get("crs", "EPSG:4326")
        columns.pop(stated.get("covering", {}).get("bbox", {}).get("xmin", [""])[0], None)
    for name in [name for name in columns if re.fullmatch(r"__\w*index\w*__", name)]:
        if str((labels := columns.pop(name)).type).startswith("timestamp"):  # pandas' row labels.
            columns.setdefault("t", labels)
    return Contents(to_pandas(columns, n_rows), shapes, crs and CRS(crs))


def geometry_columns(schema: Any, metadata: Any) -> dict[str, Any]:
    """GeoParquet's account of each, also in a file that has only Parquet's own type for one."""
    if b"geo" in (schema.metadata or {}):
        return json.loads(schema.metadata[b"geo"])["columns"]
    for column in metadata.schema:
        if (kind := json.loads(column.logical_type.to_json()))["Type"] in ("Geometry", "Geography"):
            if isinstance(crs := kind.get("crs") or "EPSG:4326", str):
                key = crs.removeprefix("projjson:").replace("srid:", "EPSG:").encode()
                crs = None if key == b"EPSG:0" else (metadata.metadata or {}).get(key, key).decode()
            return {column.name: {"encoding": "WKB", "crs": crs}}
    return {}


def is_plain(geo: dict[str, Any]) -> bool:
    """Whether there is at most one column of geometry, in well-known binary."""
    return [stated["encoding"] for stated in geo.values()] in ([], ["WKB"])
