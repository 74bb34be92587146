"""File formats by their suffix, and the files that a path stands for. Imports nothing heavy."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from geotraj.core.errors import GeotrajError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".psv", ".log", ".nmea")
SHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
PARQUET = (".parquet", ".geoparquet", ".pq")
JSON = (".json", ".geojson", ".jsonl", ".ndjson", ".geojsonl")
LAYERS = (
    *(".shp", ".gpkg", ".gdb", ".geojson", ".geojsonl", ".fgb", ".gpx", ".kml", ".kmz"),
    *(".gml", ".sqlite", ".mif", ".dxf"),
)
"""Those of GDAL's formats that are looked for in a zip archive, the surest first."""
OUTPUTS = (".gpkg", ".shp", ".geojson", ".json", ".parquet", ".geoparquet", ".fgb", ".csv")
SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj")
TOO_LARGE = "split it into several files and work on them with Dask"


def suffix(path: Path) -> str:
    """The last suffix, in lower case."""
    return path.suffix.lower()


def is_parquet(path: Path) -> bool:
    """Whether the path is a Parquet file, or a folder of them."""
    return suffix(path) in PARQUET or (path.is_dir() and any(path.rglob("*.parquet")))


def as_path(path: PathLike) -> Path:
    """A path with ~ expanded."""
    if not isinstance(path, str | os.PathLike):
        raise GeotrajError(f"Expected the path of a file, not a {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own refuses a name like ~x.csv)


def expand(paths: Paths) -> list[Path]:
    """The files that a path, a pattern ("ais/*.csv") or a list of either names, once each."""
    files: dict[Path, Path] = {}
    is_one = isinstance(paths, str) or hasattr(paths, "columns")  # A frame gets the right error.
    listed: Any = [paths] if is_one or not isinstance(paths, Iterable) else paths
    for given in listed:
        for file in _matches(given):
            files.setdefault(file.resolve(), file)
    if not files:
        raise GeotrajError("No input file was given; name at least one.")
    return list(files.values())


def parts(path: Path) -> list[Path]:
    """The file and, for a shapefile, every other that belongs to it, whether or not it exists."""
    if suffix(path) != ".shp":
        return [path]
    others = [path.with_suffix(end) for e in SHAPEFILE_PARTS[1:] for end in (e, e.upper())]
    return [path, *others]


def _matches(given: PathLike) -> list[Path]:
    path = as_path(given)
    if os.path.exists(path):  # noqa: PTH110 (Path's own raises on a name that cannot be a file's)
        return [path]
    if "://" in str(given):
        raise GeotrajError(f"{given} is a web address; download it and give the file.")
    if not any(sign in str(path) for sign in "*?["):
        raise GeotrajError(f"There is no file {path}; check the name and the folder.")
    folder = next(parent for parent in path.parents if os.path.isdir(parent))  # noqa: PTH112
    pattern = os.path.join(glob.escape(str(folder)), path.relative_to(folder))  # noqa: PTH118
    found = sorted(Path(name) for name in glob.glob(pattern, recursive=True))  # noqa: PTH207
    if not found:
        raise GeotrajError(f"No file matches {path}; check the pattern and the folder.")
    sidecars = {part for file in found for part in parts(file)[1:]}
    return [file for file in found if file not in sidecars]
