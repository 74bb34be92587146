"""``frame.geotraj.NAME(...)``: a stateless delegate to ``geotraj.NAME(frame, ...)``."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import MethodType, ModuleType
from typing import Any

import geotraj

_NOT_ON_FRAMES = {"GeotrajError", "RouteResult", "datasets", "pam", "read"}
_HOSTS = {"pandas": "pandas.api.extensions", "dask.dataframe": "dask.dataframe.extensions"}


class Accessor:
    """Every geotraj function that takes a frame, as a method of that frame."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __dir__(self) -> list[str]:
        return [name for name in geotraj.__all__ if name not in _NOT_ON_FRAMES]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in dir(self):
            raise AttributeError(f"geotraj has no method {name!r}; it has {', '.join(dir(self))}")
        return MethodType(getattr(geotraj, name), self._frame)


def register() -> None:
    """Add the accessor to pandas and to Dask now if they are loaded, or as soon as they are."""
    for name in _HOSTS.keys() & sys.modules.keys():
        _extend(name)
    sys.meta_path.insert(0, _AfterImport())


def _extend(name: str) -> None:
    extensions = import_module(_HOSTS[name])
    extensions.register_dataframe_accessor("geotraj")(Accessor)
    extensions.register_series_accessor("geotraj")(Accessor)


class _AfterImport:
    """An import hook. Importing pandas here would make every ``geotraj --help`` wait for it."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _HOSTS else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_extend(module: ModuleType) -> None:
                load(module)
                _extend(name)

            spec.loader.exec_module = load_and_extend  # type: ignore[method-assign]
        return spec
