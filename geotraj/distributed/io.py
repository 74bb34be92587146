"""The public functions of `geotraj.io`, for a Dask frame."""

from typing import Any

from geotraj.core.errors import GeotrajError
from geotraj.distributed.saving import written
from geotraj.io import formats


def write(frame: Any, path: formats.PathLike, layer: str | None, key_by_fid: bool) -> None:
    if formats.suffix(path := formats.as_path(path)) not in formats.PARQUET:
        raise GeotrajError(
            "A Dask frame is written as a folder of Parquet; give a name that ends in .parquet, "
            "or call compute() on it first."
        )
    with written(frame.to_delayed(), path, layer=None):
        pass
