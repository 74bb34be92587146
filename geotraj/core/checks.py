"""Checks of options and sizes, each raising a GeotrajError that says what to do."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from geotraj.core.errors import GeotrajError

_ALWAYS_FITS = 64 * 2**20
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def positive(name: str, value: Any, *, or_zero: bool = False) -> float:
    """The value as a float, if it is a finite number above zero."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and (value > 0 or (or_zero and value == 0))):
        least = "0 or more" if or_zero else "above 0"
        raise GeotrajError(f"{name} must be a number {least}, not {value!r}.")
    return float(value)


def whole(name: str, value: Any, *, least: int = 1) -> int:
    """The value as an int, if it is a whole number of at least `least`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise GeotrajError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    return int(value)


def choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    """Refuse a value that is not among the choices, and list them."""
    if value not in choices:
        raise GeotrajError(f"{name} must be one of {_listed(choices)}, not {value!r}.")


def columns(frame: Any, names: Iterable[Any]) -> None:
    """Refuse a name that is not a column of the frame, and list those that are."""
    present = list(getattr(frame, "columns", []))
    for name in names:
        if name not in present:
            raise GeotrajError(f"There is no column {name!r}; the columns are {_listed(present)}.")


def fits(n_bytes: float, what: str, advice: str) -> None:
    """Refuse work that needs more memory than this process can get."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_memory()):
        raise GeotrajError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; "
            f"{advice}."
        )


def free_memory() -> int:
    """The bytes still to be had, under the machine's, the container's and the process's limits."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS"):
        for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.rss):
            if (cap := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(cap - taken)
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        free.append(int(limit) - used.rss)
    return max(0, min(free))


def _listed(values: Iterable[Any]) -> str:
    return ", ".join(map(repr, values)) or "none"
