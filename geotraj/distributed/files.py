"""Files as pieces that the workers read, to the same effect as `read` on them all."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from geotraj.distributed.building import SpreadFixes
from geotraj.distributed.clock import Clock
from geotraj.distributed.spread import SpreadLayer
from geotraj.distributed.survey import Mould, Piece, Survey
from geotraj.distributed.tasks import task
from geotraj.ground.antimeridian import rejoin
from geotraj.io import formats, names
from geotraj.io.columns import known_day_order, time_columns
from geotraj.io.combining import file_labels, share_track_names, with_files
from geotraj.io.fixes import Fixes, with_geometry
from geotraj.io.parquet import parquet_parts
from geotraj.io.reading import check_reading, explaining, finished, open_file, tell_read
from geotraj.io.times import day_comes_first

PIECE_BYTES = 24 * 2**20


def open_files(
    files: list[Path], dayfirst: bool | None = None, **options: Any
) -> SpreadFixes | SpreadLayer:
    """The fixes or the lines in the files, with the options of `read`."""
    check_reading(options.get("x"), options.get("y"), dayfirst)
    survey = Survey.of([piece for file in files for piece in _pieces(file.absolute(), options)])
    raw, data = survey.sample.table, finished(survey.sample, dayfirst, parse_times=True)
    table = data.table if isinstance(data, Fixes) else data
    dates = [n for n in raw if n in table and table[n].dtype.kind == "M" != raw[n].dtype.kind]
    if dates and dayfirst is None:
        dayfirst = known_day_order(raw.columns) or day_comes_first(raw[time_columns(raw)[0]])
    clocks = {name: Clock.of(raw[[name]], dayfirst) for name in dates}

    labels = file_labels(survey.named)
    paths = [path for path, _ in survey.named]
    starts = np.cumsum([0, *(len(source.table) for _, source in survey.named)])
    label_of = {p: labels[i] for p, i, j in zip(paths, starts, starts[1:], strict=False) if j > i}
    if isinstance(data, Fixes) and len(set(paths)) > 1:
        data = with_files(data, labels)
    columns = list(data.table.columns if isinstance(data, Fixes) else raw.columns)
    prefixed = "track" in raw and share_track_names(label_of)
    finish = partial(_finish, clocks=clocks, labels=label_of, columns=columns, prefixed=prefixed)
    mould = replace(survey.mould(), finish=finish)
    tell_read(data, survey.n_rows, files, survey.looks[-1].origin)
    if isinstance(data, Fixes):
        return SpreadFixes(survey, mould, data)
    return SpreadLayer.of([task(_lines, piece=piece, mould=mould) for piece in survey.pieces])


def _pieces(file: Path, options: dict[str, Any]) -> list[Piece]:
    """Parquet is split at its row groups; a file in any other format is one piece."""
    parts: list[Any] = []
    is_folder = file.is_dir() and any(file.rglob("*.parquet"))
    if is_folder or formats.suffix(file) in formats.PARQUET:
        with explaining(file):
            parts = parquet_parts(file, PIECE_BYTES)
    return [Piece(partial(open_file, file, part=part, **options)) for part in parts or [None]]


def _finish(
    table: pd.DataFrame,
    path: Path,
    clocks: dict[Any, Clock],
    labels: dict[Path, str],
    columns: list[Any],
    prefixed: bool,
) -> pd.DataFrame:
    """Read the dates, and name the file where that is what tells movers apart."""
    label = pd.Series(labels.get(path, ""), table.index, dtype=str)
    for name, clock in clocks.items():
        table[name] = clock.times(table)
    if prefixed:
        table["track"] = label + ": " + table["track"]
    if len(columns) > len(table.columns):
        table = table.set_axis(columns[:-1], axis=1).assign(**{names.SOURCE_FILE: label})
    return table


def _lines(piece: Piece, mould: Mould) -> GeoDataFrame:
    table, shapes, crs = mould.cast(piece.open)
    return with_geometry(table, rejoin(shapes), crs)
