"""Partitions as a folder of GeoParquet that the workers write, whole or not at all."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dask.delayed import Delayed

from geotraj.core.errors import GeotrajError
from geotraj.distributed.tasks import gather, task
from geotraj.io.results import check_replaceable
from geotraj.io.staging import check_place, unwritten, whole_folder
from geotraj.io.writers import save

_PART = re.compile(r"part-\d{6}\.parquet")


def check_folder(path: Path, inputs: Sequence[Path] = (), layer: str | None = "tracks") -> None:
    """Refuse to replace an input, or a folder that holds more than an earlier run's parts.

    `layer` is that of a result which goes there; None if the user named the path.
    """
    for source in inputs:
        a, b = path.resolve(), source.resolve()
        if a.is_relative_to(b) or b.is_relative_to(a):
            raise GeotrajError(
                f"Writing {path} would overwrite the input {source}; choose another output."
            )
    if not os.path.isdir(path):  # noqa: PTH112 (Path's own raises on an impossible name)
        check_place(path)
    elif not all(_PART.fullmatch(part.name) for part in path.iterdir()):
        raise GeotrajError(f"The folder {path} holds other files; choose another output.")
    if layer:
        check_replaceable(path, layer)


@contextmanager
def written(
    partitions: Sequence[Delayed], path: Path, layer: str | None = "tracks"
) -> Iterator[None]:
    """Write the partitions, and put their folder in place if the block ends without an error."""
    check_folder(path, layer=layer)
    with whole_folder(path) as folder:
        tasks = [
            task(_write, partition, file=folder / f"part-{number:06}.parquet", shown=path)
            for number, partition in enumerate(partitions)
        ]
        counts = gather(tasks, "Writing")
        files = sorted(folder.iterdir())
        if len(files) != len(tasks):
            raise unwritten(path, "the workers do not share this machine's folder")
        # The columns of a part with no rows may have other types than the rest.
        for file, count in list(zip(files, counts, strict=True))[not any(counts) :]:
            if not count:
                file.unlink()
        yield


def _write(frame: Any, file: Path, shown: Path) -> int:
    try:
        save(frame, file, shown.stem, shown.name)
    except OSError as error:
        raise unwritten(shown, f"a worker says: {error.strerror or error}") from error
    return len(frame)
