"""Files as pieces that the workers read, to the same effect as `read` on them all."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from geopandas import GeoDataFrame

from geotraj.cluster.rows import runs
from geotraj.distributed.building import SpreadFixes
from geotraj.distributed.spread import SpreadLayer
from geotraj.distributed.survey import Mould, Piece, Survey
from geotraj.distributed.tasks import task
from geotraj.io import formats
from geotraj.io.fixes import Fixes
from geotraj.io.parquet import geometry_columns, is_plain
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
    with explaining(file):
        dataset: Any = pq.ParquetDataset(file) if formats.is_parquet(file) else None
        for part in dataset.fragments if dataset else []:
            if is_plain(geometry_columns(dataset.schema, part.metadata)):
                sizes = np.array(
                    [8 * g.num_rows * len(dataset.schema) for g in part.row_groups], int
                )
                for groups in filter(len, runs((sizes.cumsum() - sizes) // PIECE_BYTES)):
                    parts.append((part.subset(row_group_ids=groups.tolist()), dataset.schema))
    return [Piece(partial(reader.open, file, part)) for part in parts or [None]]


def _lines(piece: Piece, mould: Mould) -> GeoDataFrame:
    return finished(mould.cast(piece.open), mould.template)
