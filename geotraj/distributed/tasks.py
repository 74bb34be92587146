"""The little that is asked of Dask: make tasks, keep or fetch their results, and move rows.

Nothing is scattered. All that a worker holds has a task behind it, so a lost one costs only time.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

import dask
import dask.dataframe as dd
import dask_geopandas  # noqa: F401 (It teaches Dask to make frames with geometry.)
import distributed
import pandas as pd
from dask.delayed import Delayed, delayed

from geotraj.core.errors import GeotrajError
from geotraj.core.progress import report

TO = "to"
"""The column that holds the partition to which `exchange` sends a row."""
_SETTINGS = {
    "dataframe.convert-string": False,
    "distributed.admin.large-graph-warning-threshold": "1TB",  # Rows travel with their tasks.
}


def task(function: Callable[..., Any], *inputs: Any, **plain: Any) -> Any:
    """A call to make later, on the results of other tasks and on plain values."""
    name = function.__name__.strip("_")
    call = delayed(partial(function, **plain), name=name, pure=False)
    return call(*inputs, dask_key_name=f"{name}-{uuid4().hex}")


def keep(*columns: Sequence[Delayed], step: str) -> tuple[list[Delayed], ...]:
    """The same tasks, run together, with their results left on the workers."""
    tasks, client = [item for column in columns for item in column], _client()
    with dask.config.set(_SETTINGS):
        if client is None:
            kept = dask.persist(*tasks, optimize_graph=False, callbacks=_reports(step))
        else:
            with _plain_failures():
                kept = client.persist(tasks, optimize_graph=False)
            _wait(client, distributed.futures_of(kept), step)
    each = iter(kept)
    return tuple([next(each) for _ in column] for column in columns)


def gather(tasks: Sequence[Delayed], step: str | None = None) -> list[Any]:
    """The tasks' results, from the current Client if there is one, else Dask's own scheduler."""
    with dask.config.set(_SETTINGS):
        if (client := _client()) is None:
            return list(dask.compute(*tasks, optimize_graph=False, callbacks=_reports(step)))
        with _plain_failures():
            futures = client.compute(list(tasks), optimize_graph=False)
    _wait(client, futures, step)
    with _plain_failures():
        return list(client.gather(futures))


def exchange(tables: Sequence[Delayed], meta: pd.DataFrame, n: int) -> list[Delayed]:
    """n tables, each with the rows whose column TO has its number, in no particular order."""
    with dask.config.set(_SETTINGS):
        frame = dd.from_delayed(list(tables), meta, verify_meta=False)
        return list(frame.set_index(TO, divisions=list(range(n + 1))).to_delayed())


def as_frame(parts: Sequence[Delayed], meta: Any, divisions: Any = None) -> Any:
    """The tasks' results as the partitions of a lazy frame."""
    with dask.config.set(_SETTINGS):
        return dd.from_delayed(list(parts), meta, divisions, verify_meta=False)


def _client() -> distributed.Client | None:
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    return client if isinstance(client, distributed.Client) else None


def _wait(client: distributed.Client, futures: list[Any], step: str | None) -> None:
    """Report progress until all are done. The first failure, or a cancel, stops the rest."""
    started = time.monotonic()
    try:
        while True:
            states = [future.status for future in futures]
            if step:
                report(states.count("finished") / max(1, len(states)), step)
            if states.count("finished") == len(states):
                return
            if client.status != "running":
                raise GeotrajError("The Dask scheduler has gone; start it, and run the job again.")
            if failed := [f for f in futures if f.status in ("error", "cancelled")]:
                with _plain_failures():
                    client.gather(failed[0])
            # Not distributed.wait, which leaves a waiter for each future whenever it times out.
            time.sleep(min(0.25, 0.005 + (time.monotonic() - started) / 20))
    except BaseException:
        for future in futures:
            future.release()
        raise


def _reports(step: str | None) -> list[tuple[Any, ...]]:
    """Callbacks for Dask's local schedulers."""

    def after(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
        counts = [len(state[kind]) for kind in ("finished", "ready", "waiting", "running")]
        report(counts[0] / sum(counts), step or "")

    return [(None, None, None, after, None)] if step else []


@contextmanager
def _plain_failures() -> Iterator[None]:
    try:
        yield
    except (GeotrajError, MemoryError):
        raise
    except distributed.KilledWorker as error:
        raise GeotrajError(
            "A task ended several Dask workers in turn, most likely for lack of memory; give each "
            "worker more, or use smaller files or partitions."
        ) from error
    except Exception as error:
        detail = " ".join(str(error).split()).rstrip(".")[:300]
        raise GeotrajError(
            f"The work failed on Dask ({type(error).__name__}: {detail}); check that the cluster "
            "is up, and has this release of geotraj and the same files."
        ) from error
