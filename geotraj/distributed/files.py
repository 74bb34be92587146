"""Files as pieces that the workers read, to the same effect as `read` on them all."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from geopandas import GeoDataFrame

from geotraj.distributed.building import SpreadFixes
from geotraj.distributed.spread import SpreadLayer
from geotraj.distributed.survey import Mould, Piece, Survey
from geotraj.distributed.tasks import task
from geotraj.io import formats
from geotraj.io.fixes import Fixes
from geotraj.io.parquet import parquet_parts
from geotraj.io.reading import Reader, explaining, finished, tell_read

PIECE_BYTES = 24 * 2**20


def open_files(files: list[Path], **options: Any) -> SpreadFixes | SpreadLayer:
    """The fixes or the lines in the files, with the options of `load`."""
    reader = Reader(**{"want": "tracks", **options})
    pieces = [piece for file in files for piece in _pieces(file.absolute(), reader)]
    survey = Survey.of(pieces, reader.dayfirst, parse_times=True)
    if reader.wants_vertices(survey.named):  # Segments are numbered in each file, so none is split.
        whole = [Piece(partial(replace(reader, want="fixes").open, f.absolute())) for f in files]
        survey = Survey.of(whole, reader.dayfirst, parse_times=True)
    data, mould = finished(survey.sample, survey.template), survey.mould()
    tell_read(data, survey.n_rows, files, survey.looks[-1].origin)
    if isinstance(data, Fixes):
        return SpreadFixes(survey, mould, data)
    return SpreadLayer.of([task(_lines, piece=piece, mould=mould) for piece in survey.pieces])


def _pieces(file: Path, reader: Reader) -> list[Piece]:
    """Parquet is split at its row groups; a file in any other format is one piece."""
    parts: list[Any] = []
    is_folder = file.is_dir() and any(file.rglob("*.parquet"))
    if is_folder or formats.suffix(file) in formats.PARQUET:
        with explaining(file):
            parts = parquet_parts(file, PIECE_BYTES)
    return [Piece(partial(reader.open, file, part)) for part in parts or [None]]


def _lines(piece: Piece, mould: Mould) -> GeoDataFrame:
    return finished(mould.cast(piece.open), mould.template)
