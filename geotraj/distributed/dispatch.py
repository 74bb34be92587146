"""From a public function that was given a Dask frame to its namesake in this package."""

import inspect
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import dask.dataframe as dd

from geotraj.core.errors import GeotrajError
from geotraj.core.progress import reporting
from geotraj.distributed.building import SpreadFixes
from geotraj.distributed.frames import PLACING
from geotraj.distributed.spread import SpreadLayer


def call(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call a public function's namesake, with that function's defaults.

    The namesake of a function in ``geotraj.PACKAGE`` is in ``geotraj.distributed.PACKAGE``.
    """
    name, home = function.__name__, f"{__package__}.{function.__module__.split('.')[1]}"
    namesake = getattr(import_module(home), name, None) if find_spec(home) else None
    placing = {key: options.pop(key) for key in PLACING if key in options}
    bound = inspect.signature(function).bind(*args, **options)
    bound.apply_defaults()
    frame, options = bound.args[0], dict(list(bound.arguments.items())[1:])
    if namesake is None or not isinstance(
        frame, dd.DataFrame | dd.Series | SpreadFixes | SpreadLayer
    ):
        raise GeotrajError(
            f"{name} does not run on a Dask {type(frame).__name__}; call compute() on it, or on a "
            "sample of it, first."
        )
    with reporting(options.pop("progress", None)):
        return namesake(frame, **options, **placing)
