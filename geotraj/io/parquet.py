"""Reading Parquet and GeoParquet, a column at a time and with no geometry made for points."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import geopandas
import numpy as np
import pandas as pd
from pyproj import CRS

from geotraj.cluster.rows import runs
from geotraj.core import checks
from geotraj.io.cells import to_pandas
from geotraj.io.contents import TOO_LARGE, Contents
from geotraj.io.wkb import from_wkb


class Part(NamedTuple):
    """Some row groups of one Parquet file, as an Arrow fragment, and the schema of the whole."""

    fragment: Any
    schema: Any


def parquet_parts(path: Path, n_bytes: int) -> list[Part]:
    """A file or a folder in parts of about so many bytes; none if it can only be read whole."""
    import pyarrow.parquet as pq

    dataset, parts = pq.ParquetDataset(path), []
    geo = (dataset.schema.metadata or {}).get(b"geo")
    for file in dataset.fragments if not geo or _is_one_wkb(json.loads(geo)) else []:
        sizes = np.array([8 * group.num_rows * len(dataset.schema) for group in file.row_groups])
        for groups in filter(len, runs((sizes.cumsum() - sizes).astype(np.int64) // n_bytes)):
            parts.append(Part(file.subset(row_group_ids=groups.tolist()), dataset.schema))
    return parts


def read_parquet(path: Path, part: Part | None = None) -> Contents:
    """A file, or a folder of them whose subfolders (mmsi=1) may stand for columns; or a part."""
    import pyarrow.parquet as pq

    if part:
        whole = part.fragment.to_table(part.schema, use_threads=False)
    else:
        files = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
        sizes = [pq.read_metadata(file) for file in files]
        n_cells = sum(size.num_rows * (size.num_columns + 2) for size in sizes)
        checks.fits(12 * n_cells, "Reading it", TOO_LARGE)
        whole = pq.read_table(path) if path.is_dir() else None
    schema = pq.read_schema(path) if whole is None else whole.schema
    n_rows = sizes[0].num_rows if whole is None else len(whole)

    def column(name: str) -> Any:
        if whole is not None:
            return whole[name]
        with pq.ParquetFile(path) as file:  # Threads cannot share one.
            return file.read([name], use_threads=False)[name]

    if not (geo := _geo(schema, part.fragment.metadata if part else sizes[0])):
        return Contents(_without_index(to_pandas(schema.names, column, n_rows)))
    name = geo["primary_column"]
    about = geo["columns"][name]
    if not _is_one_wkb(geo):
        frame = geopandas.read_parquet(path)
        frame = frame.reset_index(drop=frame.index.names == [None])
        return Contents(pd.DataFrame(frame.drop(columns=name)), np.asarray(frame[name]), frame.crs)
    if whole is None:
        with pq.ParquetFile(path) as file:
            shapes = from_wkb((batch[0] for batch in file.iter_batches(columns=[name])), n_rows)
    else:
        shapes = from_wkb(whole[name].chunks, n_rows)
    spatial = [name, *about.get("covering", {}).get("bbox", {}).get("xmin", [])[:1]]
    table = to_pandas([label for label in schema.names if label not in spatial], column, n_rows)
    crs = about.get("crs", "EPSG:4326")
    return Contents(_without_index(table), shapes, crs and CRS(crs))


def _geo(schema: Any, metadata: Any) -> dict[str, Any]:
    """GeoParquet's account of the geometry, also for a file with only Parquet's own type for it."""
    stated = schema.metadata or {}
    if b"geo" in stated:
        return json.loads(stated[b"geo"])
    for column in metadata.schema:
        if (kind := json.loads(column.logical_type.to_json()))["Type"] in ("Geometry", "Geography"):
            crs = kind.get("crs") or "EPSG:4326"
            if isinstance(crs, str):
                key = crs.removeprefix("projjson:").encode()
                crs = (metadata.metadata or {}).get(key, crs.encode()).decode()
                crs = None if crs == "srid:0" else crs.replace("srid:", "EPSG:")
            about = {"encoding": "WKB", "crs": crs}
            return {"primary_column": column.name, "columns": {column.name: about}}
    return {}


def _is_one_wkb(geo: dict[str, Any]) -> bool:
    return [about["encoding"] for about in geo["columns"].values()] == ["WKB"]


def _without_index(frame: pd.DataFrame) -> pd.DataFrame:
    """A frame without the row labels that pandas stores, unless they have a name or are times."""
    labels = [name for name in frame.columns if re.fullmatch(r"__\w*index\w*__", name)]
    times = [name for name in labels if frame[name].dtype.kind == "M" and "t" not in frame.columns]
    for name in labels:
        column = frame.pop(name)
        if name in times[:1]:
            frame["t"] = column
    return frame
