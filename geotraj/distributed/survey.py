"""A first look at every piece of the input, which settles what must be the same in all of them.

The single-machine code makes each decision (column types, day order, mover, ground) on a sample.
The sample holds the rows on which those decisions turn, so that they fall as they would on all.
"""

import logging
import os
import platform
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from geotraj.cluster.rows import spaced
from geotraj.core.kernels import Array, plain
from geotraj.distributed.tasks import gather, task
from geotraj.ground.space import in_range
from geotraj.io import names
from geotraj.io.combining import Named, Template, combine
from geotraj.io.fixes import Contents, Fixes, flat

SAMPLE = 100_000
"""So many rows are taken from the heads of the pieces, and as many from all along them."""
LEAST_SHARE = 200

log = logging.getLogger(__name__)


class Piece(NamedTuple):
    """`open(*inputs)` gives a task's worth of rows, and where their positions came from."""

    open: Callable[..., tuple[Named, str]]
    inputs: tuple[Delayed, ...] = ()


class Look(NamedTuple):
    """A piece's sample, in which each row stands for `weights` rows."""

    samples: Named
    weights: Array
    n_rows: int
    checksum: int
    origin: str
    warnings: list[str]


@dataclass(frozen=True)
class Survey:
    """The pieces, a sample of each (`named`), and those as one data set with its template."""

    pieces: Sequence[Piece]
    looks: list[Look]
    named: Named
    sample: Contents
    template: Template

    @classmethod
    def of(
        cls, pieces: Sequence[Piece], dayfirst: bool | None = None, parse_times: bool = False
    ) -> "Survey":
        """Read every piece once."""
        share = max(LEAST_SHARE, SAMPLE // len(pieces))
        tasks = [
            task(_look, *piece.inputs, read=piece.open, share=share, client=_process())
            for piece in pieces
        ]
        looks = gather(tasks, "Reading")
        for warning in dict.fromkeys(warning for look in looks for warning in look.warnings):
            log.warning("%s", warning)
        named = [member for look in looks for member in look.samples]
        bare = [look._replace(samples=[]) for look in looks]
        return cls(pieces, bare, named, *combine(named, dayfirst, parse_times))

    @property
    def n_rows(self) -> int:
        return sum(look.n_rows for look in self.looks)

    @property
    def weights(self) -> Array:
        """For each row of the sample, how many it stands for."""
        return np.concatenate([look.weights for look in self.looks])

    def mould(self) -> "Mould":
        """What makes each piece like the sample."""
        return Mould(self.template)


class Mould(NamedTuple):
    """Reads a piece on a worker, as its rows are in the whole data set."""

    template: Template

    def cast(self, read: Callable[..., tuple[Named, str]], *inputs: Any) -> Contents:
        """A piece's table, shapes and CRS."""
        with _warnings_held():  # They were told at the first reading.
            return self.template.cast(read(*inputs)[0])

    def fixes(self, read: Callable[..., tuple[Named, str]], *inputs: Any) -> Fixes:
        """A piece of points."""
        return Fixes.at(*self.cast(read, *inputs))


def checksum(points: Array) -> int:
    """A number that changes with the order of the positions."""
    return zlib.crc32(plain(points[:, :2]).data)


def _look(*inputs: Any, read: Callable[..., tuple[Named, str]], share: int, client: Any) -> Look:
    with _warnings_held() as records:
        named, origin = read(*inputs)
    samples, weights, seen = [], [], 0
    for path, source in named:
        table, shapes, crs = flat(source)
        along = spaced(len(table), share if shapes.ndim == 2 else 1)
        rows = np.unique(np.concatenate([along, *_telling_rows(table, shapes, crs, len(along))]))
        samples.append((path, Contents(table.take(rows), shapes[rows], crs)))
        weights.append(np.isin(rows, along) * len(table) / max(1, len(along)))
        seen = checksum(shapes) if shapes.ndim == 2 else 0
    unheard = [] if client == _process() else [record.getMessage() for record in records]
    n_rows = sum(len(source.table) for _, source in named)
    return Look(samples, np.concatenate(weights), n_rows, seen, origin, unheard)


def _telling_rows(table: pd.DataFrame, shapes: Array, crs: Any, share: int) -> Iterator[Array]:
    """The head, a value of each column, each pair of trip and vehicle, and the outermost fixes."""
    yield np.arange(share)
    for _, column in table.items():
        yield np.flatnonzero(column.notna().to_numpy())[:1].copy()  # A view would keep all.
    if shapes.ndim == 1:
        return
    ranks = names.ranked(table.columns, [*names.TRIP, *names.VEHICLE, *names.BARE_ID[:1]])
    if len(ids := list(dict.fromkeys(name for rank in ranks for name in rank))) > 1:
        firsts = np.flatnonzero(~table.duplicated(ids).to_numpy())
        # Of too many, every piece takes the same trips, so that a number used twice shows.
        lots = pd.util.hash_pandas_object(table[ids[0]].take(firsts), index=False).to_numpy()
        yield firsts[np.argsort(lots, kind="stable")[: 10 * share]]
    if len(placed := np.flatnonzero(in_range(crs, shapes[:, :2]))):
        for axis in shapes.T[:2]:
            values = axis[placed]
            yield placed[[values.argmin(), values.argmax()]]


@contextmanager
def _warnings_held() -> Iterator[list[logging.LogRecord]]:
    """Collect what this thread logs, which in a worker's process nobody would see."""
    handler, thread = BufferingHandler(10_000), threading.get_ident()
    handler.addFilter(lambda record: record.thread == thread and record.levelno > logging.INFO)
    logging.getLogger("geotraj").addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger("geotraj").removeHandler(handler)


def _process() -> tuple[str, int]:
    return platform.node(), os.getpid()
