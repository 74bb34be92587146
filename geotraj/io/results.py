"""Telling an earlier result, which a run may replace, from the user's own file or layer."""

import csv
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from geotraj.core.errors import GeotrajError
from geotraj.io import formats, gdal
from geotraj.io.records import listed_columns

SIGNATURES = {
    "routes": "route n_tracks silhouette version",
    "tracks": "route core fate silhouette",
    "regions": "region n_starts n_ends",
    "flows": "origin dest n_tracks",
    "lanes": "lane from_node to_node n_tracks",
    "nodes": "node n_in n_out",
    "passes": "track_id lane start counted",
    "corridors": "n_tracks share",
    "places": "place n_visits n_movers dwell",
    "stops": "stop_id t_start n_fixes",
    "trips": "track_id t_start n_fixes",
    "crossings": "gate track_id time direction",
    "deviations": "track_id route kind offset score",
    "labelled": "track_id reason",
    "matched": "route dist anomaly",
    "traffic": "period n_tracks",
    "profile": "along n_tracks speed",
}
"""Columns that each layer has had in every release. Unlike metadata, any format keeps them."""


def is_result(columns: Iterable[str], layer: str | None) -> bool:
    """Whether these are the columns of a result's layer of this name, or with None of any name."""
    signatures = [SIGNATURES[name] for name in SIGNATURES if layer in (name, None)]
    return any(set(signature.split()) <= set(columns) for signature in signatures)


def check_replaceable(path: Path, layer: str) -> None:
    """Refuse to put a layer in a file that the user did not name, unless it is an earlier one."""
    if any(map(Path.exists, formats.parts(path))) and not is_result(columns_of(path), layer):
        raise GeotrajError(
            f"The {layer} would go to {path}, which is there already and is not an earlier "
            "result; choose another output, or move that file."
        )


def columns_of(path: Path) -> list[str]:
    """The names of the columns in a file of one layer; none if it cannot be read."""
    import pyarrow.parquet as pq

    with suppress(OSError, pa.ArrowException, DataSourceError, DataLayerError, UnicodeError):
        if formats.suffix(path) == ".csv":
            with path.open(encoding="utf-8-sig", newline="") as file:
                return next(csv.reader([file.readline(1 << 16)]), [])
        if formats.suffix(path) in formats.PARQUET:
            return pq.ParquetDataset(path).schema.names
        with gdal.session(), gdal.plain_path(path) as plain:
            return list(pyogrio.read_info(plain, 0)["fields"]) or listed_columns(path)
    return []
