"""The process in which QGIS runs one job: ``python -m geotraj.tools.worker``.

The job is a line of JSON on standard input, and each message back is one after MESSAGE_MARK.
The process ends as soon as its standard input closes.
"""

import json
import logging
import os
import sys
import threading
from concurrent.futures import Future
from typing import Any

from geotraj.core.errors import GeotrajError
from geotraj.core.progress import reporting
from geotraj.tools import process
from geotraj.tools.model import MESSAGE_MARK


def _send(**message: Any) -> None:
    sys.stdout.write(f"{MESSAGE_MARK}{json.dumps(message)}\n")
    sys.stdout.flush()


def _send_progress(fraction: float, step: str) -> None:
    _send(fraction=float(fraction), step=step)


class _Account(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _send(**{"warning" if record.levelno > logging.INFO else "info": record.getMessage()})


def _listen() -> Future[str]:
    """The first line of standard input. A copy is read: on Windows, waiting on the real one
    blocks the loading of DLLs."""
    line: Future[str] = Future()
    copy = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        with os.fdopen(copy, encoding="utf-8") as pipe:
            if first := pipe.readline():
                line.set_result(first)
                pipe.read()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return line


def main() -> int:
    line = _listen()
    process.take_over()
    try:
        with process.account(_Account()), process.plain_errors(), reporting(_send_progress):
            from geotraj.tools import jobs

            _send(summary=jobs.do(json.loads(line.result())))
    except GeotrajError as error:
        _send(error=str(error))
        return 2
    return 0


if __name__ == "__main__":
    os._exit(main())  # All is written; unloading the stack would only take time.
