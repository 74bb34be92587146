"""Handing a Dask frame over to `geotraj.distributed`, with no import of Dask for any other."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def dask_aware(function: Function) -> Function:
    """Given a Dask frame first, call the function's namesake in `distributed.frames`."""
    first = function.__code__.co_varnames[0]

    @wraps(function)
    def either(*args: Any, **options: Any) -> Any:
        if not hasattr(type(args[0] if args else options.get(first)), "__dask_graph__"):
            return function(*args, **options)
        from geotraj.distributed.frames import call

        return call(function, *args, **options)

    return cast(Function, either)
