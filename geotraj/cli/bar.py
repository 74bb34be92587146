"""A progress bar for whichever step has been running for a while."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

DELAY = 0.5
"""Seconds that a step must take before it gets a bar."""
_TICK = 0.2
_LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"


class Bar:
    """It is drawn by a thread of its own, so a step that reports seldom is shown too."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._step, self._fraction, self._began = "", 1.0, 0.0
        self._drawn: Any = None

    def report(self, fraction: float, step: str) -> None:
        """The library's progress callback."""
        with self._lock:
            if step != self._step or self._fraction >= 1:
                self._erase()
                self._began = time.monotonic()
            self._step, self._fraction = step, fraction

    def draw(self) -> None:
        with self._lock:
            if self._fraction >= 1 or time.monotonic() - self._began < DELAY:
                self._erase()
                return
            if self._drawn is None:
                from tqdm import tqdm

                self._drawn = tqdm(desc=self._step, total=1, bar_format=_LAYOUT, leave=False)
            self._drawn.n = self._fraction
            self._drawn.refresh()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Keep the bar off the screen while something is printed."""
        with self._lock:
            self._erase()
            yield

    @contextmanager
    def running(self) -> Iterator[None]:
        ended = threading.Event()

        def keep_drawing() -> None:
            while not ended.wait(_TICK):
                self.draw()

        drawer = threading.Thread(target=keep_drawing, daemon=True)
        drawer.start()
        try:
            yield
        finally:
            ended.set()
            drawer.join()
            self._erase()

    def _erase(self) -> None:
        if self._drawn is not None:
            self._drawn.close()
            self._drawn = None
