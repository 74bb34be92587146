"""A first run's compiling, on several cores: children fill numba's disk cache for later steps."""

import subprocess  # nosec B404
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core import event

import geotraj as gt
from geotraj.core.kernels import n_threads


@contextmanager
def meanwhile(functions: Sequence[str]) -> Iterator[None]:
    """If this block compiles, have a child compile each of these functions, and wait for them."""
    with ExitStack() as stack:
        starter = _Starter(functions if n_threads() > 1 else [], stack)
        with event.install_listener("numba:compile", starter):
            yield
        for child in starter.children:
            child.wait()  # Whatever it fails to compile is compiled here, later.


def compile_now(function: str) -> str:
    """Call a function of tracks on a few lines in degrees, as a child does."""
    lines = gt.datasets.three_routes().scale(0.001, 0.001, origin=(0, 0))
    getattr(gt, function)(lines.set_crs(4326).to_frame("geometry"))
    return f"Compiled {function}."


class _Starter(event.Listener):
    """Starts the children when the first kernel that can be cached starts to compile."""

    def __init__(self, functions: Sequence[str], stack: ExitStack) -> None:
        self.waiting, self.stack = list(functions), stack
        self.children: list[subprocess.Popen[bytes]] = []

    def on_start(self, started: Any) -> None:
        while self.waiting and started.data["dispatcher"].stats.cache_path:
            job = b'{"compile": "%s"}\n' % self.waiting.pop().encode()
            with suppress(OSError):
                child = subprocess.Popen(  # nosec B603
                    [sys.executable, "-m", "geotraj.tools.worker"],
                    bufsize=0,
                    cwd=Path(gt.__file__).parent.parent,
                    stdin=subprocess.PIPE,  # A worker ends when this closes, however we end.
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
                self.children.append(self.stack.enter_context(child))
                child.stdin.write(job)  # type: ignore[union-attr]

    def on_end(self, ended: Any) -> None:
        pass
