"""Saving layers, whole or not at all."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyogrio.errors import DataLayerError, DataSourceError

from geotraj.core.errors import GeotrajError
from geotraj.core.progress import report
from geotraj.io import formats
from geotraj.io.staging import check_place, copy_database, unwritten, whole_files
from geotraj.io.writers import save


def write(frame: Any, path: formats.PathLike, *, layer: str | None = None) -> None:
    """Save a layer. The file appears whole or not at all.

    Parameters
    ----------
    frame
        A GeoDataFrame or GeoSeries; or a DataFrame, for CSV, Parquet or GeoPackage. An index that
        has a name is saved as a column.
    path
        Its ending chooses the format: .gpkg, .shp, .geojson, .parquet, .fgb or .csv. GeoJSON is
        in WGS 84 and cut at 180°. What a format cannot hold is logged as a warning.
    layer
        The layer of a GeoPackage to add or replace, by default the file's name. Others are kept.

    Examples
    --------
    >>> import geopandas, pathlib, tempfile
    >>> points = geopandas.GeoSeries.from_xy([10.5], [57.25], crs="EPSG:4326")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write(points, path := pathlib.Path(folder, "points.csv"))
    ...     path.read_text(encoding="utf-8-sig").split()
    ['"lon","lat"', '10.5,57.25']
    """
    name = re.sub(r"^(\W|gpkg|sqlite_)", r"_\1", formats.as_path(path).stem)  # These are reserved.
    write_layers({layer or name: frame}, path)


def write_layers(
    layers: Mapping[str, Any], path: formats.PathLike, *, key_by_fid: bool = False
) -> list[Path]:
    """Save several layers together, and give the files that hold them.

    A GeoPackage holds them all. In any other format the first goes to `path`, and each of the
    others to STEM_NAME.EXT beside it. With `key_by_fid`, a column `fid` of rising whole numbers
    becomes the GeoPackage's feature id, as in QGIS, instead of an attribute beside it.
    """
    path = formats.as_path(path)
    check_output(path, layers=list(layers))
    files = output_files(path, list(layers))
    with whole_files(files) as staged:
        if formats.suffix(path) == ".gpkg" and _is_database(path):
            copy_database(path, staged[0])
        for done, (name, frame) in enumerate(layers.items()):
            report(done / len(layers), "Writing")
            place = min(done, len(files) - 1)
            try:
                save(frame, staged[place], name, files[place].name, key_by_fid)
            except (DataSourceError, DataLayerError) as error:
                raise unwritten(files[place], str(error)) from error
        report(1.0, "Writing")
    return files


def output_files(path: Path, layers: Sequence[str]) -> list[Path]:
    """The files that `write_layers` makes for layers of these names."""
    if formats.suffix(path) == ".gpkg":
        return [path]
    return [path, *(path.with_stem(f"{path.stem}_{name}") for name in layers[1:])]


def check_output(
    path: formats.PathLike,
    inputs: formats.Paths = (),
    layers: Sequence[str] = (),
    suffixes: Iterable[str] | None = None,
) -> None:
    """Refuse, before any work, an unknown format, a missing folder, or an output that is an input.

    `layers` names those to be written, and `suffixes` the endings allowed if not those of layers.
    """
    path, allowed = formats.as_path(path), tuple(suffixes or formats.OUTPUTS)
    if formats.suffix(path) not in allowed:
        raise GeotrajError(
            f"The ending of {path.name!r} is not a format that can be written; use one of "
            f"{', '.join(allowed)}."
        )
    read = [
        part for file in (formats.expand(inputs) if inputs else []) for part in formats.parts(file)
    ]
    for file in output_files(path, layers):
        check_place(file)
        for source in read:
            if any(_is_within(part, source) for part in formats.parts(file)):
                raise GeotrajError(
                    f"Writing {file} would overwrite the input {source}; choose another output."
                )


def _is_within(output: Path, source: Path) -> bool:
    """Whether an output is the source, by any name or link, or a part of a folder of Parquet."""
    with suppress(OSError):
        if source.is_dir():
            inside = output.resolve().is_relative_to(source.resolve())
            return inside and formats.suffix(output) in formats.PARQUET
        return output.samefile(source)
    return False


def _is_database(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return file.read(6) == b"SQLite"
