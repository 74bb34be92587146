"""Saving layers, whole or not at all."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyogrio.errors import DataLayerError, DataSourceError

from geotraj.core.errors import GeotrajError
from geotraj.core.progress import report
from geotraj.io import formats, geopackage, results
from geotraj.io.staging import check_place, explaining, hidden_folder, unwritten, whole_files
from geotraj.io.writers import save

_TRIES = 3


def write(
    frame: Any, path: formats.PathLike, *, layer: str | None = None, key_by_fid: bool = False
) -> None:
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
    key_by_fid
        Whether a column `fid` of rising whole numbers becomes a GeoPackage's feature id, as in
        QGIS, and not an attribute beside it.

    Examples
    --------
    >>> import geopandas, pathlib, tempfile
    >>> points = geopandas.GeoSeries.from_xy([10.5], [57.25], crs="EPSG:4326")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write(points, path := pathlib.Path(folder, "points.csv"))
    ...     path.read_text(encoding="utf-8-sig").split()
    ['"lon","lat"', '10.5,57.25']
    """
    check_output(path := formats.as_path(path))
    _write({layer or _own_name(path): frame}, path, key_by_fid=key_by_fid)


def write_layers(layers: Mapping[str, Any], path: formats.PathLike) -> list[Path]:
    """Save the layers of a result together, in place of an earlier one, and give their files.

    A GeoPackage holds them all, a lone one under the file's name. In any other format the first
    goes to `path`, and each of the others to STEM_NAME.EXT. None for a frame removes any earlier
    result's layer of that name.
    """
    path = formats.as_path(path)
    check_output(path, layers=[name for name, frame in layers.items() if frame is not None])
    if len(layers) == 1:
        layers = {_own_name(path): next(iter(layers.values()))}
    return _write(layers, path, is_result=True)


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
    """Refuse, before any work, an output that cannot be written or would destroy the user's data.

    `layers` names those of a result to be written, and `suffixes` the endings of a picture.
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
    with explaining(path), hidden_folder(path.resolve()):  # Windows tells only when it is tried.
        if formats.suffix(path) != ".gpkg":
            for file, name in list(zip(output_files(path, layers), layers, strict=False))[1:]:
                results.check_replaceable(file, name)
        elif len(layers) > 1:
            for name in layers:
                _check_layer(path, name, name, path)
        elif layers and layers[0] in results.SIGNATURES:
            _check_layer(path, _own_name(path), None, path)


def _write(
    layers: Mapping[str, Any], path: Path, key_by_fid: bool = False, is_result: bool = False
) -> list[Path]:
    def save_all(staged: list[Path], files: list[Path]) -> None:
        for done, (name, frame) in enumerate(kept.items()):
            report(done / len(kept), "Writing")
            place = min(done, len(files) - 1)
            mark = geopackage.RESULT_MARK * is_result
            try:
                save(frame, staged[place], name, files[place].name, key_by_fid, mark)
            except (DataSourceError, DataLayerError) as error:
                raise unwritten(files[place], str(error)) from error
        report(1.0, "Writing")

    kept = {name: frame for name, frame in layers.items() if frame is not None}
    if formats.suffix(path) != ".gpkg":
        places = dict(zip(layers, output_files(path, list(layers)), strict=True))
        stale = {
            name: None
            for name in layers
            if name not in kept and results.is_result(results.columns_of(places[name]), name)
        }
        with whole_files(files := [places[name] for name in kept | stale]) as staged:
            save_all(staged, files)
        return files[: len(kept)]
    for _ in range(_TRIES):
        with explaining(path), suppress(geopackage.ChangedError):
            with geopackage.edited(path, layers) as copy:
                if is_result:
                    _make_room(copy, layers, path)
                save_all([copy], [path])
            return [path]
    raise unwritten(path, "it is in use, and changed again during each attempt")


def _make_room(copy: Path, layers: Mapping[str, Any], shown: Path) -> None:
    """Check the copy of a GeoPackage for what it would lose, and drop a result's stale layers."""
    for name, frame in layers.items():
        if frame is not None:
            ours = getattr(frame, "table", frame).columns if len(layers) == 1 else ()
            _check_layer(copy, name, name if len(layers) > 1 else None, shown, ours)
        elif results.is_result(geopackage.describe(copy, name)[0], name):
            geopackage.drop(copy, name)


def _check_layer(path: Path, name: str, kind: str | None, shown: Path, ours: Any = ()) -> None:
    """Refuse to replace a layer, unless it is an earlier result or has just the columns `ours`."""
    columns, is_marked = geopackage.describe(path, name)
    is_alike = len(ours) > 0 and set(ours) - {"geometry"} == set(columns) - {"fid", "geom"}
    if columns and not (is_marked or is_alike or results.is_result(columns, kind)):
        raise GeotrajError(
            f"{shown.name} has a layer {name!r} that is not an earlier result, and it would be "
            "replaced; choose another output, or rename that layer."
        )


def _own_name(path: Path) -> str:
    return re.sub(r"^(\W|gpkg|sqlite_)", r"_\1", path.stem)  # These beginnings are reserved.


def _is_within(output: Path, source: Path) -> bool:
    """Whether an output is the source, by any name or link, or a part of a folder of Parquet."""
    with suppress(OSError):
        if source.is_dir():
            inside = output.resolve().is_relative_to(source.resolve())
            return inside and formats.suffix(output) in formats.PARQUET
        return output.samefile(source)
    return False
