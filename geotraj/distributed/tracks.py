"""The public functions of `geotraj.tracks`, for a Dask frame."""

from functools import partial
from typing import Any

import pandas as pd
from dask.dataframe.utils import make_meta, meta_nonempty
from geopandas import GeoSeries

from geotraj.core.result_columns import attach
from geotraj.distributed.frames import by_row, common_ground, fixes_of
from geotraj.distributed.tasks import as_frame
from geotraj.ground.packed import Layer, pack_lines
from geotraj.ground.space import Ground
from geotraj.tracks.features import features_of, sinuosity_of
from geotraj.tracks.simplify import simplified


def build_tracks(points: Any, **options: Any) -> Any:
    return fixes_of(points, options).tracks(**options).to_frame()


def find_stops(points: Any, **options: Any) -> Any:
    return fixes_of(points, options).stops(**options).to_frame()


def find_places(points: Any, **options: Any) -> Any:
    return fixes_of(points, options).places(**options)


def label_fixes(points: Any, **options: Any) -> Any:
    partitions, no_labels = fixes_of(points, options).labelled(**options)
    meta = make_meta(points).to_frame("geometry") if points.ndim == 1 else make_meta(points)
    divisions = points.divisions if len(points.divisions) == len(partitions) + 1 else None
    return as_frame(partitions, attach(meta, no_labels), divisions)


def simplify(tracks: Any, **options: Any) -> Any:
    return by_row(tracks, partial(simplified, ground=common_ground(tracks), **options))


def sinuosity(tracks: Any) -> Any:
    return by_row(tracks, partial(_sinuosity, ground=common_ground(tracks)))


def features(tracks: Any) -> Any:
    ground, like = common_ground(tracks), meta_nonempty(make_meta(tracks))
    columns = features_of(like, pack_lines(GeoSeries([None] * len(like)))).columns
    return by_row(tracks, partial(_features, ground=ground, columns=columns))


def _sinuosity(tracks: Layer, ground: Ground) -> pd.Series:
    return pd.Series(sinuosity_of(pack_lines(tracks, ground)), tracks.index, name="sinuosity")


def _features(tracks: Layer, ground: Ground, columns: pd.Index) -> pd.DataFrame:
    return features_of(tracks, pack_lines(tracks, ground)).reindex(columns=columns)
