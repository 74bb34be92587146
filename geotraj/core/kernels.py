"""How kernels are compiled, cached and spread over threads."""

import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching, event
from numpy.typing import ArrayLike, DTypeLike, NDArray

from geotraj.core.progress import report

Array = NDArray[Any]
Item = TypeVar("Item")
Result = TypeVar("Result")

log = logging.getLogger(__name__)
_in_work = ContextVar("in_work", default=False)


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function to run without the GIL: ``@kernel`` or ``@kernel(inline="always")``.

    The disk cache notices edits only in a kernel's own file, so a kernel calls only its neighbours.
    It is given all its arrays and can make none: without numba's reference counting (`_nrt`) it
    compiles sooner, and threads do not contend for the counts.
    """
    if function is None:
        return lambda function: kernel(function, **options)
    options = {
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "_nrt": False,
        **options,
    }
    compiled = numba.njit(**options)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # No folder is writable: compile in every process.
        _CompileNotice.words = "Compiling; set NUMBA_CACHE_DIR to a writable folder to do so once."
    return compiled


inlined = kernel(forceinline=True, no_cpython_wrapper=True)
"""For a small function that only kernels call."""


def plain(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """The one layout that kernels are given, since each other one would compile them again."""
    return np.require(np.asarray(values), dtype, ["C_CONTIGUOUS", "WRITEABLE", "ALIGNED"])


def n_threads() -> int:
    """GEOTRAJ_THREADS if it is set, else the cores that this process may use."""
    asked = os.environ.get("GEOTRAJ_THREADS", "")
    cores: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]
    return max(1, int(asked)) if asked.isdigit() else cores


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], step: str | None = None
) -> list[Result]:
    """The results of `work` on each item, with progress (and so cancelling) between items.

    The caller works too, so a short job never waits for a thread to wake. Of several errors, the
    earliest item's is raised. A call from inside such work stays on its own thread.
    """
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}
    waiting = iter(range(len(items)))

    def take_items(tell: Callable[[], object]) -> None:
        while not errors and (number := next(waiting, None)) is not None:
            try:
                tell()
                results[number] = work(items[number])
            except BaseException as error:
                errors[number] = error

    def tell() -> None:
        if step:
            caller.run(report, len(results) / len(items), step)

    caller, n_helpers = copy_context(), 0 if _in_work.get() else min(n_threads(), len(items)) - 1
    helpers = [
        _pool(os.getpid(), n_threads()).submit(_as_work, take_items, lambda: None)
        for _ in range(n_helpers)
    ]
    if helpers:
        _as_work(take_items, tell)
    else:
        take_items(tell)
    wait([helper for helper in helpers if not helper.cancel()])
    if errors:
        raise errors[min(errors)]
    if step:
        report(1.0, step)
    return [results[number] for number in range(len(items))]


def _as_work(function: Callable[..., None], *arguments: Any) -> None:
    """Call in a context of its own, so that work does the same on every thread."""
    context = Context()
    context.run(_in_work.set, True)
    context.run(function, *arguments)


def in_chunks(
    work: Callable[[int, int], Result], n: int, size: int, step: str | None = None
) -> list[Result]:
    """`work(start, stop)` over range(n) in chunks of `size`, whatever the number of threads."""
    size = max(1, int(size))
    return in_threads(lambda start: work(start, min(start + size, n)), range(0, n, size), step)


@cache
def _pool(process_id: int, threads: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(threads, "geotraj")


class _Cache(caching.FunctionCache):
    """numba's disk cache, but a damaged file or a full disk costs only another compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # The public method first imports all that compiling needs, which takes 0.25 s.
            return self._load_overload(sig, target_context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CompileNotice(event.Listener):
    """Logs once that kernels are being compiled, which explains the pause on a first run."""

    told = False
    words = "Compiling for this machine; later runs load the result from a cache."

    def on_start(self, started: event.Event) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("geotraj"):
            self.told = True
            log.info(self.words)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
