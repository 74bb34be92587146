"""Prints the kernels that the plugin's warm-up leaves to be compiled later."""

import gc
import pkgutil
import sys
from importlib import import_module

from numba.core.dispatcher import Dispatcher

import geotraj
from geotraj.tools import jobs


def unused():
    for module in pkgutil.walk_packages(geotraj.__path__, "geotraj."):
        if not any(word in module.name for word in ("__main__", "distributed", "dask", "view")):
            import_module(module.name)
    kernels = [kernel for kernel in gc.get_objects() if type(kernel).__base__ is Dispatcher]
    kernels = [kernel for kernel in kernels if kernel.__module__.startswith("geotraj")]
    functions = [kernel.py_func for kernel in kernels]
    inner = {id(f.__globals__.get(name)) for f in functions for name in f.__code__.co_names}
    return sorted(
        f"{kernel.__module__}.{kernel.__name__}"
        for kernel in kernels
        if not kernel.signatures and id(kernel) not in inner
    )


if __name__ == "__main__":
    jobs.do({"warm_up": sys.argv[1]})
    print(*unused())
