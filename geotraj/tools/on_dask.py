"""``--dask``: a tool's work on a cluster, from files that the workers read."""

import inspect
import logging
import os
import signal
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import dask
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr

import geotraj as gt
from geotraj.core import checks
from geotraj.core.defaults import MIN_TRACKS
from geotraj.core.errors import GeotrajError
from geotraj.core.kernels import n_threads
from geotraj.distributed import dispatch
from geotraj.distributed.building import SpreadFixes
from geotraj.distributed.files import open_files
from geotraj.distributed.lanes import lanes_of
from geotraj.distributed.mining import mine_spread
from geotraj.routes.options import Options
from geotraj.tools.calls import CALLS, Outcome, Request
from geotraj.tools.model import Holds, Tool
from geotraj.tools.running import check_unused, take_building, with_carried

CONNECT_SECONDS = 10
WORKER_BYTES = 3 * 2**29
"""A local cluster has a worker for each core, but no more than can have so much memory each."""
_LEAN = {
    "distributed.p2p.comm.buffer": "64 MiB",  # The default is 1 GiB, whatever a worker's limit.
    "distributed.worker.memory.pause": False,  # With nothing left to spill, a pause never ends.
    "distributed.nanny.pre-spawn-environ.ARROW_DEFAULT_MEMORY_POOL": "system",  # It gives back.
}

log = logging.getLogger(__name__)


def run(
    tool: Tool,
    files: list[Path],
    reading: Mapping[str, Any],
    options: dict[str, Any],
    wanted: Collection[str],
) -> Outcome:
    """As `running.run`, on the current Client, with the library's keywords as `options`."""
    data, holds = open_files(files, **reading), tool.inputs[0].holds
    if not isinstance(data, SpreadFixes):
        if holds is Holds.FIXES:
            raise GeotrajError("This needs points, but the input holds other shapes; give fixes.")
        check_unused(take_building(options))
    elif holds is Holds.TRACKS:
        building = take_building(options)
        data = data.tracks(**with_carried(data.sample.table.columns, building, options))
    return CALLS[tool.command](Request(data, wanted, caller=_on_workers), **options)


def _on_workers(function: str, data: Any, **options: Any) -> Any:
    """A public function's result for data that lies on the workers, fetched if it is a layer."""
    if function == "mine_routes":
        return mine_spread(data, Options(**options))
    if function == "find_lanes":
        defaults = {"min_tracks": MIN_TRACKS, "width": "auto", "by": None}
        return lanes_of(data, **defaults | options)
    result = dispatch.call(inspect.unwrap(getattr(gt, function)), data, **options)
    return dask.compute(result)[0]


@contextmanager
def connected(scheduler: str) -> Iterator[Client]:
    """A Client of the scheduler at an address, or of a "local" cluster that ends with the block."""
    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # What matters is raised.
        cluster = local_cluster(stack, *_share_of_machine()) if scheduler == "local" else scheduler
        try:
            client = stack.enter_context(Client(cluster, timeout=CONNECT_SECONDS))
        except (OSError, ValueError) as error:
            raise GeotrajError(
                f"No Dask scheduler answers at {scheduler}; give its address, such as "
                'tcp://HOST:8786, or "local" for a cluster on this machine.'
            ) from error
        if n_workers := len(client.nthreads()):
            log.info("Dask: %s worker%s.", f"{n_workers:,}", "s" * (n_workers > 1))
        else:
            log.warning("The scheduler has no workers yet; the job waits until one joins.")
        yield client


def _share_of_machine() -> tuple[int, int]:
    """How many workers, and the bytes for each, leaving the client as much as one of them."""
    memory = checks.free_memory()
    n_workers = max(1, min(n_threads(), memory // WORKER_BYTES - 1))
    return n_workers, memory // (n_workers + 1)


def local_cluster(stack: ExitStack, n_workers: int, memory_limit: int) -> LocalCluster:
    """Worker processes on this machine, which end with the stack, as do their scratch files."""
    place = dask.config.get("temporary-directory", None)
    folder = stack.enter_context(tempfile.TemporaryDirectory("", "geotraj-", place, True))
    stack.enter_context(dask.config.set(_LEAN, temporary_directory=folder))
    with _deaf_to_ctrl_c():
        cluster = LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            env={"GEOTRAJ_THREADS": str(max(1, n_threads() // n_workers))},
        )
        return stack.enter_context(cluster)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """What starts in this block never hears Ctrl-C, and so waits for the client to close it."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # It would lift the mask as it starts.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
